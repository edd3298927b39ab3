// SPDX-License-Identifier: GPL-2.0
/* perf funcstat diff */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include <linux/compiler.h>
#include <subcmd/parse-options.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/diff/compare.h"
#include "funcstat/glue/diff.h"

enum diff_status {
	DIFF_PASSED,
	DIFF_REGRESSED,
	DIFF_BAD_INPUT,
};

struct diff_request {
	struct fst_limit *limits;
	size_t nr_limits;
	bool is_bad;
	bool json;
	const char *html;
};

static int add_limit(const struct option *option, const char *text, int unset __maybe_unused)
{
	struct diff_request *request = option->value;
	struct fst_limit *limit = fst_array__push(request->limits, request->nr_limits);

	/* Left to the parser, a bad value would end in its status and not in ours. */
	request->is_bad |= !limit || fst_limit__parse(text ?: "", limit);
	return 0;
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int write_page(const char *path, const struct fst_comparison *comparison)
{
	struct fst_output page;
	int err;

	if (is_same_file(path, comparison->sides[FST_OLD]->path) ||
	    is_same_file(path, comparison->sides[FST_NEW]->path))
		return fst_error(-EINVAL, "--html would overwrite the report %s", path);
	err = fst_page__open(&page, path) ?: fst_page__write_comparison(&page, comparison);
	fst_output__close(&page);
	return err;
}

static enum diff_status compare(const struct diff_request *request, const char **paths)
{
	struct fst_comparison *comparison = NULL;
	struct fst_saved *old = NULL, *new = NULL;
	enum diff_status status = DIFF_BAD_INPUT;

	if (!fst_saved__read(paths[FST_OLD], &old) && !fst_saved__read(paths[FST_NEW], &new) &&
	    !fst_comparison__new(old, new, request->limits, request->nr_limits, &comparison) &&
	    !(request->html && write_page(request->html, comparison)) &&
	    !fst_comparison__print(comparison, stdout,
				   request->json ? FST_FORMAT_JSON : FST_FORMAT_TEXT))
		status = comparison->nr_failures ? DIFF_REGRESSED : DIFF_PASSED;
	fst_comparison__delete(comparison);
	fst_saved__delete(old);
	fst_saved__delete(new);
	return status;
}

int fst_cmd_diff(int argc, const char **argv)
{
	const char *const usage[] = { "perf funcstat diff [<options>] OLD NEW", NULL };
	struct diff_request request = {};
	const struct option options[] = {
		OPT_CALLBACK(0, "fail-above", &request, "[EVENT=]PCT",
			     "exit with 1 if a mean per call rose by more than PCT, beyond noise",
			     add_limit),
		OPT_BOOLEAN('j', "json-output", &request.json, "print JSON lines"),
		OPT_STRING(0, "html", &request.html, "file", "also write a page with histograms"),
		OPT_END(),
	};
	enum diff_status status = DIFF_BAD_INPUT;

	setlocale(LC_ALL, "");
	signal(SIGPIPE, SIG_IGN);
	if (parse_options(argc, argv, options, usage, 0) != FST_NR_SIDES)
		fst_log(FST_LOG_ERROR, "diff needs two reports of perf stat -j -f: %s", usage[0]);
	else if (!request.is_bad)
		status = compare(&request, argv);
	for (size_t i = 0; i < request.nr_limits; i++)
		free(request.limits[i].event);
	free(request.limits);
	return status;
}
