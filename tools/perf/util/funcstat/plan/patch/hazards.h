/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of a process show it to be capable of, that patches do not go with. */
#ifndef FST_PLAN_PATCH_HAZARDS_H
#define FST_PLAN_PATCH_HAZARDS_H

#include "funcstat/elf/object.h"

enum fst_hazard {
	FST_HAZARD_GO = 1 << 0,
	FST_HAZARD_SWITCHES_STACKS = 1 << 1,
	FST_HAZARD_CANCELS_ANYWHERE = 1 << 2,
	FST_HAZARD_LOCKS_MEMORY = 1 << 3,
	FST_HAZARD_UNREADABLE = 1 << 4,
	/* These two matter only together, and only if a moved instruction may fault. */
	FST_HAZARD_HANDLES_SIGNALS = 1 << 5,
	FST_HAZARD_THROWS = 1 << 6,
	/* A profiler, whose stacks end at a trampoline. It is not harmed. */
	FST_HAZARD_SAMPLES_ITSELF = 1 << 7,
	/* A library, such as OpenSSL, may never use them, so a gate waits until it does. */
	FST_HAZARD_HAS_CONTEXTS = 1 << 8,
	/* It can make any system call, such as one after which rdtsc faults. BPF must watch for that. */
	FST_HAZARD_MAY_DROP_TSC = 1 << 9,
	/* A file with both of these is taken for a profiler. */
	FST_HAZARD_WALKS_STACKS = 1 << 10,
	FST_HAZARD_SETS_TIMERS = 1 << 11,
	FST_HAZARD_SETS_ALARMS = 1 << 12,
	/* One file has timers, handlers and throws: the old way to give up on slow work. */
	FST_HAZARD_THROWS_ANYWHERE = 1 << 13,
	FST_HAZARD_FORKS = 1 << 14,
};

/* A set of enum fst_hazard. A process has those of all its files. */
unsigned int fst_object__hazards(struct fst_object *object);
/* Whether a handler could throw from a moved instruction that faults, or look its address up. */
bool fst_hazards__mind_faults(unsigned int hazards);
/* Whether a child of fork could return from a signal handler, into the middle of a hook. */
bool fst_hazards__may_fork_in_handler(unsigned int hazards);
/* Why such a process must not be patched, reading on from "it "; or NULL. */
const char *fst_hazards__obstacle(unsigned int hazards, bool moves_faults);

#endif
