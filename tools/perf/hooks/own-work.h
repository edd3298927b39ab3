/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A hook's length depends on what it finds, so no calibration could take it out of `instructions:u`
 * exactly. With READS_COUNTERS the hooks therefore count their own instructions and branches:
 * scripts/count-instructions.awk has each basic block add its length to a reserved register.
 *
 * That leaves the trampoline's call, the thunk, and the functions named fst_hook_*. They have one
 * length for all hooks, which calibration finds.
 */
#ifndef FST_HOOKS_OWN_WORK_H
#define FST_HOOKS_OWN_WORK_H

#include "arena.h"
#include "compiler.h"

#if READS_COUNTERS
#include "reserved.h"

/* One run of a hook. A reserved register points to it. */
struct run {
	__u64 *ledger; /* the thread's enum fst_work, to which the run is added at its end */
	struct executed around; /* the trampoline's, besides its call */
	struct executed
		to_reading; /* the part that comes first, less the program's that is ahead */
	__u32 slot;
	__u32 rings;
	__u32 rdpmcs;
};

typedef void hook_body(__u32 number, __s64 distance, __u64 sp);

/* It is not counted, so it must not branch. The script checks that. */
static __attribute__((noipa)) void fst_hook_run(__u32 number, __s64 distance, __u64 sp,
						hook_body *body)
{
	__u64 no_thread[FST_NR_WORKS];
	struct reserved program;
	struct executed executed;
	struct run run;

	run.ledger = no_thread;
	program = swap_reserved((struct reserved){ .run = &run });
	body(number, distance, sp);
	executed = executed_in(swap_reserved(program));
	run.ledger[FST_WORK_INSTRUCTIONS] += executed.instructions + run.around.instructions;
	run.ledger[FST_WORK_BRANCHES] += executed.branches + run.around.branches;
	run.ledger[FST_WORK_RINGS] += run.rings;
	run.ledger[FST_WORK_RDPMCS] += run.rdpmcs;
	run.ledger[FST_WORK_HOOKS]++;
}

/* What lies ahead of an entry's hook is no branch, and what lies ahead of an exit's is. */
hot void note_site(enum fst_hook hook, __u32 flags)
{
	__s64 before = fst_hook_flags__jumps_before(flags), ahead = flags >> FST_HOOK_AHEAD_SHIFT;
	__s64 jumps = before + !!(flags & FST_HOOK_JUMP_AFTER);
	bool is_entry = hook == FST_HOOK_ENTER, is_jump = hook == FST_HOOK_JUMP;
	struct run *run = this_run();

	run->slot = run->rings = run->rdpmcs = 0;
	run->around =
		(struct executed){ jumps + is_jump * (BEFORE_JUMP_HOOK + AFTER_JUMP_HOOK), jumps };
	run->to_reading = (struct executed){
		before + is_jump * BEFORE_JUMP_HOOK + (is_entry ? ahead : -ahead),
		before - (is_entry ? 0 : ahead),
	};
}

/* All of a thread's levels share a ledger, so that a signal handler's hooks come off too. */
hot void note_thread(__u32 slot, struct fst_hook_state *first_level)
{
	this_run()->slot = slot;
	this_run()->ledger = first_level->ledger;
}

hot void note_ring(void)
{
	this_run()->rings++;
}

#else
#define note_thread(slot, first_level) ((void)0)
#define note_ring() ((void)0)
#endif

#endif
