// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "util/debug.h"

#include "funcstat/base/log.h"
#include "funcstat/calls/slowest.h"
#include "funcstat/glue/stat/state.h"
#include "funcstat/report/calls.h"
#include "funcstat/report/format.h"

/* Limits the reading of a busy ring buffer, so that timers and signals are still served. */
#define BATCHES_PER_TURN 4

struct sink {
	const char *path; /* for messages */
	FILE *file; /* NULL if it was not asked for, or has failed */
	struct fst_buffer buffer;
};

struct fst_single_calls {
	struct fst_stat *stat;
	struct fst_results *blank; /* for the events' names and units, and the JSON header */
	struct fst_call_reader *reader;
	struct fst_slowest *slowest;
	struct fst_slowest_calls ranked; /* once the runs are over */
	struct fst_call_format format; /* the report's */
	struct fst_call_format stream_format;
	struct sink stream;
	struct sink trace_file;
	struct fst_trace trace;
	uint64_t dropped;
	bool has_begun;
	int err;
};

static void choose_formats(struct fst_single_calls *calls, const char *path)
{
	const struct fst_report *report = &calls->stat->report;
	struct fst_call_format *stream = &calls->stream_format;
	const char *suffix = strrchr(path, '.') ?: "";

	*stream = calls->format = (struct fst_call_format){
		.format = report->format,
		.separator = report->separator ?: ",",
		.big_num = report->big_num,
		.by_cgroup = calls->blank->by_cgroup,
		.has_whole_names = report->shows_all,
		.events = calls->blank->events,
		.nr_events = calls->blank->nr_events,
	};
	if (!strcmp(suffix, ".csv"))
		stream->format = FST_FORMAT_CSV;
	else if (!strcmp(suffix, ".json") || !strcmp(suffix, ".jsonl"))
		stream->format = FST_FORMAT_JSON;
	else if (!strcmp(suffix, ".txt"))
		stream->format = FST_FORMAT_TEXT;
}

int fst_single_calls__new(struct fst_stat *stat, struct fst_single_calls **result)
{
	const struct fst_stat_request *request = stat->request;
	struct fst_single_calls *calls;
	struct fst_totals *totals = NULL;
	int err;

	if (!fst_stat_request__has_single_calls(request))
		return 0;
	calls = *result = calloc(1, sizeof(*calls));
	if (!calls)
		return fst_error(-ENOMEM, "out of memory");
	calls->stat = stat;
	err = fst_call_reader__new(stat->setup.session, &calls->reader);
	err = err ?: fst_session__read(stat->setup.session, &totals);
	err = err   ?:
		      fst_analyse(&stat->subject, &(struct fst_run){ .totals = totals },
				  &calls->blank);
	fst_totals__delete(totals);
	if (err)
		return err;
	choose_formats(calls, request->per_call_file ?: "");
	calls->stream = (struct sink){ stat->per_call_output.path, stat->per_call_output.file, {} };
	calls->trace_file = (struct sink){ stat->trace_output.path, stat->trace_output.file, {} };
	if (request->per_call && !request->per_call_file)
		calls->stream.file = stat->output.file;
	return request->nr_slowest ? fst_slowest__new(calls->reader, &calls->slowest) : 0;
}

void fst_single_calls__delete(struct fst_single_calls *calls)
{
	if (!calls)
		return;
	free(calls->ranked.items);
	fst_slowest__delete(calls->slowest);
	fst_call_reader__delete(calls->reader);
	fst_results__delete(calls->blank);
	free(calls);
}

static void fail_sink(struct fst_single_calls *calls, struct sink *sink, int err)
{
	sink->file = NULL;
	calls->err = err;
}

/* Returns where to write, or NULL. */
static FILE *open_buffer(struct fst_single_calls *calls, struct sink *sink)
{
	if (sink->file && fst_buffer__open(&sink->buffer))
		fail_sink(calls, sink, -ENOMEM);
	sink->buffer.name = sink->path;
	return sink->file ? sink->buffer.out : NULL;
}

static void send_buffer(struct fst_single_calls *calls, struct sink *sink)
{
	if (sink->file && fst_buffer__send(&sink->buffer, sink->file, 0))
		fail_sink(calls, sink, -EIO);
}

int fst_single_calls__follow(struct fst_single_calls *calls)
{
	const struct fst_scope *scope;

	if (!calls || !calls->slowest)
		return 0;
	scope = &calls->stat->scope;
	if (scope->kind == FST_WATCHED_COMMAND)
		return fst_slowest__follow(calls->slowest, &calls->stat->command.pid, 1);
	return calls->has_begun ? 0 :
				  fst_slowest__follow(calls->slowest, scope->pids, scope->nr_pids);
}

int fst_single_calls__begin(struct fst_single_calls *calls)
{
	FILE *out;
	int err;

	if (!calls || calls->has_begun)
		return 0;
	calls->has_begun = true;
	err = fst_output__begin(&calls->stat->per_call_output, false) ?:
		      fst_output__begin(&calls->stat->trace_output, false);
	if (!err && calls->stream.file == calls->stat->output.file && !quiet)
		err = fst_report__print_header(&calls->stat->report, calls->blank);
	if ((out = open_buffer(calls, &calls->stream)))
		fst_calls__put_titles(out, &calls->stream_format);
	if ((out = open_buffer(calls, &calls->trace_file)))
		fst_trace__begin(out);
	send_buffer(calls, &calls->stream);
	send_buffer(calls, &calls->trace_file);
	return err;
}

int fst_single_calls__fd(const struct fst_single_calls *calls)
{
	return calls ? fst_call_reader__fd(calls->reader) : -1;
}

static struct fst_named_call name_call(const struct fst_single_calls *calls,
				       const struct fst_call *call, const struct fst_identity *id)
{
	const struct fst_context *context = &calls->stat->setup.plan->contexts[call->context];

	return (struct fst_named_call){
		.call = call,
		.function = fst_context__name(context),
		.object = fst_context__object_name(context),
		.function_key = context->function ? context->function->key : NULL,
		.id = id,
	};
}

static void put_call(const struct fst_call *call, const struct fst_identity *id, void *data)
{
	struct fst_single_calls *calls = data;
	struct fst_named_call named = name_call(calls, call, id);

	if (calls->stream.file)
		fst_calls__put(calls->stream.buffer.out, &calls->stream_format, &named);
	if (calls->trace_file.file)
		fst_trace__put(&calls->trace, calls->trace_file.buffer.out, &calls->format, &named);
}

/* Returns whether there was anything to read. */
static bool stream_batch(struct fst_single_calls *calls)
{
	int nr;

	open_buffer(calls, &calls->stream);
	open_buffer(calls, &calls->trace_file);
	nr = fst_call_reader__read(calls->reader, put_call, calls);
	send_buffer(calls, &calls->stream);
	send_buffer(calls, &calls->trace_file);
	return nr > 0;
}

void fst_single_calls__serve(struct fst_single_calls *calls)
{
	if (!calls)
		return;
	for (int i = 0; i < BATCHES_PER_TURN && stream_batch(calls); i++)
		;
	if (calls->slowest)
		fst_slowest__update(calls->slowest);
}

void fst_single_calls__end_run(struct fst_single_calls *calls)
{
	uint64_t dropped;
	FILE *out;

	if (!calls || !calls->has_begun)
		return;
	while (stream_batch(calls))
		;
	fst_single_calls__serve(calls);
	dropped = fst_call_reader__dropped(calls->reader);
	calls->dropped += dropped;
	if (dropped && (out = open_buffer(calls, &calls->stream))) {
		fst_calls__put_dropped(out, &calls->stream_format, dropped);
		send_buffer(calls, &calls->stream);
	}
}

int fst_single_calls__slowest(struct fst_single_calls *calls,
			      const struct fst_slowest_calls **slowest)
{
	struct fst_slowest_calls *ranked = calls && calls->slowest ? &calls->ranked : NULL;
	struct fst_slow_entry **entries;
	int is_certain;
	size_t nr;

	*slowest = ranked;
	if (!ranked || ranked->items)
		return 0;
	nr = calls->stat->request->nr_slowest;
	*ranked = (struct fst_slowest_calls){ &calls->format,
					      .items = calloc(nr, sizeof(*ranked->items)) };
	if (!ranked->items)
		return fst_error(-ENOMEM, "out of memory");
	is_certain = fst_slowest__finish(calls->slowest, &entries, &nr);
	if (is_certain < 0)
		return is_certain;
	for (size_t i = 0; i < nr; i++) {
		ranked->items[i] = name_call(calls, &entries[i]->copy.call, &entries[i]->id);
		ranked->items[i].callers = &entries[i]->callers;
		ranked->items[i].sleep = &entries[i]->copy.sleep;
		ranked->items[i].sleep_callers = &entries[i]->sleep_callers;
	}
	ranked->nr = nr;
	ranked->rank_event =
		&calls->format.events[calls->stat->setup.session_options.single.rank_event];
	ranked->is_certain = is_certain;
	return 0;
}

static int print_slowest(struct fst_single_calls *calls)
{
	const struct fst_slowest_calls *slowest;
	struct fst_buffer buffer;
	int err = fst_single_calls__slowest(calls, &slowest) ?: fst_buffer__open(&buffer);

	if (err)
		return err;
	fst_calls__put_slowest(buffer.out, slowest);
	return fst_buffer__send(&buffer, calls->stat->output.file, 0);
}

int fst_single_calls__finish(struct fst_single_calls *calls)
{
	FILE *out;
	int err = 0;

	if (!calls || !calls->has_begun)
		return 0;
	if ((out = open_buffer(calls, &calls->trace_file)))
		fst_trace__end(out, calls->dropped);
	send_buffer(calls, &calls->trace_file);
	if (calls->slowest && !quiet)
		err = print_slowest(calls);
	return err ?: calls->err;
}
