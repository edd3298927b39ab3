// SPDX-License-Identifier: GPL-2.0
/* Finds where a function's calls end, following its tail calls. */
#include <errno.h>
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/planner.h"

/* Tail calls from a dispatcher can lead through most of a program. */
#define MAX_ROUTINES 128
#define MAX_EARLY_INSNS 8

struct search {
	struct fst_planner *planner;
	struct fst_entry *entry;
	struct fst_exits *exits;
	struct fst_routine *routines[MAX_ROUTINES];
	size_t nr_routines;
	struct fst_routine *current;
};

static int add_exit(struct search *search, struct fst_cursor at, struct fst_site site,
		    struct fst_routine *callee)
{
	struct fst_exit *exit = fst_array__push(search->exits->items, search->exits->nr);

	if (!exit)
		return -ENOMEM;
	site.flags |= search->entry->is_go ? FST_SITE_GO : 0;
	*exit = (struct fst_exit){ at, site, search->current, callee };
	return 0;
}

static int warn_of_loss(struct search *search, struct fst_cursor at, const char *what)
{
	return fst_strings__add(&search->exits->warnings,
				"Calls that leave by the %s at 0x%" PRIx64
				" in %s count as lost: no probe can go there.",
				what, at.insn->address, at.code->image->object->name);
}

static int place_exit(struct search *search, struct fst_cursor at, struct fst_site site);

/* Returns -ENOEXEC if the instruction can also lead elsewhere. */
static int place_on_predecessor(struct search *search, struct fst_cursor at, struct fst_site site)
{
	const struct fst_insn *insn = at.insn;
	int32_t depth = fst_routine__visit(search->current, at)->stack.depth;

	if (insn->flow != FST_FLOW_NEXT && insn->flow != FST_FLOW_JUMP)
		return -ENOEXEC;
	if (fst_insn__has_fixed_sp(insn))
		site.frame_offset += insn->sp_delta;
	else if (fst_depth__is_exact(depth))
		site.frame_offset = at.code->image->isa->call_push + depth;
	else
		return -ENOEXEC;
	return place_exit(search, at, site);
}

/* An instruction that the kernel will not probe gives way to all that lead straight to it. */
static int place_exit(struct search *search, struct fst_cursor at, struct fst_site site)
{
	struct fst_routine *routine = search->current;
	bool is_placed = false, has_gap = at.insn->address == routine->entry;

	site.instructions_after++;
	if (fst_insn__is_probeable(at.insn))
		return add_exit(search, at, site, NULL);
	if (site.instructions_after > MAX_EARLY_INSNS || !fst_routine__piece(routine, at.code))
		return -ENOEXEC;
	fst_routine__for_each(routine, from)
	{
		bool falls = from.insn + 1 == at.insn && fst_insn__falls_through(from.insn);
		int err;

		if (!falls &&
		    !(fst_insn__is_direct_jump(from.insn) && from.insn->target == at.insn->address))
			continue;
		err = place_on_predecessor(search, from, site);
		if (err == -ENOMEM)
			return err;
		is_placed |= !err;
		has_gap |= !!err;
	}
	return is_placed && !has_gap ? 0 : -ENOEXEC;
}

static int end_calls_at(struct search *search, struct fst_cursor at, struct fst_site site)
{
	int err;

	site.roles = FST_ROLE_EXIT;
	site.frame_offset = at.code->image->isa->call_push;
	site.instructions_after = at.insn->thunk_insns;
	/* A thunk is a ret; or lea and ret; or call, lea and ret. */
	site.branches_after = 1 + (at.insn->thunk_insns + 1) / 2;
	err = place_exit(search, at, site);
	if (err == -ENOEXEC)
		return warn_of_loss(search, at,
				    at.insn->flow == FST_FLOW_RETURN ? "return" : "jump");
	return err;
}

/* Only a call of the function itself can be in its own code, unless other code jumps in. */
static uint16_t ownership(struct search *search, struct fst_cursor at)
{
	const struct fst_routine *own = search->entry->routine;

	if (search->current != own || (at.code != own->code && !fst_code__is_cold(at.code)))
		return 0;
	return FST_SITE_OWN_EXIT;
}

static int cut_at(struct search *search, struct fst_cursor at)
{
	search->exits->entry_flags |= FST_SITE_TAIL_CALLS;
	return end_calls_at(search, at, (struct fst_site){ .flags = FST_SITE_CUTS_TAIL });
}

/* Returns NULL if the callee's exits cannot be probed. */
static struct fst_routine *follow(struct search *search, struct fst_location target)
{
	struct fst_routine *callee = fst_routine__at(target), *own = search->entry->routine;

	if (!callee || callee->flaw.reason ||
	    (search->entry->is_go && fst_routine__go_hazard(callee)))
		return NULL;
	if (callee->mark != search->planner->last_mark) {
		if (search->nr_routines == MAX_ROUTINES)
			return NULL;
		callee->mark = search->planner->last_mark;
		search->routines[search->nr_routines++] = callee;
	}
	search->exits->entry_flags |= FST_SITE_TAIL_CALLS;
	if (target.image != own->code->image ||
	    !fst_range__holds(&own->code->range, target.address))
		return callee;
	if (target.address == own->entry)
		search->exits->entry_flags |= FST_SITE_TAIL_CYCLE;
	else if (target.address < search->entry->side_door)
		search->entry->side_door = target.address;
	return callee;
}

static struct fst_routine *follow_slot(struct search *search, struct fst_cursor jump)
{
	struct fst_location slot = { jump.code->image, jump.insn->target }, bound;

	if (!fst_insn__has_slot(jump.insn) ||
	    fst_images__bind_slot(&search->planner->images, slot, &bound))
		return NULL;
	return follow(search, bound);
}

/* The site has no role if a probe could not tell when a measured call takes the jump. */
static int add_tail_call(struct search *search, const struct fst_departure *departure,
			 struct fst_routine *callee)
{
	struct fst_cursor at = departure->at;
	int32_t depth = fst_routine__visit(search->current, at)->stack.depth;
	struct fst_site site = {};

	if (fst_insn__is_probeable(at.insn) && fst_depth__is_exact(depth) && depth >= 0) {
		site.roles = FST_ROLE_TAIL;
		site.frame_offset = at.code->image->isa->call_push + depth;
		site.condition = departure->target == at.insn->target ? at.insn->condition : 0;
	}
	return add_exit(search, at, site, callee);
}

static int leave_directly(struct search *search, const struct fst_departure *departure)
{
	struct fst_cursor at = departure->at;
	struct fst_location target = { at.code->image, departure->target };
	struct fst_cursor stub = fst_code__stub_jump(target.image, target.address);
	struct fst_routine *callee = stub.code ? follow_slot(search, stub) : follow(search, target);

	if (callee)
		return add_tail_call(search, departure, callee);
	if (at.insn->flow == FST_FLOW_JUMP || at.insn->flow == FST_FLOW_NEXT) {
		/* Compilers let a path that cannot happen run off the end. */
		if (fst_routine__visit(search->current, at)->stack.depth > 0)
			return 0;
		return cut_at(search, at);
	}
	if (stub.code)
		return cut_at(search, stub);
	if (target.address == at.code->range.end)
		return 0;
	return warn_of_loss(search, at, "conditional tail call");
}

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

static int leave_indirectly(struct search *search, const struct fst_departure *departure)
{
	struct fst_cursor at = departure->at;
	struct fst_routine *callee = follow_slot(search, at);
	struct fst_site site = { .flags = FST_SITE_CUTS_TAIL | FST_SITE_MAYBE_LOCAL };

	if (callee)
		return add_tail_call(search, departure, callee);
	/* The pointer may be the function's own, and that is a new call. */
	if (search->current == search->entry->routine)
		search->exits->entry_flags |= FST_SITE_TAIL_CYCLE;
	if (!describe_jump(search->current, at, &site.jump))
		return cut_at(search, at);
	search->exits->entry_flags |= FST_SITE_TAIL_CALLS;
	return end_calls_at(search, at, site);
}

static int leave(struct search *search, const struct fst_departure *departure)
{
	struct fst_cursor at = departure->at;

	if (at.insn->flow == FST_FLOW_RETURN)
		return end_calls_at(search, at,
				    (struct fst_site){ .flags = ownership(search, at) });
	if (at.insn->flow == FST_FLOW_INDIRECT_JUMP)
		return leave_indirectly(search, departure);
	return leave_directly(search, departure);
}

int fst_exits__find(struct fst_exits *exits, struct fst_planner *planner, struct fst_entry *entry)
{
	struct search search = { planner, entry, exits, { entry->routine }, 1, NULL };
	int err = 0;

	*exits = (struct fst_exits){};
	entry->routine->mark = ++planner->last_mark;
	for (size_t i = 0; !err && i < search.nr_routines; i++) {
		search.current = search.routines[i];
		for (size_t j = 0; !err && j < search.current->nr_departures; j++)
			err = leave(&search, &search.current->departures[j]);
	}
	for (size_t i = 0; entry->side_door != UINT64_MAX && i < exits->nr; i++)
		exits->items[i].site.flags &= ~FST_SITE_OWN_EXIT;
	return err;
}

void fst_exits__exit(struct fst_exits *exits)
{
	free(exits->items);
	fst_strings__exit(&exits->warnings);
	*exits = (struct fst_exits){};
}
