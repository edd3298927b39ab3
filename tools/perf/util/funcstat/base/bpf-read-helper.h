/* SPDX-License-Identifier: GPL-2.0 */
/* Which helper BPF can read counters with, found by loading. */
#ifndef FST_BASE_BPF_READ_HELPER_H
#define FST_BASE_BPF_READ_HELPER_H

#include <stdbool.h>

/* Loads trial programs, once. Returns 1, 0, or a negative errno if no program loads at all. */
int fst_read_helper__has_read_value(void);
/* Whether bpf_perf_event_read must serve instead, or the user has asked for it. */
bool fst_read_helper__needs_fallback(void);

#endif
