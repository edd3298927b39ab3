// SPDX-License-Identifier: GPL-2.0
/* Sorts inlined copies into functions: one for each name and place in the source. */
#include <dwarf.h>

#include "funcstat/elf/inlined-copy.h"
#include "funcstat/resolve/lookup.h"

#define MAX_REFERENCES 8

static bool is_cxx(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* The DIE that stands among the function's namespaces and classes. */
static Dwarf_Die find_declaration(Dwarf_Die die)
{
	Dwarf_Attribute attribute;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &die))
			break;
	}
	return die;
}

static const char *scope_name(Dwarf_Die *scope)
{
	if (dwarf_tag(scope) == DW_TAG_lexical_block)
		return NULL;
	return dwarf_diename(scope)			    ?:
		       dwarf_tag(scope) == DW_TAG_namespace ? "_GLOBAL__N_1" :
							      "{lambda}";
}

/* GCC gives a C++ function that no other file can call only its last name. */
char *fst_inlined__symbol(const struct fst_inlined *copy)
{
	Dwarf_Die die = copy->origin.die, *scopes = NULL;
	char *symbol = NULL;
	size_t size;
	FILE *out;
	int nr = 0;

	if (!fst_name__is_mangled(copy->origin.name) && is_cxx(&die)) {
		die = find_declaration(die);
		nr = dwarf_getscopes_die(&die, &scopes);
	}
	/* The function itself is the first, and its unit the last. */
	out = nr > 2 || (nr == 2 && strchr(copy->origin.name, '<')) ?
		      open_memstream(&symbol, &size) :
		      NULL;
	if (out) {
		fputs("_ZN", out);
		for (int i = nr - 2; i >= 0; i--) {
			const char *name = scope_name(&scopes[i]);

			if (name)
				fprintf(out, "%zu%s", strlen(name), name);
		}
		fputs("E", out);
		fclose(out);
	}
	free(scopes);
	return symbol ?: strdup(copy->origin.name);
}

static bool is_declared_alike(Dwarf_Die a, Dwarf_Die b)
{
	int a_line = 0, b_line = 0;
	const char *a_file, *b_file;

	if (a.addr == b.addr)
		return true;
	dwarf_decl_line(&a, &a_line);
	dwarf_decl_line(&b, &b_line);
	if (a_line != b_line)
		return false;
	a_file = fst_dwarf__decl_file(&a);
	b_file = fst_dwarf__decl_file(&b);
	return !a_file || !b_file || !strcmp(basename(a_file), basename(b_file));
}

/* A symbol that was made up has no parameters, and the function's own has. */
static bool is_named(const struct fst_function *function, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(function->name, name, length) &&
	       (!function->name[length] || function->name[length] == '(');
}

static bool is_copy_of(const struct fst_function *function, const char *name,
		       const struct fst_inlined *copy)
{
	struct fst_origin origin;

	if (!is_named(function, name))
		return false;
	if (function->nr_copies)
		origin = function->copies[0].origin;
	else if (fst_dwarf__origin_at(fst_object__dwarf(function->object),
				      function->bodies[0].range.start, &origin))
		return false;
	return is_declared_alike(origin.die, copy->origin.die);
}

static int add_to(struct fst_lookup *lookup, struct fst_function *function,
		  const struct fst_inlined *copy)
{
	/* Each unit that compiled an inline holder describes the one that the linker kept. */
	if (fst_array__find(
		    old, function->copies, function->nr_copies,
		    old->die.addr == copy->die.addr ||
			    (old->holder == copy->holder && old->holder_die != copy->holder_die)))
		return 0;
	/* Each has a beginning and an end at least. */
	if (function->nr_copies == FST_MAX_INLINED_SITES / 2)
		return fst_refuse(
			&lookup->resolver->refusal, -E2BIG,
			"%s has over %d inlined copies in %s, and one run has at most %d probes for them.\n"
			"Measure a function that calls it.",
			function->name, FST_MAX_INLINED_SITES / 2, function->object_name,
			FST_MAX_INLINED_SITES);
	return fst_array__add(function->copies, function->nr_copies, *copy);
}

static int add_function(struct fst_lookup *lookup, struct fst_object *object, const char *name,
			const struct fst_inlined *copy)
{
	Dwarf_Die origin = copy->origin.die;
	const char *source = fst_dwarf__decl_file(&origin);
	struct fst_user_function *user;

	if (lookup->nr_functions == FST_MAX_FUNCTIONS)
		return fst_refuse(
			&lookup->resolver->refusal, -E2BIG,
			"'%s' matches over %d functions in %s, which is the limit of one run.",
			lookup->spec->text, FST_MAX_FUNCTIONS, object->name);
	user = fst_lookup__add_inlined(lookup, object, name, copy);
	if (!user)
		return -ENOMEM;
	user->source = source ? strdup(source) : NULL;
	user->always_keyed = lookup->spec->source && user->source;
	return 0;
}

int fst_lookup__add_copy(struct fst_lookup *lookup, struct fst_object *object,
			 struct fst_function *function, const char *symbol,
			 const struct fst_inlined *copy)
{
	struct fst_resolver *resolver = lookup->resolver;
	fst_auto_text *name = NULL;
	struct fst_user_function **user;

	if (function)
		return add_to(lookup, function, copy);
	name = fst_name__display(symbol, fst_object__is_go(object), FST_NAME_SIGNATURE);
	if (!name)
		return -ENOMEM;
	user = fst_array__find(it, resolver->user_functions, resolver->nr_user_functions,
			       (*it)->function.object == object &&
				       is_copy_of(&(*it)->function, name, copy));
	if (!user)
		return add_function(lookup, object, name, copy);
	function = &(*user)->function;
	function->from_glob &= lookup->pattern.as_glob;
	return fst_array__add_once(lookup->functions, lookup->nr_functions, function) ?:
		       add_to(lookup, function, copy);
}

static bool is_called_at(const struct fst_inlined *copy, const char *file, int line)
{
	Dwarf_Die die = copy->die;
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	const char *caller;

	dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &number);
	return number == (Dwarf_Word)line && fst_inlined__call_line(copy, &caller) &&
	       fst_source__matches(file, copy->unit, caller);
}

static bool is_same_call(const struct fst_inlined *a, const struct fst_inlined *b)
{
	return fst_inlined__call_position(a) == fst_inlined__call_position(b) &&
	       is_declared_alike(a->origin.die, b->origin.die);
}

/* Of several calls on the line, the one whose code comes first stands for it. */
int fst_lookup__take_inlined_call(struct fst_resolver *resolver, struct fst_object *object,
				  const char *file, int line, struct fst_endpoint *endpoint)
{
	struct fst_lookup lookup = { .resolver = resolver };
	struct fst_dwarf *dwarf = fst_object__dwarf(object);
	const struct fst_inlined *copies, *first = NULL;
	struct fst_user_function *user;
	fst_auto_text *name = NULL;
	size_t nr;
	int err;

	if (!dwarf)
		return 0;
	fst_dwarf__scan(dwarf, true);
	copies = fst_dwarf__inlined(dwarf, NULL, &nr);
	fst_array__for_each(copy, copies, nr) {
		if ((!first || copy->address < first->address) && is_called_at(copy, file, line))
			first = copy;
	}
	if (!first)
		return 0;
	err = fst_text__set(&name, "the call at %s:%d", file, line);
	user = err ? NULL : fst_lookup__add_inlined(&lookup, object, name, first);
	endpoint->functions = lookup.functions;
	endpoint->nr_functions = lookup.nr_functions;
	if (!user)
		return -ENOMEM;
	fst_array__for_each(copy, copies, nr) {
		if (!err && is_called_at(copy, file, line) && is_same_call(copy, first))
			err = add_to(&lookup, &user->function, copy);
	}
	endpoint->kind = FST_ENDPOINT_ENTRY;
	return err;
}
