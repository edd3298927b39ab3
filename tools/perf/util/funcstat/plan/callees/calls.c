// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/callees/calls.h"

#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/code/routine.h"

struct search {
	struct fst_callees *callees;
	struct fst_images *images;
	const struct fst_function *caller;
};

static int add_target(const struct search *search, struct fst_location target,
		      const char *called_as)
{
	struct fst_callees *callees = search->callees;
	struct fst_object *object = target.image->object;
	struct fst_function *callee;
	int err = fst_resolver__callee(search->images->resolver, object, target.address, called_as,
				       &callee);

	if (err == -ENOENT)
		return fst_strings__add(&callees->notes,
					"self includes the code at 0x%" PRIx64
					" in %s, where no known function begins",
					target.address, object->name);
	if (err || callee == search->caller)
		return err;
	return fst_array__add_once(callees->functions, callees->nr_functions, callee);
}

static int note_pointer(const struct search *search, struct fst_cursor at)
{
	/* A jump through a pointer ends the call, and has a warning of its own. */
	if (!fst_insn__is_call(at.insn))
		return 0;
	fst_verbose("%s (%s): the call through a pointer at 0x%" PRIx64 " is not followed.",
		    search->caller->name, search->caller->object_name, at.insn->address);
	return fst_strings__add(&search->callees->notes,
				"self includes any calls through pointers, which -v lists");
}

static int add_indirect(const struct search *search, struct fst_cursor at)
{
	struct fst_location slot = { at.code->image, at.insn->target }, bound;
	struct fst_range range;
	const char *name;
	uint64_t ifunc;
	int err;

	if (!fst_insn__has_slot(at.insn))
		return note_pointer(search, at);
	name = fst_image__slot_name(slot.image, slot.address);
	ifunc = name ? 0 : fst_image__slot_resolver(slot.image, slot.address);
	if (ifunc && fst_object__function_at(slot.image->object, ifunc, &range, &name))
		name = NULL;
	err = fst_images__bind_slot(search->images, slot, &bound);
	if (!err)
		return add_target(search, bound, name);
	if (err == -ENOMEM)
		return err;
	if (!name)
		return note_pointer(search, at);
	return fst_strings__add(&search->callees->notes,
				"self includes any calls of %s, whose code was not found", name);
}

static int add_direct(const struct search *search, struct fst_cursor at, uint64_t target)
{
	struct fst_cursor stub = fst_code__stub_jump(at.code->image, target);

	if (stub.code)
		return add_indirect(search, stub);
	return add_target(search, (struct fst_location){ at.code->image, target }, NULL);
}

static int add_routine(const struct search *search, struct fst_routine *routine)
{
	int err = 0;

	if (routine->flaw.reason)
		return fst_strings__add(&search->callees->notes,
					"self includes its callees: %s at 0x%" PRIx64,
					routine->flaw.reason, routine->flaw.address);
	fst_routine__for_each(routine, at) {
		if (!err && at.insn->flow == FST_FLOW_CALL)
			err = add_direct(search, at, at.insn->target);
		else if (!err && at.insn->flow == FST_FLOW_INDIRECT_CALL)
			err = add_indirect(search, at);
	}
	fst_array__for_each(departure, routine->departures, routine->nr_departures) {
		struct fst_cursor at = departure->at;

		if (!err && at.insn->flow == FST_FLOW_INDIRECT_JUMP)
			err = add_indirect(search, at);
		/* Compilers let a path that cannot happen branch off the end. */
		else if (!err && fst_insn__is_direct_jump(at.insn) &&
			 departure->target == at.insn->target &&
			 (at.insn->flow == FST_FLOW_JUMP ||
			  departure->target != at.code->range.end))
			err = add_direct(search, at, departure->target);
	}
	return err;
}

int fst_callees__find(struct fst_callees *callees, struct fst_images *images,
		      const struct fst_function *function)
{
	const struct search search = { callees, images, function };
	struct fst_image *image = fst_images__get(images, function->object);
	int err = image ? 0 : -ENOMEM;

	*callees = (struct fst_callees){};
	for (size_t i = 0; !err && i < function->nr_bodies; i++) {
		struct fst_range range = function->bodies[i].range;
		const struct fst_code *code = fst_code__get(image, range);
		struct fst_routine *routine = code ? fst_routine__get(code, range.start) : NULL;

		err = routine ? add_routine(&search, routine) : -ENOMEM;
	}
	return err;
}

void fst_callees__exit(struct fst_callees *callees)
{
	free(callees->functions);
	fst_strings__exit(&callees->notes);
}
