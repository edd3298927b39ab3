// SPDX-License-Identifier: GPL-2.0
/* Plans what starts and stops a pair. */
#include <errno.h>
#include <inttypes.h>

#include "funcstat/base/log.h"
#include "funcstat/plan/planner.h"

#define MAX_POINT_MOVE 32

static void add_triggers(struct fst_triggers *triggers, struct fst_triggers more)
{
	triggers->starts |= more.starts;
	triggers->stops |= more.stops;
}

static int add_trigger_site(struct fst_planner *planner, struct fst_cursor at,
			    struct fst_triggers triggers)
{
	struct fst_site site = { .triggers = triggers };

	if (at.code && fst_code__is_go(at.code)) {
		site.flags = FST_SITE_GO;
		at.code->image->needs_go_hooks = true;
	}
	return fst_planner__add_site(planner, at, site);
}

static int place_entry(struct fst_planner *planner, struct fst_routine *routine,
		       struct fst_entry *entry)
{
	if (routine->flaw.reason)
		return fst_planner__refuse(planner, "%s at 0x%" PRIx64, routine->flaw.reason,
					   routine->flaw.address);
	return fst_entry__init(entry, planner, routine) ?:
		       fst_entry__place(entry, planner, FST_ENTRY_EARLIEST);
}

/* Returns 1 without adding a site if not every hit of the entries would be a call. */
static int trigger_at_entries(struct fst_planner *planner, const struct fst_function *function,
			      struct fst_triggers triggers)
{
	for (int adding = 0; adding <= 1; adding++) {
		for (size_t i = 0; i < function->nr_bodies; i++) {
			struct fst_routine *routine;
			struct fst_entry entry = {};
			int err =
				fst_planner__routine_of(planner, function, &function->bodies[i], &routine) ?:
					place_entry(planner, routine, &entry);

			if (!err && (entry.loops || function->bodies[i].is_part))
				return 1;
			if (!err && adding)
				err = add_trigger_site(planner, entry.at, triggers);
			if (err)
				return err;
		}
	}
	return 0;
}

static int trigger_at_function(struct fst_planner *planner, const struct fst_function *function,
			       enum fst_endpoint_kind kind, struct fst_triggers triggers)
{
	struct fst_context *context = fst_planner__find_context(planner, function);
	int err;

	if (!context && function->object && kind == FST_ENDPOINT_ENTRY) {
		err = trigger_at_entries(planner, function, triggers);
		if (err <= 0)
			return err;
	}
	if (!context) {
		err = fst_planner__add_context(planner, function, &context);
		if (err)
			return err;
		context->hidden = true;
	}
	add_triggers(kind == FST_ENDPOINT_ENTRY ? &context->on_entry : &context->on_return,
		     triggers);
	return 0;
}

/* The next instruction that runs exactly as often as this one, and is safe to probe. */
static int move_point(struct fst_planner *planner, struct fst_routine *routine,
		      struct fst_cursor *at)
{
	struct fst_cursor first = *at;

	for (int i = 0; !fst_insn__is_probeable(at->insn); i++) {
		bool is_straight = at->insn->flow == FST_FLOW_NEXT;

		at->insn = fst_code__next(at->code, at->insn);
		if (!is_straight || !at->insn || i == MAX_POINT_MOVE || routine->flaw.reason ||
		    routine->has_unlisted_targets || fst_routine__visit(routine, *at)->jumped_to)
			return fst_planner__refuse(
				planner, "the instruction at 0x%" PRIx64 " is not safe to probe%s",
				first.insn->address, fst_code__why_unsafe(first));
	}
	return 0;
}

/* A line table or a marker's note names the address; decoding has to agree with it. */
static int place_point(struct fst_planner *planner, const struct fst_point *point,
		       struct fst_cursor *at)
{
	struct fst_image *image = fst_images__get(&planner->images, point->object);
	struct fst_routine *routine;
	const char *hazard;

	if (!image)
		return -ENOMEM;
	at->code = fst_code__around(image, point->address);
	at->insn = at->code ? fst_code__insn_at(at->code, point->address) : NULL;
	if (!at->insn || (at->insn->traits & FST_LITERAL))
		return fst_planner__refuse(
			planner, "no instruction is proven to begin at 0x%" PRIx64, point->address);
	routine = fst_routine__get(at->code, at->code->range.start);
	if (!routine)
		return -ENOMEM;
	if (routine->flaw.reason && !(at->insn->traits & FST_PADDING))
		return fst_planner__refuse(planner, "%s at 0x%" PRIx64, routine->flaw.reason,
					   routine->flaw.address);
	if (fst_code__is_go(at->code)) {
		hazard = fst_routine__go_hazard(routine);
		if (hazard)
			return fst_planner__refuse(planner, "%s", hazard);
		if (at->insn < fst_routine__go_start(routine))
			at->insn = fst_routine__go_start(routine);
	}
	return move_point(planner, routine, at);
}

static int trigger_at_point(struct fst_planner *planner, const struct fst_point *point,
			    struct fst_triggers triggers)
{
	struct fst_cursor at;
	int err = place_point(planner, point, &at) ?: add_trigger_site(planner, at, triggers);

	if (!err && point->semaphore_offset)
		fst_planner__find_site(planner, at)->semaphore_offset = point->semaphore_offset;
	return err;
}

static int add_endpoint(struct fst_planner *planner, const struct fst_pair *pair,
			const struct fst_endpoint *endpoint, struct fst_triggers triggers)
{
	int err = 0;

	for (size_t i = 0; !err && i < endpoint->nr_functions; i++)
		err = trigger_at_function(planner, endpoint->functions[i], endpoint->kind,
					  triggers);
	for (size_t i = 0; !err && i < endpoint->nr_points; i++)
		err = trigger_at_point(planner, &endpoint->points[i], triggers);
	if (err == -ENOEXEC)
		return fst_error(err,
				 "Cannot probe the %s of %s: %s. Choose a place nearby instead.",
				 triggers.starts ? "start" : "stop", pair->name, planner->refusal);
	return err;
}

int fst_planner__add_pair(struct fst_planner *planner, size_t index)
{
	const struct fst_pair *pair = planner->plan->contexts[index].pair;

	return add_endpoint(planner, pair, &pair->start, (struct fst_triggers){ .starts = 1 << index }) ?:
		       add_endpoint(planner, pair, &pair->stop,
				    (struct fst_triggers){ .stops = 1 << index });
}
