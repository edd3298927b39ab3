// SPDX-License-Identifier: GPL-2.0
/* Finds a function by the name that DWARF gives it, whatever its symbol is. */
#include <dwarf.h>
#include <strings.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/resolve/languages/languages.h"

#define MAX_DEPTH 64
#define MAX_REFERENCES 8
/* Newer than elfutils 0.188. */
#define LANG_CXX17 0x2a
#define LANG_CXX20 0x2b
#define LANG_C17 0x2c

struct search {
	char *name; /* with dots between its scopes */
	const char *last_word;
	bool ignores_case; /* these two: of the unit's language */
	bool is_ada;
	struct fst_addresses full, unqualified;
};

/* A split unit has no language, and is in another file, which would be slow to open. */
static bool may_have_other_mangling(int language)
{
	static const int known[] = { DW_LANG_C89,
				     DW_LANG_C,
				     DW_LANG_C99,
				     DW_LANG_C11,
				     LANG_C17,
				     DW_LANG_C_plus_plus,
				     DW_LANG_C_plus_plus_03,
				     DW_LANG_C_plus_plus_11,
				     DW_LANG_C_plus_plus_14,
				     LANG_CXX17,
				     LANG_CXX20,
				     DW_LANG_Rust,
				     DW_LANG_Go,
				     DW_LANG_Mips_Assembler };

	return language > 0 && !fst_array__find_in(it, known, *it == language);
}

static void set_language(struct search *search, int language)
{
	static const int caseless[] = { DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95,
					DW_LANG_Fortran03, DW_LANG_Fortran08, DW_LANG_Pascal83 };

	search->is_ada = language == DW_LANG_Ada83 || language == DW_LANG_Ada95;
	search->ignores_case = search->is_ada || fst_array__find_in(it, caseless, *it == language);
}

static void separate_by_dots(char *name, const char *separator)
{
	for (char *at = name; (at = strstr(at, separator)); at++) {
		*at = '.';
		memmove(at + 1, at + 2, strlen(at + 2) + 1);
	}
}

/* GNAT writes pkg__proc, and pkg__proc__2 for an overload. D adds !(...) to a template's name. */
static void simplify(const struct search *search, char *name)
{
	char *last;

	*strchrnul(name, '!') = '\0';
	if (!search->is_ada)
		return;
	separate_by_dots(name, "__");
	while ((last = strrchr(name, '.')) && !last[1 + strspn(last + 1, "0123456789")])
		*last = '\0';
}

/* Where a function is declared, which is what has its scopes around it. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute attribute;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
		     !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
		    !dwarf_formref_die(&attribute, &die))
			break;
	}
	return die;
}

/* Returns a new string, or NULL. */
static char *qualified_name(const struct search *search, Dwarf_Die *function)
{
	Dwarf_Die declaration = declaration_of(*function), *scopes = NULL;
	int nr = dwarf_getscopes_die(&declaration, &scopes);
	char *name = NULL;

	/* The first scope is the function and the last its unit. GNAT's names are whole already. */
	for (int i = 0; i < nr - 1 && !(name && search->is_ada); i++) {
		const char *word = fst_dwarf__string(&scopes[i], DW_AT_name);
		fst_auto_text *simple = word ? strdup(word) : NULL;
		fst_auto_text *inner = NULL;

		if (!simple)
			continue;
		simplify(search, simple);
		inner = name;
		name = NULL;
		if (fst_text__set(&name, "%s%s%s", simple, inner ? "." : "", inner ?: ""))
			break;
	}
	free(scopes);
	return name;
}

/* The list that a function belongs in, or NULL. */
static struct fst_addresses *classify(struct search *search, Dwarf_Die *function)
{
	const char *own = fst_dwarf__string(function, DW_AT_name), *end;
	size_t length = strlen(search->name);
	fst_auto_text *name = NULL;

	if (own && strcasestr(own, search->last_word))
		name = qualified_name(search, function);
	if (!name || strlen(name) < length)
		return NULL;
	end = name + strlen(name) - length;
	if ((search->ignores_case ? strcasecmp : strcmp)(end, search->name))
		return NULL;
	if (end == name)
		return &search->full;
	return end[-1] == '.' ? &search->unqualified : NULL;
}

static int add_function(struct search *search, Dwarf_Die *function)
{
	struct fst_addresses *list;
	Dwarf_Addr base, start, end;
	ptrdiff_t at = dwarf_ranges(function, 0, &base, &start, &end);
	int err = 0;

	list = at > 0 ? classify(search, function) : NULL;
	for (; list && !err && at > 0; at = dwarf_ranges(function, at, &base, &start, &end))
		err = fst_array__add(list->items, list->nr, start);
	return err;
}

static int search_scope(struct search *search, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;
	int err = 0;

	if (depth > MAX_DEPTH || dwarf_child(scope, &die))
		return 0;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			err = add_function(search, &die);
		if (!err && (tag == DW_TAG_subprogram || tag == DW_TAG_module ||
			     tag == DW_TAG_namespace || tag == DW_TAG_lexical_block ||
			     tag == DW_TAG_structure_type || tag == DW_TAG_class_type))
			err = search_scope(search, &die, depth + 1);
	} while (!err && !dwarf_siblingof(&die, &die));
	return err;
}

int fst_source_name__find(struct fst_object *object, const char *name, bool everywhere,
			  struct fst_addresses *found)
{
	struct fst_dwarf *dwarf = fst_object__dwarf(object);
	struct search search = { .name = strdup(name) };
	Dwarf_Die *unit;
	int err = 0;

	*found = (struct fst_addresses){};
	if (!search.name)
		return -ENOMEM;
	separate_by_dots(search.name, "::");
	search.last_word = strrchr(search.name, '.') ? strrchr(search.name, '.') + 1 : search.name;
	for (size_t i = 0; !err && dwarf && (unit = fst_dwarf__unit(dwarf, i)); i++) {
		Dwarf_Die root;

		if (!everywhere && !may_have_other_mangling(dwarf_srclang(unit)))
			continue;
		root = fst_dwarf__root(unit);
		set_language(&search, dwarf_srclang(&root));
		err = search_scope(&search, &root, 0);
	}
	*found = search.full.nr ? search.full : search.unqualified;
	free(search.full.nr ? search.unqualified.items : search.full.items);
	free(search.name);
	return err;
}
