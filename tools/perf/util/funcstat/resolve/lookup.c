// SPDX-License-Identifier: GPL-2.0
/* The order in which a name is looked for. */
#include "funcstat/base/log.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/resolve/lookup.h"

#define LOWEST_KERNEL_ADDRESS 0xff00000000000000ULL

static size_t nr_matched(const struct fst_lookup *lookup)
{
	return lookup->nr_functions + lookup->nr_left_out;
}

static bool not_found_yet(const struct fst_lookup *lookup, int err)
{
	return !err && !nr_matched(lookup);
}

/* Returns 0 for a name that the kernel does not have. */
static int search_kernel(struct fst_lookup *lookup, const char *where)
{
	struct fst_strings *left_out = &lookup->resolver->selection.left_out;
	size_t nr_before = left_out->nr;
	int err = fst_lookup__take_kernel(lookup, where);

	lookup->nr_left_out += left_out->nr - nr_before;
	return err == -ENOENT ? 0 : err;
}

/* A name is taken from the first object that has it, and a glob from all. */
static int take_first(struct fst_lookup *lookup, const struct fst_program *program, size_t from,
		      enum fst_match least, bool exported)
{
	size_t nr_before = nr_matched(lookup);
	int err = 0;

	for (size_t i = from; !err && i < program->nr_links; i++) {
		struct fst_object *object = program->links[i].object;

		if (!exported || fst_lookup__is_exported(lookup, object))
			err = fst_lookup__take(lookup, object, least);
		if (nr_matched(lookup) > nr_before && !lookup->pattern.as_glob)
			break;
	}
	return err;
}

static bool is_taken_from(const struct fst_lookup *lookup, const struct fst_object *object)
{
	return fst_array__find(it, lookup->functions, lookup->nr_functions,
			       (*it)->object == object);
}

static int mention_other_libraries(struct fst_lookup *lookup, const struct fst_program *program)
{
	const char *name = lookup->spec->name;
	int err = 0;

	for (size_t i = 1; !err && lookup->nr_functions && i < program->nr_links; i++) {
		struct fst_object *object = program->links[i].object;

		/* A glob such as * is taken to mean the executable's own functions. */
		if (is_taken_from(lookup, object) || lookup->spec->source ||
		    !*lookup->pattern.needle || !fst_lookup__is_exported(lookup, object))
			continue;
		if (lookup->pattern.as_glob)
			fst_notice("'%s' also matches in %s; add -f '%s:%s' to measure those", name,
				   object->name, object->name, name);
		else
			err = fst_strings__add(&lookup->functions[0]->notes,
					       "%s has a function of this name too: -f '%s:%s'",
					       object->name, object->name, name);
	}
	return err;
}

/* The executable's functions, then what its libraries export. */
static int search_visible(struct fst_lookup *lookup, const struct fst_program *program)
{
	size_t nr_before = nr_matched(lookup);
	struct fst_object *executable = program->links[0].object;
	int err = fst_lookup__take(lookup, executable, FST_MATCH_NEARLY);

	/* A Fortran program's step is not the C library's. */
	if (!err && nr_matched(lookup) == nr_before && !fst_object__dwarf_is_slow(executable))
		err = fst_lookup__take_source_name(lookup, executable, false);
	if (!err && nr_matched(lookup) == nr_before)
		err = take_first(lookup, program, 1, FST_MATCH_NEARLY, true);
	if (!err && nr_matched(lookup) > nr_before)
		err = mention_other_libraries(lookup, program);
	return err;
}

static int search_unqualified(struct fst_lookup *lookup, const struct fst_program *program)
{
	return fst_lookup__take(lookup, program->links[0].object, FST_MATCH_UNQUALIFIED);
}

/* If the executable has the function inlined or stripped, a library's of that name is not meant. */
static int search_hidden(struct fst_lookup *lookup, const struct fst_program *program)
{
	struct fst_object *executable = program->links[0].object;
	int err = 0;

	if (fst_object__download_debug_file(executable))
		err = fst_lookup__take(lookup, executable, FST_MATCH_UNQUALIFIED);
	if (not_found_yet(lookup, err))
		err = fst_lookup__take_inlined(lookup, executable, false);
	return err;
}

static int search_library_statics(struct fst_lookup *lookup, const struct fst_program *program)
{
	int err = take_first(lookup, program, 1, FST_MATCH_NEARLY, false);

	return not_found_yet(lookup, err) ?
		       take_first(lookup, program, 1, FST_MATCH_UNQUALIFIED, false) :
		       err;
}

typedef int (*search_step)(struct fst_lookup *lookup, const struct fst_program *program);

/* Processes that run different programs each have their own function of the name. */
static int search_programs(struct fst_lookup *lookup)
{
	static const search_step steps[] = { search_visible, search_unqualified, search_hidden,
					     search_library_statics };
	const struct fst_target *target = &lookup->resolver->target;
	int err = 0;

	for (size_t step = 0; step < FST_ARRAY_SIZE(steps) && not_found_yet(lookup, err); step++) {
		for (size_t i = 0; !err && i < target->nr_programs; i++) {
			if (target->programs[i]->searched)
				err = steps[step](lookup, target->programs[i]);
		}
	}
	return err;
}

static int search_places(struct fst_lookup *lookup)
{
	int err = 0;

	for (size_t i = 0; !err && i < lookup->places.nr; i++)
		err = fst_lookup__take(lookup, lookup->places.items[i], FST_MATCH_UNQUALIFIED);
	return err;
}

/* A name such as operator* or Map[int] is a glob only if no function has it. */
static int search_both_ways(struct fst_lookup *lookup, int (*search)(struct fst_lookup *))
{
	struct fst_name_pattern *pattern = &lookup->pattern;
	int err = 0;

	pattern->as_glob = false;
	if (!pattern->glob || strpbrk(pattern->name, "(<[") || strstr(pattern->name, "operator"))
		err = search(lookup);
	if (!not_found_yet(lookup, err) || !pattern->glob)
		return err;
	pattern->as_glob = true;
	return search(lookup);
}

static int search_further(struct fst_lookup *lookup, const struct fst_objects *objects)
{
	int err = 0;

	for (size_t i = 0; i < objects->nr && not_found_yet(lookup, err); i++) {
		if (fst_object__download_debug_file(objects->items[i]))
			err = fst_lookup__take(lookup, objects->items[i], FST_MATCH_UNQUALIFIED);
	}
	/* The run fails otherwise, so there is time to read all the DWARF of the likeliest file. */
	for (size_t i = 0; i < objects->nr && not_found_yet(lookup, err); i++) {
		if (!i || !fst_object__dwarf_is_slow(objects->items[i]))
			err = fst_lookup__take_source_name(lookup, objects->items[i], !i);
	}
	for (size_t i = 0; i < objects->nr && not_found_yet(lookup, err); i++)
		err = fst_lookup__take_inlined(lookup, objects->items[i], !i);
	return err;
}

static int finish_inlined(struct fst_lookup *lookup, const struct fst_objects *objects)
{
	int err = 0;

	for (size_t i = 0; !err && i < objects->nr; i++) {
		struct fst_object *object = objects->items[i];

		/* An executable inlines the functions that a library's headers define. */
		if (is_taken_from(lookup, object) ||
		    (!lookup->spec->where && !lookup->pattern.as_glob &&
		     fst_object__is_executable(object)))
			err = fst_lookup__finish_inlined(lookup, object);
	}
	return err;
}

int fst_lookup__objects(struct fst_resolver *resolver, const char *where,
			struct fst_objects *objects)
{
	struct fst_target *target = &resolver->target;
	int err = 0;

	if (resolver->any_file)
		return fst_objects__add(objects, resolver->any_file);
	if (where) {
		err = fst_place__find(target, where, objects, &resolver->refusal);
		if (err == -ENOENT)
			err = fst_place__find_program(target, where, objects, &resolver->refusal);
		return err == -ENOENT ? fst_lookup__fail_place(resolver, where) : err;
	}
	if (target->error)
		return fst_refuse(&resolver->refusal, target->error, "%s",
				  target->failure ?: strerror(-target->error));
	for (size_t i = 0; i < target->nr_programs; i++) {
		const struct fst_program *program = target->programs[i];

		for (size_t j = 0; !err && program->searched && j < program->nr_links; j++)
			err = fst_objects__add(objects, program->links[j].object);
	}
	return err;
}

static int search_name(struct fst_lookup *lookup)
{
	const struct fst_spec *spec = lookup->spec;
	bool in_kernel = !spec->where && !spec->source && !lookup->resolver->user_only;
	int err = search_both_ways(lookup, spec->where ? search_places : search_programs);

	if (not_found_yet(lookup, err) && in_kernel) {
		err = search_kernel(lookup, NULL);
		if (!not_found_yet(lookup, err))
			return err;
	}
	if (not_found_yet(lookup, err))
		err = search_further(lookup, &lookup->places);
	if (not_found_yet(lookup, err))
		return fst_lookup__fail(lookup, in_kernel);
	return err ?: finish_inlined(lookup, &lookup->places);
}

static int search_address(struct fst_lookup *lookup, enum fst_address_kind kind, uint64_t value)
{
	const struct fst_spec *spec = lookup->spec;
	int err;

	if (kind == FST_ADDRESS_MALFORMED)
		return fst_refuse(
			&lookup->resolver->refusal, -EINVAL,
			"'%s' is not an address; write it as 0x1139, addr=0x1139 or offset=0x1139",
			spec->name);
	if (spec->source || !lookup->places.nr)
		return fst_refuse(&lookup->resolver->refusal, -EINVAL,
				  "say which binary has the address: -f FILE:%s", spec->name);
	err = fst_lookup__take_address(lookup, lookup->places.items[0], kind, value);
	return err ?: fst_lookup__finish_inlined(lookup, lookup->places.items[0]);
}

bool fst_lookup__is_kernel_place(struct fst_resolver *resolver, const char *where)
{
	return !strcmp(where, "kernel") || !strcmp(where, "[kernel.kallsyms]") ||
	       (!fst_place__is_linked(&resolver->target, where) &&
		fst_kernel__is_place(&resolver->kernel, where));
}

static int search(struct fst_lookup *lookup)
{
	const struct fst_spec *spec = lookup->spec;
	uint64_t value = 0;
	enum fst_address_kind kind = fst_spec__address(spec->name, &value);
	int err;

	if (spec->where ? fst_lookup__is_kernel_place(lookup->resolver, spec->where) :
			  value >= LOWEST_KERNEL_ADDRESS) {
		if (spec->source)
			return fst_refuse(
				&lookup->resolver->refusal, -EINVAL,
				"the kernel's symbols name no source file: leave out '%s:'",
				spec->source);
		err = search_kernel(lookup,
				    spec->where && *spec->where != '[' ? spec->where : NULL);
		return not_found_yet(lookup, err) ? fst_lookup__fail(lookup, true) : err;
	}
	err = fst_lookup__objects(lookup->resolver, spec->where, &lookup->places);
	if (err)
		return err;
	return kind == FST_ADDRESS_NONE ? search_name(lookup) : search_address(lookup, kind, value);
}

int fst_lookup__run(struct fst_lookup *lookup, struct fst_resolver *resolver,
		    const struct fst_spec *spec)
{
	const struct fst_strings *left_out = &resolver->selection.left_out;
	int err;

	*lookup = (struct fst_lookup){ .resolver = resolver, .spec = spec };
	err = fst_name_pattern__init(&lookup->pattern, spec->name) ?: search(lookup);
	if (err || lookup->nr_functions || resolver->inspect_only || !left_out->nr)
		return err;
	return fst_refuse(&resolver->refusal, -EINVAL,
			  "nothing that '%s' matches can be measured. %s", spec->text,
			  left_out->items[left_out->nr - 1]);
}

void fst_lookup__exit(struct fst_lookup *lookup)
{
	fst_name_pattern__exit(&lookup->pattern);
	free(lookup->places.items);
	free(lookup->functions);
}
