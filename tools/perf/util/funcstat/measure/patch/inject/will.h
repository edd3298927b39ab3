/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Has the kernel clear a shared word when perf dies, even by SIGKILL, and before it closes perf's
 * descriptors. So the hooks are off before BPF stops telling them who may read the clock.
 */
#ifndef FST_MEASURE_PATCH_WILL_H
#define FST_MEASURE_PATCH_WILL_H

#include <linux/types.h>

struct fst_will;

/* Logs nothing. Delete it after a failure too. */
int fst_will__new(volatile __u32 *word, struct fst_will **result);
/* Leaves the word as it is. */
void fst_will__delete(struct fst_will *will);

#endif
