// SPDX-License-Identifier: GPL-2.0
/* Sorts the symbols that match into functions: clones and versions together, statics apart. */
#include <fnmatch.h>

#include "funcstat/elf/dwarf-index.h"
#include "funcstat/resolve/languages/languages.h"
#include "funcstat/resolve/lookup.h"

struct candidates {
	struct fst_image *image;
	const struct fst_addresses *wanted; /* in place of the pattern; or NULL */
	struct fst_candidate *items;
	size_t nr;
	enum fst_match match;
};

static enum fst_match match_symbol(const struct fst_lookup *lookup, const struct fst_object *object,
				   const struct fst_symbol *symbol)
{
	const char *version = lookup->pattern.version;

	if (symbol->data || (version && (!symbol->version || fnmatch(version, symbol->version, 0))))
		return FST_MATCH_NONE;
	return fst_name_pattern__match(&lookup->pattern, symbol->name, object->index->is_go);
}

bool fst_lookup__is_exported(const struct fst_lookup *lookup, struct fst_object *object)
{
	const struct fst_symbols *exports = fst_object__exports(object);

	return fst_array__find(symbol, exports->items, exports->nr,
			       match_symbol(lookup, object, symbol) >= FST_MATCH_NEARLY);
}

/* A label inside a function is no function. */
static bool is_inner_label(struct fst_object *object, const struct fst_symbol *symbol)
{
	struct fst_range range;

	return symbol->untyped && !symbol->global &&
	       !fst_object__function_at(object, symbol->address, &range, NULL) &&
	       range.start != symbol->address;
}

static int refuse_too_many(const struct fst_lookup *lookup, const struct fst_object *object)
{
	return fst_refuse(&lookup->resolver->refusal, -E2BIG,
			  "'%s' matches over %d functions in %s, which is the limit of one run.\n"
			  "Narrow it; `perf funcstat list --names` shows what it matches.",
			  lookup->spec->text, FST_MAX_FUNCTIONS, object->name);
}

static enum fst_match match_candidate(const struct fst_lookup *lookup,
				      const struct candidates *candidates,
				      const struct fst_symbol *symbol)
{
	const struct fst_addresses *wanted = candidates->wanted;
	struct fst_image *image = candidates->image;

	if (!wanted)
		return match_symbol(lookup, image->object, symbol) ?:
			       fst_rust__match_async_body(&lookup->pattern, image, symbol);
	if (symbol->data || symbol->untyped ||
	    !fst_array__contains(wanted->items, wanted->nr, symbol->address))
		return FST_MATCH_NONE;
	return fst_name__parse(symbol->name, false).is_cold ? FST_MATCH_NONE : FST_MATCH_FULLY;
}

static int collect(const struct fst_lookup *lookup, struct fst_object *object,
		   struct candidates *candidates)
{
	const struct fst_symbols *symbols = fst_object__symbols(object);
	size_t nr_functions = 0;
	uint64_t last_address = 0;

	fst_array__for_each(symbol, symbols->items, symbols->nr) {
		enum fst_match match = match_candidate(lookup, candidates, symbol);
		struct fst_candidate *candidate;

		if (match < candidates->match || is_inner_label(object, symbol))
			continue;
		if (match > candidates->match)
			candidates->nr = nr_functions = 0;
		candidates->match = match;
		candidate = fst_array__push(candidates->items, candidates->nr);
		if (!candidate)
			return -ENOMEM;
		candidate->symbol = fst_go__unwrap(candidates->image, symbol);
		candidate->name = fst_name__parse(candidate->symbol->name, object->index->is_go);
		if (!candidate->name.is_clone && symbol->address != last_address) {
			last_address = symbol->address;
			nr_functions++;
		}
		if (nr_functions > FST_MAX_FUNCTIONS && match == FST_MATCH_FULLY &&
		    !lookup->spec->source)
			return refuse_too_many(lookup, object);
	}
	return 0;
}

static int compare_names(const struct fst_candidate *a, const struct fst_candidate *b)
{
	size_t common = a->name.length < b->name.length ? a->name.length : b->name.length;

	return strncmp(a->symbol->name, b->symbol->name, common) ?:
		       fst_compare(a->name.length, b->name.length);
}

/* Within a function, its own current version comes first. */
static int compare_candidates(const void *left, const void *right)
{
	const struct fst_candidate *a = left, *b = right;
	int order = compare_names(a, b);

	if (!order && a->source && b->source)
		order = strcmp(a->source, b->source);
	order = order ?: !!a->source - !!b->source;
	order = order ?: fst_compare(a->unit, b->unit);
	order = order ?: a->name.is_part - b->name.is_part;
	order = order ?: a->name.is_clone - b->name.is_clone;
	order = order ?: a->symbol->old_version - b->symbol->old_version;
	return order ?: fst_compare(a->symbol->address, b->symbol->address);
}

bool fst_source__matches(const char *given, Dwarf_Die *unit, const char *file)
{
	fst_auto_text *path = NULL, *real_path = NULL, *real_given = NULL;

	if (!file || strcmp(basename(given), basename(file)))
		return false;
	path = fst_dwarf__path(unit, file);
	if (!path || fst_spec__names_file(given, path))
		return path;
	real_path = realpath(path, NULL);
	real_given = realpath(given, NULL);
	return real_path && real_given && !strcmp(real_path, real_given);
}

bool fst_source__has(const char *given, Dwarf_Die *function)
{
	Dwarf_Die unit;

	return dwarf_diecu(function, &unit, NULL, NULL) &&
	       (fst_source__matches(given, &unit, dwarf_diename(&unit)) ||
		fst_source__matches(given, &unit, fst_dwarf__decl_file(function)));
}

static bool place_by_dwarf(const struct fst_lookup *lookup, struct fst_object *object,
			   struct fst_candidate *candidate)
{
	struct fst_dwarf *dwarf = fst_object__dwarf(object);
	const char *wanted = lookup->spec->source;
	struct fst_origin origin;
	Dwarf_Die unit;

	if (!dwarf || fst_dwarf__origin_at(dwarf, candidate->symbol->address, &origin) ||
	    !dwarf_diecu(&origin.die, &unit, NULL, NULL))
		return false;
	candidate->unit_is_certain = true;
	candidate->unit = origin.external ? 0 : (uintptr_t)unit.addr;
	candidate->source = fst_dwarf__path(&unit, dwarf_diename(&unit));
	candidate->in_source = wanted && fst_source__has(wanted, &origin.die);
	return true;
}

static void place(const struct fst_lookup *lookup, struct fst_object *object,
		  struct fst_candidate *candidate, bool use_dwarf)
{
	const struct fst_symbol *symbol = candidate->symbol;
	const char *wanted = lookup->spec->source;

	if (!use_dwarf || !place_by_dwarf(lookup, object, candidate)) {
		candidate->unit = symbol->unit;
		candidate->source = symbol->source ? strdup(symbol->source) : NULL;
		/* Compilers often record only the last component. */
		candidate->in_source =
			wanted && symbol->source &&
			fst_spec__names_file(strchr(symbol->source, '/') ? wanted :
									   basename(wanted),
					     symbol->source);
	}
	if (symbol->exported || fst_name__is_one_everywhere(symbol->name))
		candidate->unit = 0;
	if (!candidate->unit) {
		free(candidate->source);
		candidate->source = NULL;
	}
}

/* A global's clones are local symbols. Without DWARF, take those of the only file with no original. */
static void adopt_clones(struct fst_candidate *items, size_t nr)
{
	uintptr_t orphans = 0;
	bool has_global = false;

	for (size_t i = 0; i < nr; i++) {
		bool has_original = fst_array__find(
			it, items, nr, it->unit == items[i].unit && !it->name.is_clone);

		has_global |= !items[i].unit;
		if (!items[i].unit || items[i].unit_is_certain || has_original)
			continue;
		if (orphans && orphans != items[i].unit)
			return;
		orphans = items[i].unit;
	}
	for (size_t i = 0; has_global && orphans && i < nr; i++) {
		if (items[i].unit == orphans) {
			items[i].unit = 0;
			free(items[i].source);
			items[i].source = NULL;
		}
	}
}

static bool is_plain(const struct fst_candidate *candidate)
{
	return !candidate->name.is_clone && !candidate->symbol->version;
}

/* How many of the sorted candidates, from the first, make up one function. */
static size_t group_size(const struct fst_candidate *items, size_t nr)
{
	size_t size = 1;

	while (size < nr && items[size].unit == items[0].unit &&
	       !(is_plain(&items[0]) && is_plain(&items[size]) &&
		 items[size].symbol->address != items[0].symbol->address))
		size++;
	return size;
}

static int take_namesakes(struct fst_lookup *lookup, struct fst_object *object,
			  struct fst_candidate *items, size_t nr)
{
	bool use_dwarf = lookup->spec->source;
	int err = 0;

	for (size_t i = 0; nr > 1 && i < nr; i++)
		use_dwarf |= !items[i].symbol->global && !fst_object__dwarf_is_slow(object);
	for (size_t i = 0; i < nr; i++)
		place(lookup, object, &items[i], use_dwarf);
	adopt_clones(items, nr);
	qsort(items, nr, sizeof(*items), compare_candidates);

	for (size_t first = 0, size; !err && first < nr; first += size) {
		size = group_size(items + first, nr - first);
		if (!lookup->spec->source ||
		    fst_array__find(it, items + first, size, it->in_source))
			err = fst_lookup__add_symbols(lookup, object, items + first, size);
		if (!err && lookup->nr_functions > FST_MAX_FUNCTIONS)
			err = refuse_too_many(lookup, object);
	}
	return err;
}

/* Says where the work of the functions just taken is not quite what their names suggest. */
static int describe(const struct fst_lookup *lookup, struct fst_image *image, size_t first)
{
	struct fst_function **functions = lookup->functions + first;
	size_t nr = lookup->nr_functions - first;
	int err = fst_rust__describe_async(image, functions, nr) ?:
			  fst_openmp__warn_of_regions(image, functions, nr);

	for (size_t i = 0; !err && i < nr; i++)
		err = fst_go__warn_of_shape(&lookup->pattern, functions[i]);
	return err;
}

static int take(struct fst_lookup *lookup, struct fst_object *object, enum fst_match least,
		const struct fst_addresses *wanted)
{
	struct candidates candidates = { fst_image__new(object), wanted, .match = least };
	int err = candidates.image ? collect(lookup, object, &candidates) : -ENOMEM;
	size_t nr_before = lookup->nr_functions;

	if (!err && candidates.nr) {
		lookup->match = candidates.match;
		qsort(candidates.items, candidates.nr, sizeof(*candidates.items),
		      compare_candidates);
	}
	for (size_t first = 0, end = 0; !err && first < candidates.nr; first = end) {
		while (end < candidates.nr &&
		       !compare_names(&candidates.items[first], &candidates.items[end]))
			end++;
		err = take_namesakes(lookup, object, candidates.items + first, end - first);
	}
	if (!err && lookup->nr_functions > nr_before)
		err = describe(lookup, candidates.image, nr_before);
	for (size_t i = 0; i < candidates.nr; i++)
		free(candidates.items[i].source);
	free(candidates.items);
	fst_image__delete(candidates.image);
	return err;
}

int fst_lookup__take(struct fst_lookup *lookup, struct fst_object *object, enum fst_match least)
{
	return take(lookup, object, least, NULL);
}

int fst_lookup__take_source_name(struct fst_lookup *lookup, struct fst_object *object,
				 bool everywhere)
{
	struct fst_addresses found = {};
	int err = 0;

	if (!lookup->pattern.as_glob && !lookup->pattern.version)
		err = fst_source_name__find(object, lookup->pattern.name, everywhere, &found);
	if (!err && found.nr)
		err = take(lookup, object, FST_MATCH_FULLY, &found);
	free(found.items);
	return err;
}
