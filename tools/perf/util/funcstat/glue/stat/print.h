/* SPDX-License-Identifier: GPL-2.0 */
/* Opens the files that perf stat -f writes, and prints results to them. */
#ifndef FST_GLUE_STAT_PRINT_H
#define FST_GLUE_STAT_PRINT_H

#include "funcstat/glue/stat/state.h"

/*
 * Catches signals, and opens every output without emptying any. Refuses two that are one file,
 * and one that is the input. Later calls do nothing.
 */
int fst_stat__open_outputs(struct fst_stat *stat);
int fst_stat__close_outputs(struct fst_stat *stat);

/* Prints the report, and writes the page of --html. */
int fst_stat__print(struct fst_stat *stat, struct fst_results *results);
/* Adds the metrics, hands the results to the client or prints them, and deletes them. */
int fst_stat__deliver(struct fst_stat *stat, struct fst_results *results);

#endif
