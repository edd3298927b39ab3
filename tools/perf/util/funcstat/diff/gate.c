// SPDX-License-Identifier: GPL-2.0
/* --fail-above: which changes pass, which fail, and which cannot be told. */
#include <stdio.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/number.h"
#include "funcstat/diff/compare.h"

/* Rounding must not push a change of exactly the limit over it. */
#define ROUNDING_PCT 1e-6
#define MOST_NAMES 5

/* Returns what follows "STAT:", or the whole text. A tracepoint's name has a colon too. */
static const char *take_statistic(const char *text, struct fst_limit *limit)
{
	for (enum fst_statistic i = 0; i < FST_NR_STATISTICS; i++) {
		const char *name = fst_statistic__name(i);

		if (fst_text__starts(text, name) && text[strlen(name)] == ':') {
			limit->statistic = i;
			limit->names_statistic = true;
			return text + strlen(name) + 1;
		}
	}
	return text;
}

int fst_limit__parse(const char *whole, struct fst_limit *limit)
{
	const char *text, *equals, *number;
	size_t length;
	char copy[32];

	*limit = (struct fst_limit){};
	text = take_statistic(whole, limit);
	/* An event can have an = of its own: cpu/event=0x3c/=5. */
	equals = strrchr(text, '=');
	number = equals ? equals + 1 : text;
	length = strlen(number);
	length -= length && number[length - 1] == '%';
	snprintf(copy, sizeof(copy), "%.*s", (int)length, number);
	if (equals == text || length >= sizeof(copy) || fst_number__parse(copy, &limit->pct) ||
	    limit->pct < 0)
		return fst_error(
			-EINVAL,
			"--fail-above needs [STAT:][EVENT=]PERCENT, such as 5 or "
			"p99:cycles=2.5, not '%s'; STAT is mean, min, p50, p90, p99 or total",
			whole);
	limit->event = equals ? strndup(text, equals - text) : NULL;
	return !equals || limit->event ? 0 : fst_error(-ENOMEM, "out of memory");
}

static const char *event_of(const struct fst_row_change *row)
{
	return row->rows[FST_NEW]->quantity.name;
}

/*
 * The scheduler's events depend on what else the machine is doing, more than on the function.
 * Simulated misses have no noise to hide how they move with every address.
 */
static bool is_erratic(const struct fst_comparison *comparison, const char *event)
{
	static const char *const names[] = { "context-switches", "cs", "cpu-migrations",
					     "migrations", "runqueue_time" };

	if (comparison->sides[FST_NEW]->is_simulated)
		return strstr(event, "-misses") || fst_text__starts(event, "LLC-") ||
		       fst_text__starts(event, "cache-");
	return fst_array__find_in(name, names, fst_event__is_named(event, *name));
}

/* A neighbour on the machine disturbs these least. */
static bool is_steady(const struct fst_row_change *row)
{
	static const char *const names[] = { "task-clock", "cpu-clock", "instructions" };

	return fst_array__find_in(name, names, fst_event__is_named(event_of(row), *name));
}

static bool limit_covers(const struct fst_comparison *comparison, const struct fst_limit *limit,
			 const struct fst_row_change *row)
{
	if (row->counts_calls && limit->statistic != FST_MEAN && limit->statistic != FST_TOTAL)
		return false;
	if (limit->event)
		return fst_event__is_named(event_of(row), limit->event);
	return !row->counts_calls && !is_erratic(comparison, event_of(row));
}

static double rise_of(const struct fst_change *change)
{
	return change->values[FST_NEW] - change->values[FST_OLD];
}

static double allowed_rise(const struct fst_change *change)
{
	return change->values[FST_OLD] * (change->limit_pct + ROUNDING_PCT) / 100;
}

static bool surely_regressed(const struct fst_change *change)
{
	return change->outcome == FST_REGRESSED &&
	       rise_of(change) - change->margin > allowed_rise(change);
}

static enum fst_outcome outcome_of(const struct fst_change *change)
{
	/* Stray counts can be in both the rise and its margin. */
	double room = allowed_rise(change) + 2 * change->stray;

	if (isnan(change->pct))
		return FST_INCONCLUSIVE;
	if (change->pct > change->limit_pct + ROUNDING_PCT && !change->is_noise)
		return FST_REGRESSED;
	if (rise_of(change) + change->margin > room || (change->is_noise && change->margin > room))
		return FST_INCONCLUSIVE;
	return FST_PASSED;
}

/*
 * Beside a busy neighbour, wall time may never be sure. So in pairs, an event that nobody named
 * gives way to the steady ones: it can fail, but only beyond all doubt.
 */
static bool gives_way(const struct fst_comparison *comparison, const struct fst_limit *limit,
		      const struct fst_function_change *function, const struct fst_row_change *row)
{
	return comparison->is_paired && !limit->event && !is_steady(row) &&
	       fst_array__find(other, function->rows, function->nr_rows,
			       is_steady(other) && !isnan(other->changes[limit->statistic].pct));
}

/* Returns whether the row had anything for the limit to judge. */
static bool apply_to_row(const struct fst_comparison *comparison, const struct fst_limit *limit,
			 const struct fst_function_change *function, struct fst_row_change *row)
{
	struct fst_change *change = &row->changes[row->counts_calls ? FST_TOTAL : limit->statistic];
	bool in_both = function->was_called[FST_OLD] && function->was_called[FST_NEW];

	if (!limit_covers(comparison, limit, row) || (isnan(change->pct) && !in_both) ||
	    (!row->counts_calls && !function->was_called[FST_NEW]))
		return false;
	change->limit_pct = limit->pct;
	change->outcome = outcome_of(change);
	if (change->outcome != FST_PASSED && !surely_regressed(change) &&
	    gives_way(comparison, limit, function, row))
		change->outcome = FST_UNJUDGED;
	return !isnan(change->pct) || fst_row_change__is_unreliable(row);
}

static int apply_limit(struct fst_comparison *comparison, const struct fst_limit *limit)
{
	bool is_rank = limit->statistic != FST_MEAN && limit->statistic != FST_TOTAL;
	bool has_judged = false;

	fst_array__for_each(function, comparison->functions, comparison->nr_functions) {
		fst_array__for_each(row, function->rows, function->nr_rows)
			has_judged |= apply_to_row(comparison, limit, function, row);
	}
	if (has_judged)
		return 0;
	if (comparison->vanished.nr)
		return fst_comparison__refuse_vanished(comparison);
	if (is_rank && comparison->sides[FST_NEW]->is_simulated)
		return fst_error(-EINVAL,
				 "--fail-above has nothing to judge: simulated counts have no %s; "
				 "limit the mean or the total",
				 fst_statistic__name(limit->statistic));
	return fst_error(
		-EINVAL,
		"--fail-above has nothing to judge: no function was called in both "
		"reports with %s counted%s%s",
		limit->event ?: "the same event", is_rank ? " for each call" : "",
		limit->event ? "" : " (the scheduler's events and simulated misses must be named)");
}

/* Values of --by and cgroups come and go with the input, while the function stays. */
static bool goes_on_under_another_key(const struct fst_comparison *comparison,
				      const struct fst_saved_function *old)
{
	return (comparison->sides[FST_OLD]->is_split || fst_saved_function__is_pair(old)) &&
	       fst_array__find(other, comparison->functions, comparison->nr_functions,
			       other->was_called[FST_NEW] &&
				       !strcmp(other->sides[FST_NEW]->name, old->name));
}

static bool has_vanished(const struct fst_comparison *comparison,
			 const struct fst_function_change *function)
{
	const struct fst_saved_function *old = function->sides[FST_OLD];
	const struct fst_saved_function *new = function->sides[FST_NEW];
	const struct fst_saved_row *calls = new ? fst_saved_function__row(new, "calls") : NULL;

	if (!function->was_called[FST_OLD] || function->was_called[FST_NEW])
		return false;
	/* Bursts can miss a function that is called. */
	if (old->is_incidental || (calls && calls->estimated))
		return false;
	return !goes_on_under_another_key(comparison, old);
}

int fst_comparison__refuse_vanished(const struct fst_comparison *comparison)
{
	fst_auto_text *names = fst_strings__abridge(&comparison->vanished, MOST_NAMES);

	return fst_error(
		-EINVAL,
		"--fail-above cannot judge %s: called in the old report, but not in the "
		"new. If inlined, renamed or removed, measure a caller or save a new baseline",
		names ?: "some functions");
}

enum fst_outcome fst_row_change__outcome(const struct fst_row_change *row)
{
	enum fst_outcome worst = FST_UNJUDGED;

	for (size_t i = 0; i < FST_NR_STATISTICS; i++)
		worst = MAX(worst, row->changes[i].outcome);
	return worst;
}

/* More runs cannot help a row that has no figure. */
static bool needs_more_runs(const struct fst_change *change)
{
	return change->outcome > FST_PASSED && !isnan(change->pct);
}

static void sum_up(struct fst_comparison *comparison)
{
	bool is_open = false;

	comparison->outcome = comparison->vanished.nr ? FST_VANISHED : FST_PASSED;
	fst_array__for_each(function, comparison->functions, comparison->nr_functions) {
		fst_array__for_each(row, function->rows, function->nr_rows) {
			enum fst_outcome outcome = fst_row_change__outcome(row);

			comparison->outcome = MAX(comparison->outcome, outcome);
			comparison->nr_failures += outcome == FST_REGRESSED;
			comparison->nr_inconclusive += outcome == FST_INCONCLUSIVE;
			if (fst_array__find_in(change, row->changes, surely_regressed(change)))
				comparison->is_sure = true;
			if (fst_array__find_in(change, row->changes, needs_more_runs(change)))
				is_open = true;
		}
	}
	comparison->is_sure |= !is_open || comparison->vanished.nr;
}

int fst_comparison__judge(struct fst_comparison *comparison, const struct fst_limit *limits,
			  size_t nr)
{
	fst_array__for_each(function, comparison->functions, comparison->nr_functions) {
		function->has_vanished = has_vanished(comparison, function);
		if (function->has_vanished &&
		    fst_strings__add(&comparison->vanished, "%s", function->sides[FST_OLD]->name))
			return fst_error(-ENOMEM, "out of memory for the comparison");
	}
	/* A limit that names an event overrides one that does not. */
	for (size_t i = 0; i < 2 * nr; i++) {
		const struct fst_limit *limit = &limits[i < nr ? i : i - nr];
		int err = !limit->event == (i < nr) ? apply_limit(comparison, limit) : 0;

		if (err)
			return err;
	}
	sum_up(comparison);
	return 0;
}
