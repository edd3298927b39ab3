// SPDX-License-Identifier: GPL-2.0
/* Whether two reports mean the same: the same options, and commands that ended alike. */
#include <signal.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/diff/compare.h"

/* Others, such as SIGTERM, are how a server is told to stop. */
static bool is_crash(int status)
{
	static const int signals[] = { SIGILL,	SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
				       SIGKILL, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS };

	return fst_array__find_in(signal, signals, status == 128 + *signal);
}

static int compare_endings(const struct fst_saved *const sides[], struct fst_strings *faults,
			   struct fst_strings *doubts)
{
	int old = sides[FST_OLD]->status, new = sides[FST_NEW]->status, err = 0;

	for (size_t i = 0; !err && i < FST_NR_SIDES; i++) {
		if (is_crash(sides[i]->status))
			err = fst_strings__add(
				faults,
				"the command of %s crashed (%s), so its counts are of "
				"part of a run; fix that, and measure again",
				sides[i]->path, strsignal(sides[i]->status - 128));
	}
	if (err || is_crash(old) || is_crash(new) || (old <= 0 && new <= 0))
		return err;
	if (old != new &&old >= 0 && new >= 0)
		return fst_strings__add(
			faults,
			"the command ended with status %d in the old report and %d in "
			"the new, so the runs are not alike; fix that, and measure again",
			old, new);
	return fst_strings__add(doubts, "%s ended with status %d, and may have stopped early",
				old == new ? "both commands" :
				old > 0	   ? "the old command" :
					     "the new command",
				old > 0 ? old : new);
}

/* A report of the first release tells of --raw, and of no other option. */
static int compare_options(const struct fst_saved *const sides[], enum fst_side side,
			   struct fst_strings *faults, struct fst_strings *doubts)
{
	const struct fst_saved *own = sides[side], *other = sides[!side];
	int err = 0;

	if (own->has_mixed_options)
		return fst_strings__add(faults,
					"%s holds reports that were made with different options; "
					"save each kind in a file of its own",
					own->path);
	for (size_t i = 0; !err && !other->has_mixed_options && i < own->options.nr; i++) {
		const char *option = own->options.items[i];

		if (fst_strings__has(&other->options, option))
			continue;
		if (other->tells_options || !strcmp(option, "--raw"))
			err = fst_strings__add(
				faults,
				"only the %s report was made with %s, which changes "
				"what the counts mean; measure both with the same options",
				fst_side__name(side), option);
		else
			err = fst_strings__add(
				doubts,
				"the %s report was made with %s, and the other is from a "
				"release that does not tell; be sure that it was too",
				fst_side__name(side), option);
	}
	return err;
}

int fst_comparison__check_likeness(struct fst_comparison *comparison, bool is_gate)
{
	const struct fst_saved *const *sides = comparison->sides;
	struct fst_strings *warnings = &comparison->warnings;
	fst_auto_strings faults = {};

	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		if (sides[i]->is_simulated &&
		    (sides[FST_OLD]->is_measured || sides[FST_NEW]->is_measured))
			return fst_error(
				-EINVAL,
				"%s has simulated counts, which cannot be compared with "
				"measured ones; make all the reports with --simulate, or none",
				sides[i]->path);
	}
	if (compare_options(sides, FST_OLD, &faults, warnings) ||
	    compare_options(sides, FST_NEW, &faults, warnings) ||
	    compare_endings(sides, &faults, warnings) || fst_strings__add_all(warnings, &faults))
		return fst_error(-ENOMEM, "out of memory for the comparison");
	if (is_gate && faults.nr)
		return fst_error(-EINVAL, "--fail-above cannot judge these reports: %s",
				 faults.items[0]);
	return 0;
}
