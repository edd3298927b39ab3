#!/bin/sh
# funcstat: hardware counters
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs uprobes
needs "hardware counters"

# 100 calls of 100,000 instructions. Some CPUs count one more for each interrupt.
for pinned in 0 1; do
	export PERF_FUNCSTAT_PINNED=$pinned
	measure instructions -f fst_workload_counted --hybrid-merge -e instructions:u,cycles:u
	expect fst_workload_counted calls 100
	expect fst_workload_counted instructions:u 9990000 10010000
	expect fst_workload_counted cycles:u 500000 1000000000
done
