/* SPDX-License-Identifier: GPL-2.0 */
/* perf record -f. The hooks in builtin-record.c come in this order, and without -f do nothing. */
#ifndef FST_GLUE_RECORD_H
#define FST_GLUE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

struct evlist;
struct fst_options;
struct option;
struct record_opts;

struct fst_perf_record {
	struct evlist *evlist;
	const struct record_opts *opts;
	bool has_aux_trace;
	bool off_cpu;
};

int fst_cmd_record(int argc, const char **argv);

void fst_record__add_options(struct option *table, const struct fst_options *ours);
/*
 * Loads and calibrates. It forks, so it comes before perf takes SIGCHLD for the command's end; and
 * it takes a while, so it comes before perf lists the target's threads.
 */
int fst_record__prepare(const struct fst_perf_record *perf, int argc, const char **argv);
/* Between configuring the events and opening them. */
void fst_record__configure(struct evlist *evlist);
/* The events are open but disabled, and the command is held. */
int fst_record__start(struct evlist *evlist);
/* Takes the probes out of the targets. */
void fst_record__stop(void);
/* `written` is the number of samples in the file, or 0 if perf has not counted them. */
void fst_record__finish(uint64_t written);

#endif
