/* SPDX-License-Identifier: GPL-2.0 */
/* glibc takes over signal 33 when the first thread starts, and its sigaction() will not touch it. */
#ifndef FST_SETXID_H
#define FST_SETXID_H

/* The kernel's struct sigaction. */
struct fst_setxid_action {
	unsigned long words[4];
};

/* Like sigaction(). */
void fst_setxid_action__swap(const struct fst_setxid_action *set, struct fst_setxid_action *old);

#endif
