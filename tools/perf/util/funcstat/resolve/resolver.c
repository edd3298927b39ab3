// SPDX-License-Identifier: GPL-2.0
/* The resolver's life cycle, -f, and the planner's questions about the target. */
#include "funcstat/base/log.h"
#include "funcstat/kernel/tracepoint.h"
#include "funcstat/resolve/lookup.h"
#include "funcstat/target/translator.h"

int fst_resolver__new(const struct fst_search_scope *scope, struct fst_resolver **result)
{
	struct fst_resolver *resolver = calloc(1, sizeof(*resolver));
	int err = resolver ? fst_target__init(&resolver->target, scope) : -ENOMEM;

	if (err) {
		fst_resolver__delete(resolver);
		return fst_error(err, "cannot read the target's files: %s", strerror(-err));
	}
	resolver->kernel.ksyms.root = "";
	resolver->inspect_only = scope->inspect_only;
	resolver->run_nothing = scope->run_nothing;
	resolver->with_inlined = scope->with_inlined;
	resolver->follows_files = scope->follows_files;
	resolver->user_only = scope->file && !resolver->target.programs[0]->executable;
	*result = resolver;
	return 0;
}

static void endpoint_exit(struct fst_endpoint *endpoint)
{
	fst_tracepoint__delete(endpoint->tracepoint);
	free(endpoint->functions);
	free(endpoint->points);
}

void fst_pair__exit(struct fst_pair *pair)
{
	endpoint_exit(&pair->start);
	endpoint_exit(&pair->stop);
	fst_strings__exit(&pair->warnings);
	free(pair->name);
}

void fst_resolver__delete(struct fst_resolver *resolver)
{
	if (!resolver)
		return;
	for (size_t i = 0; i < resolver->selection.nr_pairs; i++)
		fst_pair__exit(&resolver->selection.pairs[i]);
	for (size_t i = 0; i < resolver->nr_user_functions; i++)
		fst_user_function__delete(resolver->user_functions[i]);
	fst_strings__exit(&resolver->selection.left_out);
	fst_sought__exit(&resolver->sought);
	fst_kernel__exit(&resolver->kernel);
	fst_target__exit(&resolver->target);
	free(resolver->selection.functions);
	free(resolver->selection.pairs);
	free(resolver->user_functions);
	free(resolver->refusal);
	free(resolver);
}

static bool is_file(const char *path, void *target)
{
	return fst_place__is_file(target, path);
}

struct fst_spec_reader fst_resolver__reader(struct fst_resolver *resolver, const char *text)
{
	return (struct fst_spec_reader){ text, is_file, &resolver->target };
}

int fst_resolver__read_specs(struct fst_resolver *resolver, const char *text,
			     int (*take)(struct fst_resolver *, const struct fst_spec *,
					 void *data),
			     void *data)
{
	struct fst_spec_reader reader = fst_resolver__reader(resolver, text);
	int err = 0;

	while (!err && reader.rest) {
		struct fst_spec spec;

		err = fst_spec__read(&reader, &spec);
		if (err == -EINVAL)
			fst_log(FST_LOG_ERROR,
				"a function's name is missing in '%s'; the form is [WHERE:]NAME[,...]",
				text);
		err = err ?: take(resolver, &spec, data);
		fst_spec__exit(&spec);
	}
	fst_refusal__log(&resolver->refusal);
	return err;
}

int fst_resolver__select(struct fst_resolver *resolver, struct fst_function *function)
{
	struct fst_selection *selection = &resolver->selection;

	if (fst_array__contains(selection->functions, selection->nr_functions, function))
		return 0;
	if (selection->nr_functions == FST_MAX_FUNCTIONS)
		return fst_refuse(&resolver->refusal, -E2BIG,
				  "one run measures at most %d functions; ask for fewer",
				  FST_MAX_FUNCTIONS);
	return fst_array__add(selection->functions, selection->nr_functions, function);
}

static int select_spec(struct fst_resolver *resolver, const struct fst_spec *spec)
{
	fst_auto_lookup lookup = {};
	int err = fst_lookup__run(&lookup, resolver, spec);

	for (size_t i = 0; !err && i < lookup.nr_functions; i++)
		err = fst_resolver__select(resolver, lookup.functions[i]);
	return err;
}

static int select_in_file(struct fst_resolver *resolver, const struct fst_sought_name *name,
			  struct fst_object *object)
{
	int err;

	if (!fst_sought_name__is_in(name, object))
		return 0;
	resolver->any_file = object;
	err = select_spec(resolver, &name->spec);
	resolver->any_file = NULL;
	return err;
}

static int add_spec(struct fst_resolver *resolver, const struct fst_spec *spec,
		    void *data __attribute__((unused)))
{
	const struct fst_sought_name *name;
	int err = fst_sought__add(&resolver->sought, spec);

	if (err)
		return err;
	name = &resolver->sought.items[resolver->sought.nr - 1];
	if (name->reach != FST_IN_ANY_FILE)
		return select_spec(resolver, spec);
	if (fst_spec__address(spec->name, &(uint64_t){ 0 }))
		return fst_refuse(&resolver->refusal, -EINVAL,
				  "an address is in one file only: -f FILE:%s", spec->name);
	if (!resolver->inspect_only)
		return resolver->follows_files ? 0 : fst_lookup__fail_place(resolver, spec->where);
	fst_notice("'%s' also takes the files that are mapped later, which only a run can know.",
		   spec->text);
	for (size_t i = 0; !err && i < resolver->target.nr_objects; i++)
		err = select_in_file(resolver, name, resolver->target.objects[i]);
	return err;
}

int fst_resolver__of_late_file(const struct fst_resolver *resolver,
			       const struct fst_late_file *file, struct fst_resolver **result)
{
	int err = fst_resolver__new(&(struct fst_search_scope){ .late_file = file }, result);
	struct fst_resolver *late = *result;

	fst_array__for_each(name, resolver->sought.items, resolver->sought.nr) {
		if (err || name->reach != FST_IN_ANY_FILE)
			continue;
		err = select_in_file(late, name, late->target.late_file);
		/* A name that is not in the source file that was given is no refusal. */
		if (err == -ENOENT)
			err = 0;
		else if (err && late->refusal)
			err = fst_strings__add(&late->selection.left_out, "%.*s",
					       (int)strcspn(late->refusal, "\n"), late->refusal);
	}
	return err ?: fst_resolver__assign_keys(late);
}

struct fst_object *fst_resolver__late_file(const struct fst_resolver *resolver)
{
	return resolver->target.late_file;
}

const struct fst_sought *fst_resolver__sought(const struct fst_resolver *resolver)
{
	return &resolver->sought;
}

int fst_resolver__add_functions(struct fst_resolver *resolver, const char *text)
{
	int err = fst_resolver__read_specs(resolver, text, add_spec, NULL) ?:
			  fst_resolver__assign_keys(resolver);

	return err == -ENOMEM ? fst_error(err, "out of memory") : err;
}

const struct fst_selection *fst_resolver__selection(const struct fst_resolver *resolver)
{
	return &resolver->selection;
}

bool fst_resolver__withheld_ifuncs(const struct fst_resolver *resolver)
{
	return resolver->target.withheld_ifuncs;
}

struct fst_object *fst_resolver__object(struct fst_resolver *resolver, size_t index)
{
	return index < resolver->target.nr_objects ? resolver->target.objects[index] : NULL;
}

struct fst_object *fst_resolver__library(struct fst_resolver *resolver, const char *soname)
{
	struct fst_target *target = &resolver->target;
	struct fst_program *program =
		target->nr_objects ? fst_target__program_of(target, target->objects[0]) : NULL;

	return fst_loader__find(target, program ?: target->programs[0], soname);
}

const char *fst_resolver__getenv(struct fst_resolver *resolver, const struct fst_object *object,
				 const char *name)
{
	const struct fst_program *program = fst_target__program_of(&resolver->target, object);

	return program && program->searched ? fst_program__getenv(program, name) ?: "" : NULL;
}

struct fst_object *fst_resolver__program(struct fst_resolver *resolver, const char *name)
{
	struct fst_program *program = resolver->target.programs[0];
	fst_auto_text *path = fst_command__find(program, name);
	struct fst_object *object;

	return path && !fst_target__open(&resolver->target, program, path, &object) ? object : NULL;
}

const char *fst_resolver__translator(struct fst_resolver *resolver, const char *command)
{
	return fst_translator__in_path(resolver->target.programs[0], command);
}

int fst_resolver__ifunc(struct fst_resolver *resolver, struct fst_object *object, uint64_t address,
			struct fst_range *range)
{
	uint64_t start;

	if (fst_ifunc__resolve(&resolver->target, object, address, !resolver->run_nothing,
			       &start) ||
	    fst_object__function_at(object, start, range, NULL))
		return -ENOENT;
	range->start = start;
	return 0;
}

static const struct fst_symbol *find_definition(struct fst_object *object, const char *name,
						const char *version)
{
	struct fst_symbols *exports = fst_object__exports(object);
	const struct fst_symbol *symbol;
	size_t cursor = 0;

	while ((symbol = fst_symbols__next_named(exports, name, &cursor))) {
		if (version && symbol->version ? !strcmp(version, symbol->version) :
						 !symbol->old_version)
			return symbol;
	}
	return NULL;
}

static const struct fst_symbol *search_scope(const struct fst_program *program, const char *name,
					     const char *version, struct fst_object **object)
{
	const struct fst_symbol *symbol =
		program->host ? search_scope(program->host, name, version, object) : NULL;

	for (size_t i = 0; !symbol && i < program->nr_links; i++) {
		*object = program->links[i].object;
		symbol = find_definition(*object, name, version);
	}
	return symbol;
}

int fst_resolver__bind(struct fst_resolver *resolver, struct fst_object *from, const char *name,
		       struct fst_object **object, struct fst_range *range)
{
	const struct fst_program *program = fst_target__program_of(&resolver->target, from);
	const struct fst_symbol *symbol;
	size_t import = fst_dynamic__find(from, name, false);
	const char *version = import ? fst_dynamic__version(from, import, &(bool){ false }) : NULL;

	symbol = search_scope(program ?: resolver->target.programs[0], name, version, object);
	if (!symbol) {
		*object = from;
		symbol = find_definition(from, name, version);
	}
	if (!symbol)
		return -ENOENT;
	if (symbol->ifunc)
		return fst_resolver__ifunc(resolver, *object, symbol->address, range);
	return fst_object__symbol_range(*object, symbol, range);
}
