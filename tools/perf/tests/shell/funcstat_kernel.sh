#!/bin/sh
# funcstat: kernel functions
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat.sh
. "$(dirname "$0")/lib/funcstat.sh"
needs fentry kprobes

measure syscalls -f kernel:sys_getpriority -e page-faults
name=$(awk -F ';' '$6 == "calls" { print $1 }' "$dir/report")
expect "$name" calls 321
expect "$name" calls-lost 0
expect "$name" page-faults 0
