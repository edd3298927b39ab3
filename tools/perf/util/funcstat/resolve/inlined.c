// SPDX-License-Identifier: GPL-2.0
/* Finds the inlined copies that a name means, and either takes them or says where they are. */
#include <dwarf.h>
#include <inttypes.h>

#include "funcstat/base/log.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/resolve/languages/languages.h"
#include "funcstat/resolve/lookup.h"

#define MAX_LISTED 5
#define MAX_CALLERS 1000
#define MAX_LEFT_OUT 20

struct survey {
	struct fst_lookup *lookup;
	struct fst_object *object;
	struct fst_dwarf *dwarf;
	const struct fst_inlined *copies;
	size_t nr_copies;
	bool *claimed; /* by a function that is measured */
	bool complete;
	bool takes; /* the copies are to be measured */
	bool takes_async; /* at least the bodies of async functions are */
	enum fst_match least;
	enum fst_match best; /* of those that were counted */
	int err;
	/* The last function whose name was matched, which most often is the next one too. */
	const void *last_origin;
	char *last_symbol;
	enum fst_match last_match;
	bool last_is_async;
};

#define fst_auto_survey __attribute__((cleanup(end_survey))) struct survey

static void end_survey(struct survey *survey)
{
	free(survey->last_symbol);
}

struct tally {
	size_t nr_copies;
	struct fst_strings callers;
};

/* Returns the callers as a new string, or NULL, and frees the rest. */
static char *finish_tally(struct tally *tally)
{
	fst_auto_strings callers = tally->callers;

	return callers.nr ? fst_strings__abridge(&callers, MAX_LISTED) : NULL;
}

static void count_copy(const struct survey *survey, const struct fst_inlined *copy,
		       struct tally *tally)
{
	struct fst_range range;
	const char *symbol;
	fst_auto_text *name = NULL;

	tally->nr_copies++;
	if (tally->callers.nr >= MAX_CALLERS ||
	    fst_object__function_at(survey->object, copy->address, &range, &symbol))
		return;
	name = symbol ? fst_name__display(symbol, survey->object->index->is_go, FST_NAME_SHORT) :
			NULL;
	if (name)
		fst_strings__add(&tally->callers, "%s", name);
	else
		fst_strings__add(&tally->callers, "0x%" PRIx64, range.start);
}

static int warn(const struct survey *survey, struct fst_function *function, struct tally *tally,
		const char *name)
{
	fst_auto_text *callers = finish_tally(tally);
	bool one = tally->nr_copies == 1;

	if (!tally->nr_copies)
		return 0;
	return fst_strings__add(&function->warnings,
				"%s%zu inlined %s%s%s %s not measured, in %s; --inline adds %s",
				survey->complete ? "" : "at least ", tally->nr_copies,
				one ? "copy" : "copies", name ? " of " : "", name ?: "",
				one ? "is" : "are", callers ?: survey->object->name,
				one ? "it" : "them");
}

static bool is_same_function(const struct fst_origin *a, const struct fst_origin *b)
{
	return a->die.addr == b->die.addr || (a->external && b->external) ||
	       fst_name__is_one_everywhere(a->name);
}

static int claim_own_copies(struct survey *survey, struct fst_function *function)
{
	struct tally tally = {};

	for (size_t i = 0; i < function->nr_bodies; i++) {
		const struct fst_inlined *copies;
		struct fst_origin origin;
		size_t nr;

		if (fst_dwarf__origin_at(survey->dwarf, function->bodies[i].range.start, &origin))
			continue;
		copies = fst_dwarf__inlined(survey->dwarf, origin.name, &nr);
		for (size_t j = 0; j < nr; j++) {
			bool *claimed = &survey->claimed[copies + j - survey->copies];

			if (*claimed || survey->err ||
			    !is_same_function(&origin, &copies[j].origin))
				continue;
			*claimed = true;
			if (survey->takes)
				survey->err = fst_lookup__add_copy(survey->lookup, survey->object,
								   function, NULL, &copies[j]);
			else
				count_copy(survey, &copies[j], &tally);
		}
	}
	return survey->err ?: warn(survey, function, &tally, NULL);
}

/* Whether the name, which lacks its scopes, is worth the search for them. */
static bool may_match(const struct fst_name_pattern *pattern, const char *name)
{
	size_t length = strcspn(name, "<");

	if (pattern->as_glob)
		return true;
	return length && memmem(pattern->name, strlen(pattern->name), name, length);
}

/* Leaves the copy's symbol in last_symbol, if it matches. */
static enum fst_match match_copy(struct survey *survey, const struct fst_inlined *copy)
{
	const struct fst_name_pattern *pattern = &survey->lookup->pattern;
	const char *name = copy->origin.name;
	bool is_mangled = fst_name__is_mangled(name);
	const void *key = is_mangled ? (const void *)name : copy->origin.die.addr;

	if (key == survey->last_origin)
		return survey->last_match;
	survey->last_origin = key;
	survey->last_match = FST_MATCH_NONE;
	if (is_mangled ? !strstr(name, pattern->needle) : !may_match(pattern, name))
		return FST_MATCH_NONE;
	free(survey->last_symbol);
	survey->last_symbol = fst_inlined__symbol(copy);
	if (survey->last_symbol)
		survey->last_match = fst_name_pattern__match(pattern, survey->last_symbol,
							     survey->object->index->is_go);
	survey->last_is_async = !survey->last_match && is_mangled && !pattern->as_glob;
	if (survey->last_is_async)
		survey->last_match = fst_rust__match_async_origin(pattern, &copy->origin);
	return survey->last_match;
}

static bool is_wanted(const struct survey *survey, const struct fst_inlined *copy)
{
	const char *source = survey->lookup->spec->source;
	Dwarf_Die die = copy->origin.die;

	/* A header's wrapper, as for _FORTIFY_SOURCE, goes on to call the real function. */
	if (copy->origin.external && !fst_name__is_mangled(copy->origin.name) &&
	    dwarf_hasattr_integrate(&die, DW_AT_artificial))
		return false;
	return !source || fst_source__has(source, &die);
}

/* Counts the unclaimed copies of the next name, if it matches. Returns where that name ends. */
static size_t count_name(struct survey *survey, size_t first, struct tally *tally)
{
	const struct fst_inlined *copies = survey->copies;
	size_t end;

	for (end = first;
	     end < survey->nr_copies && copies[end].name_hash == copies[first].name_hash; end++) {
		enum fst_match match = match_copy(survey, &copies[end]);

		if (survey->err || match < survey->least ||
		    (survey->claimed && survey->claimed[end]) || !is_wanted(survey, &copies[end]))
			continue;
		survey->best = match > survey->best ? match : survey->best;
		if (survey->takes || (survey->takes_async && survey->last_is_async))
			survey->err = fst_lookup__add_copy(survey->lookup, survey->object, NULL,
							   survey->last_symbol, &copies[end]);
		else if (tally)
			count_copy(survey, &copies[end], tally);
	}
	return end;
}

static int visit_names(struct survey *survey, struct tally *tally)
{
	for (size_t i = 0; i < survey->nr_copies;)
		i = count_name(survey, i, tally);
	return survey->err;
}

/* Other overloads, instances or statics of the name, which are inlined wherever they are used. */
static int warn_other_copies(struct survey *survey)
{
	struct tally tally = {};

	visit_names(survey, &tally);
	return warn(survey, survey->lookup->functions[0], &tally, survey->lookup->pattern.name) ?:
		       survey->err;
}

static int leave_out_other_copies(struct survey *survey)
{
	struct fst_strings *left_out = &survey->lookup->resolver->selection.left_out;
	size_t nr = 0;
	int err = 0;

	for (size_t i = 0; !err && i < survey->nr_copies;) {
		const char *symbol = survey->copies[i].origin.name;
		struct tally tally = {};
		fst_auto_text *name = NULL, *callers = NULL;

		i = count_name(survey, i, &tally);
		callers = finish_tally(&tally);
		if (tally.nr_copies && nr++ < MAX_LEFT_OUT) {
			name = fst_name__display(symbol, survey->object->index->is_go,
						 FST_NAME_SHORT);
			err = fst_strings__add(left_out, "%s: inlined into %s; --inline adds it",
					       name ?: symbol, callers ?: survey->object->name);
		}
	}
	if (!err && nr > MAX_LEFT_OUT)
		err = fst_strings__add(left_out, "%zu more matches of '%s': inlined",
				       nr - MAX_LEFT_OUT, survey->lookup->spec->text);
	return err;
}

/* Returns the percentage of the DWARF that was read; 100 if there is none. */
static int begin_survey(struct survey *survey, bool whole)
{
	const struct fst_lookup *lookup = survey->lookup;
	struct fst_origin origin;
	int percentage;

	whole |= lookup->resolver->inspect_only;
	if (!whole && fst_object__dwarf_is_slow(survey->object))
		return 0;
	survey->dwarf = fst_object__dwarf(survey->object);
	if (!survey->dwarf)
		return 100;
	/* A function's own file is the likeliest to hold copies, so that is always read. */
	for (size_t i = 0; i < lookup->nr_functions; i++) {
		const struct fst_function *function = lookup->functions[i];

		for (size_t j = 0; function->object == survey->object && j < function->nr_bodies;
		     j++)
			fst_dwarf__origin_at(survey->dwarf, function->bodies[j].range.start,
					     &origin);
	}
	percentage = fst_dwarf__scan(survey->dwarf, whole);
	survey->complete = percentage == 100;
	survey->copies = fst_dwarf__inlined(survey->dwarf, NULL, &survey->nr_copies);
	return percentage;
}

static int note_unread_dwarf(const struct survey *survey, int percentage)
{
	const char *format =
		"inlined copies were looked for in %d%% of the DWARF of %s; `perf funcstat list` reads it all";

	if (!survey->lookup->pattern.as_glob)
		return fst_strings__add(&survey->lookup->functions[0]->notes, format, percentage,
					survey->object->name);
	fst_notice(format, percentage, survey->object->name);
	return 0;
}

static int warn_of_missing_units(const struct survey *survey)
{
	const struct fst_lookup *lookup = survey->lookup;
	size_t nr = survey->dwarf ? fst_dwarf__nr_missing(survey->dwarf) : 0;
	int err = 0;

	for (size_t i = 0; !err && nr && i < lookup->nr_functions; i++) {
		if (lookup->functions[i]->object != survey->object)
			continue;
		lookup->functions[i]->may_lack_copies = true;
		err = fst_strings__add(
			&lookup->functions[i]->warnings,
			"inlined copies may be left out: %zu of the .dwo files of %s %s missing or stale; put them where they were built, as a .dwp is not read",
			nr, survey->object->name, nr == 1 ? "is" : "are");
	}
	return err;
}

int fst_lookup__finish_inlined(struct fst_lookup *lookup, struct fst_object *object)
{
	fst_auto_survey survey = { lookup, object, .takes = lookup->resolver->with_inlined,
				   .takes_async = true,
				   .least = lookup->match ?: FST_MATCH_UNQUALIFIED };
	size_t nr_functions = lookup->nr_functions;
	int percentage, err;

	if (!fst_array__find(it, lookup->functions, nr_functions, (*it)->nr_bodies))
		return 0;
	percentage = begin_survey(&survey, survey.takes);
	err = percentage < 100 ? note_unread_dwarf(&survey, percentage) : 0;
	if (!err && survey.takes)
		err = warn_of_missing_units(&survey);
	if (err || !survey.nr_copies)
		return err;
	survey.claimed = calloc(survey.nr_copies, sizeof(*survey.claimed));
	if (!survey.claimed)
		return -ENOMEM;
	for (size_t i = 0; !err && i < nr_functions; i++) {
		if (lookup->functions[i]->object == object)
			err = claim_own_copies(&survey, lookup->functions[i]);
	}
	if (!err && survey.takes)
		err = visit_names(&survey, NULL);
	else if (!err)
		err = lookup->pattern.as_glob ? leave_out_other_copies(&survey) :
						warn_other_copies(&survey);
	free(survey.claimed);
	return err;
}

int fst_lookup__take_inlined(struct fst_lookup *lookup, struct fst_object *object, bool whole)
{
	fst_auto_survey survey = { lookup, object, .least = FST_MATCH_UNQUALIFIED };
	const char *scope = strrchr(lookup->pattern.name, ':');

	begin_survey(&survey, whole);
	visit_names(&survey, NULL);
	if (!survey.complete && survey.dwarf &&
	    (survey.best ||
	     fst_dwarf__mentions(survey.dwarf, scope ? scope + 1 : lookup->pattern.name))) {
		begin_survey(&survey, true);
		visit_names(&survey, NULL);
	}
	if (!survey.best)
		return 0;
	survey.least = lookup->match = survey.best;
	survey.takes = true;
	return visit_names(&survey, NULL) ?: warn_of_missing_units(&survey);
}
