// SPDX-License-Identifier: GPL-2.0
/* Plans the probes of one user function. */
#include <errno.h>
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/planner.h"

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
	if (routine->flaw.reason && !returns) {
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

static void choose(struct fst_context *context, enum fst_exit_probe probe, const char *reason)
{
	context->exit_probe = probe;
	context->exit_reason = reason;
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

static int check_return_probe(struct fst_planner *planner, struct fst_context *context,
			      const struct fst_entry *entry)
{
	const char *reason = certain_harm(planner, entry);

	if (reason)
		return fst_planner__refuse(
			planner,
			"a return probe would crash the target: %s. Leave out --exit-probe=return",
			reason);
	reason = return_obstacle(entry);
	if (!reason)
		return 0;
	choose(context, FST_EXIT_SITES, reason);
	return fst_strings__add(&context->warnings,
				"Measured with exit sites, not a return probe: %s.", reason);
}

/* Why hits of the entry would not tell the calls, or the outermost ones; or NULL. */
static const char *need_for_exits(struct fst_planner *planner, const struct fst_body *body,
				  const struct fst_entry *entry)
{
	if (entry->loops)
		return "it jumps back to its first instruction";
	if (body->is_part)
		return "a call may go on in a clone of it";
	return fst_planner__sees_recursion(planner, entry->routine) ? "it is recursive" : NULL;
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
	if (context->exit_probe == FST_EXIT_RETURN)
		return check_return_probe(planner, context, &probes.entry);
	reason = need_for_exits(planner, body, &probes.entry);
	if (reason)
		choose(context, FST_EXIT_SITES, reason);
	return 0;
}

static int check_bodies(struct fst_planner *planner, struct fst_context *context)
{
	int err = 0;

	for (size_t i = 0; !err && i < context->function->nr_bodies; i++)
		err = check_body(planner, context, &context->function->bodies[i]);
	return err;
}

static int mark_as_measured(struct fst_planner *planner, const struct fst_function *function)
{
	for (size_t i = 0; i < function->nr_bodies; i++) {
		struct fst_routine *routine;
		int err =
			fst_planner__routine_of(planner, function, &function->bodies[i], &routine);

		if (err)
			return err;
		routine->is_measured = true;
	}
	return 0;
}

int fst_planner__check_function(struct fst_planner *planner, struct fst_context *context)
{
	const struct fst_plan_options *options = planner->options;
	int err;

	if (options->exit_probe != FST_EXIT_AUTO)
		choose(context, options->exit_probe, "--exit-probe asks for it");
	else if (options->only_calls && !planner->plan->nr_pairs)
		choose(context, FST_EXIT_NONE, "-n asks only for the calls");
	else
		choose(context, FST_EXIT_SITES, "they leave the return address alone");
	err = check_bodies(planner, context);
	if (err || context->exit_probe == FST_EXIT_NONE)
		return err;
	if (context->exit_probe == FST_EXIT_RETURN)
		return fst_strings__add(
			&context->warnings,
			"The return probe that was asked for may harm the target: it replaces the return address, which kills programs that unwind or switch stacks through the call.");
	/* Exit sites ask more of the code than a return probe. */
	if (options->exit_probe == FST_EXIT_RETURN)
		err = check_bodies(planner, context);
	return err ?: mark_as_measured(planner, context->function);
}

static int use_site(struct fst_planner *planner, size_t index, struct fst_cursor at,
		    struct fst_site site)
{
	struct fst_context *context = &planner->plan->contexts[index];
	struct fst_site_use *use;
	int err;

	site.context = index;
	err = fst_planner__add_site(planner, at, site);
	if (err)
		return err;
	use = fst_array__push(context->uses, context->nr_uses);
	if (!use)
		return -ENOMEM;
	use->site = fst_planner__find_site(planner, at) - planner->plan->sites;
	use->roles = site.roles;
	return 0;
}

static int add_exits(struct fst_planner *planner, size_t index, const struct fst_exits *exits,
		     bool is_part)
{
	int err = fst_strings__add_all(&planner->plan->contexts[index].warnings, &exits->warnings);

	for (size_t i = 0; !err && i < exits->nr; i++) {
		struct fst_site site = exits->items[i].site;

		site.flags &= is_part ? ~FST_SITE_OWN_EXIT : ~0;
		err = fst_planner__group_exit(planner, &exits->items[i], &site);
		if (err > 0)
			err = use_site(planner, index, exits->items[i].at, site);
	}
	return err;
}

static int add_probes(struct fst_planner *planner, size_t index, const struct probes *probes,
		      bool is_part)
{
	struct fst_context *context = &planner->plan->contexts[index];
	struct fst_image *image = probes->entry.at.code->image;
	struct fst_site site = fst_entry__site(&probes->entry);
	int err;

	site.roles = context->exit_probe == FST_EXIT_NONE ? FST_ROLE_COUNT : FST_ROLE_ENTER;
	site.instructions_before = probes->entry.instructions_before;
	site.flags |= probes->exits.entry_flags;
	site.flags |= probes->entry.loops ? FST_SITE_LOOPS : 0;
	site.flags |= is_part ? FST_SITE_PART : 0;
	site.flags |= context->exit_probe == FST_EXIT_RETURN ? FST_SITE_RETURN_PROBE : 0;
	err = use_site(planner, index, probes->entry.at, site);
	if (err || context->exit_probe == FST_EXIT_NONE)
		return err;

	/* Even a leaf can be unwound, by a signal handler. */
	image->needs_go_hooks |= probes->entry.is_go;
	image->needs_hooks |= !probes->entry.is_go;
	if (probes->entry.skips_work)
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
	static const char *const names[] = {
		[FST_EXIT_SITES] = "exit sites",
		[FST_EXIT_RETURN] = "return probe",
		[FST_EXIT_NONE] = "no exit probes",
	};
	const struct fst_context *context = &planner->plan->contexts[index];
	const struct fst_function *function = context->function;
	int err = 0;

	fst_verbose("%s (%s): %s, because %s.", function->name, function->object_name,
		    names[context->exit_probe], context->exit_reason);
	for (size_t i = 0; !err && i < function->nr_bodies; i++) {
		struct probes probes;

		err = find_probes(planner, context, &function->bodies[i], &probes) ?:
			      add_probes(planner, index, &probes, function->bodies[i].is_part);
		fst_exits__exit(&probes.exits);
	}
	return err;
}
