// SPDX-License-Identifier: GPL-2.0
/* --trace-json: each call as a complete event of Chrome's trace format, which Perfetto opens. */
#include <inttypes.h>
#include <string.h>

#include "funcstat/base/array.h"
#include "funcstat/report/calls.h"
#include "funcstat/report/format.h"

/* Above any thread's id. The idle tasks all have id 0, so each CPU gets a track of its own. */
#define FIRST_CPU_TRACK (1U << 23)

static void put_microseconds(FILE *out, const char *key, uint64_t ns)
{
	fprintf(out, ", \"%s\" : %" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void begin_event(FILE *out, const char *phase, const char *name,
			const struct fst_call_start *thread)
{
	fprintf(out, ",\n{\"ph\" : \"%s\", \"pid\" : %u, \"tid\" : %u", phase, thread->pid,
		thread->tid);
	fst_put__json_text(out, "name", name);
}

static void name_thread(struct fst_trace *trace, FILE *out, const struct fst_call_start *thread)
{
	struct fst_call_start *named = &trace->named[thread->tid % FST_ARRAY_SIZE(trace->named)];

	if (named->tid == thread->tid && !strcmp(named->comm, thread->comm))
		return;
	*named = *thread;
	for (int whole = 0; whole <= (thread->pid == thread->tid); whole++) {
		begin_event(out, "M", whole ? "process_name" : "thread_name", thread);
		fputs(", \"args\" : {\"name\" : ", out);
		fst_put__json(out, thread->comm);
		fputs("}}", out);
	}
}

/* With a first event here, every other can bring its own comma. */
void fst_trace__begin(FILE *out)
{
	fputs("{\"displayTimeUnit\" : \"ns\", \"traceEvents\" : [\n"
	      "{\"ph\" : \"M\", \"pid\" : 0, \"tid\" : 0, \"name\" : \"process_name\", "
	      "\"args\" : {\"name\" : \"CPUs\"}}",
	      out);
}

void fst_trace__put(struct fst_trace *trace, FILE *out, const struct fst_call_format *format,
		    const struct fst_named_call *named)
{
	const struct fst_call *call = named->call;
	struct fst_call_start thread = call->start;

	thread.comm[sizeof(thread.comm) - 1] = '\0';
	if (!thread.tid)
		thread.tid = FIRST_CPU_TRACK + call->start_cpu;
	name_thread(trace, out, &thread);
	begin_event(out, "X", named->function, &thread);
	fst_put__json_text(out, "cat", named->object);
	put_microseconds(out, "ts", call->start.time);
	put_microseconds(out, "dur", call->end_time - call->start.time);
	fprintf(out, ", \"args\" : {\"end\" : \"%s\", \"start-cpu\" : %d", fst_call__end(call),
		call->start_cpu);
	if (call->end_cpu >= 0)
		fprintf(out, ", \"end-cpu\" : %d", call->end_cpu);
	if (named->key)
		fst_put__json_text(out, "key", named->key);
	fputs(", \"values\" : ", out);
	fst_call__put_json_values(out, format, call);
	fputs("}}", out);
}

void fst_trace__end(FILE *out, uint64_t dropped)
{
	fprintf(out, "\n], \"otherData\" : {\"records-dropped\" : %" PRIu64 "}}\n", dropped);
}
