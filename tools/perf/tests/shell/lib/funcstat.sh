# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# What the funcstat suites share. A suite's status is 0 for Ok, 1 for FAILED and 2 for Skip.
set -u
export LC_ALL=C

dir=$(mktemp -d) || exit 1
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT TERM

fail() {
	echo "failed: $*"
	exit 1
}

# The perf on PATH may be the distribution's, so prefer the one that is running this suite.
find_perf() {
	pid=$PPID
	for _ in 1 2 3; do
		case $(readlink "/proc/$pid/exe") in
		*/perf | */perf-funcstat)
			readlink "/proc/$pid/exe"
			return
			;;
		esac
		pid=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status" 2> /dev/null)
	done
	command -v perf
}

# Under the name perf-funcstat it would have no other commands.
perf=$dir/perf
ln -s "$(find_perf)" "$perf" || fail "no perf found"

# needs FEATURE...: skips the suite unless `perf funcstat check` passes and finds one of them.
needs() {
	"$perf" funcstat check --features > "$dir/check"
	case $? in
	0) ;;
	1)
		echo "skipped: $(grep -m 1 ' NO' "$dir/check" | tr -s ' ')"
		exit 2
		;;
	*) fail "perf funcstat check" ;;
	esac
	for feature; do
		grep -q "^  $feature  *yes" "$dir/check" && return
	done
	echo "skipped: this machine has no $*; see 'perf funcstat check'"
	exit 2
}

# measure MODE OPTION...: runs perf stat on one of the built-in workloads.
measure() {
	mode=$1
	shift
	"$perf" stat -x ';' -o "$dir/report" "$@" -- "$perf" test -w funcstat "$mode" ||
		fail "perf stat $* on the workload '$mode'"
	cat "$dir/report"
}

# expect FUNCTION EVENT LOW [HIGH]: the last report has that count.
expect() {
	awk -F ';' -v name="$1" -v event="$2" -v low="$3" -v high="${4-$3}" '
		$1 == name && $6 == event { found = $4 ~ /^[0-9]/; sum += $4 }
		END { exit !(found && sum >= low && sum <= high) }' "$dir/report" ||
		fail "$2 of $1 should be $3${4+ to $4}"
}
