// SPDX-License-Identifier: GPL-2.0
/* Plans the probes of one user function. */
#include <errno.h>
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/habits.h"

/* One body's entry and exits. */
struct probes {
	struct fst_entry entry;
	struct fst_exits exits;
};

/* With a return probe, nothing but the entry has to be proven. */
static int find_probes(struct fst_planner *planner, const struct fst_context *context,
		       const struct fst_body *body, struct probes *probes)
{
	bool returns = context->exit_probe == FST_EXIT_RETURN;
	struct fst_routine *routine;
	int err;

	*probes = (struct probes){};
	err = fst_planner__routine_of(planner, context->function, body, &routine);
	if (err)
		return err;
	if (routine->flaw.reason && !(returns && planner->options->exit_probe == FST_EXIT_RETURN)) {
		fst_planner__refuse(planner, "%s at 0x%" PRIx64, routine->flaw.reason,
				    routine->flaw.address);
		return -ENOEXEC;
	}
	err = fst_entry__init(&probes->entry, planner, routine);
	if (!err && !routine->flaw.reason)
		err = fst_exits__find(&probes->exits, planner, &probes->entry);
	return err   ?:
		       fst_entry__place(&probes->entry, planner,
					returns ? FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE :
						  FST_ENTRY_CHEAPEST);
}

int fst_planner__routine_of(struct fst_planner *planner, const struct fst_function *function,
			    const struct fst_body *body, struct fst_routine **routine)
{
	struct fst_image *image = fst_images__get(&planner->images, function->object);
	const struct fst_code *code = image ? fst_code__get(image, body->range) : NULL;

	*routine = code ? fst_routine__get(code, body->range.start) : NULL;
	if (!*routine)
		return -ENOMEM;
	if (fst_code__is_cold(code) ||
	    (!code->symbol && image->isa &&
	     fst_image__cfi_frame(image, body->range.start) == FST_CFI_LIVE))
		return fst_planner__refuse(planner,
					   "it is a part of a function, and is never called");
	return 0;
}

static int choose(struct fst_context *context, enum fst_exit_probe probe, const char *reason)
{
	free(context->exit_reason);
	context->exit_probe = probe;
	context->exit_reason = strdup(reason);
	return context->exit_reason ? 0 : -ENOMEM;
}

/* Why a return probe would not work at all, or NULL. */
static const char *return_obstacle(const struct fst_entry *entry)
{
	if (entry->loops)
		return "it jumps back to its first instruction";
	if (!entry->keeps_return_address)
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

static const char *certain_harm(struct fst_planner *planner, const struct fst_entry *entry)
{
	if (entry->is_go)
		return "Go's runtime aborts when it finds a return address replaced";
	if (returns_twice(entry->at.code->symbol))
		return "it keeps its return address for later";
	if (fst_planner__is_return_filtered(planner, entry->at.code->image))
		return "on this kernel, the target's seccomp filter would kill the probe's system call";
	return NULL;
}

static const char *possible_harm(struct fst_planner *planner, const struct fst_entry *entry)
{
	if (entry->is_go)
		return certain_harm(planner, entry);
	if (entry->routine->flaw.reason)
		return "its code cannot be decoded";
	return fst_routine__return_hazard(entry->routine) ?:
		       fst_planner__process_hazard(planner, entry->at.code->image);
}

static int check_forced_return(struct fst_planner *planner, struct fst_context *context,
			       const struct fst_entry *entry)
{
	const char *reason = certain_harm(planner, entry);

	if (reason)
		return fst_planner__refuse(
			planner,
			"a return probe would crash the target: %s. Leave out --exit-probe=return",
			reason);
	reason = return_obstacle(entry);
	if (reason)
		return choose(context, FST_EXIT_SITES, reason) ?:
								 fst_strings__add(&context->warnings,
										  "Measured with exit sites, not a return probe: %s.",
										  reason);
	reason = possible_harm(planner, entry);
	if (!reason)
		return 0;
	return fst_strings__add(&context->warnings,
				"The return probe that was asked for may harm the target: %s.",
				reason);
}

static int check_body(struct fst_planner *planner, struct fst_context *context,
		      const struct fst_body *body)
{
	struct probes probes;
	const char *reason;
	int err = find_probes(planner, context, body, &probes);

	fst_exits__exit(&probes.exits);
	if (err || context->exit_probe == FST_EXIT_SITES)
		return err;
	if (planner->options->exit_probe == FST_EXIT_RETURN)
		return check_forced_return(planner, context, &probes.entry);
	reason = return_obstacle(&probes.entry) ?: possible_harm(planner, &probes.entry);
	if (!reason && body->is_part)
		reason = "a call may go on in a clone of it";
	return reason ? choose(context, FST_EXIT_SITES, reason) : 0;
}

int fst_planner__check_function(struct fst_planner *planner, struct fst_context *context)
{
	const struct fst_plan_options *options = planner->options;
	const struct fst_function *function = context->function;
	enum fst_exit_probe first_choice;
	int err;

	if (options->exit_probe != FST_EXIT_AUTO)
		err = choose(context, options->exit_probe, "--exit-probe asks for it");
	else if (options->keep_call_graphs)
		err = choose(context, FST_EXIT_SITES, "a return probe would cut call graphs short");
	else
		err = choose(context, FST_EXIT_RETURN, "nothing that it runs can notice one");
	first_choice = context->exit_probe;
	for (size_t i = 0; !err && i < function->nr_bodies; i++)
		err = check_body(planner, context, &function->bodies[i]);
	/* Exit sites ask more of the code than a return probe that was forced. */
	if (options->exit_probe == FST_EXIT_RETURN && context->exit_probe != first_choice) {
		for (size_t i = 0; !err && i < function->nr_bodies; i++)
			err = check_body(planner, context, &function->bodies[i]);
	}
	return err;
}

int fst_planner__avoid_double_exits(struct fst_planner *planner, struct fst_context *context)
{
	bool is_probed = false;
	int err = 0;

	for (size_t i = 0; !err && i < context->function->nr_bodies; i++) {
		struct probes probes;

		err = find_probes(planner, context, &context->function->bodies[i], &probes);
		for (size_t j = 0; !err && j < probes.exits.nr; j++) {
			const struct fst_user_site *site =
				fst_planner__find_site(planner, probes.exits.items[j].at);

			is_probed |= site && (site->site.roles & FST_ROLE_EXIT);
		}
		fst_exits__exit(&probes.exits);
	}
	if (err || !is_probed)
		return err;
	return choose(context, FST_EXIT_SITES, "its exits are probed for another function anyway");
}

static int add_exits(struct fst_planner *planner, size_t index, const struct fst_exits *exits,
		     bool is_part)
{
	int err = fst_strings__add_all(&planner->plan->contexts[index].warnings, &exits->warnings);

	for (size_t i = 0; !err && i < exits->nr; i++) {
		struct fst_site site = exits->items[i].site;

		site.context = index;
		site.flags &= is_part ? ~FST_SITE_OWN_EXIT : ~0;
		err = fst_planner__add_site(planner, exits->items[i].at, site);
	}
	return err;
}

static void note_hooks(struct fst_planner *planner, const struct probes *probes)
{
	struct fst_image *image = probes->entry.at.code->image;

	if (probes->entry.is_go)
		image->needs_go_hooks = true;
	else if (!image->needs_hooks)
		image->needs_hooks = probes->exits.calls_out ||
				     probes->entry.routine->flaw.reason ||
				     (probes->exits.entry_flags & FST_SITE_TAIL_CALLS) ||
				     (fst_planner__habits(planner, image) &
				      (FST_HANDLES_SIGNALS | FST_CANCELS_ANYWHERE | FST_LOADS_CODE |
				       FST_IS_UNKNOWN));
}

static int add_probes(struct fst_planner *planner, size_t index, const struct probes *probes,
		      bool is_part)
{
	struct fst_context *context = &planner->plan->contexts[index];
	struct fst_site site = fst_entry__site(&probes->entry);
	int err;

	site.roles = FST_ROLE_ENTER;
	site.context = index;
	site.instructions_before = probes->entry.instructions_before;
	site.flags |= probes->exits.entry_flags;
	site.flags |= probes->entry.loops ? FST_SITE_LOOPS : 0;
	site.flags |= is_part ? FST_SITE_PART : 0;
	site.flags |= context->exit_probe == FST_EXIT_RETURN ? FST_SITE_RETURN_PROBE : 0;
	note_hooks(planner, probes);
	err = fst_planner__add_site(planner, probes->entry.at, site);
	if (!err && probes->entry.skips_work)
		err = fst_strings__add(
			&context->warnings,
			"Costs begin at 0x%" PRIx64
			": the instructions before it are not safe to probe, and their time and faults are left out.",
			probes->entry.at.insn->address);
	if (err || context->exit_probe == FST_EXIT_RETURN)
		return err;
	return add_exits(planner, index, &probes->exits, is_part);
}

int fst_planner__add_function(struct fst_planner *planner, size_t index)
{
	const struct fst_context *context = &planner->plan->contexts[index];
	const struct fst_function *function = context->function;
	int err = 0;

	fst_verbose("%s (%s): %s, because %s.", function->name, function->object_name,
		    context->exit_probe == FST_EXIT_RETURN ? "return probe" : "exit sites",
		    context->exit_reason);
	for (size_t i = 0; !err && i < function->nr_bodies; i++) {
		struct probes probes;

		err = find_probes(planner, context, &function->bodies[i], &probes) ?:
			      add_probes(planner, index, &probes, function->bodies[i].is_part);
		fst_exits__exit(&probes.exits);
	}
	return err;
}
