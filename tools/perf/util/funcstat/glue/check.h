/* SPDX-License-Identifier: GPL-2.0 */
/* perf funcstat check */
#ifndef FST_GLUE_CHECK_H
#define FST_GLUE_CHECK_H

int fst_cmd_check(int argc, const char **argv);

#endif
