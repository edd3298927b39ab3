#!/bin/sh
# funcstat: user functions
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs uprobes

for probe in auto return; do
	measure calls --exit-probe=$probe -e page-faults,context-switches \
		-f fst_workload_hot,fst_workload_recurse,fst_workload_block
	expect fst_workload_hot calls 250
	expect fst_workload_hot page-faults 750
	expect fst_workload_recurse calls 1000
	expect fst_workload_recurse calls-outermost 10
	expect fst_workload_block calls 10
	# Each call sleeps, and may be preempted besides.
	expect fst_workload_block context-switches 10 1000
done
