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

hot void note_site(const struct fst_hook_site *site)
{
	const struct fst_added_insns *added = &site->added;
	__s64 jumps = added->jumps_before + added->jumps_after;
	struct run *run = this_run();

	run->slot = run->rings = run->rdpmcs = 0;
	run->around =
		(struct executed){ jumps + added->others_before + added->others_after, jumps };
	run->to_reading =
		(struct executed){ added->jumps_before + added->others_before - site->ahead,
				   added->jumps_before - site->branches_ahead };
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
