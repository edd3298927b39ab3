// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/check.h"

#include <stdio.h>
#include <subcmd/parse-options.h>
#include <sys/utsname.h>

#include "funcstat/measure/features.h"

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
}

static const char *answer(bool works)
{
	return works ? "yes" : "no";
}

static void print_summary(void)
{
	printf("User functions: %s. Kernel functions: %s. Hardware events: %s.\n",
	       answer(fst_feature__works(FST_FEATURE_UPROBES)),
	       answer(fst_feature__works(FST_FEATURE_FENTRY) ||
		      fst_feature__works(FST_FEATURE_KPROBES)),
	       answer(fst_feature__works(FST_FEATURE_HARDWARE_COUNTERS)));
}

int fst_cmd_check(int argc, const char **argv)
{
	const char *const usage[] = { "perf funcstat check", NULL };
	const struct option options[] = { OPT_END() };
	struct utsname system;
	bool usable = true;

	if (parse_options(argc, argv, options, usage, 0))
		usage_with_options(usage, options);

	if (!uname(&system))
		printf("%s %s on %s\n\n", system.sysname, system.release, system.machine);
	for (int i = 0; i < FST_NR_FEATURES; i++) {
		const struct fst_feature_status *status = fst_feature__status(i);

		print_feature(status);
		usable &= !status->essential || status->support == FST_SUPPORT_YES;
	}
	printf("\n");
	if (usable)
		print_summary();
	else
		printf("Nothing can be measured until the first gap above is mended.\n");
	return usable ? 0 : 1;
}
