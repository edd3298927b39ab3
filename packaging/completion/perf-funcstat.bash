# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for perf-funcstat, perf funcstat, perf stat -f and perf record -f.

# Sets `target` to what `perf-funcstat list` needs to see the line's processes or command.
_perf_funcstat_target() {
	local i valued
	valued=" $(perf-funcstat "$subcommand" -h 2>&1 | tr -d , |
		sed -n 's/^ *\(-[^<[]*\) <.*/\1/p' | tr '\n' ' ')"

	target=()
	for ((i = first; i < ${#words[@]}; i++)); do
		((i == cword)) && continue
		case ${words[i]} in
		-p | --pid | -t | --tid)
			target=(-p "${words[i + 1]}")
			return
			;;
		--)
			target=("${words[@]:i}")
			return
			;;
		-*)
			[[ $valued == *" ${words[i]} "* ]] && ((i++))
			;;
		*)
			target=(-- "${words[i]/#\~\//$HOME/}" "${words[@]:i+1}")
			return
			;;
		esac
	done
}

# Names come from the target, so they never pass through compgen -W, which would expand them.
_perf_funcstat_functions() {
	local typed=${cur#--*=} where='' name quoted target

	typed=${typed##*,}
	typed=${typed//\\/}
	[[ $typed =~ ^([^:]+:)([^:].*)?$ ]] && where=${BASH_REMATCH[1]}
	_perf_funcstat_target
	while IFS= read -r name; do
		[[ $where$name == "$typed"* ]] || continue
		printf -v quoted %q "${name:${#typed}-${#where}}"
		[[ $quoted == "''" ]] && quoted=
		# Readline replaces only what follows the last of its word breaks.
		COMPREPLY+=("${cur##*["$COMP_WORDBREAKS"]}$quoted")
	done < <(perf-funcstat list --names -f "$typed*" "${target[@]}" 2> /dev/null)
}

_perf_funcstat_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# `first` is the index of the word after the subcommand. Returns 1 if perf may know better.
_perf_funcstat_argument() {
	local option=$prev

	[[ $cur == --*=* ]] && option=${cur%%=*}
	case $option in
	-f | --func | --start | --stop)
		_perf_funcstat_functions
		;;
	--user-probe)
		cur=${cur#*=} _perf_funcstat_offer "auto patch uprobe"
		;;
	--exit-probe)
		cur=${cur#*=} _perf_funcstat_offer "auto sites return"
		;;
	--kernel-probe)
		cur=${cur#*=} _perf_funcstat_offer "auto fentry kprobe"
		;;
	*)
		return 1
		;;
	esac
}

_perf_funcstat_subcommand() {
	local subcommand=stat

	case ${words[first]} in
	stat | record | drill | compare | diff | list | check)
		((cword > first)) && subcommand=${words[first++]}
		;;
	esac
	if _perf_funcstat_argument; then
		return
	elif [[ $cur == -* ]]; then
		_perf_funcstat_offer "$(perf-funcstat "$subcommand" -h 2>&1 | grep -oE -- ' --[a-z0-9-]+')"
	elif [[ $subcommand == list ]] && ((cword == first)); then
		_perf_funcstat_functions
	elif [[ $subcommand == stat && ${words[cword - 1]} != stat ]] && ((cword == first)); then
		_perf_funcstat_offer "stat record drill compare diff list check"
	fi
}

_perf_funcstat() {
	local cur prev words cword first=1 subcommand

	COMPREPLY=()
	_get_comp_words_by_ref -n =:, cur prev words cword
	if [[ ${words[0]##*/} == perf-funcstat ]]; then
		_perf_funcstat_subcommand
		return
	fi
	first=2
	subcommand=${words[1]}
	if [[ $subcommand == funcstat ]] && ((cword > 1)); then
		_perf_funcstat_subcommand
	elif [[ $subcommand == stat || $subcommand == record ]] && _perf_funcstat_argument; then
		return
	elif declare -F _perf > /dev/null; then
		compopt -o nospace 2> /dev/null
		_perf "$@"
	fi
}

# The rest of perf's commands stay with perf's own completion, which this file may be hiding.
if ! declare -F _perf > /dev/null && [[ -r /usr/share/bash-completion/completions/perf ]]; then
	# shellcheck source=/dev/null
	. /usr/share/bash-completion/completions/perf
fi
complete -o bashdefault -o default -F _perf_funcstat perf-funcstat perf
