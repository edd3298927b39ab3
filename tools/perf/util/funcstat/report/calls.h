/* SPDX-License-Identifier: GPL-2.0 */
/* Single calls: as lines of text, CSV or JSON, as a list of the slowest, and as trace events. */
#ifndef FST_CALLS_H
#define FST_CALLS_H

#include "funcstat/calls/unwind.h"
#include "funcstat/report/report.h"
#include "single.h"

struct fst_named_call {
	const struct fst_call *call;
	const char *function;
	const char *object;
	const char *function_key; /* what tells it from a namesake, or NULL */
	const struct fst_identity *id;
	/* Of one of the slowest; else NULL. */
	const struct fst_callers *callers;
	const struct fst_sleep *sleep;
	const struct fst_callers *sleep_callers;
};

/* Events that the machine lacks are left out. */
struct fst_call_format {
	enum fst_format format;
	const char *separator;
	bool big_num;
	bool by_cgroup;
	bool has_whole_names; /* in text too */
	const struct fst_quantity *events;
	size_t nr_events;
};

void fst_calls__put_titles(FILE *out, const struct fst_call_format *format);
void fst_calls__put(FILE *out, const struct fst_call_format *format,
		    const struct fst_named_call *call);
void fst_calls__put_dropped(FILE *out, const struct fst_call_format *format, uint64_t dropped);

struct fst_slowest_calls {
	const struct fst_call_format *format;
	struct fst_named_call *items; /* in order */
	size_t nr;
	const struct fst_quantity *rank_event;
	bool is_certain; /* or slower ones may be missing */
};

void fst_calls__put_slowest(FILE *out, const struct fst_slowest_calls *slowest);
/* A section of a page. */
int fst_calls__put_slowest_html(FILE *out, const struct fst_slowest_calls *slowest);

/* Chrome's trace events. All zeros is a trace that has not begun. */
struct fst_trace {
	struct fst_call_start named[256]; /* recent threads, whose names have been written */
};

void fst_trace__begin(FILE *out);
void fst_trace__put(struct fst_trace *trace, FILE *out, const struct fst_call_format *format,
		    const struct fst_named_call *call);
void fst_trace__end(FILE *out, uint64_t dropped);

#endif
