/* SPDX-License-Identifier: GPL-2.0 */
/* The ways into perf stat -f: the hooks in builtin-stat.c, and subcommands. */
#ifndef FST_GLUE_STAT_HOOK_H
#define FST_GLUE_STAT_HOOK_H

#include "funcstat/glue/events/events.h"

struct fst_options;
struct fst_stat_client;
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

/* Parses a command line of perf stat and runs it. Once in a process. Returns the exit status. */
int fst_stat__main(int argc, const char **argv, const struct fst_stat_client *client);

/* Before parsing. Under fst_stat__main(), the client's options take the place of `ours`. */
void fst_stat__add_options(struct option *table, const struct fst_options *ours);
/* After parsing. Returns false, having done nothing, unless one of our options was given. */
bool fst_stat__take_over(const struct fst_perf_stat *perf, int argc, const char **argv,
			 int *status);

#endif
