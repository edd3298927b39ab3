// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/stat.h"

#include "funcstat/base/log.h"
#include "funcstat/glue/drill/run-record.h"
#include "funcstat/glue/stat/print.h"
#include "funcstat/glue/stat/stat.h"

#define MAX_OWN_ARGUMENTS 20
#define SECONDS "2" /* for a target that has no end */

static size_t count(const char **argv)
{
	size_t nr = 0;

	while (argv[nr])
		nr++;
	return nr;
}

static const char **build_argv(const struct fst_stat *stat, const char *path, bool with_callers)
{
	static const char *timer[] = { "sleep", SECONDS, NULL };
	static const char *const start[] = { "/proc/self/exe",	   "record",	     "--quiet",
					     "--no-buildid-cache", "--no-bpf-event", "-o" };
	const struct fst_scope *scope = &stat->scope;
	const char **command = scope->argv ?: timer;
	const char **argv = calloc(MAX_OWN_ARGUMENTS + count(command), sizeof(*argv)), **next;

	if (!argv)
		return NULL;
	next = mempcpy(argv, start, sizeof(start));
	*next++ = path;
	/* Few programs keep frame pointers. Each sample then holds a stack, so take fewer. */
	if (with_callers) {
		*next++ = "--call-graph=dwarf";
		*next++ = "--freq=499";
	}
	if (stat->config->no_inherit)
		*next++ = "--no-inherit";
	if (fst_scope__option(scope))
		*next++ = fst_scope__option(scope);
	if (fst_scope__option(scope) && scope->text)
		*next++ = scope->text;
	*next++ = "--";
	memcpy(next, command, count(command) * sizeof(*command));
	return argv;
}

static void announce(const struct fst_scope *scope)
{
	struct stat input;

	if (!scope->argv) {
		fst_notice("Recording for " SECONDS
			   " seconds to find the hottest functions, then measuring them.");
		return;
	}
	fst_notice("The command runs twice: to find its hottest functions, then to measure them. "
		   "--input saves the first run.");
	if (!fstat(STDIN_FILENO, &input) && S_ISFIFO(input.st_mode))
		fst_notice(
			"Standard input is a pipe: what the first run reads, the second does not get.");
}

static int record(struct fst_stat *stat, const char **argv)
{
	off_t input_at = lseek(STDIN_FILENO, 0, SEEK_CUR);
	int err = fst_workload__run(&stat->command, &stat->launcher, argv);

	stat->command.name = "perf record";
	if (err || stat->launcher.stop_signal)
		return err;
	if (input_at >= 0)
		lseek(STDIN_FILENO, input_at, SEEK_SET);
	/* perf record passes its command's status on. */
	if (fst_workload__exit_status(&stat->command))
		fst_notice("The recorded run ended with status %d.",
			   fst_workload__exit_status(&stat->command));
	err = fst_stat__between_runs(stat);
	stat->command = (struct fst_workload){};
	return err;
}

int fst_drill__run_record(struct fst_stat *stat, const char *path, bool with_callers)
{
	const char **argv;
	int err;

	if (stat->scope.nr_cgroups)
		return fst_error(-EINVAL,
				 "for cgroups, run perf record -G first, and give --input");
	err = fst_resolver__check_command(stat->setup.resolver);
	if (!err)
		err = fst_stat__open_outputs(stat);
	if (err)
		return err;
	argv = build_argv(stat, path, with_callers);
	if (!argv)
		return fst_error(-ENOMEM, "out of memory");
	announce(&stat->scope);
	err = record(stat, argv);
	free(argv);
	return err;
}
