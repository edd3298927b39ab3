/* SPDX-License-Identifier: GPL-2.0 */
/* What the hook in perf.c calls. */
#ifndef FUNCSTAT_GLUE_BUILTIN_H
#define FUNCSTAT_GLUE_BUILTIN_H

int cmd_funcstat(int argc, const char **argv);

#endif
