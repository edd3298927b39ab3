// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/plan.h"

#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/planner.h"

int fst_planner__refuse(struct fst_planner *planner, const char *fmt, ...)
{
	va_list args;
	int length;

	free(planner->refusal);
	va_start(args, fmt);
	length = vasprintf(&planner->refusal, fmt, args);
	va_end(args);
	if (length < 0)
		planner->refusal = NULL;
	return length < 0 ? -ENOMEM : -ENOEXEC;
}

void fst_planner__exit(struct fst_planner *planner)
{
	tdestroy(planner->site_index, free);
	fst_images__exit(&planner->images);
	free(planner->group_parents);
	free(planner->refusal);
}

static void exit_context(struct fst_context *context)
{
	free(context->uses);
	fst_strings__exit(&context->warnings);
}

struct fst_context *fst_planner__find_context(struct fst_planner *planner,
					      const struct fst_function *function)
{
	for (size_t i = 0; i < planner->plan->nr_contexts; i++) {
		if (planner->plan->contexts[i].function == function)
			return &planner->plan->contexts[i];
	}
	return NULL;
}

int fst_planner__add_context(struct fst_planner *planner, const struct fst_function *function,
			     struct fst_context **context)
{
	struct fst_plan *plan = planner->plan;
	int err;

	*context = fst_array__push(plan->contexts, plan->nr_contexts);
	if (!*context)
		return -ENOMEM;
	(*context)->function = function;
	err = function->object ? fst_planner__check_function(planner, *context) : 0;
	if (err)
		exit_context(&plan->contexts[--plan->nr_contexts]);
	return err;
}

static int add_measured_function(struct fst_planner *planner, const struct fst_function *function)
{
	struct fst_context *context;
	int err = fst_planner__add_context(planner, function, &context);

	if (err != -ENOEXEC)
		return err;
	if (function->from_glob)
		return fst_strings__add(&planner->plan->left_out, "%s: %s", function->name,
					planner->refusal);
	return fst_error(err, "Cannot measure %s in %s safely: %s.%s", function->name,
			 function->object_name, planner->refusal,
			 planner->options->exit_probe == FST_EXIT_RETURN ?
				 "" :
				 " Measure a function that calls it instead.");
}

static int add_contexts(struct fst_planner *planner, const struct fst_selection *selection)
{
	struct fst_plan *plan = planner->plan;
	int err = fst_strings__add_all(&plan->left_out, &selection->left_out);

	for (; !err && plan->nr_pairs < selection->nr_pairs; plan->nr_pairs++) {
		struct fst_context *context = fst_array__push(plan->contexts, plan->nr_contexts);

		if (!context)
			return -ENOMEM;
		context->pair = &selection->pairs[plan->nr_pairs];
	}
	for (size_t i = 0; !err && i < selection->nr_functions; i++)
		err = add_measured_function(planner, selection->functions[i]);
	for (size_t i = 0; !err && i < plan->nr_pairs; i++)
		err = fst_planner__add_pair(planner, i);
	if (!err && !plan->nr_contexts && plan->left_out.nr)
		return fst_error(-ENOEXEC,
				 "None of the matching functions can be measured safely. %s.",
				 plan->left_out.items[plan->left_out.nr - 1]);
	return err;
}

static int add_sites(struct fst_planner *planner)
{
	struct fst_plan *plan = planner->plan;
	int err = 0;

	for (size_t i = 0; !err && i < plan->nr_contexts; i++) {
		const struct fst_function *function = plan->contexts[i].function;

		planner->adding_for = i < 64 ? 1ULL << i : 0;
		if (function && function->object)
			err = fst_planner__add_function(planner, i);
	}
	planner->adding_for = 0;
	err = err ?: fst_planner__add_hooks(planner);
	if (!err && plan->nr_sites && planner->options->holds_translators)
		err = fst_planner__add_translators(planner);
	fst_planner__close_groups(planner);
	return err;
}

int fst_plan__new(struct fst_resolver *resolver, const struct fst_plan_options *options,
		  struct fst_plan **plan)
{
	struct fst_planner planner = {
		.options = options,
		.images = { .resolver = resolver, .shadow_stacks = options->shadow_stacks },
	};
	int err = -ENOMEM;

	planner.plan = calloc(1, sizeof(*planner.plan));
	if (planner.plan)
		err = add_contexts(&planner, fst_resolver__selection(resolver)) ?:
										  add_sites(&planner);
	fst_planner__exit(&planner);
	if (err) {
		fst_plan__delete(planner.plan);
		planner.plan = NULL;
	}
	*plan = planner.plan;
	return err == -ENOMEM ? fst_error(err, "Out of memory while planning the probes.") : err;
}

void fst_plan__delete(struct fst_plan *plan)
{
	if (!plan)
		return;
	for (size_t i = 0; i < plan->nr_contexts; i++)
		exit_context(&plan->contexts[i]);
	free(plan->contexts);
	free(plan->sites);
	fst_strings__exit(&plan->left_out);
	free(plan);
}
