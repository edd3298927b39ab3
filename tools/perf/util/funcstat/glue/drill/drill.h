/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FST_GLUE_DRILL_DRILL_H
#define FST_GLUE_DRILL_DRILL_H

int fst_cmd_drill(int argc, const char **argv);

#endif
