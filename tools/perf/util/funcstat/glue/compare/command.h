/* SPDX-License-Identifier: GPL-2.0 */
/* A command that was given as one string of shell text. */
#ifndef FST_GLUE_COMPARE_COMMAND_H
#define FST_GLUE_COMPARE_COMMAND_H

#include "funcstat/base/text.h"

/* Each list of words ends in a NULL, which its `nr` counts. */
struct fst_shell_command {
	struct fst_strings argv;
	bool has_shell; /* only if the text needs one */
	struct fst_strings *programs; /* its simple commands, for looking up names; at least one */
	size_t nr_programs;
};

/* It needs __exit() after a failure too. */
int fst_shell_command__parse(struct fst_shell_command *command, const char *text);
void fst_shell_command__exit(struct fst_shell_command *command);

#endif
