// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/diff/compare.h"

static bool counts_calls(const char *event)
{
	return !strcmp(event, "calls") || fst_text__starts(event, "calls-") ||
	       !strcmp(event, "stops-unmatched");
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
		};
		if (fst_row_change__measure(row, function, comparison))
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
	function->was_called[FST_OLD] = old && was_called(old);
	function->was_called[FST_NEW] = new ? was_called(new) : false;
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
	bool is_measured = !new->is_simulated;
	const struct {
		bool applies;
		const char *text;
	} caveats[] = {
		{ is_measured && old->nr_runs < 2 && new->nr_runs < 2,
		  "each report has one run, so the noise between runs is unknown; measure with -r 5" },
		{ old->commands.nr > 1 || new->commands.nr > 1,
		  "appended reports of different commands were taken as runs of one" },
		{ (is_measured && strcmp(old->machine.cpu, new->machine.cpu)) ||
			  strcmp(old->machine.arch, new->machine.arch),
		  "the reports come from different kinds of CPU" },
		{ is_measured && strcmp(old->machine.kernel, new->machine.kernel),
		  "the reports come from different kernels" },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(caveats); i++) {
		if (caveats[i].applies && fst_strings__add(warnings, "%s", caveats[i].text))
			return -ENOMEM;
	}
	return carry_warnings(warnings, of_runs, NULL);
}

static bool are_paired(const struct fst_saved *old, const struct fst_saved *new)
{
	return old->pairing && new->pairing && !strcmp(old->pairing, new->pairing) &&
	       old->nr_runs == new->nr_runs && old->nr_runs > 1;
}

int fst_comparison__new(const struct fst_saved *old, const struct fst_saved *new,
			const struct fst_limit *limits, size_t nr_limits,
			struct fst_comparison **result)
{
	struct fst_comparison *comparison = calloc(1, sizeof(*comparison));
	int err;

	*result = NULL;
	if (!comparison)
		return fst_error(-ENOMEM, "out of memory for the comparison");
	*comparison =
		(struct fst_comparison){ .sides = { old, new }, .is_paired = are_paired(old, new) };
	err = fst_comparison__check_likeness(comparison, nr_limits);
	if (!err && (warn_about_reports(&comparison->warnings, old, new) ||
		     add_functions(comparison, old, new)))
		err = fst_error(-ENOMEM, "out of memory for the comparison");
	if (!err && nr_limits)
		err = fst_comparison__judge(comparison, limits, nr_limits);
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
	fst_strings__exit(&comparison->vanished);
	free(comparison->functions);
	free(comparison);
}
