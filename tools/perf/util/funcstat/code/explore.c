// SPDX-License-Identifier: GPL-2.0
/* Builds a routine: walks its branches and tables until nothing new is reached, then checks it. */
#include <search.h>

#include "funcstat/base/array.h"
#include "funcstat/code/walk.h"

#define MAX_ROUNDS 64
/* How many routines are searched for recursion. */
#define MAX_ROUTINES 64
/* How far after an address is formed its use is looked for. */
#define USE_WINDOW 8

static bool is_dereferenced(struct fst_cursor at)
{
	const struct fst_insn *use = at.insn;

	for (int i = 0; i < USE_WINDOW && (use = fst_code__next(at.code, use)); i++) {
		if ((use->traits & FST_ACCESSES) &&
		    (use->base == at.insn->dest || use->index == at.insn->dest))
			return at.insn->dest != FST_NO_REGISTER;
		if (use->dest == at.insn->dest || !fst_insn__falls_through(use))
			break;
	}
	return false;
}

static bool refers_to_data(struct fst_routine *routine, struct fst_cursor at)
{
	uint64_t address = fst_insn__reference(at.insn);
	struct fst_cursor to = { at.code, fst_code__insn_over(at.code, address) };

	if (!to.insn || to.insn == at.code->insns || (to.insn->traits & FST_LITERAL))
		return false;
	if ((at.insn->traits & FST_ACCESSES) || is_dereferenced(at))
		return true;
	if (at.insn->traits & FST_ABSOLUTE)
		return false;
	if (to.insn->address != address)
		return true;
	/* The walk assumes that calls return, so what only follows a call may be data. */
	while (to.insn > at.code->insns + 1 && (to.insn[-1].traits & FST_PADDING) &&
	       !fst_routine__visit(routine, to)->jumped_to)
		to.insn--;
	return !fst_routine__visit(routine, to)->jumped_to &&
	       (fst_insn__is_call(to.insn - 1) || (to.insn[-1].traits & FST_ENTERS_KERNEL));
}

static bool may_leave(const struct fst_code *code, const struct fst_insn *insn)
{
	return insn->flow == FST_FLOW_RETURN ||
	       (insn->flow == FST_FLOW_JUMP && !fst_range__holds(&code->range, insn->target));
}

/* With a jump whose targets are not all known, an exit that nothing reached may be real. */
static void check_unreached_exits(struct fst_routine *routine)
{
	const struct fst_piece *piece = &routine->pieces[0];

	for (size_t i = 0; i < piece->code->nr_insns; i++) {
		const struct fst_insn *insn = &piece->code->insns[i];

		if (may_leave(piece->code, insn) && !piece->visits[i].reached &&
		    !(insn->traits & FST_LITERAL))
			fst_routine__set_flaw(routine,
					      "a computed jump hides whether there is code or data",
					      insn->address);
	}
}

static void drop_local_jumps(struct fst_routine *routine)
{
	size_t kept = 0;

	for (size_t i = 0; i < routine->nr_departures; i++) {
		if (!fst_routine__visit(routine, routine->departures[i].at)->stays_local)
			routine->departures[kept++] = routine->departures[i];
	}
	if (routine->has_unlisted_targets)
		check_unreached_exits(routine);
	routine->nr_departures = kept;
}

static int explore(struct fst_routine *routine)
{
	struct fst_walk walk = { .routine = routine };
	int rounds = 0;

	if (!fst_walk__start(&walk))
		return walk.err;
	do {
		fst_walk__drain(&walk);
		if (++rounds > MAX_ROUNDS)
			fst_routine__set_flaw(routine, "the jump tables are nested too deeply",
					      routine->entry);
		if (walk.err || routine->flaw.reason)
			break;
		fst_walk__follow_landing_pads(&walk);
		if (!walk.doubtful.nr)
			fst_walk__follow_tables(&walk);
	} while (walk.doubtful.nr);

	fst_routine__for_each(routine, at) {
		if (refers_to_data(routine, at))
			fst_routine__set_flaw(routine, "there is data among the code",
					      at.insn->target);
	}
	drop_local_jumps(routine);
	free(walk.certain.items);
	free(walk.doubtful.items);
	return walk.err;
}

static int compare_routines(const void *left, const void *right)
{
	const struct fst_routine *a = left, *b = right;

	return fst_compare(a->entry, b->entry) ?:
						 fst_compare((uintptr_t)a->code, (uintptr_t)b->code);
}

struct fst_routine *fst_routine__get(const struct fst_code *code, uint64_t entry)
{
	struct fst_routine key = { .code = code, .entry = entry }, *routine;
	struct fst_routine **found = tfind(&key, &code->image->routines, compare_routines);

	if (found)
		return *found;
	routine = malloc(sizeof(*routine));
	if (!routine)
		return NULL;
	*routine = key;
	if (explore(routine) || !tsearch(routine, &code->image->routines, compare_routines)) {
		fst_routine__delete(routine);
		return NULL;
	}
	return routine;
}

struct fst_routine *fst_routine__at(struct fst_location entry)
{
	const struct fst_code *code = fst_code__around(entry.image, entry.address);

	return code ? fst_routine__get(code, entry.address) : NULL;
}

struct fst_routine *fst_routine__named(struct fst_image *image, const char *symbol)
{
	struct fst_routine *routine;
	struct fst_range range;

	if (fst_object__find_symbol(image->object, symbol, &range))
		return NULL;
	routine = fst_routine__at((struct fst_location){ image, range.start });
	return routine && !routine->flaw.reason ? routine : NULL;
}

bool fst_routine__is_recursive(struct fst_routine *routine)
{
	struct fst_routine *queue[MAX_ROUTINES] = { routine };
	size_t nr = 1;

	for (size_t i = 0; i < nr; i++) {
		fst_routine__for_each(queue[i], at) {
			struct fst_location target = { at.code->image, at.insn->target };
			bool leaves = fst_insn__is_direct_jump(at.insn) &&
				      !fst_range__holds(&at.code->range, target.address);
			struct fst_routine *callee;

			if (at.insn->flow != FST_FLOW_CALL && !leaves)
				continue;
			if (target.address == routine->entry)
				return true;
			callee = nr < MAX_ROUTINES ? fst_routine__at(target) : NULL;
			if (callee && !fst_array__contains(queue, nr, callee))
				queue[nr++] = callee;
		}
	}
	return false;
}
