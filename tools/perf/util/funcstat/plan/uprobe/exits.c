// SPDX-License-Identifier: GPL-2.0
/* Places the uprobes of a function's exits and tail calls. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/uprobe/placer.h"

#define MAX_EARLY_INSNS 8

struct placing {
	struct fst_placer *placer;
	size_t context;
	bool is_go;
	const struct fst_exit *exit;
};

static int add_action(const struct placing *placing, struct fst_cursor at, struct fst_action action)
{
	int group = fst_tail_groups__of(&placing->placer->groups, placing->exit->routine);

	if (group < 0)
		return group;
	action.context = placing->context;
	action.group = group;
	action.flags |= placing->is_go ? FST_SITE_GO : 0;
	return fst_placer__add_action(placing->placer, at, action);
}

static int warn_of_loss(const struct placing *placing, struct fst_cursor at, const char *what)
{
	return fst_strings__add(&placing->placer->plan->contexts[placing->context].warnings,
				"Calls that leave by the %s at 0x%" PRIx64
				" in %s count as lost: no probe can go there.",
				what, at.insn->address, at.code->image->object->name);
}

static int place_exit(const struct placing *placing, struct fst_cursor at,
		      struct fst_action action);

/* Only a jump, and what takes down the frame, are known to leave the return value alone. */
static bool keeps_result(const struct fst_insn *insn)
{
	const uint8_t result_register = 0;

	return insn->flow == FST_FLOW_JUMP || (insn->traits & FST_PADDING) ||
	       (insn->dest != result_register &&
		((insn->traits & FST_WRITES_FP) || insn->sp_effect != FST_SP_KEPT));
}

/* Returns -ENOEXEC if the instruction can also lead elsewhere. */
static int place_on_predecessor(const struct placing *placing, struct fst_cursor at,
				struct fst_action action)
{
	const struct fst_insn *insn = at.insn;
	int32_t depth = fst_routine__depth(placing->exit->routine, at);

	if (insn->flow != FST_FLOW_NEXT && insn->flow != FST_FLOW_JUMP)
		return -ENOEXEC;
	action.lacks_result |= !keeps_result(insn);
	if (fst_insn__has_fixed_sp(insn))
		action.frame_offset += insn->sp_delta;
	else if (fst_depth__is_exact(depth))
		action.frame_offset = at.code->image->isa->call_push + depth;
	else
		return -ENOEXEC;
	return place_exit(placing, at, action);
}

/* If the kernel will not probe the instruction, probes all that lead straight to it instead. */
static int place_exit(const struct placing *placing, struct fst_cursor at, struct fst_action action)
{
	struct fst_routine *routine = placing->exit->routine;
	bool is_placed = false, has_gap = at.insn->address == routine->entry;

	action.instructions_after++;
	if (fst_insn__is_probeable(at.insn))
		return add_action(placing, at, action);
	if (action.instructions_after > MAX_EARLY_INSNS || !fst_routine__piece(routine, at.code))
		return -ENOEXEC;
	fst_routine__for_each(routine, from) {
		bool falls = from.insn + 1 == at.insn && fst_insn__falls_through(from.insn);
		int err;

		if (!falls &&
		    !(fst_insn__is_direct_jump(from.insn) && from.insn->target == at.insn->address))
			continue;
		err = place_on_predecessor(placing, from, action);
		if (err && err != -ENOEXEC)
			return err;
		is_placed |= !err;
		has_gap |= !!err;
	}
	return is_placed && !has_gap ? 0 : -ENOEXEC;
}

static int end_calls_at(const struct placing *placing, struct fst_cursor at,
			struct fst_action action)
{
	int err;

	action.role = FST_ACTION_EXIT;
	action.frame_offset = at.code->image->isa->call_push;
	action.instructions_after = at.insn->thunk_insns;
	/* A thunk is a ret; or lea and ret; or call, lea and ret. */
	action.branches_after = 1 + (at.insn->thunk_insns + 1) / 2;
	err = place_exit(placing, at, action);
	if (err == -ENOEXEC)
		return warn_of_loss(placing, at,
				    at.insn->flow == FST_FLOW_RETURN ? "return" : "jump");
	return err;
}

/* The jump needs a site only to arm the callee's, so none if those are always in. */
static int place_tail_call(const struct placing *placing)
{
	struct fst_tail_groups *groups = &placing->placer->groups;
	const struct fst_exit *exit = placing->exit;
	const struct fst_insn *insn = exit->at.insn;
	int32_t depth = fst_routine__depth(exit->routine, exit->at);
	int group = fst_tail_groups__of(groups, exit->routine);
	int callee_group = fst_tail_groups__of(groups, exit->callee);
	struct fst_action action = { .role = FST_ACTION_TAIL, .callee_group = callee_group };

	if (group < 0 || callee_group < 0)
		return -ENOMEM;
	if (!callee_group)
		return 0;
	/* Where the jump cannot be watched, the callee's sites must be in whenever these are. */
	if (!fst_insn__is_probeable(insn) || !fst_depth__is_exact(depth) || depth < 0) {
		fst_tail_groups__join(groups, group, callee_group);
		return 0;
	}
	action.frame_offset = exit->at.code->image->isa->call_push + depth;
	action.condition = exit->target == insn->target ? insn->condition : 0;
	return add_action(placing, exit->at, action);
}

/* Returns false if the BPF code could not work out where the jump leads. */
static bool describe_jump(struct fst_routine *routine, struct fst_cursor at, struct fst_jump *jump)
{
	const struct fst_insn *insn = at.insn;
	const struct fst_code *codes[] = { at.code, routine->code };

	if (!fst_insn__is_probeable(insn) || insn->base == FST_NO_REGISTER ||
	    (insn->traits & FST_THREAD_LOCAL))
		return false;
	*jump = (struct fst_jump){ .base = insn->base,
				   .index = insn->index,
				   .scale = insn->scale,
				   .in_memory = !!(insn->traits & FST_ACCESSES),
				   .displacement = insn->offset };
	if (at.code == routine->code && routine->nr_pieces > 1)
		codes[1] = routine->pieces[1].code;
	for (size_t i = 0; i < FST_ARRAY_SIZE(codes); i++) {
		jump->local[i][0] = codes[i]->range.start - insn->address;
		jump->local[i][1] = codes[i]->range.end - insn->address;
	}
	return true;
}

/* An exit site ignores a branch's condition, so only a PLT stub behind it can take the probe. */
static struct fst_cursor stub_behind(const struct fst_exit *exit)
{
	return fst_code__stub_jump(exit->at.code->image, exit->target);
}

static int place(const struct placing *placing)
{
	const struct fst_exit *exit = placing->exit;
	struct fst_action action = { .flags = FST_SITE_CUTS_TAIL };
	struct fst_cursor at = exit->at;

	switch (exit->kind) {
	case FST_BY_RETURN:
		action.flags = exit->is_own ? FST_SITE_OWN_EXIT : 0;
		break;
	case FST_BY_TAIL_CALL:
		return place_tail_call(placing);
	case FST_BY_CUT_JUMP:
		break;
	case FST_BY_CUT_BRANCH:
		at = stub_behind(exit);
		if (!at.code)
			return warn_of_loss(placing, exit->at, "conditional tail call");
		break;
	case FST_BY_INDIRECT_JUMP:
		if (describe_jump(exit->routine, at, &action.jump))
			action.flags |= FST_SITE_MAYBE_LOCAL;
		break;
	}
	return end_calls_at(placing, at, action);
}

int fst_placer__place_exits(struct fst_placer *placer, size_t context,
			    const struct fst_body_shape *body)
{
	int err = 0;

	for (size_t i = 0; !err && i < body->nr_exits; i++)
		err = place(
			&(struct placing){ placer, context, body->entry.is_go, &body->exits[i] });
	return err;
}

uint16_t fst_body_shape__tail_flags(const struct fst_body_shape *body)
{
	uint16_t flags = body->has_tail_cycle ? FST_SITE_TAIL_CYCLE : 0;

	for (size_t i = 0; i < body->nr_exits; i++) {
		const struct fst_exit *exit = &body->exits[i];

		if (exit->kind != FST_BY_RETURN &&
		    (exit->kind != FST_BY_CUT_BRANCH || stub_behind(exit).code))
			return flags | FST_SITE_TAIL_CALLS;
	}
	return flags;
}
