// SPDX-License-Identifier: GPL-2.0
/* Places the uprobes that start and stop a pair. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/contexts.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/uprobe/placer.h"

#define MAX_POINT_MOVE 32

static int add_trigger(struct fst_placer *placer, struct fst_cursor at,
		       struct fst_pair_trigger trigger, uint16_t keys)
{
	struct fst_action action = {
		.role = trigger.stops ? FST_ACTION_STOP_PAIR : FST_ACTION_START_PAIR,
		.context = trigger.pair,
		.keys = keys,
	};
	int err = 0;

	if (fst_code__is_go(at.code)) {
		action.flags = FST_SITE_GO;
		err = fst_images__note_calls(placer->plan->images, at.code->image, true);
	}
	return err ?: fst_placer__add_action(placer, at, action);
}

/* Returns 1 without adding a site if not every hit of the entries would be a call. */
static int trigger_at_entries(struct fst_placer *placer, const struct fst_function *function,
			      struct fst_pair_trigger trigger)
{
	for (int adding = 0; adding <= 1; adding++) {
		for (size_t i = 0; i < function->nr_bodies; i++) {
			const struct fst_body *body = &function->bodies[i];
			struct fst_entry_probe probe;
			struct fst_entry entry;
			int err = fst_entry__of_body(&entry, placer->plan->images, function->object,
						     body);

			if (!err)
				err = fst_placer__choose_entry(placer, &entry, FST_ENTRY_EARLIEST,
							       &probe);
			if (!err && (probe.loops || body->is_part))
				return 1;
			if (!err && adding)
				err = add_trigger(placer, probe.at, trigger, 0);
			if (err)
				return err;
		}
	}
	return 0;
}

static int trigger_at_function(struct fst_placer *placer, const struct fst_function *function,
			       struct fst_pair_trigger trigger)
{
	struct fst_context *context = fst_plan__find_context(placer->plan, function);
	int err;

	if (!context && function->object && !function->nr_copies && !trigger.on_return) {
		err = trigger_at_entries(placer, function, trigger);
		if (err <= 0)
			return err;
	}
	if (!context) {
		err = fst_placer__add_context(placer, function, &context);
		if (err)
			return err;
		context->hidden = true;
	}
	for (size_t i = 0; context->is_approximate && i < context->warnings.nr; i++) {
		struct fst_context *pair = &placer->plan->contexts[trigger.pair];

		pair->is_approximate = true;
		if (fst_strings__add(&pair->warnings, "%s: %s", function->name,
				     context->warnings.items[i]))
			return -ENOMEM;
	}
	return fst_array__add(context->triggers, context->nr_triggers, trigger);
}

/* The next instruction that runs exactly as often as this one, and is safe to probe. */
static int move_point(struct fst_placer *placer, struct fst_routine *routine, struct fst_cursor *at)
{
	struct fst_cursor first = *at;

	for (int i = 0; !fst_insn__is_probeable(at->insn); i++) {
		bool is_straight = at->insn->flow == FST_FLOW_NEXT;

		at->insn = fst_code__next(at->code, at->insn);
		if (!is_straight || !at->insn || i == MAX_POINT_MOVE || routine->flaw.reason ||
		    routine->has_unlisted_targets || fst_routine__visit(routine, *at)->jumped_to)
			return fst_refuse(&placer->refusal,
					  "the instruction at 0x%" PRIx64 " is not safe to probe%s",
					  first.insn->address, fst_code__why_unsafe(first));
	}
	return 0;
}

static int check_marker(struct fst_placer *placer, const struct fst_point *point,
			struct fst_cursor at)
{
	const struct fst_user_site *site = fst_placer__find_site(placer, at);

	if (at.insn->address != point->address)
		return fst_refuse(&placer->refusal, "no probe can go where its arguments are read");
	if (site && fst_array__find(action, site->actions, site->nr_actions, action->keys))
		return fst_refuse(&placer->refusal,
				  "only one pair with --by or --where can start at a marker");
	return 0;
}

static int trigger_at_point(struct fst_placer *placer, const struct fst_point *point,
			    struct fst_pair_trigger trigger, uint16_t keys)
{
	struct fst_routine *routine;
	struct fst_cursor at;
	int err = fst_point__find(point, placer->plan->images, &routine, &at, &placer->refusal);

	err = err ?: move_point(placer, routine, &at);
	if (!err && keys)
		err = check_marker(placer, point, at);
	err = err ?: add_trigger(placer, at, trigger, keys);
	if (!err && point->semaphore_offset)
		fst_placer__find_site(placer, at)->semaphore_offset = point->semaphore_offset;
	return err;
}

static int place_endpoint(struct fst_placer *placer, size_t index, bool stops)
{
	const struct fst_pair *pair = placer->plan->contexts[index].pair;
	const struct fst_endpoint *endpoint = stops ? &pair->stop : &pair->start;
	struct fst_pair_trigger trigger = { index, stops, endpoint->kind == FST_ENDPOINT_RETURN };
	int err = 0;

	for (size_t i = 0; !err && i < endpoint->nr_functions; i++)
		err = trigger_at_function(placer, endpoint->functions[i], trigger);
	for (size_t i = 0; !err && i < endpoint->nr_points; i++)
		err = trigger_at_point(
			placer, &endpoint->points[i], trigger,
			stops ? 0 : fst_context__keys(&placer->plan->contexts[index], i));
	if (err == -ENOEXEC)
		return fst_error(err,
				 "Cannot probe the %s of %s: %s. Choose a place nearby instead.",
				 stops ? "stop" : "start", pair->name, placer->refusal);
	return err;
}

int fst_placer__place_pair(struct fst_placer *placer, size_t pair)
{
	struct fst_context *context = &placer->plan->contexts[pair];
	int err = 0;

	if (context->pair->start.nr_points)
		err = fst_plan__add_keys(placer->plan, context, context->pair->by,
					 context->pair->where, &placer->refusal);
	if (err == -ENOEXEC)
		return fst_error(err, "Cannot read the keys at the start of %s: %s.",
				 context->pair->name, placer->refusal);
	return err ?: place_endpoint(placer, pair, false) ?: place_endpoint(placer, pair, true);
}
