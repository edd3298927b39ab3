/* SPDX-License-Identifier: GPL-2.0 */
/* This process's limit on descriptors. */
#ifndef FST_FD_LIMIT_H
#define FST_FD_LIMIT_H

/* As far as it may go. Whoever starts a command must give it the original limit back. */
void fst_fd_limit__raise(void);

#endif
