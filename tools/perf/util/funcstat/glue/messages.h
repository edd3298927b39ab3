/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FST_GLUE_MESSAGES_H
#define FST_GLUE_MESSAGES_H

/* Sends our messages and libbpf's to standard error, as perf's -v and --quiet ask. */
void fst_messages__init(void);

#endif
