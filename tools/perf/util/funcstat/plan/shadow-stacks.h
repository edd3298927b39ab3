/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a target can run with an x86 shadow stack. */
#ifndef FST_SHADOW_STACKS_H
#define FST_SHADOW_STACKS_H

#include <stddef.h>
#include <sys/types.h>

enum fst_shadow_stacks {
	FST_SHADOW_STACKS_ABSENT,
	FST_SHADOW_STACKS_AVAILABLE, /* to programs whose files are marked as fit for one */
	FST_SHADOW_STACKS_IN_USE, /* by a running target */
};

enum fst_shadow_stacks fst_shadow_stacks__find(const pid_t *pids, size_t nr_pids);

#endif
