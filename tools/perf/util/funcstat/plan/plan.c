// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/plan.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/contexts.h"
#include "funcstat/plan/nonlocal-exits.h"
#include "funcstat/plan/gates.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/patch/choice.h"

static int add_keys(struct fst_placer *placer, struct fst_context *context)
{
	const struct fst_function *function = context->function;
	const struct fst_plan_options *options = placer->options;
	int err = fst_plan__add_keys(placer->plan, context, options->by, options->where,
				     &placer->refusal);

	if (err != -ENOEXEC)
		return err;
	fst_plan__drop_last_context(placer->plan);
	if (function->from_glob)
		return fst_strings__add(&placer->plan->left_out, "%s: %s", function->name,
					placer->refusal);
	return fst_error(err, "Cannot read the keys of %s in %s: %s.", function->name,
			 function->object_name, placer->refusal);
}

static int add_measured_function(struct fst_placer *placer, const struct fst_function *function)
{
	struct fst_context *context;
	int err = fst_placer__add_context(placer, function, &context);

	if (!err)
		return add_keys(placer, context);
	if (err != -ENOEXEC)
		return err;
	if (function->from_glob)
		return fst_strings__add(&placer->plan->left_out, "%s: %s", function->name,
					placer->refusal);
	return fst_error(err, "Cannot measure %s in %s safely: %s.%s", function->name,
			 function->object_name, placer->refusal,
			 placer->options->exit_probe == FST_EXIT_RETURN ?
				 "" :
				 " Measure a function that calls it instead.");
}

static int add_contexts(struct fst_placer *placer, const struct fst_selection *selection)
{
	struct fst_plan *plan = placer->plan;
	int err = fst_strings__add_all(&plan->left_out, &selection->left_out);

	for (; !err && plan->nr_pairs < selection->nr_pairs; plan->nr_pairs++) {
		struct fst_context *context = fst_array__push(plan->contexts, plan->nr_contexts);

		if (!context)
			return -ENOMEM;
		context->pair = &selection->pairs[plan->nr_pairs];
	}
	for (size_t i = 0; !err && i < selection->nr_functions; i++)
		err = add_measured_function(placer, selection->functions[i]);
	for (size_t i = 0; !err && i < plan->nr_pairs; i++)
		err = fst_placer__place_pair(placer, i);
	if (!err && !plan->nr_contexts && plan->left_out.nr)
		return fst_error(-ENOEXEC,
				 "None of the matching functions can be measured safely. %s.",
				 plan->left_out.items[plan->left_out.nr - 1]);
	return err;
}

static int place_uprobes(struct fst_placer *placer)
{
	struct fst_plan *plan = placer->plan;
	int err = 0;

	for (size_t i = 0; !err && i < plan->nr_contexts; i++) {
		if (plan->contexts[i].shape)
			err = fst_placer__place_function(placer, i);
	}
	err = err ?: fst_plan__find_nonlocal_exits(plan);
	err = err ?: fst_plan__warn_of_unseen_jumps(plan);
	err = err ?: fst_placer__place_nonlocal_exits(placer);
	if (!err && placer->options->follows_files)
		err = fst_placer__place_file_gates(placer);
	if (!err && plan->nr_sites && placer->options->holds_translators)
		err = fst_placer__place_translators(placer);
	return err;
}

static int explain_uprobes(struct fst_plan *plan, const char *reason)
{
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		struct fst_context *context = &plan->contexts[i];

		if (!context->shape || context->is_patched)
			continue;
		if (reason && !context->why_unpatched && !(context->why_unpatched = strdup(reason)))
			return -ENOMEM;
		if (context->why_unpatched)
			fst_verbose("%s (%s): uprobes, because %s.", context->function->name,
				    context->function->object_name, context->why_unpatched);
	}
	return 0;
}

static int place_probes(struct fst_placer *placer)
{
	const char *why_no_patches = placer->options->why_no_patches;
	int err = place_uprobes(placer);

	if (placer->options->patches && placer->plan->has_fibers)
		why_no_patches = "the program switches stacks";
	else if (!err && placer->options->patches)
		err = fst_placer__place_patches(placer);
	if (!err)
		fst_placer__close(placer);
	return err ?: explain_uprobes(placer->plan, why_no_patches);
}

/* Gives the placer an empty plan, which the caller deletes, after a failure too. */
static int start_plan(struct fst_placer *placer, struct fst_resolver *resolver)
{
	placer->plan = calloc(1, sizeof(*placer->plan));
	if (!placer->plan)
		return -ENOMEM;
	placer->plan->images = fst_images__new(resolver, placer->options->shadow_stacks);
	return placer->plan->images ? 0 : -ENOMEM;
}

static int plan_without_unpatched(struct fst_resolver *resolver, const struct fst_plan *first,
				  const struct fst_plan_options *options, struct fst_plan **plan)
{
	struct fst_selection rest = {};
	int err = fst_strings__add_all(&rest.left_out, &first->left_out);

	fst_array__for_each(context, first->contexts, first->nr_contexts) {
		if (!err && context->why_unpatched)
			err = fst_strings__add(
				&rest.left_out,
				"%s: it cannot be patched (%s), and would make every function's calls an estimate; measure it with -f, or use --user-probe=uprobe",
				context->function->name, context->why_unpatched);
		else if (!err)
			err = fst_array__add(rest.functions, rest.nr_functions,
					     (struct fst_function *)context->function);
	}
	*plan = NULL;
	err = err ? fst_error(err, "Out of memory while planning the probes.") :
		    fst_plan__of_selection(resolver, &rest, options, plan);
	free(rest.functions);
	fst_strings__exit(&rest.left_out);
	return err;
}

int fst_plan__of_selection(struct fst_resolver *resolver, const struct fst_selection *selection,
			   const struct fst_plan_options *options, struct fst_plan **plan)
{
	struct fst_placer placer = { .options = options };
	int err = start_plan(&placer, resolver);

	err = err ?: add_contexts(&placer, selection);
	err = err ?: place_probes(&placer);
	fst_placer__exit(&placer);
	if (err == -EAGAIN && options->leaves_out_unpatched) {
		err = plan_without_unpatched(resolver, placer.plan, options, plan);
		fst_plan__delete(placer.plan);
		return err;
	}
	if (err)
		fst_plan__delete(placer.plan);
	*plan = err ? NULL : placer.plan;
	return err == -ENOMEM ? fst_error(err, "Out of memory while planning the probes.") : err;
}

int fst_plan__new(struct fst_resolver *resolver, const struct fst_plan_options *options,
		  struct fst_plan **plan)
{
	return fst_plan__of_selection(resolver, fst_resolver__selection(resolver), options, plan);
}

void fst_plan__delete(struct fst_plan *plan)
{
	if (!plan)
		return;
	fst_patch_plan__delete(plan->patches);
	fst_keys__delete(plan->keys);
	while (plan->nr_contexts)
		fst_plan__drop_last_context(plan);
	for (size_t i = 0; i < plan->nr_sites; i++)
		free(plan->sites[i].actions);
	free(plan->contexts);
	free(plan->tree);
	free(plan->sites);
	free(plan->nonlocal_exits);
	fst_images__delete(plan->images);
	fst_strings__exit(&plan->left_out);
	free(plan);
}

int fst_plan__check_function(struct fst_resolver *resolver, const struct fst_plan_options *options,
			     const struct fst_function *function, char **reason)
{
	struct fst_placer placer = { .options = options };
	struct fst_context *context;
	int err = start_plan(&placer, resolver);

	err = err ?: fst_placer__add_context(&placer, function, &context);
	*reason = placer.refusal;
	placer.refusal = NULL;
	fst_placer__exit(&placer);
	fst_plan__delete(placer.plan);
	return err;
}
