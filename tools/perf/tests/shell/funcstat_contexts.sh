#!/bin/sh
# funcstat: contexts between two events
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs uprobes

measure regions --start fst_workload_begin --stop fst_workload_end -e page-faults
expect fst_workload_begin..fst_workload_end calls 100
expect fst_workload_begin..fst_workload_end page-faults 500

measure syscalls --start raw_syscalls:sys_enter --stop raw_syscalls:sys_exit --by id -e page-faults
grep -q ';321;;calls;' "$dir/report" || fail "one system call should have 321 calls"
