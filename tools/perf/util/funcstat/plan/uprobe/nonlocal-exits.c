// SPDX-License-Identifier: GPL-2.0
/* Places the uprobes of longjmp, the unwinder, coroutines and Go's scheduler. */
#include "funcstat/plan/nonlocal-exits.h"

#include <errno.h>

#include "funcstat/plan/uprobe/placer.h"

static const struct fst_action actions[] = {
	[FST_NONLOCAL_UNWIND] = { .role = FST_ACTION_LAND },
	[FST_NONLOCAL_RESUME] = { .role = FST_ACTION_RESUME },
	[FST_NONLOCAL_RESUME_AND_RETURN] = { .role = FST_ACTION_RESUME },
	[FST_NONLOCAL_RESUME_IN_CALL] = { .role = FST_ACTION_RESUME },
	[FST_NONLOCAL_LEAP] = { .role = FST_ACTION_LEAVE, .flags = FST_SITE_LEAVES },
	[FST_NONLOCAL_SUSPEND] = { .role = FST_ACTION_SUSPEND },
	[FST_NONLOCAL_GO_RESUME] = { .role = FST_ACTION_LAND, .flags = FST_SITE_GO },
	[FST_NONLOCAL_GO_PREEMPT] = { .role = FST_ACTION_LEAVE,
				      .flags = FST_SITE_GO | FST_SITE_LEAVES },
	[FST_NONLOCAL_GO_YIELD] = { .role = FST_ACTION_LEAVE,
				    .flags = FST_SITE_GO | FST_SITE_LEAVES },
	[FST_NONLOCAL_GO_EXIT] = { .role = FST_ACTION_LAND,
				   .flags = FST_SITE_GO | FST_SITE_ENDS_STACK },
};

/* Once the stack pointer is loaded, any instruction on the way to the jump will do. */
static int place_landing(struct fst_placer *placer, const struct fst_nonlocal_exit *exit,
			 struct fst_action action)
{
	struct fst_cursor jump = exit->at;
	struct fst_cursor best = fst_insn__is_probeable(jump.insn) ? jump : (struct fst_cursor){};
	bool has_return_address =
		jump.insn->flow == FST_FLOW_RETURN || exit->kind == FST_NONLOCAL_RESUME_IN_CALL;
	int32_t offset = has_return_address ? jump.code->image->isa->call_push : 0;
	int err;

	action.frame_offset = offset;
	for (struct fst_cursor at = jump; !best.insn || !fst_insn__is_emulated(best.insn);) {
		if (at.insn == at.code->insns || fst_routine__is_jumped_to(exit->routine, at) ||
		    fst_placer__find_site(placer, at))
			break;
		at.insn--;
		if (at.insn->flow != FST_FLOW_NEXT || !fst_insn__has_fixed_sp(at.insn) ||
		    (at.insn->traits & FST_WRITES_G && action.flags & FST_SITE_GO))
			break;
		offset += at.insn->sp_delta;
		if (best.code ? fst_insn__is_emulated(at.insn) : fst_insn__is_probeable(at.insn)) {
			best = at;
			action.frame_offset = offset;
		}
	}
	if (!best.code)
		return 0;
	err = fst_placer__add_action(placer, best, action);
	if (err || (exit->kind != FST_NONLOCAL_RESUME_AND_RETURN &&
		    exit->kind != FST_NONLOCAL_RESUME_IN_CALL))
		return err;
	action.role = FST_ACTION_EXIT;
	return fst_placer__add_action(placer, best, action);
}

/* At or after the function's own entry probe, so that a call of it is suspended too. */
static int place_entry(struct fst_placer *placer, const struct fst_nonlocal_exit *exit,
		       struct fst_action action)
{
	struct fst_entry_probe probe;
	struct fst_entry entry;
	int err;

	fst_entry__init(&entry, exit->routine);
	err = fst_placer__choose_entry(placer, &entry, FST_ENTRY_CHEAPEST, &probe);
	if (err)
		return err == -ENOEXEC ? 0 : err;
	action.frame_offset = probe.frame_offset;
	return fst_placer__add_action(placer, probe.at, action);
}

/* Any instruction on the new stack will do up to the first branch, so a cheap one is taken. */
static int place_yield(struct fst_placer *placer, const struct fst_nonlocal_exit *exit,
		       struct fst_action action)
{
	struct fst_cursor at = exit->at, best = {};

	do {
		if (fst_routine__depth(exit->routine, at) != FST_DEPTH_UNKNOWN ||
		    !fst_insn__is_probeable(at.insn))
			continue;
		best = at;
		if (fst_insn__is_emulated(at.insn) || at.insn->flow != FST_FLOW_NEXT)
			break;
	} while (fst_routine__next(exit->routine, &at));
	return best.code ? fst_placer__add_action(placer, best, action) : 0;
}

static int place(struct fst_placer *placer, const struct fst_nonlocal_exit *exit)
{
	struct fst_action action = actions[exit->kind];

	action.context = FST_ANY_CONTEXT;
	switch (exit->kind) {
	case FST_NONLOCAL_SUSPEND:
	case FST_NONLOCAL_LEAP:
	case FST_NONLOCAL_GO_PREEMPT:
		return place_entry(placer, exit, action);
	case FST_NONLOCAL_GO_YIELD:
		return place_yield(placer, exit, action);
	case FST_NONLOCAL_GO_EXIT:
		return fst_placer__add_action(placer, exit->at, action);
	default:
		return place_landing(placer, exit, action);
	}
}

int fst_placer__place_nonlocal_exits(struct fst_placer *placer)
{
	int err = 0;

	for (size_t i = 0; !err && i < placer->plan->nr_nonlocal_exits; i++)
		err = place(placer, &placer->plan->nonlocal_exits[i]);
	return err;
}
