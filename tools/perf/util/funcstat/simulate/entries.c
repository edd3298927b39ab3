// SPDX-License-Identifier: GPL-2.0
/* Finds the chosen functions among callgrind's by address, since its names are not ours. */
#include "funcstat/base/array.h"
#include "funcstat/code/code.h"
#include "funcstat/resolve/sought.h"
#include "funcstat/simulate/simulation.h"

static int compare_entries(const void *left, const void *right)
{
	const struct fst_body_entry *a = left, *b = right;

	return fst_compare((uintptr_t)a->object, (uintptr_t)b->object) ?:
		       fst_compare(a->range.start, b->range.start);
}

const struct fst_body_entry *fst_simulation__entry(const struct fst_simulation *simulation,
						   struct fst_object *object, uint64_t address)
{
	struct fst_body_entry key = { .object = object, .range.start = address };

	return fst_array__search(&key, simulation->entries, simulation->nr_entries,
				 compare_entries);
}

static const char *why_not(const struct fst_function *function)
{
	if (!function->object)
		return "it is the kernel's, and Valgrind sees only user code";
	if (function->nr_copies)
		return "it is inlined, and Valgrind follows only real calls; name a caller";
	if (fst_object__is_go(function->object))
		return "Valgrind cannot follow calls across Go's moving stacks";
	return NULL;
}

/* The resolver's note names the implementation for this machine's CPU. */
static int mend_ifunc_note(struct fst_function *function)
{
	char **note = fst_array__find(it, function->notes.items, function->notes.nr,
				      fst_text__starts(*it, "an IFUNC;"));
	char *mended;

	if (!note)
		return 0;
	mended = strdup("an IFUNC; its implementation is the one that Valgrind's CPU gets, which "
			"only a call by name reveals");
	if (!mended)
		return -ENOMEM;
	free(*note);
	*note = mended;
	return 0;
}

static int add_function(struct fst_simulation *simulation, struct fst_function *function)
{
	struct fst_context context = { .function = function, .exit_probe = FST_EXIT_SITES };
	struct fst_plan *plan = &simulation->plan;
	const char *reason = why_not(function);
	int err = 0;

	if (reason && function->from_glob)
		return fst_strings__add(&plan->left_out, "%s: %s", function->name, reason);
	if (reason)
		return fst_error(-EINVAL, "--simulate cannot count %s: %s", function->name, reason);
	for (size_t i = 0; !err && i < function->nr_bodies; i++) {
		const struct fst_body *body = &function->bodies[i];
		struct fst_body_entry entry = { function->object, body->range, plan->nr_contexts,
						body->is_part };

		err = fst_array__add(simulation->entries, simulation->nr_entries, entry);
	}
	return err				 ?:
		       mend_ifunc_note(function) ?:
		       fst_array__add(plan->contexts, plan->nr_contexts, context);
}

int fst_simulation__plan(struct fst_simulation *simulation)
{
	const struct fst_selection *selection = fst_resolver__selection(simulation->resolver);
	struct fst_plan *plan = &simulation->plan;
	int err = fst_strings__add_all(&plan->left_out, &selection->left_out);

	if (fst_sought__has(fst_resolver__sought(simulation->resolver), FST_IN_ANY_FILE))
		return fst_error(
			-EINVAL,
			"*:NAME does not work with --simulate; give the file's path in place of *");
	for (size_t i = 0; !err && i < selection->nr_functions; i++)
		err = add_function(simulation, selection->functions[i]);
	fst_array__sort(simulation->entries, simulation->nr_entries, compare_entries);
	if (!err && !plan->nr_contexts)
		return fst_error(-EINVAL, "--simulate can count none of the functions; %s",
				 plan->left_out.nr ? plan->left_out.items[0] : "name one");
	return err;
}

void fst_simulation__exit(struct fst_simulation *simulation)
{
	for (size_t i = 0; i < simulation->nr_images; i++)
		fst_image__delete(simulation->images[i]);
	fst_strings__exit(&simulation->plan.left_out);
	free(simulation->plan.contexts);
	free(simulation->entries);
	free(simulation->images);
}

/* NULL if the code cannot be decoded. */
static struct fst_image *image_of(struct fst_simulation *simulation, struct fst_object *object)
{
	struct fst_image **known = fst_array__find(it, simulation->images, simulation->nr_images,
						   (*it)->object == object);
	struct fst_image *image = known ? *known : object ? fst_image__new(object) : NULL;

	if (image && !known && fst_array__add(simulation->images, simulation->nr_images, image)) {
		fst_image__delete(image);
		return NULL;
	}
	return image && image->isa ? image : NULL;
}

static bool decode(struct fst_image *image, uint64_t address, struct fst_insn *insn)
{
	uint64_t size = 0;
	const uint8_t *bytes = image ? fst_object__bytes_from(image->object, address, &size) : NULL;

	*insn = (struct fst_insn){ .address = address };
	return bytes && image->isa->decode(bytes, size, insn);
}

bool fst_simulation__is_loop(struct fst_simulation *simulation, const struct fst_body_entry *entry,
			     const struct fst_arc *arc)
{
	struct fst_insn insn;

	return arc->from.object == entry->object &&
	       fst_range__holds(&entry->range, arc->from.address) &&
	       decode(image_of(simulation, entry->object), arc->from.address, &insn) &&
	       !fst_insn__is_call(&insn);
}

bool fst_simulation__loops_at_entry(struct fst_simulation *simulation,
				    const struct fst_body_entry *entry)
{
	struct fst_image *image = image_of(simulation, entry->object);
	const struct fst_code *code = image ? fst_code__get(image, entry->range) : NULL;

	return code && fst_array__find(insn, code->insns, code->nr_insns,
				       fst_insn__is_direct_jump(insn) &&
					       insn->target == entry->range.start);
}

/* The address of the resolver, if the name is an IFUNC's; else 0. */
static uint64_t resolver_of(struct fst_object *object, const char *name)
{
	struct fst_symbols *symbols = fst_object__symbols(object);
	const struct fst_symbol *symbol;

	for (size_t cursor = 0;
	     name && (symbol = fst_symbols__next_named(symbols, name, &cursor));) {
		if (symbol->ifunc)
			return symbol->address;
	}
	return 0;
}

bool fst_simulation__has_ifuncs(const struct fst_simulation *simulation)
{
	return fst_array__find(it, simulation->plan.contexts, simulation->plan.nr_contexts,
			       resolver_of(it->function->object, it->function->name));
}

/* The slot of the global offset table through which an arc went, or 0. */
static uint64_t slot_of(struct fst_image *image, const struct fst_arc *arc, bool *has_stub)
{
	struct fst_cursor jump;
	struct fst_insn insn;

	if (!decode(image, arc->from.address, &insn))
		return 0;
	*has_stub = insn.flow == FST_FLOW_CALL || fst_insn__is_direct_jump(&insn);
	if (!*has_stub)
		return fst_insn__has_slot(&insn) ? insn.target : 0;
	jump = fst_code__stub_jump(image, insn.target);
	return jump.insn ? jump.insn->target : 0;
}

static int add_implementation(struct fst_simulation *simulation, size_t context,
			      const struct fst_arc_end *end, struct fst_attach_notes *notes)
{
	const struct fst_function *function = simulation->plan.contexts[context].function;
	const struct fst_body_entry *known =
		fst_simulation__entry(simulation, end->object, end->address);
	struct fst_body_entry entry = {
		end->object, { end->address, end->address }, context, false
	};
	struct fst_context_notes *own;
	const char *name = NULL;
	struct fst_range range;

	if (end->object != function->object || (known && known->context == context))
		return 0;
	if (known) {
		own = fst_attach_notes__edit(notes, context);
		return own ? fst_strings__add(
				     &own->warnings,
				     "under Valgrind it has the code of %s, which has its calls too",
				     simulation->plan.contexts[known->context].function->name) :
			     -ENOMEM;
	}
	if (!fst_object__function_at(end->object, end->address, &range, &name))
		entry.range.end = range.end;
	if (fst_array__add(simulation->entries, simulation->nr_entries, entry))
		return -ENOMEM;
	fst_array__sort(simulation->entries, simulation->nr_entries, compare_entries);
	return 0;
}

static int bind_ifunc(struct fst_simulation *simulation, size_t context,
		      const struct fst_profile *profile, struct fst_attach_notes *notes)
{
	const struct fst_function *function = simulation->plan.contexts[context].function;
	uint64_t resolver = resolver_of(function->object, function->name);
	int err = 0;

	for (size_t i = 0; resolver && !err && i < profile->nr_arcs; i++) {
		const struct fst_arc *arc = &profile->arcs[i];
		struct fst_image *image = image_of(simulation, arc->from.object);
		bool has_stub = false;
		uint64_t slot = slot_of(image, arc, &has_stub);

		if (!slot ||
		    (resolver != resolver_of(function->object, fst_image__slot_name(image, slot)) &&
		     (image->object != function->object ||
		      resolver != fst_image__slot_resolver(image, slot))))
			continue;
		/* callgrind looks through the stubs of .plt, but not through those of other sections. */
		if (has_stub &&
		    (!arc->to.object || fst_object__is_plt(arc->to.object, arc->to.address)))
			arc = fst_array__find(next, profile->arcs, profile->nr_arcs,
					      next->from.node == arc->to.node);
		err = arc ? add_implementation(simulation, context, &arc->to, notes) : 0;
	}
	return err;
}

int fst_simulation__bind_ifuncs(struct fst_simulation *simulation,
				const struct fst_profile *profile, struct fst_attach_notes *notes)
{
	int err = 0;

	for (size_t i = 0; !err && i < simulation->plan.nr_contexts; i++)
		err = bind_ifunc(simulation, i, profile, notes);
	return err;
}
