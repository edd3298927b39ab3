// SPDX-License-Identifier: GPL-2.0
/* What to tell a user whose name, or WHERE, was not found. */
#include <stdio.h>

#include "funcstat/elf/dwarf-index.h"
#include "funcstat/names/suggest.h"
#include "funcstat/resolve/lookup.h"

#define MAX_FILES_LISTED 12

#define JIT_CODE "JIT-compiled code is in no file, so the kernel cannot probe it."

char *fst_objects__list(const struct fst_objects *objects)
{
	fst_auto_strings paths = {};

	for (size_t i = 0; i < objects->nr; i++)
		fst_strings__add(&paths, "%s", objects->items[i]->path);
	return fst_strings__abridge(&paths, MAX_FILES_LISTED);
}

/* Adds "BEFORE text" unless the text is NULL or empty, and frees it. */
static void add_line(struct fst_strings *lines, const char *before, char *text, const char *after)
{
	if (text && *text)
		fst_strings__add(lines, "%s%s%s", before, text, after);
	free(text);
}

static int refuse(struct fst_resolver *resolver, struct fst_strings *lines)
{
	fst_auto_text *text = fst_strings__join(lines, "\n");

	return fst_refuse(&resolver->refusal, -ENOENT, "%s", text ?: "out of memory");
}

static void suggest(const struct fst_lookup *lookup, const struct fst_objects *searched,
		    bool in_kernel, struct fst_strings *lines)
{
	struct fst_suggestions suggestions;

	fst_suggestions__init(&suggestions, lookup->pattern.name);
	for (size_t i = 0; i < searched->nr; i++) {
		const struct fst_symbols *symbols = fst_object__symbols(searched->items[i]);

		for (size_t j = 0; j < symbols->nr; j++) {
			if (!symbols->items[j].data)
				fst_suggestions__offer(&suggestions, symbols->items[j].name,
						       searched->items[i]->index->is_go);
		}
	}
	if (in_kernel && !(suggestions.nr && suggestions.best[0].distance <= 1))
		fst_kernel__for_each_name(&lookup->resolver->kernel, lookup->spec->where,
					  fst_suggestions__visit, &suggestions);
	add_line(lines, "Nearest names: ", fst_suggestions__finish(&suggestions), "");
}

/* The name exists, but not with the version or in the source file that was given. */
static bool list_variants(const struct fst_lookup *lookup, const struct fst_objects *searched,
			  struct fst_strings *lines)
{
	fst_auto_strings variants = {};

	for (size_t i = 0; i < searched->nr; i++) {
		struct fst_symbols *symbols = fst_object__symbols(searched->items[i]);
		const struct fst_symbol *symbol;
		size_t cursor = 0;

		while ((symbol = fst_symbols__next_named(symbols, lookup->pattern.name, &cursor))) {
			bool with_version = lookup->pattern.version && symbol->version;

			fst_strings__add(&variants, "%s:%s%s%s",
					 symbol->source ?: searched->items[i]->name, symbol->name,
					 with_version ? "@" : "",
					 with_version ? symbol->version : "");
		}
	}
	add_line(lines, "There is ", fst_strings__abridge(&variants, MAX_FILES_LISTED), "");
	return variants.nr;
}

static void explain_program(const struct fst_lookup *lookup, const struct fst_program *program,
			    struct fst_strings *lines)
{
	static const char *const compilers[] = { "node",   "nodejs", "libnode", "java", "libjvm",
						 "luajit", "dotnet", "pypy3",	"deno", "bun" };
	static const char *const launchers[] = { "sh",	"dash",	   "bash", "zsh",
						 "ash", "busybox", "make", "xargs" };
	const char *name = lookup->spec->name;
	const char *file = program->executable ? program->executable->name : "";

	if (program->pid && fst_process__has_jit_symbol(program, lookup->pattern.name))
		fst_strings__add(lines,
				 "Process %d has compiled such a function at run time. " JIT_CODE,
				 program->process);
	else if (fst_array__find_in(stem, compilers, fst_loader__has_stem(file, *stem)))
		fst_strings__add(lines, JIT_CODE);
	if (!program->executable)
		return;
	if (!program->pid && fst_array__find_in(stem, launchers, fst_loader__has_stem(file, *stem)))
		fst_strings__add(
			lines,
			"For a program that %s starts, use -f '*:%s', or give its path: -f PATH:%s",
			file, name, name);
	else
		fst_strings__add(
			lines,
			"For a library or program that comes later, use -f '*:%s', or give its path: -f PATH:%s",
			name, name);
}

/* A Rust program that is built without DWARF may still have the standard library's. */
static bool lacks_dwarf_of_scope(struct fst_object *object, const char *name)
{
	const char *end = strstr(name, "::");
	fst_auto_text *scope = NULL;

	return end && !fst_text__set(&scope, "%.*s", (int)(end - name), name) &&
	       !strpbrk(scope, "*?[<") && !fst_dwarf__mentions(fst_object__dwarf(object), scope);
}

static void explain_files(const struct fst_lookup *lookup, const struct fst_objects *searched,
			  struct fst_strings *lines)
{
	const struct fst_target *target = &lookup->resolver->target;
	struct fst_object *first = searched->items[0];

	for (size_t i = 0; i < searched->nr; i++)
		fst_strings__add_all(lines, &searched->items[i]->index->refused_debug_files);
	if (!first->index->has_all_symbols)
		fst_strings__add(
			lines,
			"%s is stripped: install its debug symbols, or give an address, as in -f %s:0x1234",
			first->name, first->name);
	else if (!fst_object__dwarf(first))
		fst_strings__add(lines, "%s has no DWARF (-g), so %s", first->name,
				 lookup->spec->source ?
					 "only static functions have a known source file" :
					 "a function that was inlined has left no trace");
	else if (lacks_dwarf_of_scope(first, lookup->pattern.name))
		fst_strings__add(
			lines,
			"The DWARF of %s has nothing of that crate or namespace. If the function was inlined, build with -g, or CARGO_PROFILE_RELEASE_DEBUG=true.",
			first->name);
	if (lookup->spec->where) {
		if (fst_dynamic__find(first, lookup->pattern.name, false))
			fst_strings__add(lines,
					 "%s only calls it. Name the library that has it, or none.",
					 first->name);
		return;
	}
	fst_strings__add_all(lines, &target->remarks);
	for (size_t i = 0; i < target->nr_programs; i++) {
		if (target->programs[i]->searched)
			explain_program(lookup, target->programs[i], lines);
	}
}

int fst_lookup__fail(struct fst_lookup *lookup, bool in_kernel)
{
	const struct fst_objects *searched = &lookup->places;
	const struct fst_spec *spec = lookup->spec;
	const char *place = spec->source ?: spec->where;
	fst_auto_strings lines = {};

	fst_strings__add(&lines, "no function %s '%s'%s%s",
			 lookup->pattern.glob ? "matches" : "is named", spec->name,
			 place ? " in " : "", place ?: "");
	if (!((spec->source || lookup->pattern.version) && list_variants(lookup, searched, &lines)))
		suggest(lookup, searched, in_kernel, &lines);
	add_line(&lines, "Searched: ", fst_objects__list(searched),
		 in_kernel ? ", and the kernel" : "");
	if (searched->nr)
		explain_files(lookup, searched, &lines);
	else if (!spec->where)
		fst_strings__add(&lines, "%sFor user code, name the file: -f PATH:%s",
				 in_kernel ? "Only the kernel was searched. " : "", spec->text);
	if (!searched->nr && in_kernel)
		fst_strings__add(
			&lines,
			"A function that was inlined into all of its callers has no symbol, and one in a module needs the module loaded.");
	if (!spec->name[strspn(spec->name, "0123456789")])
		fst_strings__add(&lines,
				 "A line of source is given to --start and --stop, not to -f.");
	if (strstr(spec->name, "%return"))
		fst_strings__add(&lines,
				 "%%return is for --start and --stop; -f measures the whole call.");
	return refuse(lookup->resolver, &lines);
}

int fst_lookup__fail_place(struct fst_resolver *resolver, const char *where)
{
	static const char *const jit_tags[] = { "JS", "LazyCompile", "Function", "py" };
	const struct fst_target *target = &resolver->target;
	const struct fst_objects objects = { target->objects, target->nr_objects };
	fst_auto_strings lines = {};

	if (fst_text__starts(where, "[JIT]") ||
	    fst_array__find_in(tag, jit_tags, !strcmp(where, *tag)))
		return fst_refuse(&resolver->refusal, -EOPNOTSUPP,
				  "cannot measure a function of '%s'. " JIT_CODE, where);
	if (!strcmp(where, FST_ANY_FILE))
		return fst_refuse(
			&resolver->refusal, -EOPNOTSUPP,
			"*:NAME is for the -f of perf stat, on a command, -p or -t; here, give the file's path in place of *");
	if (!strcmp(where, "[vdso]"))
		return fst_refuse(
			&resolver->refusal, -EOPNOTSUPP,
			"the vDSO is in no file, so the kernel cannot probe it; measure the C library's function that calls it");
	fst_strings__add(&lines, "'%s' is no file, library, program or loaded kernel module",
			 where);
	add_line(&lines, "The target has: ", fst_objects__list(&objects), "");
	if (target->failure)
		fst_strings__add(&lines, "%s", target->failure);
	fst_strings__add_all(&lines, &target->remarks);
	fst_strings__add(&lines,
			 "For a library that is loaded later, give its path, or * for any file.");
	return refuse(resolver, &lines);
}
