/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A child of perf that is perf stat -f for one side of compare. It sets up once, and then makes a
 * run at each turn, so a run costs little more than its command.
 */
#ifndef FST_GLUE_COMPARE_WORKER_H
#define FST_GLUE_COMPARE_WORKER_H

#include "funcstat/diff/compare.h"
#include "funcstat/glue/compare/command.h"
#include "funcstat/glue/stat/state.h"

/* Fill in `side`, `text` and `pairing`, and zero the rest. */
struct fst_worker {
	enum fst_side side;
	const char *text; /* the command */
	const char *pairing; /* for the reports */

	struct fst_shell_command command;
	pid_t pid;
	int channel;
	int reports; /* a file with a JSON report of each run */
	int messages; /* a file with the standard error of the last turn */
	size_t nr_turns;
	bool is_parallel; /* the last run kept more than one CPU busy */
};

/* Before this process catches signals. `other` is a worker that was started earlier, or NULL. */
int fst_worker__start(struct fst_worker *worker, struct fst_stat *stat,
		      const struct fst_worker *other);
/* Waits for one run. Gives -EINTR, with no message, after a signal to stop. */
int fst_worker__take_turn(struct fst_worker *worker, struct fst_launcher *launcher);
/* Tells it to remove its probes and end. */
void fst_worker__dismiss(struct fst_worker *worker);
/* Waits for that. */
void fst_worker__exit(struct fst_worker *worker);

/* Copies the whole of `reports` or `messages`. */
int fst_worker__copy(int file, FILE *out);

#endif
