/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FST_GLUE_LIST_H
#define FST_GLUE_LIST_H

/* perf funcstat list; argv[0] is "list". Returns the exit status. */
int fst_cmd_list(int argc, const char **argv);

#endif
