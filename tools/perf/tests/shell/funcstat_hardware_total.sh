#!/bin/sh
# funcstat: hardware counts against perf stat
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat_pmu.sh
. "$(dirname "$0")/lib/funcstat_pmu.sh"
needs_events instructions:u

# Unscaled, so that the rows of a hybrid CPU's core types add up.
plain_count() {
	"$perf" stat -x ';' -o "$dir/plain" --no-scale -e instructions:u -- "$program" "$1" &&
		awk -F ';' '/instructions/ { sum += $1 } END { printf "%.0f\n", sum }' "$dir/plain"
}

with_calls=$(plain_count nested) || fail "plain perf stat"
without=$(plain_count nothing) || fail "plain perf stat"
truth=$((with_calls - without))
echo "plain perf stat: $with_calls instructions with the calls, and $without without"

for engine in $engines; do
	measure_with "$engine" nested -f nested,counted -e instructions:u
	for name in nested counted; do
		expect_field $name instructions:u counter-value $((truth * 999 / 1000)) \
			$((truth * 1001 / 1000))
	done
done
