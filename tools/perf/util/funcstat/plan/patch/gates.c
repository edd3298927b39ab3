// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/patch/gates.h"

#include "funcstat/base/array.h"

static int add_stack_switches(struct fst_gate_sites *gates, struct fst_placer *placer,
			      struct fst_object *object)
{
	static const char *const names[] = { "makecontext", "setcontext", "swapcontext" };
	int err = 0;

	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(names); i++) {
		size_t cursor = 0;
		const struct fst_symbol *symbol =
			fst_symbols__next_named(fst_object__exports(object), names[i], &cursor);
		struct fst_image *image =
			symbol ? fst_images__get(placer->plan->images, object) : NULL;

		if (symbol)
			err = image ? fst_gate_sites__add_start(gates, image, symbol->address,
								FST_SITE_SWITCHES) :
				      -ENOMEM;
	}
	if (err == -ENOEXEC)
		return fst_refuse(&placer->refusal, "a stack switch in %s cannot be seen",
				  object->name);
	return err;
}

/* Whatever maps the file runs this, so a loader that we do not know cannot hide it for long. */
static int add_own_start(struct fst_gate_sites *gates, struct fst_placer *placer,
			 struct fst_image *image)
{
	struct fst_object *object = image->object;
	uint64_t start = fst_dynamic__value(object, DT_INIT);
	uint64_t constructors = fst_dynamic__value(object, DT_INIT_ARRAY);
	int err;

	if (fst_object__is_executable(object))
		start = fst_object__entry_point(object);
	else if (!start && constructors && !fst_image__read_pointer(image, constructors, &start))
		start = 0;
	err = fst_gate_sites__add_start(gates, image, start, image->is_static ? 0 : FST_SITE_LATE);
	if (err == -ENOEXEC)
		return fst_refuse(&placer->refusal, "%s has no start at which to hold a process",
				  object->name);
	return err;
}

int fst_gate_sites__find(struct fst_gate_sites *gates, struct fst_placer *placer)
{
	const struct fst_plan *plan = placer->plan;
	struct fst_object *object, *last = NULL;
	int err = 0;

	for (size_t i = 0; !err && (object = fst_resolver__object(plan->images->resolver, i)); i++)
		err = fst_gate_sites__add_loader_of(gates, placer, object) ?:
			      add_stack_switches(gates, placer, object);
	for (size_t i = 0; !err && i < plan->nr_contexts; i++) {
		const struct fst_context *context = &plan->contexts[i];

		if (!context->shape || context->function->object == last)
			continue;
		last = context->function->object;
		err = add_own_start(gates, placer, fst_images__get(plan->images, last));
	}
	return err;
}
