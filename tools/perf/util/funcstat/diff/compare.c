// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/number.h"
#include "funcstat/diff/compare.h"

const char *fst_side__name(enum fst_side side)
{
	return side == FST_OLD ? "old" : "new";
}

int fst_limit__parse(const char *text, struct fst_limit *limit)
{
	/* An event can have an = of its own: cpu/event=0x3c/=5. */
	const char *equals = strrchr(text, '='), *number = equals ? equals + 1 : text;
	size_t length = strlen(number);
	char copy[32];

	*limit = (struct fst_limit){};
	length -= length && number[length - 1] == '%';
	snprintf(copy, sizeof(copy), "%.*s", (int)length, number);
	if (equals == text || length >= sizeof(copy) || fst_number__parse(copy, &limit->pct) ||
	    limit->pct < 0)
		return fst_error(
			-EINVAL,
			"--fail-above needs [EVENT=]PERCENT, such as 5 or cycles=2.5, not '%s'",
			text);
	limit->event = equals ? strndup(text, equals - text) : NULL;
	return !equals || limit->event ? 0 : fst_error(-ENOMEM, "out of memory");
}

static bool counts_calls(const char *event)
{
	return !strcmp(event, "calls") || fst_text__starts(event, "calls-") ||
	       !strcmp(event, "stops-unmatched");
}

/* These depend on what else the machine is doing, more than on the function. */
static bool is_scheduler_event(const char *event)
{
	static const char *const names[] = { "context-switches", "cs", "cpu-migrations",
					     "migrations" };

	return fst_array__find_in(name, names, fst_event__is_named(event, *name));
}

static bool limit_covers(const struct fst_limit *limit, const struct fst_row_change *row)
{
	const char *event = row->rows[FST_NEW]->quantity.name;

	if (limit->event)
		return fst_event__is_named(event, limit->event);
	return !row->counts_calls && !is_scheduler_event(event);
}

const struct fst_change *fst_row_change__judged(const struct fst_row_change *row)
{
	return row->counts_calls ? &row->total : &row->per_call;
}

/* Returns how many rows the limit could judge. */
static size_t apply_limit(struct fst_comparison *comparison, const struct fst_limit *limit)
{
	size_t nr = 0;

	fst_array__for_each(function, comparison->functions, comparison->nr_functions) {
		fst_array__for_each(row, function->rows, function->nr_rows) {
			const struct fst_change *change = fst_row_change__judged(row);

			if (!limit_covers(limit, row) || isnan(change->pct))
				continue;
			comparison->nr_failures -= row->fails;
			row->limit_pct = limit->pct;
			/* Rounding must not push a change of exactly the limit over it. */
			row->fails = change->pct > limit->pct + 1e-6 && !change->is_noise;
			comparison->nr_failures += row->fails;
			nr++;
		}
	}
	return nr;
}

/* A limit that names an event overrides one that does not. */
static int apply_limits(struct fst_comparison *comparison, const struct fst_limit *limits,
			size_t nr)
{
	for (size_t i = 0; i < 2 * nr; i++) {
		const struct fst_limit *limit = &limits[i < nr ? i : i - nr];

		if (!limit->event != (i < nr) || apply_limit(comparison, limit))
			continue;
		return fst_error(
			-EINVAL,
			"--fail-above has nothing to judge: no function was called in both "
			"reports with %s counted%s",
			limit->event ?: "the same event",
			limit->event ? "" : " (context-switches and cpu-migrations must be named)");
	}
	comparison->has_limits = nr;
	return 0;
}

static bool was_called(const struct fst_saved_function *function)
{
	const struct fst_saved_row *calls = fst_saved_function__row(function, "calls");

	return !calls || fst_array__find(run, calls->runs, calls->nr_runs, run->total > 0);
}

static int add_rows(struct fst_comparison *comparison, struct fst_function_change *function,
		    enum fst_side side)
{
	const struct fst_saved_function *own = function->sides[side];

	for (size_t i = 0; i < own->nr_rows; i++) {
		const char *event = own->rows[i].quantity.name;
		const struct fst_saved_row *other =
			fst_saved_function__row(function->sides[!side], event);
		struct fst_row_change *row;

		if (other && strcmp(other->quantity.unit, own->rows[i].quantity.unit))
			other = NULL;
		if (!other && !counts_calls(event) &&
		    fst_strings__add(&comparison->warnings, "%s was counted only in the %s report",
				     event, fst_side__name(side)))
			return -ENOMEM;
		if (!other || side == FST_OLD)
			continue;
		row = fst_array__push(function->rows, function->nr_rows);
		if (!row)
			return -ENOMEM;
		*row = (struct fst_row_change){
			.rows = { [FST_OLD] = other, [FST_NEW] = &own->rows[i] },
			.counts_calls = counts_calls(event),
			.limit_pct = NAN,
		};
		if (fst_row_change__measure(row, function))
			return -ENOMEM;
	}
	return 0;
}

/* Either list may be NULL. Leaves out what is in `said`, which may be NULL too. */
static int carry_warnings(struct fst_strings *to, const struct fst_strings *const from[],
			  const struct fst_strings *const said[])
{
	for (enum fst_side side = 0; side < FST_NR_SIDES; side++) {
		for (size_t i = 0; from[side] && i < from[side]->nr; i++) {
			const char *text = from[side]->items[i];
			bool in_both = from[!side] && fst_strings__has(from[!side], text);

			if (said && fst_strings__has_like(said[side], text))
				continue;
			if (fst_strings__add(to, "%s: %s", in_both ? "both" : fst_side__name(side),
					     text))
				return -ENOMEM;
		}
	}
	return 0;
}

static bool is_matched_by_address(const struct fst_saved_function *old,
				  const struct fst_saved_function *new)
{
	bool has_moved = old->key && new->key &&strcmp(old->match_key, new->match_key);

	return has_moved || !strncmp(new->name, "0x", 2);
}

/* One warning serves all the functions that changed in the same way. */
static int compare_probes(struct fst_strings *warnings, const struct fst_strings *old,
			  const struct fst_strings *new)
{
	fst_auto_text *before = fst_strings__join(old, "+");
	fst_auto_text *after = fst_strings__join(new, "+");
	bool differ = old->nr != new->nr;

	if (!old->nr || !new->nr)
		return 0;
	if (!before || !after)
		return -ENOMEM;
	for (size_t i = 0; i < old->nr; i++)
		differ |= !fst_strings__has(new, old->items[i]);
	if (!differ)
		return 0;
	return fst_strings__add(
		warnings,
		"the probes differ, %s in the old report and %s in the new, which can change "
		"short times; measure both with the same --%s-probe",
		before, after,
		fst_strings__has(new, "fentry") || fst_strings__has(new, "kprobe") ? "kernel" :
										     "user");
}

static int add_function(struct fst_comparison *comparison, const struct fst_saved_function *old,
			const struct fst_saved_function *new)
{
	const struct fst_strings *const of_runs[] = { &comparison->sides[FST_OLD]->warnings,
						      &comparison->sides[FST_NEW]->warnings };
	const struct fst_strings *const own[] = { old ? &old->warnings : NULL,
						  new ? &new->warnings : NULL };
	struct fst_function_change *function =
		fst_array__push(comparison->functions, comparison->nr_functions);

	if (!function)
		return -ENOMEM;
	function->sides[FST_OLD] = old;
	function->sides[FST_NEW] = new;
	function->was_called = (old && was_called(old)) || (new &&was_called(new));
	if (carry_warnings(&function->warnings, own, of_runs))
		return -ENOMEM;
	if (!old || !new)
		return 0;
	if (compare_probes(&comparison->warnings, &old->probes, &new->probes))
		return -ENOMEM;
	if (is_matched_by_address(old, new) &&
	    fst_strings__add(&function->warnings,
			     "it is known only by its address, so after a rebuild this may compare "
			     "two different functions; build with symbols and -g"))
		return -ENOMEM;
	return add_rows(comparison, function, FST_NEW) ?: add_rows(comparison, function, FST_OLD);
}

static int add_functions(struct fst_comparison *comparison, const struct fst_saved *old,
			 const struct fst_saved *new)
{
	long *partners = calloc(new->nr_functions + 1, sizeof(*partners));
	bool *taken = calloc(old->nr_functions + 1, sizeof(*taken));
	int err = partners && taken ? fst_saved__match(old, new, partners) : -ENOMEM;

	for (size_t i = 0; !err && i < new->nr_functions; i++) {
		if (partners[i] >= 0)
			taken[partners[i]] = true;
		err = add_function(comparison,
				   partners[i] < 0 ? NULL : &old->functions[partners[i]],
				   &new->functions[i]);
	}
	for (size_t i = 0; !err && i < old->nr_functions; i++) {
		if (!taken[i])
			err = add_function(comparison, &old->functions[i], NULL);
	}
	free(partners);
	free(taken);
	return err;
}

static int warn_about_reports(struct fst_strings *warnings, const struct fst_saved *old,
			      const struct fst_saved *new)
{
	const struct fst_strings *const of_runs[] = { &old->warnings, &new->warnings };
	const struct {
		bool applies;
		const char *text;
	} caveats[] = {
		{ old->nr_runs < 2 && new->nr_runs < 2,
		  "each report has one run, so the noise between runs is unknown; measure with -r 5" },
		{ old->commands.nr > 1 || new->commands.nr > 1,
		  "appended reports of different commands were taken as runs of one" },
		{ old->raw != new->raw, "only one report has the probes' cost removed; see --raw" },
		{ strcmp(old->machine.cpu, new->machine.cpu) ||
			  strcmp(old->machine.arch, new->machine.arch),
		  "the reports come from different kinds of CPU" },
		{ strcmp(old->machine.kernel, new->machine.kernel),
		  "the reports come from different kernels" },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(caveats); i++) {
		if (caveats[i].applies && fst_strings__add(warnings, "%s", caveats[i].text))
			return -ENOMEM;
	}
	return carry_warnings(warnings, of_runs, NULL);
}

int fst_comparison__new(const struct fst_saved *old, const struct fst_saved *new,
			const struct fst_limit *limits, size_t nr_limits,
			struct fst_comparison **result)
{
	struct fst_comparison *comparison = calloc(1, sizeof(*comparison));
	int err;

	if (comparison)
		*comparison = (struct fst_comparison){ .sides = { old, new } };
	if (!comparison || warn_about_reports(&comparison->warnings, old, new) ||
	    add_functions(comparison, old, new))
		err = fst_error(-ENOMEM, "out of memory for the comparison");
	else
		err = apply_limits(comparison, limits, nr_limits);
	if (err)
		fst_comparison__delete(comparison);
	*result = err ? NULL : comparison;
	return err;
}

void fst_comparison__delete(struct fst_comparison *comparison)
{
	if (!comparison)
		return;
	for (size_t i = 0; i < comparison->nr_functions; i++) {
		free(comparison->functions[i].rows);
		fst_strings__exit(&comparison->functions[i].warnings);
	}
	fst_strings__exit(&comparison->warnings);
	free(comparison->functions);
	free(comparison);
}
