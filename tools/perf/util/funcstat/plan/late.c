// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/late.h"

#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/limits.h"

void fst_plan__leave_room(struct fst_plan *plan)
{
	plan->is_growing = true;
	plan->spare_contexts = FST_MAX_LATE_FUNCTIONS;
	plan->spare_sites = FST_MAX_LATE_SITES;
}

static bool share_an_entry(const struct fst_function *a, const struct fst_function *b)
{
	fst_array__for_each(body, a->bodies, a->nr_bodies) {
		if (fst_array__find(it, b->bodies, b->nr_bodies,
				    it->range.start == body->range.start))
			return true;
	}
	return false;
}

static bool is_measured(const struct fst_plan *plan, const struct fst_function *function)
{
	return fst_array__find(it, plan->contexts, plan->nr_contexts,
			       it->shape && share_an_entry(it->function, function) &&
				       fst_object__is_twin(it->function->object, function->object));
}

/* Namesakes are told apart by their files' paths, and the files at one path by their order. */
static int assign_key(const struct fst_plan *plan, struct fst_function *function)
{
	const struct fst_object *last = NULL;
	fst_auto_text *old_key = NULL;
	bool has_namesake = false;
	char order[24] = "";
	size_t nr_before = 0;

	fst_array__for_each(context, plan->contexts, plan->nr_contexts) {
		const struct fst_function *other = context->function;

		if (!context->shape || strcmp(other->name, function->name) ||
		    strcmp(other->object_name, function->object_name))
			continue;
		has_namesake = true;
		nr_before += other->object != last &&
			     !strcmp(other->object->path, function->object->path);
		last = other->object;
	}
	if (!has_namesake)
		return 0;
	if (nr_before)
		snprintf(order, sizeof(order), "#%zu", nr_before + 1);
	old_key = function->key;
	function->key = NULL;
	return fst_text__set(&function->key, "%s%s%s%s", function->object->path, order,
			     old_key ? ":" : "", old_key ?: "");
}

int fst_plan__of_late_file(const struct fst_plan *plan, struct fst_resolver *resolver,
			   const struct fst_plan_options *options, struct fst_plan **late,
			   struct fst_strings *refusals)
{
	const struct fst_selection *found = fst_resolver__selection(resolver);
	int err = fst_strings__add_all(refusals, &found->left_out);
	struct fst_selection safe = {};

	for (size_t i = 0; !err && i < found->nr_functions; i++) {
		struct fst_function *function = found->functions[i];
		fst_auto_text *reason = NULL;

		if (is_measured(plan, function))
			continue;
		err = fst_plan__check_function(resolver, options, function, &reason);
		if (err == -ENOEXEC)
			err = fst_strings__add(refusals, "%s: %s", function->name, reason);
		else if (!err)
			err = assign_key(plan, function) ?:
				      fst_array__add(safe.functions, safe.nr_functions, function);
	}
	*late = NULL;
	err = err ?: fst_plan__of_selection(resolver, &safe, options, late);
	free(safe.functions);
	return err;
}

static uint16_t shift_group(uint16_t group, size_t by)
{
	return group ? group + by : 0;
}

static void renumber(struct fst_user_site *user, const struct fst_plan *plan, size_t nr_groups)
{
	user->needed_by = FST_ALL_CONTEXTS;
	user->site.context += plan->nr_contexts;
	for (size_t i = 0; i < user->site.steps.nr; i++)
		user->site.steps.items[i].context += plan->nr_contexts;
	user->site.group = shift_group(user->site.group, nr_groups);
	user->site.callee_group = shift_group(user->site.callee_group, nr_groups);
	fst_array__for_each(action, user->actions, user->nr_actions) {
		action->serial += plan->nr_actions;
		if (action->context != FST_ANY_CONTEXT)
			action->context += plan->nr_contexts;
	}
}

int fst_plan__append(struct fst_plan *plan, struct fst_plan *late)
{
	size_t nr_groups = MAX(plan->nr_tail_groups, 1) - 1;
	size_t nr_contexts = plan->nr_contexts, nr_sites = plan->nr_sites;
	int err = 0;

	if (late->nr_contexts > plan->spare_contexts || late->nr_sites > plan->spare_sites ||
	    nr_groups + late->nr_tail_groups > FST_MAX_TAIL_GROUPS)
		return -E2BIG;
	for (size_t i = 0; !err && i < late->nr_sites; i++) {
		renumber(&late->sites[i], plan, nr_groups);
		err = fst_array__add(plan->sites, nr_sites, late->sites[i]);
	}
	for (size_t i = 0; !err && i < late->nr_contexts; i++) {
		late->contexts[i].is_late = true;
		err = fst_array__add(plan->contexts, nr_contexts, late->contexts[i]);
	}
	if (err)
		return err;
	plan->nr_contexts = nr_contexts;
	plan->nr_sites = nr_sites;
	plan->nr_actions += late->nr_actions;
	plan->nr_tail_groups = MAX(plan->nr_tail_groups, nr_groups + late->nr_tail_groups);
	plan->spare_contexts -= late->nr_contexts;
	plan->spare_sites -= late->nr_sites;
	late->nr_contexts = late->nr_sites = 0;
	return 0;
}
