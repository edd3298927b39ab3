/* SPDX-License-Identifier: GPL-2.0 */
/* The diff subcommand. */
#ifndef FST_GLUE_DIFF_H
#define FST_GLUE_DIFF_H

/* perf funcstat diff; argv[0] is "diff". Returns the exit status. */
int fst_cmd_diff(int argc, const char **argv);

#endif
