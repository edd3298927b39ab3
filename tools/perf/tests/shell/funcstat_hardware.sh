#!/bin/sh
# funcstat: hardware counters
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat_pmu.sh
. "$(dirname "$0")/lib/funcstat_pmu.sh"
needs_events instructions:u cycles:u

# Some CPUs count one more instruction for each interrupt, so only the least call is exact.
for engine in $engines; do
	measure_with "$engine" nested -f nested,counted \
		-e instructions:u,cycles:u
	expect_field counted calls counter-value 200
	expect_field counted instructions:u min 100000
	expect_field counted instructions:u mean 100000 100010
	expect_field counted cycles:u mean 5000 10000000
	expect_field nested instructions:u mean 1000014 1000114
done

export PERF_FUNCSTAT_PINNED=1
measure_with uprobe nested -f counted -e instructions:u,cycles:u
expect_field counted calls counter-value 200
expect_field counted instructions:u min 100000
expect_field counted cycles:u mean 5000 10000000
