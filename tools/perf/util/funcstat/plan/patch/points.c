// SPDX-License-Identifier: GPL-2.0
/* Turns shapes and nonlocal exits into the instructions that need a hook. */
#include "funcstat/plan/patch/points.h"

#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/nonlocal-exits.h"
#include "funcstat/plan/refusal.h"
#include "funcstat/plan/shape.h"

/* The hook comes that many branches before the true exit. */
static void put_ahead(struct fst_patch_point *point, int branches)
{
	point->site.ahead = point->site.branches_ahead = (__s16)branches;
}

static int add_loops(struct fst_patch_points *points, const struct fst_entry *entry,
		     struct fst_patch_point hook)
{
	const struct fst_insn *first = hook.at.insn;
	int err = 0;

	/* A jump may skip a landing pad, unless that signs the return address. */
	while (first > entry->at.insn && !(first[-1].traits & FST_SIGNS_LINK))
		first--;
	fst_routine__for_each(entry->routine, at) {
		struct fst_patch_point loop = { at, entry->routine, FST_PATCH_LOOP, hook.context,
						.loop_entry = hook.at.insn->address };

		if (!err && fst_insn__is_direct_jump(at.insn) &&
		    at.insn->target >= first->address && at.insn->target <= loop.loop_entry)
			err = fst_array__add(points->items, points->nr, loop);
	}
	return err;
}

static int add_entry(struct fst_patch_points *points, const struct fst_body_shape *body,
		     uint32_t context, bool only_counts, uint16_t keys, char **refusal)
{
	const struct fst_entry *entry = &body->entry;
	struct fst_patch_point point = { entry->at, entry->routine, FST_PATCH_ENTER, context,
					 .site = { context,
						   .frame_offset = FST_RETURN_ADDRESS_SIZE } };
	bool loops = entry->loops;

	/* An indirect call must still land on it. */
	while (fst_cursor__is_landing_pad(point.at)) {
		point.at.insn = fst_code__next(point.at.code, point.at.insn);
		if (!point.at.insn || point.at.insn->address >= entry->side_door)
			return fst_refuse(refusal, "other code jumps in right after its entry");
		loops |= fst_routine__is_jumped_to(entry->routine, point.at);
		point.site.ahead--;
	}
	if (only_counts && loops)
		return fst_refuse(refusal, "it jumps back to its entry");
	point.site.keys = keys;
	point.site.flags |= only_counts ? FST_HOOK_COUNTS : 0;
	point.site.flags |= loops ? FST_HOOK_LOOPS : 0;
	point.site.flags |= body->is_part ? FST_HOOK_PART : 0;
	point.site.flags |= body->has_tail_cycle ? FST_HOOK_TAIL_CYCLE : 0;
	for (size_t i = 0; i < body->nr_exits; i++)
		point.site.flags |= body->exits[i].kind != FST_BY_RETURN ? FST_HOOK_TAIL_CALLS : 0;
	return fst_array__add(points->items, points->nr, point) ?:
		       loops && !points->hooks_loops		? add_loops(points, entry, point) :
								  0;
}

static void describe_locals(const struct fst_exit *exit, struct fst_hook_site *site)
{
	const struct fst_routine *routine = exit->routine;
	const struct fst_code *codes[] = { exit->at.code, routine->code };

	if (exit->at.code == routine->code && routine->nr_pieces > 1)
		codes[1] = routine->pieces[1].code;
	for (size_t i = 0; i < FST_ARRAY_SIZE(codes); i++) {
		site->local[i][0] = codes[i]->range.start - exit->at.insn->address;
		site->local[i][1] = codes[i]->range.end - exit->at.insn->address;
	}
}

int fst_patch_points__note_crowded(struct fst_patch_points *points,
				   const struct fst_patch_point *point)
{
	if (point->crossing)
		return fst_array__add_once(points->crowded, points->nr_crowded, point->crossing->at.insn) ?:
			       1;
	if (point->role != FST_PATCH_EXIT || point->at.insn->flow != FST_FLOW_RETURN ||
	    point->at.insn->address == point->routine->entry || point->is_after)
		return 0;
	fst_routine__for_each(point->routine, at) {
		if (at.insn->flow == FST_FLOW_INDIRECT_JUMP)
			return 0;
	}
	return fst_array__add_once(points->crowded, points->nr_crowded, point->at.insn) ?: 1;
}

static int add_edges(struct fst_patch_points *points, struct fst_patch_point exit)
{
	int err = 0;

	fst_routine__for_each(exit.routine, at) {
		struct fst_patch_point edge = exit;

		edge.at = at;
		if (at.insn->flow == FST_FLOW_BRANCH)
			edge.role = FST_PATCH_EXIT_IF_TAKEN;
		put_ahead(&edge, at.insn->flow == FST_FLOW_JUMP ? 2 : 1);
		if (!err && fst_insn__is_direct_jump(at.insn) &&
		    at.insn->target == exit.at.insn->address)
			err = fst_array__add(points->items, points->nr, edge);
		edge.role = FST_PATCH_EXIT;
		edge.is_after = true;
		if (!err && fst_insn__falls_through(at.insn) &&
		    fst_insn__end(at.insn) == exit.at.insn->address)
			err = fst_array__add(points->items, points->nr, edge);
	}
	return err;
}

static int add_exit(struct fst_patch_points *points, const struct fst_body_shape *body,
		    const struct fst_exit *exit, uint32_t context, char **refusal)
{
	const struct fst_insn *insn = exit->at.insn;
	struct fst_patch_point point = { exit->at, exit->routine, FST_PATCH_EXIT, context,
					 .site = { context,
						   .frame_offset = FST_RETURN_ADDRESS_SIZE } };

	if (exit->kind == FST_BY_TAIL_CALL)
		return 0;
	point.site.flags |= exit->kind != FST_BY_RETURN ? FST_HOOK_CUTS_TAIL : 0;
	point.site.flags |= exit->routine != body->entry.routine ? FST_HOOK_SHARED_EXIT : 0;
	put_ahead(&point, exit->kind != FST_BY_CUT_BRANCH);
	if (exit->kind == FST_BY_CUT_BRANCH) {
		if (exit->target != insn->target || insn->flow != FST_FLOW_BRANCH)
			return fst_refuse(refusal, "it runs into unknown code at 0x%" PRIx64,
					  exit->target);
		point.role = FST_PATCH_EXIT_IF_TAKEN;
	}
	if (exit->kind == FST_BY_INDIRECT_JUMP && !fst_insn__has_slot(insn) &&
	    !(insn->traits & FST_THREAD_LOCAL)) {
		point.role = FST_PATCH_EXIT_IF_FAR;
		describe_locals(exit, &point.site);
	}
	if (insn->flow == FST_FLOW_RETURN &&
	    fst_array__contains(points->crowded, points->nr_crowded, insn))
		return fst_patch_points__note_crowded(points, &point) ?
			       add_edges(points, point) :
			       fst_refuse(refusal,
					  "there is no room for a jump at an exit, 0x%" PRIx64,
					  insn->address);
	return fst_array__add(points->items, points->nr, point);
}

/* glibc lets a signal cancel the thread in these, and the unwinder cannot leave a trampoline. */
static bool is_cancellable(const struct fst_code *code)
{
	return code->symbol && (strstr(code->symbol, "_asynccancel") ||
				strstr(code->symbol, "syscall_cancel_arch") ||
				strstr(code->symbol, "syscall_cp_asm"));
}

static int add_step(struct fst_patch_points *points, const struct fst_plan *plan,
		    const struct fst_crossing *crossing, uint32_t context, char **refusal)
{
	static const uint16_t flags[] = {
		[FST_STEP_UNWIND] = FST_HOOK_UNWINDS,
		[FST_STEP_BEGIN] = FST_HOOK_TAIL_CALLS,
		[FST_STEP_BEGIN_UNLESS_OPEN] = FST_HOOK_TAIL_CALLS | FST_HOOK_LOOPS,
		[FST_STEP_PASS] = FST_HOOK_NESTS,
	};
	struct fst_patch_point point = {
		crossing->at,
		crossing->routine,
		FST_PATCH_STEP,
		context,
		.site = { context, FST_HOOK_INLINED | flags[crossing->step],
			  .frame_offset = crossing->frame_offset },
		.crossing = crossing,
		.is_after = crossing->when == FST_IF_NOT_TAKEN,
	};
	uint16_t keys;
	int err = fst_keys__at_crossing(plan->keys, &plan->contexts[context], crossing, true, &keys,
					refusal);
	const char *obstacle =
		keys && !err ? fst_key_program__why_needs_uprobes(&plan->keys->programs[keys]) :
			       NULL;

	if (err || obstacle)
		return err ?: fst_refuse(refusal, "%s", obstacle);
	point.site.keys = keys;
	if (is_cancellable(point.at.code))
		return fst_refuse(refusal, "a thread can be cancelled anywhere in its holder");
	while (fst_cursor__is_landing_pad(point.at)) {
		uint64_t address = point.at.insn->address;

		point.at.insn = fst_code__next(point.at.code, point.at.insn);
		if (!point.at.insn || fst_routine__is_jumped_to(point.routine, point.at))
			return fst_refuse(refusal,
					  "a jump cannot replace the instruction at 0x%" PRIx64,
					  address);
		point.site.ahead -= !point.is_after;
		point.is_after = false;
	}
	if (crossing->when == FST_IF_TAKEN && point.at.insn->flow != FST_FLOW_BRANCH)
		put_ahead(&point, 1);
	if (crossing->when == FST_IF_TAKEN && point.at.insn->flow == FST_FLOW_BRANCH)
		point.role = FST_PATCH_STEP_IF_TAKEN;
	return fst_array__add(points->items, points->nr, point);
}

static int add_copies(struct fst_patch_points *points, const struct fst_plan *plan,
		      uint32_t context, char **refusal)
{
	struct fst_copies *copies = plan->contexts[context].copies;
	int err = fst_copies__avoid(copies, plan->images, plan->contexts[context].function,
				    points->crowded, points->nr_crowded);

	if (!err && copies->unpatchable)
		return fst_refuse(refusal,
				  "there is no room for a jump where its copy in %s begins or ends",
				  copies->unpatchable->place);
	fst_array__for_each(crossing, copies->for_patches.items, copies->for_patches.nr)
		err = err ?: add_step(points, plan, crossing, context, refusal);
	fst_array__for_each(body, copies->tails, copies->nr_tails) {
		for (size_t i = 0; !err && i < body->nr_exits; i++)
			err = add_exit(points, body, &body->exits[i], context, refusal);
	}
	return err;
}

int fst_patch_points__add_function(struct fst_patch_points *points, const struct fst_plan *plan,
				   size_t context, char **refusal)
{
	const struct fst_shape *shape = plan->contexts[context].shape;
	bool only_counts = plan->contexts[context].exit_probe == FST_EXIT_NONE;
	const char *obstacle =
		fst_context__why_keys_need_uprobes(&plan->contexts[context], plan->keys);
	size_t before = points->nr;
	int err = obstacle ? fst_refuse(refusal, "%s", obstacle) : 0;

	for (size_t i = 0; !err && i < shape->nr_bodies; i++) {
		const struct fst_body_shape *body = &shape->bodies[i];

		err = fst_entry__check(&body->entry, true, refusal);
		if (!err && body->entry.is_go)
			err = fst_refuse(refusal, "it is Go code");
		if (!err && is_cancellable(body->entry.at.code))
			err = fst_refuse(refusal, "a thread can be cancelled anywhere in it");
		err = err   ?:
			      add_entry(points, body, context, only_counts,
					fst_context__keys(&plan->contexts[context], i), refusal);
		for (size_t j = 0; !err && !only_counts && j < body->nr_exits; j++)
			err = add_exit(points, body, &body->exits[j], context, refusal);
	}
	if (!err && plan->contexts[context].copies)
		err = add_copies(points, plan, context, refusal);
	if (err)
		points->nr = before;
	return err;
}

int fst_patch_points__add_landings(struct fst_patch_points *points, const struct fst_plan *plan)
{
	int err = 0;

	for (size_t i = 0; !err && i < plan->nr_nonlocal_exits; i++) {
		const struct fst_nonlocal_exit *exit = &plan->nonlocal_exits[i];
		struct fst_patch_point point = { exit->at, exit->routine, FST_PATCH_LAND,
						 .context = FST_ANY_CONTEXT };

		put_ahead(&point, 1);
		if (exit->at.insn->flow == FST_FLOW_RETURN)
			point.site.frame_offset = FST_RETURN_ADDRESS_SIZE;
		if (exit->kind == FST_NONLOCAL_UNWIND)
			err = fst_array__add(points->items, points->nr, point);
	}
	return err;
}

static int compare_points(const void *left, const void *right)
{
	const struct fst_patch_point *a = left, *b = right;
	const struct fst_object *x = a->at.code->image->object, *y = b->at.code->image->object;

	return strcmp(x->path, y->path)					     ?:
		       fst_compare((uintptr_t)x, (uintptr_t)y)		     ?:
		       fst_compare(a->at.insn->address, b->at.insn->address) ?:
		       fst_compare(a->is_after, b->is_after)		     ?:
		       fst_compare(a->role, b->role)			     ?:
		       fst_compare(fst_crossing__rank(a->crossing), fst_crossing__rank(b->crossing)) ?:
		       fst_compare(a->context, b->context);
}

void fst_patch_points__sort(struct fst_patch_points *points)
{
	fst_array__sort(points->items, points->nr, compare_points);
}
