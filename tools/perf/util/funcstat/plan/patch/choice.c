// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/patch/choice.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/patch/hazards.h"
#include "funcstat/plan/patch/patch.h"

/* Each process is looked at as it starts. This only saves the work for one that is known. */
static unsigned int known_hazards(const struct fst_plan *plan)
{
	struct fst_object *object;
	unsigned int hazards = 0;

	for (size_t i = 0; (object = fst_resolver__object(plan->images->resolver, i)); i++)
		hazards |= fst_object__hazards(object);
	return hazards;
}

/* Returns -EAGAIN if the kernel's functions are to be left out. */
static int leave_out_kernel(const struct fst_placer *placer)
{
	struct fst_plan *plan = placer->plan;
	size_t nr = 0;

	for (size_t i = 0; i < plan->nr_contexts; i++)
		nr += !plan->contexts[i].shape;
	if (!placer->options->leaves_out_unpatched || placer->options->is_continuous || !nr ||
	    2 * nr > plan->nr_contexts)
		return 0;
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		struct fst_context *context = &plan->contexts[i];

		if (!context->shape && !(context->why_unpatched = strdup("it is the kernel's")))
			return -ENOMEM;
	}
	return -EAGAIN;
}

static int check_run(struct fst_placer *placer, unsigned int hazards)
{
	const char *obstacle = fst_hazards__obstacle(hazards, false);

	for (size_t i = 0; i < placer->plan->nr_contexts; i++) {
		const struct fst_context *context = &placer->plan->contexts[i];

		/* They would count the system calls with which perf has a process map the hooks. */
		if (!context->shape)
			return fst_refuse(&placer->refusal, "kernel code is measured beside it");
		if (context->function->object->arch != FST_ARCH_NATIVE)
			return fst_refuse(&placer->refusal, "it is for another architecture");
	}
	return obstacle ? fst_refuse(&placer->refusal, "the program %s", obstacle) : 0;
}

static int refuse_rest(struct fst_plan *plan, const char *reason)
{
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		struct fst_context *context = &plan->contexts[i];

		if (context->shape && !context->why_unpatched)
			context->why_unpatched = reason ? strdup(reason) : NULL;
		if (context->shape && !context->why_unpatched)
			return -ENOMEM;
	}
	return 0;
}

static void mark_sites(struct fst_plan *plan)
{
	for (struct fst_user_site *site = plan->sites; site < plan->sites + plan->nr_sites;
	     site++) {
		site->is_fallback = !fst_patch_plan__needs_site(plan->patches, site);
		for (size_t i = 0; i < site->nr_actions; i++) {
			struct fst_action *action = &site->actions[i];

			if ((action->role == FST_ACTION_ENTER || action->role == FST_ACTION_COUNT ||
			     action->role == FST_ACTION_STEP) &&
			    plan->contexts[action->context].is_patched)
				action->flags |= FST_SITE_PATCHED;
		}
	}
}

static int adopt(struct fst_placer *placer, const struct fst_gate_sites *gates)
{
	struct fst_plan *plan = placer->plan;
	int err;

	for (size_t i = 0; i < plan->nr_contexts; i++)
		plan->contexts[i].is_patched = !plan->patches->refusals[i];
	err = fst_gate_sites__place(gates, placer);
	mark_sites(plan);
	return err;
}

/* No uprobe can go into a patched page later, so those beside patches must stay in throughout. */
static int choose(struct fst_placer *placer, const struct fst_gate_sites *gates)
{
	struct fst_plan *plan = placer->plan;
	struct fst_patch_plan *patches = plan->patches;
	size_t first = 0;

	for (size_t i = 0; i < plan->nr_contexts; i++) {
		if (patches->refusals[i] &&
		    !(plan->contexts[i].why_unpatched = strdup(patches->refusals[i])))
			return -ENOMEM;
	}
	if (!patches->nr_refused ||
	    (placer->options->is_continuous && patches->nr_refused < plan->nr_contexts))
		return adopt(placer, gates);
	if (placer->options->leaves_out_unpatched && 2 * patches->nr_refused <= plan->nr_contexts)
		return -EAGAIN;
	while (!patches->refusals[first])
		first++;
	fst_patch_plan__delete(patches);
	plan->patches = NULL;
	return fst_refuse(&placer->refusal,
			  "%s needs them, and the probes may come out and go back in",
			  fst_context__name(&plan->contexts[first]));
}

int fst_placer__place_patches(struct fst_placer *placer)
{
	struct fst_plan *plan = placer->plan;
	struct fst_gate_sites gates = {};
	unsigned int hazards = plan->nr_sites ? known_hazards(plan) : 0;
	struct fst_patch_options options = {
		.gates = &gates,
		.is_continuous = placer->options->is_continuous,
		.counts_instructions = placer->options->counts_instructions,
		.may_move_faults = !fst_hazards__mind_faults(hazards),
	};
	int err = fst_hazards__obstacle(hazards, false) ? 0 : leave_out_kernel(placer);

	err = err ?: check_run(placer, hazards);
	err = err ?: fst_gate_sites__find(&gates, placer);
	err = err ?: fst_patch_plan__new(plan, &options, &plan->patches);
	if (!err) {
		plan->patches->hazards = hazards;
		plan->patches->keys = plan->keys;
	}
	err = err ?: choose(placer, &gates);
	free(gates.items);
	return err == -ENOEXEC ? refuse_rest(plan, placer->refusal) : err;
}
