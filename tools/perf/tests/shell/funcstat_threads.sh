#!/bin/sh
# funcstat: threads and children
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs uprobes

# Four threads and two child processes make 250 calls each.
measure threads -f fst_workload_hot -e page-faults
expect fst_workload_hot calls 1500
expect fst_workload_hot calls-lost 0
expect fst_workload_hot page-faults 4500
