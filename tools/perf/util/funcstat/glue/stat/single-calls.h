/* SPDX-License-Identifier: GPL-2.0 */
/* --per-call, --trace-json and --slowest, through the runs of perf stat. */
#ifndef FST_GLUE_STAT_SINGLE_CALLS_H
#define FST_GLUE_STAT_SINGLE_CALLS_H

struct fst_single_calls;
struct fst_stat;

/* Once the session is loaded. Gives NULL if none of the options was given; all below take that. */
int fst_single_calls__new(struct fst_stat *stat, struct fst_single_calls **calls);
void fst_single_calls__delete(struct fst_single_calls *calls);

/* For each run: before its probes go in, and once its command has started. */
int fst_single_calls__follow(struct fst_single_calls *calls);
int fst_single_calls__begin(struct fst_single_calls *calls);
/* A descriptor to wait on, or -1. */
int fst_single_calls__fd(const struct fst_single_calls *calls);
/* When that is readable, and a few times a second. A write error ends only that file. */
void fst_single_calls__serve(struct fst_single_calls *calls);
/* Once a run's probes are out. */
void fst_single_calls__end_run(struct fst_single_calls *calls);
/* After the report: prints the slowest calls and ends the trace. Returns any write's error. */
int fst_single_calls__finish(struct fst_single_calls *calls);

#endif
