// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/check.h"

#include <stdio.h>
#include <subcmd/parse-options.h>
#include <sys/utsname.h>

#include "funcstat/glue/stat/trial-runs.h"

#define NAME_WIDTH 26

static void print_feature(const struct fst_feature_status *status)
{
	static const char *const answers[] = {
		[FST_SUPPORT_YES] = "yes",
		[FST_SUPPORT_NO] = "NO",
		[FST_SUPPORT_UNKNOWN] = "unknown",
	};

	printf("  %-*s %s%s%s\n", NAME_WIDTH, status->name, answers[status->support],
	       status->detail[0] ? ": " : "", status->detail);
	if (status->support == FST_SUPPORT_NO)
		printf("      cost:   %s\n      remedy: %s\n", status->cost, status->remedy);
	fflush(stdout);
}

static const char *answer(bool works)
{
	return works ? "yes" : "no";
}

static bool has_essentials(void)
{
	for (int i = 0; i < FST_NR_FEATURES; i++) {
		if (fst_feature__status(i)->essential && !fst_feature__works(i))
			return false;
	}
	return true;
}

int fst_cmd_check(int argc, const char **argv)
{
	const char *const usage[] = { "perf funcstat check [<options>]", NULL };
	bool works[FST_NR_FEATURES], features_only = false, usable;
	const struct option options[] = {
		OPT_BOOLEAN(0, "features", &features_only,
			    "only look for the kernel's features, and make no trial run"),
		OPT_END(),
	};
	struct utsname system;

	if (parse_options(argc, argv, options, usage, 0))
		usage_with_options(usage, options);

	if (!uname(&system))
		printf("%s %s on %s\n\n", system.sysname, system.release, system.machine);
	usable = has_essentials();
	for (int i = 0; i < FST_NR_FEATURES; i++) {
		struct fst_feature_status status = *fst_feature__status(i);

		if (usable && !features_only)
			fst_trial_runs__confirm(i, &status);
		works[i] = status.support == FST_SUPPORT_YES;
		print_feature(&status);
	}
	usable &= works[FST_FEATURE_TRACEFS] || works[FST_FEATURE_UPROBES] ||
		  works[FST_FEATURE_FENTRY] || works[FST_FEATURE_KPROBES];
	if (!usable)
		printf("\nNothing can be measured until the first gap above is mended.\n");
	else if (!features_only)
		printf("\nUser functions: %s. Kernel functions: %s. Hardware events: %s.\n",
		       answer(works[FST_FEATURE_UPROBES]),
		       answer(works[FST_FEATURE_FENTRY] || works[FST_FEATURE_KPROBES]),
		       answer(works[FST_FEATURE_HARDWARE_COUNTERS]));
	return usable ? 0 : 1;
}
