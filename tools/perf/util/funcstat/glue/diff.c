// SPDX-License-Identifier: GPL-2.0
/* perf funcstat diff */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include <linux/compiler.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/diff.h"

int fst_diff_request__add_limit(const struct option *option, const char *text,
				int unset __maybe_unused)
{
	struct fst_diff_request *request = option->value;
	struct fst_limit *limit = fst_array__push(request->limits, request->nr_limits);

	/* Left to the parser, a bad value would end in its status and not in ours. */
	request->is_bad |= !limit || fst_limit__parse(text ?: "", limit);
	return 0;
}

int fst_diff_request__check(const struct fst_diff_request *request)
{
	if (request->is_bad)
		return -EINVAL;
	if (request->json && request->markdown)
		return fst_error(-EINVAL, "-j and --markdown cannot be used together");
	if (request->strict && !request->nr_limits)
		return fst_error(-EINVAL, "--strict needs a limit: give --fail-above");
	return 0;
}

static int print(const struct fst_diff_request *request, const struct fst_comparison *comparison,
		 FILE *out)
{
	if (request->json)
		return fst_comparison__print_json(comparison, out);
	return request->markdown ? fst_comparison__print_markdown(comparison, out) :
				   fst_comparison__print_text(comparison, out);
}

enum fst_gate_status fst_diff_request__conclude(const struct fst_diff_request *request,
						const struct fst_comparison *comparison, FILE *out,
						struct fst_output *page)
{
	if ((page->file && fst_page__write_comparison(page, comparison)) ||
	    (out && print(request, comparison, out)))
		return FST_GATE_BAD_INPUT;
	if (comparison->outcome == FST_VANISHED && fst_comparison__refuse_vanished(comparison))
		return FST_GATE_BAD_INPUT;
	if (comparison->outcome == FST_INCONCLUSIVE && request->strict)
		return FST_GATE_INCONCLUSIVE;
	return comparison->outcome == FST_REGRESSED ? FST_GATE_REGRESSED : FST_GATE_PASSED;
}

void fst_diff_request__exit(struct fst_diff_request *request)
{
	for (size_t i = 0; i < request->nr_limits; i++)
		free(request->limits[i].event);
	free(request->limits);
}

bool fst_path__is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return !stat(one, &a) && !stat(other, &b) && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int open_page(struct fst_output *page, const char *path, const char **reports)
{
	if (fst_path__is_same_file(path, reports[FST_OLD]) ||
	    fst_path__is_same_file(path, reports[FST_NEW]))
		return fst_error(-EINVAL, "--html would overwrite the report %s", path);
	return fst_page__open(page, path);
}

static enum fst_gate_status compare(const struct fst_diff_request *request, const char **paths,
				    const char *html)
{
	enum fst_gate_status status = FST_GATE_BAD_INPUT;
	struct fst_comparison *comparison = NULL;
	struct fst_saved *old = NULL, *new = NULL;
	struct fst_output page = {};

	if (!fst_saved__read(paths[FST_OLD], &old) && !fst_saved__read(paths[FST_NEW], &new) &&
	    !fst_comparison__new(old, new, request->limits, request->nr_limits, &comparison) &&
	    !(html && open_page(&page, html, paths)))
		status = fst_diff_request__conclude(request, comparison, stdout, &page);
	fst_output__close(&page);
	fst_comparison__delete(comparison);
	fst_saved__delete(old);
	fst_saved__delete(new);
	return status;
}

int fst_cmd_diff(int argc, const char **argv)
{
	const char *const usage[] = { "perf funcstat diff [<options>] OLD NEW", NULL };
	struct fst_diff_request request = {};
	const char *html = NULL;
	const struct option options[] = {
		FST_DIFF_OPTIONS(&request),
		OPT_BOOLEAN(0, "strict", &request.strict,
			    "exit with 3 if the noise is too great to tell"),
		OPT_BOOLEAN('j', "json-output", &request.json, "print JSON lines"),
		OPT_STRING(0, "html", &html, "file", "also write a page with histograms"),
		OPT_END(),
	};
	enum fst_gate_status status = FST_GATE_BAD_INPUT;

	setlocale(LC_ALL, "");
	signal(SIGPIPE, SIG_IGN);
	if (parse_options(argc, argv, options, usage, 0) != FST_NR_SIDES)
		fst_log(FST_LOG_ERROR, "diff needs two reports of perf stat -j -f: %s", usage[0]);
	else if (!fst_diff_request__check(&request))
		status = compare(&request, argv, html);
	fst_diff_request__exit(&request);
	return status;
}
