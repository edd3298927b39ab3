/* SPDX-License-Identifier: GPL-2.0 */
/* Shows the stages' messages on standard error. */
#ifndef FST_GLUE_MESSAGES_H
#define FST_GLUE_MESSAGES_H

/* Sends our messages and libbpf's to standard error, as perf's -v and --quiet ask. */
void fst_messages__init(void);
/* For the end of a command: reports a lack of memory that was only passed up. Returns err. */
int fst_messages__conclude(int err);

#endif
