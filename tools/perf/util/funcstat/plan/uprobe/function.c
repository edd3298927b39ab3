// SPDX-License-Identifier: GPL-2.0
/* Chooses how the end of a user function's calls is seen, and places its uprobes. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/contexts.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/uprobe/placer.h"

static int choose_entry(struct fst_placer *placer, const struct fst_context *context,
			const struct fst_body_shape *body, struct fst_entry_probe *probe)
{
	enum fst_entry_goal goal = FST_ENTRY_CHEAPEST;

	if (context->exit_probe == FST_EXIT_RETURN)
		goal = FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE;
	return fst_placer__choose_entry(placer, &body->entry, goal, probe);
}

static void choose(struct fst_context *context, enum fst_exit_probe probe, const char *reason)
{
	context->exit_probe = probe;
	context->exit_reason = reason;
}

/* Why a return probe would not work at all, or NULL. */
static const char *return_obstacle(const struct fst_entry_probe *probe)
{
	if (probe->loops)
		return "it jumps back to its first instruction";
	if (!probe->keeps_return_address)
		return "no instruction is safe to probe before it changes the stack";
	return NULL;
}

static bool returns_twice(const char *symbol)
{
	static const char *const names[] = { "setjmp", "sigsetjmp", "getcontext", "swapcontext" };

	for (size_t i = 0; symbol && i < FST_ARRAY_SIZE(names); i++) {
		if (!strcmp(symbol + strspn(symbol, "_"), names[i]))
			return true;
	}
	return false;
}

static const char *certain_harm(struct fst_placer *placer, const struct fst_entry *entry)
{
	if (entry->is_go)
		return "Go's runtime aborts when it finds a return address replaced";
	if (returns_twice(entry->at.code->symbol))
		return "it keeps its return address for later";
	if (fst_placer__is_return_filtered(placer, entry->at.code->image))
		return "on this kernel, the target's seccomp filter would kill the probe's system call";
	return NULL;
}

static int check_return_probe(struct fst_placer *placer, struct fst_context *context,
			      const struct fst_entry *entry, const struct fst_entry_probe *probe)
{
	const char *reason = certain_harm(placer, entry);

	if (reason)
		return fst_refuse(
			&placer->refusal,
			"a return probe would crash the target: %s. Leave out --exit-probe=return",
			reason);
	reason = return_obstacle(probe);
	if (!reason)
		return 0;
	choose(context, FST_EXIT_SITES, reason);
	return fst_strings__add(&context->warnings,
				"Measured with exit sites, not a return probe: %s.", reason);
}

/* Why hits of the entry would not tell the calls, or the outermost ones; or NULL. */
static const char *need_for_exits(const struct fst_body_shape *body,
				  const struct fst_entry_probe *probe)
{
	if (probe->loops)
		return "it jumps back to its first instruction";
	if (body->is_part)
		return "a call may go on in a clone of it";
	return fst_routine__is_recursive(body->entry.routine) ? "it is recursive" : NULL;
}

static int check_body(struct fst_placer *placer, struct fst_context *context,
		      const struct fst_body_shape *body)
{
	struct fst_entry_probe probe;
	const char *reason;
	int err = choose_entry(placer, context, body, &probe);

	if (err || context->exit_probe == FST_EXIT_SITES)
		return err;
	if (context->exit_probe == FST_EXIT_RETURN)
		return check_return_probe(placer, context, &body->entry, &probe);
	reason = need_for_exits(body, &probe);
	if (reason)
		choose(context, FST_EXIT_SITES, reason);
	return 0;
}

static int check_bodies(struct fst_placer *placer, struct fst_context *context)
{
	int err = 0;

	for (size_t i = 0; !err && i < context->shape->nr_bodies; i++)
		err = check_body(placer, context, &context->shape->bodies[i]);
	return err;
}

static int choose_exit_probe(struct fst_placer *placer, struct fst_context *context)
{
	const struct fst_plan_options *options = placer->options;
	int err;

	if (context->copies)
		choose(context, FST_EXIT_SITES, "an inlined copy has no return");
	else if (options->exit_probe != FST_EXIT_AUTO)
		choose(context, options->exit_probe, "--exit-probe asks for it");
	else if (options->only_calls && !placer->plan->nr_pairs &&
		 !fst_plan_options__have_keys(options))
		choose(context, FST_EXIT_NONE, "-n asks only for the calls");
	else
		choose(context, FST_EXIT_SITES, "they leave the return address alone");
	err = check_bodies(placer, context);
	if (err || context->exit_probe == FST_EXIT_NONE)
		return err;
	if (context->exit_probe == FST_EXIT_RETURN)
		return fst_strings__add(
			&context->warnings,
			"The return probe that was asked for may harm the target: it replaces the return address, which kills programs that unwind or switch stacks through the call.");
	/* Exit sites ask more of the code than a return probe. */
	if (options->exit_probe == FST_EXIT_RETURN)
		err = check_bodies(placer, context);
	for (size_t i = 0; !err && i < context->shape->nr_bodies; i++)
		err = fst_tail_groups__keep_armed(&placer->groups,
						  context->shape->bodies[i].entry.routine);
	return err;
}

int fst_placer__add_context(struct fst_placer *placer, const struct fst_function *function,
			    struct fst_context **context)
{
	int err;

	*context = fst_plan__add_context(placer->plan, function);
	if (!*context)
		return -ENOMEM;
	err = (*context)->shape ? choose_exit_probe(placer, *context) : 0;
	if (!err && (*context)->copies)
		err = fst_placer__check_copies(placer, *context);
	if (err)
		fst_plan__drop_last_context(placer->plan);
	return err;
}

static int place_entry(struct fst_placer *placer, size_t index, const struct fst_body_shape *body,
		       const struct fst_entry_probe *probe)
{
	const struct fst_context *context = &placer->plan->contexts[index];
	enum fst_exit_probe exit_probe = context->exit_probe;
	struct fst_action action = {
		.role = exit_probe == FST_EXIT_NONE ? FST_ACTION_COUNT : FST_ACTION_ENTER,
		.context = index,
		.flags = fst_body_shape__tail_flags(body),
		.instructions_before = probe->instructions_before,
		.branches_before = probe->branches_before,
		.frame_offset = probe->frame_offset,
		.keys = fst_context__keys(context, body - context->shape->bodies),
	};

	action.flags |= body->entry.is_go ? FST_SITE_GO : 0;
	action.flags |= probe->loops ? FST_SITE_LOOPS : 0;
	action.flags |= body->is_part ? FST_SITE_PART : 0;
	action.flags |= exit_probe == FST_EXIT_RETURN ? FST_SITE_RETURN_PROBE : 0;
	return fst_placer__add_action(placer, probe->at, action);
}

static int place_body(struct fst_placer *placer, size_t index, const struct fst_body_shape *body)
{
	struct fst_context *context = &placer->plan->contexts[index];
	struct fst_entry_probe probe;
	int err = choose_entry(placer, context, body, &probe);

	err = err ?: place_entry(placer, index, body, &probe);
	if (err || context->exit_probe == FST_EXIT_NONE)
		return err;

	/* Even a leaf can be unwound, by a signal handler. */
	err = fst_images__note_calls(placer->plan->images, probe.at.code->image, body->entry.is_go);
	if (!err && probe.skips_work)
		err = fst_strings__add(
			&context->warnings,
			"Costs begin at 0x%" PRIx64
			": the instructions before it are not safe to probe, and their time and faults are left out.",
			probe.at.insn->address);
	if (err || context->exit_probe == FST_EXIT_RETURN)
		return err;
	return fst_placer__place_exits(placer, index, body);
}

int fst_placer__place_function(struct fst_placer *placer, size_t index)
{
	static const char *const names[] = {
		[FST_EXIT_SITES] = "exit sites",
		[FST_EXIT_RETURN] = "return probe",
		[FST_EXIT_NONE] = "no exit probes",
	};
	const struct fst_context *context = &placer->plan->contexts[index];
	const struct fst_function *function = context->function;
	int err = 0;

	fst_verbose("%s (%s): %s, because %s.", function->name, function->object_name,
		    names[context->exit_probe], context->exit_reason);
	for (size_t i = 0; !err && i < context->shape->nr_bodies; i++)
		err = place_body(placer, index, &context->shape->bodies[i]);
	return err || !context->copies ? err : fst_placer__place_copies(placer, index);
}
