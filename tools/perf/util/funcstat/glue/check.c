// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/check.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <subcmd/parse-options.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/features.h"

#define NAME_WIDTH 26
#define SELF "/proc/self/exe"
#define MAX_WORDS 32
#define PLACES_NO_PROBES "--delay 9999999" /* the workload is long over by then */
#define ERROR_MARK "Error: "

/* The verifier skips the code of options that are off, so between them these turn most on. */
static const struct trial {
	enum fst_feature feature;
	const char *words;
} trials[] = {
	{ FST_FEATURE_TRACEFS,
	  "stat --start task:task_rename --stop task:task_rename --by newcomm --where oldcomm~*" },
	{ FST_FEATURE_UPROBES, "stat -f fst_workload_tail" },
	{ FST_FEATURE_UPROBES, "stat " PLACES_NO_PROBES " -f fst_workload_tail" },
	{ FST_FEATURE_UPROBES, "stat -n -f fst_workload_tail" },
	{ FST_FEATURE_UPROBES,
	  "stat --no-inherit --self --per-thread --max-calls 9 --slowest 1 --per-call "
	  "-f fst_workload_tail --start fst_workload_block --stop fst_workload_block%return" },
	{ FST_FEATURE_KPROBES, "stat --kernel-probe=kprobe --slowest 1 -f kernel:sys_getrusage" },
	{ FST_FEATURE_FENTRY, "stat --kernel-probe=fentry --slowest 1 -f kernel:sys_getrusage" },
	{ FST_FEATURE_OVERFLOW_FILTER, "record -e cpu-clock,page-faults -BN -o /dev/null "
				       "--start task:task_rename --stop task:task_rename" },
};

/* Returns the pid, or -1. All that it prints goes to `output`. */
static pid_t spawn(const struct trial *trial, int output)
{
	const char *workload[] = { "--", SELF, "test", "-w", "funcstat", "calls", NULL };
	const char *argv[MAX_WORDS] = { "perf" };
	char *words = strdup(trial->words);
	posix_spawn_file_actions_t actions;
	size_t nr = 1;
	pid_t pid;

	if (!words)
		return -1;
	for (char *rest = words; rest;)
		argv[nr++] = strsep(&rest, " ");
	/* Or the probes would be in every process. */
	if (!strstr(trial->words, PLACES_NO_PROBES) &&
	    !fst_feature__works(FST_FEATURE_FOLLOW_CHILDREN))
		argv[nr++] = "--no-inherit";
	memcpy(argv + nr, workload, sizeof(workload));

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	if (posix_spawn(&pid, SELF, &actions, NULL, (char **)argv, environ))
		pid = -1;
	posix_spawn_file_actions_destroy(&actions);
	free(words);
	return pid;
}

/* Returns whether the run succeeded. If not, `error` is its first error, if it gave one. */
static bool run_trial(const struct trial *trial, char *error, size_t size)
{
	char line[256];
	int ends[2], status;
	FILE *output;
	pid_t pid;

	*error = '\0';
	if (pipe2(ends, O_CLOEXEC))
		return false;
	pid = spawn(trial, ends[1]);
	close(ends[1]);
	output = fdopen(ends[0], "r");
	while (output && fgets(line, sizeof(line), output)) {
		if (!*error && !strncmp(line, ERROR_MARK, strlen(ERROR_MARK)))
			snprintf(error, size, "%.*s", (int)strcspn(line + strlen(ERROR_MARK), "\n"),
				 line + strlen(ERROR_MARK));
	}
	if (output)
		fclose(output);
	else
		close(ends[0]);
	return pid > 0 && waitpid(pid, &status, 0) == pid && !status;
}

/*
 * Only the real programs show whether they load, so this runs this perf on its built-in workloads.
 * It turns a feature's yes into a no, with the run's own error, if a run that rests on it fails.
 */
static void confirm_by_trials(enum fst_feature feature, struct fst_feature_status *status)
{
	static char remedy[320];
	char error[128];

	for (size_t i = 0; status->support == FST_SUPPORT_YES && i < FST_ARRAY_SIZE(trials); i++) {
		if (trials[i].feature != feature || run_trial(&trials[i], error, sizeof(error)))
			continue;
		status->support = FST_SUPPORT_NO;
		snprintf(status->detail, sizeof(status->detail), "a trial run failed%s%s",
			 *error ? ": " : "", error);
		snprintf(remedy, sizeof(remedy),
			 "for the cause, run 'perf %s -v perf test -w funcstat'", trials[i].words);
		status->remedy = remedy;
	}
}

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
			confirm_by_trials(i, &status);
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
