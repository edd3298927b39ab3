// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <spawn.h>
#include <stdio.h>
#include <subcmd/parse-options.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/glue/stat/state.h"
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
	{ FST_FEATURE_UPROBES, "stat --user-probe=uprobe -f fst_workload_tail" },
	{ FST_FEATURE_UPROBES,
	  "stat --user-probe=uprobe " PLACES_NO_PROBES " -f fst_workload_tail" },
	{ FST_FEATURE_UPROBES, "stat --user-probe=uprobe -n -f fst_workload_tail" },
	{ FST_FEATURE_UPROBES,
	  "stat --no-inherit --self --per-thread --max-calls 9 --slowest 1 --per-call "
	  "-f fst_workload_tail --start fst_workload_block --stop fst_workload_block%return" },
	{ FST_FEATURE_KPROBES, "stat --kernel-probe=kprobe --slowest 1 -f kernel:sys_getrusage" },
	{ FST_FEATURE_FENTRY, "stat --kernel-probe=fentry --slowest 1 -f kernel:sys_getrusage" },
	{ FST_FEATURE_OVERFLOW_FILTER, "record -e cpu-clock,page-faults -BN -o /dev/null "
				       "--start task:task_rename --stop task:task_rename" },
};

/* Measures the program, or else the built-in workload. Returns the pid, or -1. */
static pid_t spawn(const struct trial *trial, const char *program, int output)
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
	if (program)
		argv[nr] = program;
	else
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

/* Returns whether the run succeeded. Sets *printed to a new string, or leaves it NULL. */
static bool run_trial(const struct trial *trial, const char *program, char **printed)
{
	int ends[2], status;
	size_t size = 0;
	FILE *output;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return false;
	pid = spawn(trial, program, ends[1]);
	close(ends[1]);
	output = fdopen(ends[0], "r");
	if (output && getdelim(printed, &size, '\0', output) < 0 && *printed)
		**printed = '\0';
	if (output)
		fclose(output);
	else
		close(ends[0]);
	return pid > 0 && waitpid(pid, &status, 0) == pid && !status;
}

/* Gives what the run printed after `mark`, up to one of `ends`, as the cause. */
static void blame_trial(struct fst_feature_status *status, const char *what, const char *printed,
			const char *mark, const char *ends)
{
	const char *found = printed ? strstr(printed, mark) : NULL;
	const char *cause = found ? found + strlen(mark) : "";

	status->support = FST_SUPPORT_NO;
	snprintf(status->detail, sizeof(status->detail), "a trial run %s%s%.*s", what,
		 *cause ? ": " : "", (int)strcspn(cause, ends), cause);
}

/*
 * Only the real programs show whether they load, so this runs this perf on its built-in workloads.
 * It turns a feature's yes into a no, with the run's own error, if a run that rests on it fails.
 */
static void confirm_by_trials(enum fst_feature feature, struct fst_feature_status *status)
{
	static char remedy[320];

	for (size_t i = 0; status->support == FST_SUPPORT_YES && i < FST_ARRAY_SIZE(trials); i++) {
		fst_auto_text *printed = NULL;

		if (trials[i].feature != feature || run_trial(&trials[i], NULL, &printed))
			continue;
		blame_trial(status, "failed", printed, ERROR_MARK, "\n");
		snprintf(remedy, sizeof(remedy),
			 "for the cause, run 'perf %s -v perf test -w funcstat'", trials[i].words);
		status->remedy = remedy;
	}
}

/* perf itself can lock its memory, and so is never patched. The C library is a program too. */
static void try_patches(struct fst_feature_status *status)
{
	struct trial trial = { .words = "stat -j --user-probe=patch -e duration_time -f _exit" };
	fst_auto_text *printed = NULL;
	Dl_info libc;

	if (!dladdr(gnu_get_libc_version(), &libc) || access(libc.dli_fname, X_OK)) {
		snprintf(status->detail, sizeof(status->detail), "but there was no program to try");
		return;
	}
	status->remedy = "for the cause, measure a command with --user-probe=patch -v";
	if (!run_trial(&trial, libc.dli_fname, &printed))
		blame_trial(status, "failed", printed, ERROR_MARK, "\n");
	else if (!printed || !strstr(printed, "\"probe\" : \"patch\""))
		blame_trial(status, "got uprobes", printed, "because ", ";\"\n");
}

/* They rest on uprobes, which hold a process until it has been patched. */
static struct fst_feature_status find_patches(enum fst_support uprobes, bool tries)
{
	const char *obstacle = fst_patches__obstacle_in_machine(true);
	struct fst_feature_status status = {
		.name = "patches",
		.support = FST_SUPPORT_NO,
		.cost = "user functions get uprobes, which add microseconds to each call",
		.remedy =
			"use pages of 4 KB, and tsc or arch_sys_counter as the kernel's clock source",
	};

	if (!obstacle && uprobes != FST_SUPPORT_YES) {
		obstacle = "they need uprobes";
		status.support = uprobes;
		status.remedy = "see uprobes, above";
	} else if (!obstacle && !fst_feature__works(FST_FEATURE_FOLLOW_CHILDREN)) {
		obstacle = "not by default, since the loader of every process would be probed";
		status.remedy = "use Linux 6.12 or later, or --user-probe=patch";
	}
	if (obstacle)
		snprintf(status.detail, sizeof(status.detail), "%s", obstacle);
	else
		status.support = FST_SUPPORT_YES;
	if (!obstacle && tries)
		try_patches(&status);
	return status;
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
		if (i == FST_FEATURE_UPROBES) {
			status = find_patches(status.support, usable && !features_only);
			print_feature(&status);
		}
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
