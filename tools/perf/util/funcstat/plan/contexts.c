// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/contexts.h"

#include "funcstat/base/array.h"
#include "funcstat/plan/inline/copies.h"

struct fst_context *fst_plan__add_context(struct fst_plan *plan,
					  const struct fst_function *function)
{
	struct fst_context *context = fst_array__push(plan->contexts, plan->nr_contexts);

	if (!context)
		return NULL;
	context->function = function;
	context->is_approximate = function->may_lack_copies;
	if (!function->object)
		return context;
	context->shape = fst_shape__new(plan->images, function);
	if (!context->shape || !function->nr_copies)
		return context->shape ? context : NULL;
	context->copies = fst_copies__new(plan->images, function);
	return context->copies ? context : NULL;
}

void fst_plan__drop_last_context(struct fst_plan *plan)
{
	struct fst_context *context = &plan->contexts[--plan->nr_contexts];

	fst_shape__delete(context->shape);
	fst_copies__delete(context->copies);
	fst_strings__exit(&context->notes);
	fst_strings__exit(&context->key_notes);
	free(context->key_programs);
	fst_strings__exit(&context->key_names);
	free(context->path);
	free(context->triggers);
	free(context->why_unpatched);
	fst_strings__exit(&context->warnings);
}

struct fst_context *fst_plan__find_context(struct fst_plan *plan,
					   const struct fst_function *function)
{
	return fst_array__find(it, plan->contexts, plan->nr_contexts, it->function == function);
}
