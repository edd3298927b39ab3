// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/base/log.h"
#include "funcstat/base/progress.h"
#include "funcstat/report/printers.h"
#include "funcstat/report/view.h"

static int check_hist_event(const char *wanted, const struct fst_event *events, size_t nr_events)
{
	fst_auto_strings names = {};
	fst_auto_text *list = NULL;

	for (size_t i = 0; i < nr_events; i++) {
		bool is_supported = events[i].source != FST_SOURCE_NONE;

		if (fst_event__is_named(events[i].name, wanted))
			return is_supported ?
				       0 :
				       fst_error(
					       -EINVAL,
					       "--hist=%s: this machine does not support that event",
					       wanted);
		if (is_supported)
			fst_strings__add(&names, "%s", events[i].name);
	}
	list = fst_strings__join(&names, ", ");
	return fst_error(-EINVAL,
			 "--hist=%s: that event is not counted; add it with -e, or choose from %s",
			 wanted, list ?: "those that are");
}

int fst_report__check(const struct fst_report *report, const struct fst_event *events,
		      size_t nr_events)
{
	if (report->format == FST_FORMAT_CSV &&
	    (!report->separator || !*report->separator || strpbrk(report->separator, "\"\n")))
		return fst_error(-EINVAL,
				 "-x needs a separator with no quote or newline, as in -x,");
	if (!report->hist)
		return 0;
	if (report->format == FST_FORMAT_CSV)
		return fst_error(-EINVAL, "--hist cannot draw in CSV; leave out -x, or use -j, "
					  "whose rows hold their histograms");
	if (report->metric_only)
		return fst_error(-EINVAL, "--hist cannot be used with --metric-only");
	return report->hist_event ? check_hist_event(report->hist_event, events, nr_events) : 0;
}

static int print_for_people(struct fst_printer printer)
{
	/* Intervals and metrics have no row for the keys that would be folded. */
	bool folds = !printer.results->is_interval && !printer.report->metric_only;
	struct fst_view view;
	int err = fst_view__init(&view, printer.report, printer.results,
				 folds ? FST_MOST_KEYS_SHOWN : printer.results->nr_blocks);

	printer.results = &view.results;
	printer.width = fst_terminal__width(printer.report->out);
	if (!err)
		err = printer.report->metric_only ? fst_print__metrics_only(&printer) :
						    fst_print__text(&printer);
	fst_view__exit(&view);
	return err;
}

int fst_report__print(struct fst_report *report, const struct fst_results *results)
{
	struct fst_printer printer = { .report = report, .results = results };
	struct fst_buffer buffer;
	int err;

	fst_progress__clear();
	err = fst_buffer__open(&buffer);
	if (err)
		return err;
	printer.out = buffer.out;
	if (report->interval_clear && results->is_interval && report->format == FST_FORMAT_TEXT) {
		fputs("\033[H\033[2J", printer.out);
		memset(report->said, 0, sizeof(report->said));
	}
	if (report->format == FST_FORMAT_TEXT)
		err = print_for_people(printer);
	else if (report->metric_only)
		err = fst_print__metrics_only(&printer);
	else if (report->format == FST_FORMAT_JSON)
		err = fst_print__json(&printer);
	else
		err = fst_print__csv(&printer);
	report->nr_printed++;
	report->nr_intervals += results->is_interval;
	return fst_buffer__send(&buffer, report->out, err);
}

int fst_report__print_header(struct fst_report *report, const struct fst_results *results)
{
	struct fst_buffer buffer;
	int err = fst_buffer__open(&buffer);

	if (err)
		return err;
	if (report->format == FST_FORMAT_JSON)
		fst_print__json_header(&(struct fst_printer){ buffer.out, report, results, 0 });
	return fst_buffer__send(&buffer, report->out, 0);
}
