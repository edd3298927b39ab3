/* SPDX-License-Identifier: GPL-2.0 */
/* The report stage: from results, to text, CSV, JSON and HTML. */
#ifndef FST_REPORT_H
#define FST_REPORT_H

#include <stdio.h>

#include "funcstat/analyse/results.h"
#include "funcstat/base/output-file.h"
#include "funcstat/measure/event.h"

/* Of JSON reports. It rises only when a reader of the last format would be misled. */
#define FST_REPORT_FORMAT 1

struct fst_slowest_calls;

enum fst_format {
	FST_FORMAT_TEXT,
	FST_FORMAT_CSV,
	FST_FORMAT_JSON,
};

/* Fill in the options and zero the rest. Use one for all intervals and their summary. */
struct fst_report {
	FILE *out;
	enum fst_format format;
	const char *separator; /* -x */
	bool big_num; /* group digits, in text */
	bool metric_only;
	bool run_table; /* --table */
	bool interval_clear;
	bool no_csv_summary;
	bool shows_all; /* -v: whole names, every key and all that was left out */
	const char *(*syscall_name)(int number); /* may be NULL, or return that */
	bool hist;
	const char *hist_event; /* NULL for duration_time, or else the first event */

	/* What JSON tells a gate. The pointers may be NULL. */
	bool self;
	const struct fst_strings *options; /* others that change what the counts mean */
	const char *pairing; /* see struct fst_saved */
	bool has_status;
	int status; /* the command's */

	bool has_header;
	size_t nr_printed;
	size_t nr_intervals;
	uint64_t columns; /* a digest of the last heading of --metric-only */
	size_t nr_said;
	/* Digests of the latest warnings, so that intervals do not repeat them. */
	uint64_t said[256];
};

/* Refuses, with a message, options that these events or this format cannot serve. */
int fst_report__check(const struct fst_report *report, const struct fst_event *events,
		      size_t nr_events);

/*
 * Prints and flushes. Whole results that follow intervals are their summary. A write error is
 * logged and returned; the caller must ignore SIGPIPE to see a closed pipe as one.
 */
int fst_report__print(struct fst_report *report, const struct fst_results *results);

/* For JSON that other lines will come into: prints the first line now, from any results. */
int fst_report__print_header(struct fst_report *report, const struct fst_results *results);

/*
 * --html. Open the file before the command starts; an old page stays until the new is written, which
 * can be done once. The path must last until fst_output__close().
 */
int fst_page__open(struct fst_output *page, const char *path);
/* `slowest` may be NULL. */
int fst_page__write_results(struct fst_output *page, const struct fst_report *report,
			    const struct fst_results *results,
			    const struct fst_slowest_calls *slowest);

#endif
