# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# What the suites for hardware counters share. They skip without a PMU.

# shellcheck source=funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs uprobes
needs "hardware counters"

program=$dir/pmu-program
"$perf" test -w funcstat pmu-program > "$program" || fail "cannot write $program"
chmod +x "$program"
"$program" nothing || fail "cannot run $program; set TMPDIR to where programs may run"

# Patches read no counters on a hybrid CPU, which has a list of CPUs for each core type.
set -- /sys/bus/event_source/devices/*/cpus
engines=uprobe
if [ $# -eq 1 ] && grep -q "^  patches  *yes" "$dir/check"; then
	engines="$engines patch"
fi

# needs_events EVENT...: skips the suite unless plain perf stat can count each of them.
needs_events() {
	for event; do
		"$perf" stat -x ';' -e "$event" true 2>&1 | grep -q '^[1-9][0-9]*;' && continue
		echo "skipped: this PMU does not count $event"
		exit 2
	done
}

# measure_with ENGINE MODE OPTION...: measures the program. Skips the rest if another engine counted.
measure_with() {
	used=$1
	mode=$2
	shift 2
	"$perf" stat -j -o "$dir/report" --user-probe="$used" --hybrid-merge "$@" -- \
		"$program" "$mode" || fail "perf stat $* on the workload '$mode'"
	cat "$dir/report"
	if grep '"probe" :' "$dir/report" | grep -qv "\"probe\" : \"$used\""; then
		echo "skipped: --user-probe=$used fell back to other probes; perf stat -v says why"
		exit 2
	fi
}

# expect_field FUNCTION EVENT FIELD LOW [HIGH]: the last JSON report has that number.
expect_field() {
	found=$(grep -F "\"function\" : \"$1\"" "$dir/report" | grep -F "\"event\" : \"$2\"" |
		sed -n "s/.*\"$3\" : \"\{0,1\}\([0-9][0-9.e+-]*\).*/\1/p")
	awk -v found="$found" -v low="$4" -v high="${5-$4}" \
		'BEGIN { exit !(found != "" && found + 0 >= low && found + 0 <= high) }' ||
		fail "with --user-probe=$used, the $3 of $2 in $1 is ${found:-missing}," \
			"and should be $4${5+ to $5}"
}
