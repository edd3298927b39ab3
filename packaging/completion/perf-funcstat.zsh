#compdef perf-funcstat -p (*/|)perf
# SPDX-License-Identifier: GPL-2.0
# Zsh completion for perf-funcstat, perf funcstat, perf stat -f and perf record -f.

# Sets `target` to what `perf-funcstat list` needs to see the line's processes or command.
_perf_funcstat_target() {
	local -i i
	local valued=" $(perf-funcstat $subcommand -h 2>&1 | tr -d , |
		sed -n 's/^ *\(-[^<[]*\) <.*/\1/p' | tr '\n' ' ')"

	for ((i = first; i <= $#words; i++)); do
		((i == CURRENT)) && continue
		case $words[i] in
		-p | --pid | -t | --tid) target=(-p $words[i+1]) && return ;;
		--) target=(${(Q)words[i,-1]}) && return ;;
		-*) [[ $valued == *" $words[i] "* ]] && ((i++)) ;;
		*) target=(-- ${${(Q)words[i]}/#\~\//$HOME/} ${(Q)words[i+1,-1]}) && return ;;
		esac
	done
}

_perf_funcstat_functions() {
	local -a target names

	compset -P '*,'
	local typed=${(Q)PREFIX}
	[[ $typed == [^:]##:(|[^:]*) ]] && compset -P 1 '*:'
	_perf_funcstat_target
	names=(${(f)"$(perf-funcstat list --names -f "$typed*" $target 2> /dev/null)"})
	compadd -a names
}

_perf_funcstat_argument() {
	local option=$words[CURRENT-1]

	[[ $PREFIX == --*=* ]] && option=${PREFIX%%=*}
	case $option in
	-f | --func | --start | --stop | --user-probe | --exit-probe | --kernel-probe) compset -P 1 '--*=' ;;
	*) return 1 ;;
	esac
	case $option in
	--user-probe) compadd auto patch uprobe ;;
	--exit-probe) compadd auto sites return ;;
	--kernel-probe) compadd auto fentry kprobe ;;
	*) _perf_funcstat_functions ;;
	esac
	return 0
}

local -a subcommands=(stat record drill compare diff list check)
local subcommand=stat
local -i first=2 start

if [[ $words[1]:t == perf ]]; then
	first=3
	if [[ $words[2] != funcstat ]] || ((CURRENT < 3)); then
		subcommand=$words[2]
		[[ $subcommand == (stat|record) ]] && _perf_funcstat_argument && _compskip=all
		return
	fi
	_compskip=all
fi
start=first
((CURRENT > first && $subcommands[(Ie)$words[first]])) && subcommand=$words[first] && ((first++))

if _perf_funcstat_argument; then
	return
elif [[ $PREFIX == -* ]]; then
	compadd -- $(perf-funcstat $subcommand -h 2>&1 | grep -oE -- ' --[a-z0-9-]+')
elif ((CURRENT == start)); then
	compadd -a subcommands
elif [[ $subcommand == list ]] && ((CURRENT == first)); then
	_perf_funcstat_functions
else
	_files
fi
