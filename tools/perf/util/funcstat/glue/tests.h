/* SPDX-License-Identifier: GPL-2.0 */
/* What the hook in builtin-test.c lists. */
#ifndef FST_TESTS_H
#define FST_TESTS_H

#include "tests/tests.h"

extern struct test_suite fst_suite__counters;
extern struct test_suite fst_suite__events;
extern struct test_workload fst_workload;

/* Takes exactly this many page faults, once it has been called before. */
void fst_workload_faults(long count);

#endif
