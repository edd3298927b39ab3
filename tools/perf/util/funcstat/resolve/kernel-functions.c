// SPDX-License-Identifier: GPL-2.0
/* From a name, glob or address to kernel functions, each with its clones. */
#include <bpf/btf.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "funcstat/resolve/lookup.h"

/* Clones of one function come from one source file, whose code is smaller than this. */
#define MAX_CLONE_DISTANCE (256 << 10)

/* A symbol, and the part of its name that the user asked for. */
struct match {
	struct fst_ksym *symbol;
	const char *name;
	size_t length;
};

struct search {
	struct fst_lookup *lookup;
	struct fst_kernel *kernel;
	const char *module; /* or NULL for anywhere */
	const char *pattern;
	bool is_glob;
	struct match *matches;
	size_t nr_matches;
	const char *last_left_out; /* the reason */
	char **refusal;
};

void fst_kernel__exit(struct fst_kernel *kernel)
{
	for (size_t i = 0; i < kernel->nr_functions; i++) {
		fst_function__exit(&kernel->functions[i]->function);
		free(kernel->functions[i]->symbols);
		free(kernel->functions[i]);
	}
	fst_ksyms__exit(&kernel->ksyms);
	free(kernel->functions);
	free(kernel->modules);
}

/* As with modprobe, a dash is an underscore. A module's name ends at a space in /proc/modules. */
static bool names_module(const char *where, const char *module)
{
	while (*where && *module == (*where == '-' ? '_' : *where)) {
		where++;
		module++;
	}
	return (!*where || !strcmp(where, ".ko")) && (!*module || *module == ' ');
}

bool fst_kernel__is_place(struct fst_kernel *kernel, const char *where)
{
	if (!strcmp(where, "kernel"))
		return true;
	if (!kernel->modules &&
	    fst_ksyms__read_file(&kernel->ksyms, "/proc/modules", &kernel->modules))
		return false;
	for (const char *line = kernel->modules ?: ""; *line; line += !!*line) {
		if (names_module(where, line))
			return true;
		line = strchrnul(line, '\n');
	}
	return false;
}

static const char *module_of(const char *where)
{
	return where && strcmp(where, "kernel") ? where : NULL;
}

static bool is_in(const struct fst_ksym *symbol, const char *module)
{
	return !module || (symbol->module && names_module(module, symbol->module));
}

/* A .cold part is jumped to, never called. */
static bool is_function(const struct fst_ksym *symbol)
{
	return symbol->is_code && !strstr(symbol->name, ".cold");
}

static bool is_part(const struct fst_ksym *symbol)
{
	return strstr(symbol->name, ".part.");
}

/* sys_write for __x64_sys_write; NULL for anything but a system call. */
static const char *syscall_name(const char *name)
{
	if (strncmp(name, FST_SYSCALL_PREFIX "sys_", strlen(FST_SYSCALL_PREFIX "sys_")))
		return NULL;
	return name + strlen(FST_SYSCALL_PREFIX);
}

/* How much of a symbol's name the pattern matches: the source name, all of it, or nothing. */
static size_t matched_length(const struct search *search, const char *name)
{
	size_t length = strcspn(name, ".");
	char source_name[512];

	if (!search->is_glob) {
		if (!strncmp(name, search->pattern, length) && !search->pattern[length])
			return length;
		return strcmp(name, search->pattern) ? 0 : strlen(name);
	}
	if (name[length] && length < sizeof(source_name)) {
		*(char *)mempcpy(source_name, name, length) = '\0';
		if (!fnmatch(search->pattern, source_name, 0))
			return length;
	}
	return fnmatch(search->pattern, name, 0) ? 0 : strlen(name);
}

static int match_names(struct search *search)
{
	struct fst_ksyms *ksyms = &search->kernel->ksyms;
	bool literal_start = !strchr("*?[\\", *search->pattern);
	int err = 0;

	for (size_t i = 0; !err && i < ksyms->nr; i++) {
		struct fst_ksym *symbol = &ksyms->items[i];
		const char *names[] = { syscall_name(symbol->name), symbol->name };

		for (size_t j = 0; j < FST_ARRAY_SIZE(names); j++) {
			size_t length;

			if (!names[j] || (literal_start && *names[j] != *search->pattern))
				continue;
			length = is_function(symbol) ? matched_length(search, names[j]) : 0;
			if (length) {
				err = fst_array__add(search->matches, search->nr_matches,
						     ((struct match){ symbol, names[j], length }));
				break;
			}
		}
	}
	return err;
}

static int match_address(struct search *search, uint64_t address)
{
	struct fst_ksyms *ksyms = &search->kernel->ksyms;

	fst_array__for_each(symbol, ksyms->items, ksyms->nr) {
		size_t count;

		if (!is_function(symbol) || address < symbol->address ||
		    address >= fst_ksyms__end(ksyms, symbol) || ksyms->addresses_hidden)
			continue;
		if (address != symbol->address)
			return fst_refuse(search->refusal, -EINVAL,
					  "%s is inside the kernel's %s, which starts at %#" PRIx64,
					  search->pattern, symbol->name, symbol->address);
		fst_ksyms__find(ksyms, symbol->name, &count);
		symbol->is_repeated = count > 1;
		return fst_array__add(
			search->matches, search->nr_matches,
			((struct match){ symbol, symbol->name, strlen(symbol->name) }));
	}
	return 0;
}

static int compare_names(const struct match *a, const struct match *b)
{
	int order = strncmp(a->name, b->name, a->length < b->length ? a->length : b->length);

	return order ?: fst_compare(a->length, b->length);
}

/* Parts come last, so that they find their functions. */
static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;
	int order = compare_names(a, b) ?: is_part(a->symbol) - is_part(b->symbol);

	return order ?: fst_compare(a->symbol, b->symbol);
}

static struct fst_kernel_function *new_function(struct search *search, const struct match *match)
{
	struct fst_kernel *kernel = search->kernel;
	struct fst_kernel_function *owned = calloc(1, sizeof(*owned));

	if (!owned || fst_array__add(kernel->functions, kernel->nr_functions, owned)) {
		free(owned);
		return NULL;
	}
	owned->ksyms = &kernel->ksyms;
	owned->function.name = strndup(match->name, match->length);
	owned->function.object_name = strdup(match->symbol->module ?: "kernel");
	owned->function.from_glob = search->is_glob;
	return owned->function.name && owned->function.object_name ? owned : NULL;
}

static int add_body(struct fst_kernel_function *owned, const struct fst_ksym *symbol)
{
	struct fst_function *function = &owned->function;
	size_t nr_symbols = function->nr_bodies;
	const struct fst_ksym **slot = fst_array__push(owned->symbols, nr_symbols);
	struct fst_body *body =
		slot ? fst_array__push(function->bodies, function->nr_bodies) : NULL;

	if (!body)
		return -ENOMEM;
	*slot = symbol;
	body->symbol = strdup(symbol->name);
	body->range = (struct fst_range){ symbol->address, fst_ksyms__end(owned->ksyms, symbol) };
	body->is_part = is_part(symbol) && function->nr_bodies > 1;
	return body->symbol ? 0 : -ENOMEM;
}

/* How far a symbol is from a function that it may be a clone of; UINT64_MAX if it cannot be. */
static uint64_t clone_distance(const struct fst_kernel_function *owned,
			       const struct fst_ksym *symbol)
{
	uint64_t address = owned->symbols[0]->address;

	if (strcmp(owned->function.object_name, symbol->module ?: "kernel") ||
	    fst_array__find(it, owned->symbols, owned->function.nr_bodies,
			    !strcmp((*it)->name, symbol->name)))
		return UINT64_MAX;
	return address > symbol->address ? address - symbol->address : symbol->address - address;
}

static struct fst_kernel_function *nearest_original(struct fst_kernel *kernel, size_t first,
						    const struct fst_ksym *symbol)
{
	struct fst_kernel_function *nearest = NULL;
	uint64_t least = MAX_CLONE_DISTANCE;

	for (size_t i = first; i < kernel->nr_functions; i++) {
		uint64_t distance = clone_distance(kernel->functions[i], symbol);

		if (distance < least) {
			least = distance;
			nearest = kernel->functions[i];
		}
	}
	return nearest;
}

static int describe_body(struct fst_kernel_function *owned, const struct fst_ksym *symbol)
{
	struct fst_function *function = &owned->function;
	size_t nr;
	const struct fst_ksym *aliases = fst_ksyms__aliases(owned->ksyms, symbol, &nr);
	int err = 0;

	if (strcmp(symbol->name, function->name))
		err = fst_strings__add(&function->notes, "probed as %s", symbol->name);
	for (size_t i = 0; !err && i < nr; i++) {
		if (&aliases[i] != symbol)
			err = fst_strings__add(&function->notes, "also named %s", aliases[i].name);
	}
	if (!err && is_part(symbol))
		err = fst_strings__add(
			&function->warnings,
			"the compiler split off %s, and may have inlined the rest: such calls count only if they reach that part",
			symbol->name);
	return err;
}

static int describe(struct fst_kernel_function *owned, bool has_namesakes)
{
	int err = 0;

	for (size_t i = 0; !err && i < owned->function.nr_bodies; i++)
		err = describe_body(owned, owned->symbols[i]);
	if (!err && has_namesakes)
		err = fst_text__set(&owned->function.key, "%#" PRIx64, owned->symbols[0]->address);
	return err;
}

/* A single name is left for the kernel to refuse: its lists are slow to read, and inexact. */
static const char *why_left_out(struct search *search, const struct fst_ksym *symbol)
{
	struct fst_ksyms *ksyms = &search->kernel->ksyms;
	const char *reason = fst_ksyms__why_unsafe(ksyms, symbol);

	if (!reason && symbol->is_repeated && ksyms->addresses_hidden)
		return "several functions have its name, and their addresses are hidden (set the sysctl kernel.kptr_restrict to 1)";
	if (!reason && (search->is_glob || symbol->is_repeated))
		return fst_ksyms__why_refused(ksyms, symbol);
	return reason;
}

static int take_match(struct search *search, const struct match *match, size_t first_function)
{
	struct fst_ksym *symbol = match->symbol;
	const char *reason = why_left_out(search, symbol);
	struct fst_strings *left_out = &search->lookup->resolver->selection.left_out;
	struct fst_kernel_function *owned;
	size_t nr;
	struct fst_ksym *first = fst_ksyms__aliases(&search->kernel->ksyms, symbol, &nr);
	int err;

	if (reason) {
		search->last_left_out = reason;
		if (symbol->is_repeated && symbol->address)
			return fst_strings__add(left_out, "%s at %#" PRIx64 ": %s", symbol->name,
						symbol->address, reason);
		return fst_strings__add(left_out, "%s: %s", symbol->name, reason);
	}
	if (!first->owner) {
		owned = nearest_original(search->kernel, first_function, symbol) ?:
				new_function(search, match);
		err = owned ? add_body(owned, symbol) : -ENOMEM;
		if (err)
			return err;
		first->owner = &owned->function;
	}
	if (!search->is_glob)
		first->owner->from_glob = false;
	return fst_array__add_once(search->lookup->functions, search->lookup->nr_functions,
				   first->owner);
}

/* Sorts the symbols that have one source name into functions, each with its clones. */
static int take_namesakes(struct search *search, struct match *matches, size_t nr)
{
	struct fst_kernel *kernel = search->kernel;
	size_t first = kernel->nr_functions;
	int err = 0;

	for (size_t i = 0; i < nr; i++) {
		for (size_t j = 0; j < i; j++) {
			if (!strcmp(matches[i].symbol->name, matches[j].symbol->name))
				matches[i].symbol->is_repeated = matches[j].symbol->is_repeated =
					true;
		}
	}
	for (size_t i = 0; !err && i < nr; i++) {
		if (is_in(matches[i].symbol, search->module))
			err = take_match(search, &matches[i], first);
	}
	for (size_t i = first; !err && i < kernel->nr_functions; i++)
		err = describe(kernel->functions[i],
			       kernel->nr_functions - first > 1 ||
				       kernel->functions[i]->symbols[0]->is_repeated);
	return err;
}

static int take_matches(struct search *search)
{
	struct match *matches = search->matches;
	int err = 0;

	fst_array__sort(matches, search->nr_matches, compare_matches);
	for (size_t first = 0, end = 0; !err && first < search->nr_matches; first = end) {
		while (end < search->nr_matches && !compare_names(&matches[first], &matches[end]))
			end++;
		err = take_namesakes(search, &matches[first], end - first);
		if (!err && search->lookup->nr_functions > FST_MAX_FUNCTIONS)
			err = fst_refuse(search->refusal, -E2BIG,
					 "'%s' matches over %d kernel functions; narrow it",
					 search->pattern, FST_MAX_FUNCTIONS);
	}
	return err;
}

static bool is_in_btf(const struct fst_kernel *kernel, const char *name)
{
	char path[PATH_MAX];
	struct btf *btf;
	bool known;

	snprintf(path, sizeof(path), "%s/sys/kernel/btf/vmlinux", kernel->ksyms.root);
	btf = btf__parse_raw(path);
	known = btf && btf__find_by_name_kind(btf, name, BTF_KIND_FUNC) > 0;
	btf__free(btf);
	return known;
}

static int explain_absence(struct search *search, bool named_kernel)
{
	const struct fst_ksym *symbol;

	if (search->last_left_out && search->is_glob)
		return fst_refuse(
			search->refusal, -EPERM,
			"no kernel function that matches '%s' can be probed; of the last, %s",
			search->pattern, search->last_left_out);
	if (search->last_left_out)
		return fst_refuse(search->refusal, -EPERM, "cannot probe the kernel's %s: %s",
				  search->pattern, search->last_left_out);
	if (search->is_glob)
		return -ENOENT;

	symbol = fst_ksyms__find(&search->kernel->ksyms, search->pattern, NULL);
	if (!symbol && !search->module && is_in_btf(search->kernel, search->pattern))
		return fst_refuse(
			search->refusal, -EINVAL,
			"cannot probe the kernel's %s: it was inlined into all of its callers; probe one of those",
			search->pattern);
	if (!symbol || !named_kernel)
		return -ENOENT;
	if (!is_function(symbol))
		return fst_refuse(search->refusal, -EINVAL, "the kernel's %s is %s, not a function",
				  symbol->name,
				  symbol->is_code ? "the cold part of another" : "data");
	return fst_refuse(search->refusal, -EINVAL, "%s is in %s, not in %s", symbol->name,
			  symbol->module ?: "the kernel itself", search->module);
}

int fst_lookup__take_kernel(struct fst_lookup *lookup, const char *where)
{
	const char *name = lookup->spec->name;
	struct search search = {
		.lookup = lookup,
		.kernel = &lookup->resolver->kernel,
		.module = module_of(where),
		.pattern = name,
		.is_glob = strpbrk(name, "*?["),
		.refusal = &lookup->resolver->refusal,
	};
	int err = fst_ksyms__read(&search.kernel->ksyms);
	uint64_t address;
	enum fst_address_kind kind = fst_spec__address(name, &address);

	if (err && where)
		return fst_refuse(search.refusal, -EIO,
				  "cannot read the kernel's symbols in /proc/kallsyms: %s",
				  strerror(-err));
	if (err || !*name)
		return -ENOENT;

	if (kind == FST_ADDRESS_EITHER || kind == FST_ADDRESS_VIRTUAL)
		err = match_address(&search, address);
	else
		err = match_names(&search);
	err = err ?: take_matches(&search);
	if (!err && !lookup->nr_functions)
		err = explain_absence(&search, where);
	free(search.matches);
	return err;
}

void fst_kernel__for_each_name(struct fst_kernel *kernel, const char *where,
			       void (*visit)(const char *name, void *data), void *data)
{
	if (fst_ksyms__read(&kernel->ksyms))
		return;
	fst_array__for_each(symbol, kernel->ksyms.items, kernel->ksyms.nr) {
		if (is_function(symbol) && is_in(symbol, module_of(where)))
			visit(syscall_name(symbol->name) ?: symbol->name, data);
	}
}
