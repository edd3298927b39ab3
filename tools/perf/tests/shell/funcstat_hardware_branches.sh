#!/bin/sh
# funcstat: hardware branches
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat_pmu.sh
. "$(dirname "$0")/lib/funcstat_pmu.sh"
needs_events branches:u branch-misses:u

for engine in $engines; do
	# Some CPUs count an interrupt as a branch.
	measure_with "$engine" nested -f nested,counted -e branches:u
	expect_field counted branches:u min 50000
	expect_field counted branches:u mean 50000 50010
	expect_field nested branches:u mean 500011 500111

	# The same code makes 100,000 choices. Half of the random ones must be guessed wrongly.
	measure_with "$engine" branches -f 'branch_*' -e branch-misses:u
	expect_field branch_random branch-misses:u mean 40000 65000
	expect_field branch_fixed branch-misses:u mean 0 1000
done
