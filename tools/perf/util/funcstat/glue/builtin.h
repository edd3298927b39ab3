/* SPDX-License-Identifier: GPL-2.0 */
/* What builtin-funcstat.c offers to the hooks in perf's own files. */
#ifndef FST_GLUE_BUILTIN_H
#define FST_GLUE_BUILTIN_H

struct fst_options;

extern const struct fst_options fst_stat_options;
extern const struct fst_options fst_record_options;

int cmd_funcstat(int argc, const char **argv);

#endif
