/* SPDX-License-Identifier: GPL-2.0 */
/* The options that change what a report's counts mean. A gate refuses reports that differ in one. */
#ifndef FST_GLUE_STAT_RECORDED_H
#define FST_GLUE_STAT_RECORDED_H

#include "funcstat/glue/options.h"

/* Before parsing. */
void fst_recorded__watch(struct option *table);
/* After it, once. Adds "--name" or "--name=value" for each that was given. */
int fst_recorded__collect(struct option *table, struct fst_strings *options);

#endif
