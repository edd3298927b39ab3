// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/walk.h"

#include "funcstat/base/array.h"

#define MAX_DEPTH (1 << 30)

static bool add_piece(struct fst_walk *walk, const struct fst_code *code)
{
	struct fst_routine *routine = walk->routine;
	struct fst_visit *visits;

	if (fst_routine__piece(routine, code))
		return true;
	if (code->flaw.reason)
		fst_routine__set_flaw(routine, code->flaw.reason, code->flaw.address);
	if (routine->nr_pieces == FST_MAX_PIECES)
		fst_routine__set_flaw(routine, "the code is in too many parts", code->range.start);
	if (routine->flaw.reason)
		return false;
	visits = calloc(code->nr_insns, sizeof(*visits));
	if (!visits) {
		walk->err = -ENOMEM;
		return false;
	}
	routine->pieces[routine->nr_pieces++] = (struct fst_piece){ code, visits };
	return true;
}

static void push_step(struct fst_walk *walk, struct fst_steps *steps, struct fst_cursor to,
		      struct fst_stack stack)
{
	if (fst_array__add(steps->items, steps->nr, ((struct fst_step){ to, stack })))
		walk->err = -ENOMEM;
}

void fst_walk__add_target(struct fst_walk *walk, struct fst_cursor to, struct fst_stack stack)
{
	struct fst_visit *visit;

	if (!add_piece(walk, to.code))
		return;
	visit = fst_routine__visit(walk->routine, to);
	visit->jumped_to = true;
	if (!visit->reached)
		push_step(walk, &walk->doubtful, to, stack);
}

static void depart(struct fst_walk *walk, struct fst_cursor at, uint64_t target)
{
	struct fst_departure departure = { at, target };

	if (fst_array__add(walk->routine->departures, walk->routine->nr_departures, departure))
		walk->err = -ENOMEM;
}

static int32_t moved_depth(int32_t depth, int32_t sp_delta)
{
	int64_t moved = (int64_t)depth - sp_delta;

	if (!fst_depth__is_exact(depth))
		return depth == FST_DEPTH_DYNAMIC ? depth : FST_DEPTH_UNKNOWN;
	return moved > -MAX_DEPTH && moved < MAX_DEPTH ? moved : FST_DEPTH_UNKNOWN;
}

static struct fst_stack stack_after(const struct fst_insn *insn, struct fst_stack before)
{
	struct fst_stack after = before;

	if (insn->sp_effect == FST_SP_ADDS)
		after.depth = moved_depth(before.depth, insn->sp_delta);
	else if (insn->sp_effect == FST_SP_FROM_FRAME)
		after.depth = moved_depth(before.frame_pointer, insn->sp_delta);
	else if (insn->sp_effect == FST_SP_GROWS && before.depth != FST_DEPTH_UNKNOWN)
		after.depth = FST_DEPTH_DYNAMIC;
	else if (insn->sp_effect != FST_SP_KEPT)
		after.depth = FST_DEPTH_UNKNOWN;

	if (insn->traits & FST_SETS_FRAME)
		after.frame_pointer = moved_depth(before.depth, insn->offset);
	else if (insn->traits & FST_WRITES_FP)
		after.frame_pointer = FST_DEPTH_UNKNOWN;
	return after;
}

/* The code at an address if going there continues this routine, or NULL for a tail call. */
static const struct fst_code *continuation(struct fst_routine *routine, uint64_t target,
					   struct fst_stack stack)
{
	const struct fst_code *code;

	for (size_t i = 0; i < routine->nr_pieces; i++) {
		if (fst_range__holds(&routine->pieces[i].code->range, target))
			return routine->pieces[i].code;
	}
	code = fst_code__around(routine->code->image, target);
	if (!code || fst_code__is_cold(code))
		return code;
	return stack.depth && (target != code->range.start || !code->symbol) ? code : NULL;
}

static void jump(struct fst_walk *walk, struct fst_cursor from, uint64_t target,
		 struct fst_stack stack)
{
	struct fst_cursor to = { continuation(walk->routine, target, stack), NULL };

	if (!to.code)
		return depart(walk, from, target);
	if (!add_piece(walk, to.code))
		return;
	to.insn = fst_code__insn_over(to.code, target);
	if (target - to.insn->address > (to.insn->traits & FST_LOCKED ? 1 : 0))
		return fst_routine__set_flaw(walk->routine,
					     "there is data or an overlapping instruction", target);
	fst_routine__visit(walk->routine, to)->jumped_to = true;
	push_step(walk, &walk->certain, to, stack);
}

/* The last instruction before the padding tells whether control really runs off the end. */
static bool runs_off_the_end(const struct fst_code *code)
{
	const struct fst_insn *insn = &code->insns[code->nr_insns - 1];

	while (insn > code->insns && (insn->traits & FST_PADDING) &&
	       !(insn->traits & FST_ENTERS_KERNEL))
		insn--;
	return !fst_insn__is_call(insn) && !(insn->traits & FST_ENTERS_KERNEL);
}

/* Where control arrives from the end of a function, past the padding before the next. */
static uint64_t next_function(const struct fst_code *code)
{
	enum {
		MAX_PADDING = 64
	};
	struct fst_range range = { code->range.end, code->range.end + MAX_PADDING + 1 };
	const struct fst_code *gap = fst_code__get(code->image, range);

	if (!gap || !gap->nr_insns)
		return range.start;
	fst_array__for_each(insn, gap->insns, gap->nr_insns) {
		if (!(insn->traits & FST_PADDING) || fst_code__around(code->image, insn->address))
			return insn->address;
	}
	return fst_insn__end(&gap->insns[gap->nr_insns - 1]);
}

static void follow_branch(struct fst_walk *walk, struct fst_cursor at, struct fst_stack stack)
{
	const struct fst_insn *insn = at.insn;

	if (fst_insn__is_direct_jump(insn)) {
		jump(walk, at, insn->target, stack);
	} else if (insn->flow == FST_FLOW_RETURN || insn->flow == FST_FLOW_INDIRECT_JUMP) {
		depart(walk, at, 0);
	} else if (insn->flow == FST_FLOW_CALL && insn->target != at.code->range.start &&
		   fst_range__holds(&at.code->range, insn->target) &&
		   fst_code__around(at.code->image, insn->target) == at.code) {
		/* A retpoline, or a way to take the address of data that follows the call. */
		fst_routine__set_flaw(walk->routine, "the code calls into its own middle",
				      insn->address);
	}
}

static void run(struct fst_walk *walk, struct fst_step step)
{
	struct fst_routine *routine = walk->routine;

	for (struct fst_cursor at = step.to;; at.insn++) {
		struct fst_visit *visit = fst_routine__visit(routine, at);

		if (visit->reached)
			return;
		if (at.insn->traits & FST_LITERAL)
			return fst_routine__set_flaw(routine, "there is data among the code",
						     at.insn->address);
		visit->reached = true;
		visit->stack = step.stack;
		step.stack = stack_after(at.insn, step.stack);
		follow_branch(walk, at, step.stack);
		if (!fst_insn__falls_through(at.insn))
			return;
		if (!fst_code__next(at.code, at.insn)) {
			if (runs_off_the_end(at.code))
				jump(walk, at, next_function(at.code), step.stack);
			return;
		}
		/* The callee may never return, and then what follows has another stack depth. */
		if (fst_insn__is_call(at.insn) || (at.insn->traits & FST_PADDING)) {
			at.insn++;
			return push_step(walk, &walk->doubtful, at, step.stack);
		}
	}
}

void fst_walk__drain(struct fst_walk *walk)
{
	size_t taken = 0;

	while (!walk->err && !walk->routine->flaw.reason) {
		if (walk->certain.nr) {
			run(walk, walk->certain.items[--walk->certain.nr]);
		} else if (taken < walk->doubtful.nr) {
			struct fst_step step = walk->doubtful.items[taken++];

			if (!fst_routine__visit(walk->routine, step.to)->reached &&
			    !(step.to.insn->traits & FST_LITERAL))
				run(walk, step);
		} else {
			break;
		}
	}
	walk->doubtful.nr = 0;
}

bool fst_walk__start(struct fst_walk *walk)
{
	struct fst_routine *routine = walk->routine;
	struct fst_cursor entry = { routine->code,
				    fst_code__insn_at(routine->code, routine->entry) };

	if (!add_piece(walk, routine->code))
		return false;
	if (!entry.insn) {
		fst_routine__set_flaw(routine, "there is data or an overlapping instruction",
				      routine->entry);
		return false;
	}
	push_step(walk, &walk->certain, entry, (struct fst_stack){ 0, FST_DEPTH_UNKNOWN });
	return true;
}
