/* SPDX-License-Identifier: GPL-2.0 */
/* What the hook in perf.c calls. */
#ifndef FUNCSTAT_GLUE_BUILTIN_H
#define FUNCSTAT_GLUE_BUILTIN_H

/* The statuses that perf itself gives. */
#define FST_EXIT_USAGE 129
#define FST_EXIT_FAILURE 255

int cmd_funcstat(int argc, const char **argv);

#endif
