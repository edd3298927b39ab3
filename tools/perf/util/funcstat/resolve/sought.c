// SPDX-License-Identifier: GPL-2.0
#include "funcstat/resolve/sought.h"

#include "funcstat/base/array.h"

static bool copy_text(char **to, const char *from)
{
	*to = from ? strdup(from) : NULL;
	return *to || !from;
}

static enum fst_reach reach_of(const struct fst_sought_name *name)
{
	const struct fst_spec *spec = &name->spec;
	uint64_t address;

	if (spec->where)
		return strcmp(spec->where, FST_ANY_FILE) ? FST_IN_ONE_FILE : FST_IN_ANY_FILE;
	/* A glob such as * is taken to mean the executable's own functions. */
	if (spec->source || fst_spec__address(spec->name, &address) ||
	    (name->pattern.glob && !*name->pattern.needle))
		return FST_IN_ONE_FILE;
	return FST_IN_FIRST_FILE;
}

int fst_sought__add(struct fst_sought *sought, const struct fst_spec *spec)
{
	struct fst_sought_name *name = fst_array__push(sought->items, sought->nr);

	if (!name || !copy_text(&name->spec.text, spec->text) ||
	    !copy_text(&name->spec.where, spec->where) ||
	    !copy_text(&name->spec.source, spec->source) ||
	    !copy_text(&name->spec.name, spec->name) ||
	    fst_name_pattern__init(&name->pattern, spec->name))
		return -ENOMEM;
	name->reach = reach_of(name);
	return 0;
}

void fst_sought__exit(struct fst_sought *sought)
{
	fst_array__for_each(name, sought->items, sought->nr) {
		fst_spec__exit(&name->spec);
		fst_name_pattern__exit(&name->pattern);
	}
	free(sought->items);
	*sought = (struct fst_sought){};
}

bool fst_sought__has(const struct fst_sought *sought, enum fst_reach reach)
{
	return fst_array__find(name, sought->items, sought->nr, name->reach == reach);
}

static bool holds(const void *text, size_t size, const char *word)
{
	return text && memmem(text, size, word, strlen(word));
}

static bool symtab_holds(Elf *elf, const char *word)
{
	Elf_Data *names = fst_elf__section_data(elf, ".strtab", NULL);

	return names && holds(names->d_buf, names->d_size, word);
}

/* Reading and sorting a compiler's symbols would take a hundred times as long. */
static bool may_have(struct fst_object *object, const char *word, bool only_exports)
{
	const struct fst_string_table *dynamic = &object->index->dynamic.strings;

	if (holds(dynamic->text, dynamic->size, word))
		return true;
	return !only_exports && (object->index->is_go || symtab_holds(object->elf, word) ||
				 symtab_holds(fst_object__debug_file(object), word) ||
				 symtab_holds(fst_object__mini_debug_file(object), word));
}

static bool matches_any(const struct fst_name_pattern *pattern, const struct fst_symbols *symbols,
			bool is_go, enum fst_match least)
{
	return fst_array__find(it, symbols->items, symbols->nr,
			       !it->data &&
				       fst_name_pattern__match(pattern, it->name, is_go) >= least);
}

bool fst_sought_name__is_in(const struct fst_sought_name *name, struct fst_object *object)
{
	bool only_exports = name->reach == FST_IN_FIRST_FILE && !fst_object__is_executable(object);
	enum fst_match least = only_exports ? FST_MATCH_NEARLY : FST_MATCH_UNQUALIFIED;
	struct fst_name_pattern pattern = name->pattern;
	const struct fst_symbols *symbols;

	if (!may_have(object, pattern.needle, only_exports))
		return false;
	symbols = only_exports ? fst_object__exports(object) : fst_object__symbols(object);
	pattern.as_glob = false;
	if (matches_any(&pattern, symbols, object->index->is_go, least))
		return true;
	pattern.as_glob = true;
	return pattern.glob && matches_any(&pattern, symbols, object->index->is_go, least);
}
