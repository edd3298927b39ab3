#!/bin/sh
# funcstat: recording inside functions
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs uprobes
needs "sample filter"

# The workload spends 0.2 s in each of two functions: 400 samples.
"$perf" record -f fst_workload_inside -e cpu-clock -c 500000 -N -o "$dir/perf.data" -- \
	"$perf" test -w funcstat samples || fail "perf record"
"$perf" script -i "$dir/perf.data" -F ip,sym > "$dir/samples" || fail "perf script"

inside=$(grep -c fst_workload_inside "$dir/samples")
outside=$(grep -c fst_workload_outside "$dir/samples")
echo "$inside samples inside, $outside outside"
# A virtual machine that loses its CPU misses timer samples.
[ "$inside" -ge 100 ] || fail "too few samples from inside the function"
[ "$outside" -eq 0 ] || fail "samples from outside the function were kept"
