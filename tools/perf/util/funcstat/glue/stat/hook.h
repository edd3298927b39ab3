/* SPDX-License-Identifier: GPL-2.0 */
/* What the hooks in builtin-stat.c call. */
#ifndef FST_GLUE_STAT_HOOK_H
#define FST_GLUE_STAT_HOOK_H

#include "funcstat/glue/events/events.h"

struct option;
struct target;

/* What perf stat's own options have left in its variables. */
struct fst_perf_stat {
	struct fst_event_options events;
	struct target *target;
	const char *output_name;
	bool append;
	int log_fd;
	bool big_num_asked;
	const char *pre;
	const char *post;
	bool sync;
};

/* Before parsing. */
void fst_stat__add_options(struct option *table);
/* After parsing. Returns false, having done nothing, unless one of our options was given. */
bool fst_stat__take_over(const struct fst_perf_stat *perf, int argc, const char **argv,
			 int *status);

#endif
