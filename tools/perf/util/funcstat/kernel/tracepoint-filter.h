/* SPDX-License-Identifier: GPL-2.0 */
/* Compiles --by and --where against a tracepoint's format. Both log their errors. */
#ifndef FST_KERNEL_TRACEPOINT_FILTER_H
#define FST_KERNEL_TRACEPOINT_FILTER_H

#include "funcstat/kernel/tracepoint.h"

struct tep_event;

int fst_tracepoint__compile_key(struct fst_tracepoint *tracepoint, struct tep_event *format,
				const char *by);
int fst_tracepoint__compile_filter(struct fst_tracepoint *tracepoint, struct tep_event *format,
				   const char *where);

#endif
