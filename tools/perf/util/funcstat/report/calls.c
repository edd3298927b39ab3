// SPDX-License-Identifier: GPL-2.0
/* --per-call, --slowest, and --trace-json: Chrome's trace format, which Perfetto opens. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/report/abridge.h"
#include "funcstat/report/calls.h"
#include "funcstat/report/printers.h"
#include "tally.h"

#define TIME_WIDTH 17
#define THREAD_WIDTH 23
#define CPU_WIDTH 7
#define VALUE_WIDTH 10
#define NO_STACK "the call had not ended, or its stack could not be read"
#define CUT_STACK "the outer callers are unknown"
#define UNCERTAIN "slower calls may be missing, because many ended at the same moment"
/* Above any thread's id. The idle tasks all have id 0, so each CPU gets a track of its own. */
#define FIRST_CPU_TRACK (1U << 23)

#define for_each_shown(format, e)                        \
	for (size_t e = 0; e < (format)->nr_events; e++) \
		if ((format)->events[e].source != FST_SOURCE_NONE)

static const char *end_of(const struct fst_call *call)
{
	if (call->end == FST_CALLS_RETURNED)
		return "returned";
	return call->end == FST_CALLS_UNWOUND ? "unwound" : "unfinished";
}

static struct fst_number_text comm_of(const struct fst_call *call)
{
	struct fst_number_text comm;

	snprintf(comm.text, sizeof(call->start.comm), "%.15s", call->start.comm);
	return comm;
}

/* Unlike a block's, it gives a cgroup in place of the function's own key. */
static const char *key_of(const struct fst_named_call *named, struct fst_name_buffer *buffer)
{
	const char *cgroup = named->id->cgroup;

	return fst_identity__key(named->id, cgroup ? NULL : named->function_key, cgroup, buffer);
}

static bool is_scaled(const struct fst_call *call, size_t e)
{
	return call->values[e] != FST_VALUE_UNKNOWN && (call->scaled[e / 64] >> e % 64 & 1);
}

/* In the unit of the event's row of the report. */
static double value_of(const struct fst_call_format *format, const struct fst_call *call, size_t e)
{
	return call->values[e] == FST_VALUE_UNKNOWN ?
		       NAN :
		       (double)call->values[e] * format->events[e].scale;
}

static int value_width(const struct fst_quantity *event)
{
	return MAX(fst_text__width(fst_quantity__short_name(event)), VALUE_WIDTH);
}

static void put_name(FILE *out, const struct fst_call_format *format, const char *name)
{
	bool is_whole = format->has_whole_names || format->format != FST_FORMAT_TEXT;
	fst_auto_text *brief = is_whole ? NULL : fst_name__abridge(name, FST_NAME_WIDTH);

	fst_put__text(out, brief ?: name);
}

static void put_text_titles(FILE *out, const struct fst_call_format *format)
{
	fprintf(out, "#%*s  %-*s %*s", TIME_WIDTH - 1, "time", THREAD_WIDTH, "thread", CPU_WIDTH,
		"cpu");
	for_each_shown(format, e)
		fprintf(out, "  %*s", value_width(&format->events[e]),
			fst_quantity__short_name(&format->events[e]));
	fputs("  function\n", out);
}

static void put_text(FILE *out, const struct fst_call_format *format,
		     const struct fst_named_call *named)
{
	const struct fst_call *call = named->call;
	struct fst_name_buffer buffer;
	const char *key = key_of(named, &buffer);
	char text[80];
	int width;

	fprintf(out, "%*s  ", TIME_WIDTH, fst_format__timestamp(call->start.time).text);
	width = fst_put__text(out, comm_of(call).text);
	width += fprintf(out, "-%u", call->start.tid);
	if (call->end_cpu < 0 || call->end_cpu == call->start_cpu)
		snprintf(text, sizeof(text), "%d", call->start_cpu);
	else
		snprintf(text, sizeof(text), "%d>%d", call->start_cpu, call->end_cpu);
	fprintf(out, "%*s %*s", MAX(THREAD_WIDTH - width, 0), "", CPU_WIDTH, text);
	for_each_shown(format, e) {
		const struct fst_quantity *event = &format->events[e];

		snprintf(text, sizeof(text), "%s%s", is_scaled(call, e) ? "~" : "",
			 fst_format__amount(event, (double)call->values[e], format->big_num).text);
		fprintf(out, "  %*s", value_width(event),
			call->values[e] == FST_VALUE_UNKNOWN ? "<not counted>" : text);
	}
	fputs("  ", out);
	put_name(out, format, named->function);
	if (key && named->id->cgroup && fst_identity__has_keys(named->id))
		fst_put__textf(out, " [%s" FST_BEFORE_CGROUP "%s]", key, named->id->cgroup);
	else if (key)
		fst_put__textf(out, " [%s]", key);
	if (call->end != FST_CALLS_RETURNED)
		fprintf(out, " (%s)", end_of(call));
	fputc('\n', out);
}

/* "function (object) file:line", with the address for a function that has no name. */
static void put_caller(FILE *out, const struct fst_call_format *format,
		       const struct fst_caller *caller)
{
	if (caller->function)
		put_name(out, format, caller->function);
	else
		fprintf(out, "0x%" PRIx64, caller->address);
	fst_put__textf(out, " (%s)%s%s", caller->object ?: "unknown", caller->line ? " " : "",
		       caller->line ?: "");
}

static const char *stack_remark(const struct fst_callers *callers)
{
	if (callers->is_cut)
		return CUT_STACK;
	return callers->nr ? NULL : NO_STACK;
}

static void put_text_callers(FILE *out, const struct fst_call_format *format,
			     const struct fst_callers *callers)
{
	for (size_t i = 0; i < callers->nr; i++) {
		fprintf(out, "%*s", TIME_WIDTH + 4, "");
		put_caller(out, format, &callers->items[i]);
		fputc('\n', out);
	}
	if (stack_remark(callers))
		fprintf(out, "%*s(%s)\n", TIME_WIDTH + 4, "", stack_remark(callers));
}

static void put_text_waits(FILE *out, const struct fst_call_format *format,
			   const struct fst_named_call *named)
{
	const struct fst_waits *waits = &named->call->waits;

	if (!waits->sleep_ns && !waits->runqueue_ns)
		return;
	fprintf(out, "%*s", TIME_WIDTH + 2, "");
	if (waits->sleep_ns)
		fprintf(out, "slept for %s, and ", fst_format__time((double)waits->sleep_ns).text);
	fprintf(out, "waited %s for a CPU", fst_format__time((double)waits->runqueue_ns).text);
	if (!named->sleep->length) {
		fputs(waits->sleep_ns ? "; the stack at its longest sleep is unknown\n" : "\n",
		      out);
		return;
	}
	fprintf(out, "; its longest sleep, of %s, was in:\n",
		fst_format__time((double)named->sleep->length).text);
	put_text_callers(out, format, named->sleep_callers);
}

static void put_field(FILE *out, const struct fst_call_format *format, const char *text)
{
	fputs(format->separator, out);
	fst_put__csv(out, text, format->separator);
}

static void put_number(FILE *out, const struct fst_call_format *format, double number)
{
	put_field(out, format, number >= 0 ? fst_format__json(number).text : NULL);
}

/* Scripts count the columns, so these two come only with the event. */
static bool has_sleep_columns(const struct fst_call_format *format)
{
	return fst_array__find(event, format->events, format->nr_events,
			       event->source == FST_SOURCE_SLEEP_TIME);
}

static void put_csv_titles(FILE *out, const struct fst_call_format *format, bool with_stack)
{
	static const char *const titles[] = { "object", "key",	     "time",	"pid", "tid",
					      "comm",	"start-cpu", "end-cpu", "end", NULL };

	fst_put__csv(out, "function", format->separator);
	for (size_t i = 0; titles[i]; i++)
		put_field(out, format, titles[i]);
	for_each_shown(format, e)
		put_field(out, format, format->events[e].name);
	put_field(out, format, "estimated");
	if (with_stack)
		put_field(out, format, "stack");
	if (with_stack && has_sleep_columns(format)) {
		put_field(out, format, "longest-sleep");
		put_field(out, format, "longest-sleep-stack");
	}
	if (format->by_cgroup)
		put_field(out, format, "cgroup");
	fputc('\n', out);
}

static void put_csv_callers(FILE *out, const struct fst_call_format *format,
			    const struct fst_callers *callers)
{
	fst_auto_text *text = NULL;
	size_t size;
	FILE *list = open_memstream(&text, &size);

	for (size_t i = 0; list && i < callers->nr; i++) {
		fputs(i ? "; " : "", list);
		put_caller(list, format, &callers->items[i]);
	}
	if (list && stack_remark(callers))
		fprintf(list, "%s(%s)", callers->nr ? "; " : "", stack_remark(callers));
	if (list)
		fclose(list);
	put_field(out, format, text);
}

static void put_csv(FILE *out, const struct fst_call_format *format,
		    const struct fst_named_call *named)
{
	const struct fst_call *call = named->call;
	struct fst_name_buffer buffer;
	bool estimated = false;

	fst_put__csv(out, named->function, format->separator);
	put_field(out, format, named->object);
	put_field(out, format, key_of(named, &buffer));
	put_field(out, format, fst_format__timestamp(call->start.time).text);
	put_number(out, format, call->start.pid);
	put_number(out, format, call->start.tid);
	put_field(out, format, comm_of(call).text);
	put_number(out, format, call->start_cpu);
	put_number(out, format, call->end_cpu);
	put_field(out, format, end_of(call));
	for_each_shown(format, e) {
		put_number(out, format, value_of(format, call, e));
		estimated |= is_scaled(call, e);
	}
	put_number(out, format, estimated);
	if (named->callers)
		put_csv_callers(out, format, named->callers);
	if (named->callers && has_sleep_columns(format)) {
		put_number(out, format, named->sleep->length ? (double)named->sleep->length : NAN);
		if (named->sleep->length)
			put_csv_callers(out, format, named->sleep_callers);
		else
			put_field(out, format, NULL);
	}
	if (format->by_cgroup)
		put_field(out, format, named->id->cgroup);
	fputc('\n', out);
}

/* `"EVENT" : value` for each event, in braces. */
static void put_json_values(FILE *out, const struct fst_call_format *format,
			    const struct fst_call *call)
{
	const char *comma = "";

	fputc('{', out);
	for_each_shown(format, e) {
		fputs(comma, out);
		fst_put__json(out, format->events[e].name);
		fprintf(out, " : %s", fst_format__json(value_of(format, call, e)).text);
		comma = ", ";
	}
	fputc('}', out);
	comma = ", \"estimated\" : [";
	for_each_shown(format, e) {
		if (!is_scaled(call, e))
			continue;
		fputs(comma, out);
		fst_put__json(out, format->events[e].name);
		comma = ", ";
	}
	fputs(strchr(comma, '[') ? "" : "]", out);
}

static void put_json_identity(FILE *out, const struct fst_named_call *named)
{
	struct fst_name_buffer buffer;

	fst_put__json_text(out, "key", key_of(named, &buffer));
	fst_put__json_text(out, "cgroup", named->id->cgroup);
}

static void put_json_callers(FILE *out, const struct fst_callers *callers)
{
	fputs(", \"stack\" : [", out);
	for (size_t i = 0; i < callers->nr; i++) {
		const struct fst_caller *caller = &callers->items[i];

		fprintf(out, "%s{\"address\" : \"0x%" PRIx64 "\"", i ? ", " : "", caller->address);
		fst_put__json_text(out, "function", caller->function);
		fst_put__json_text(out, "object", caller->object);
		fst_put__json_text(out, "line", caller->line);
		fputc('}', out);
	}
	fprintf(out, "], \"stack-whole\" : %s", stack_remark(callers) ? "false" : "true");
}

static void put_json_waits(FILE *out, const struct fst_named_call *named)
{
	const struct fst_waits *waits = &named->call->waits;

	fprintf(out, ", \"sleep-time\" : %llu, \"runqueue-time\" : %llu", waits->sleep_ns,
		waits->runqueue_ns);
	if (!named->sleep->length)
		return;
	fprintf(out, ", \"longest-sleep\" : {\"time\" : %s, \"duration\" : %llu",
		fst_format__timestamp(named->sleep->began).text, named->sleep->length);
	put_json_callers(out, named->sleep_callers);
	fputc('}', out);
}

/* Leaves the object open. */
static void put_json(FILE *out, const struct fst_call_format *format,
		     const struct fst_named_call *named)
{
	const struct fst_call *call = named->call;

	fprintf(out, "{\"time\" : %s", fst_format__timestamp(call->start.time).text);
	fst_put__json_text(out, "function", named->function);
	fst_put__json_text(out, "object", named->object);
	put_json_identity(out, named);
	fprintf(out, ", \"pid\" : %u, \"tid\" : %u", call->start.pid, call->start.tid);
	fst_put__json_text(out, "comm", comm_of(call).text);
	fprintf(out, ", \"start-cpu\" : %d", call->start_cpu);
	if (call->end_cpu >= 0)
		fprintf(out, ", \"end-cpu\" : %d", call->end_cpu);
	fprintf(out, ", \"end\" : \"%s\", \"values\" : ", end_of(call));
	put_json_values(out, format, call);
}

void fst_calls__put_titles(FILE *out, const struct fst_call_format *format)
{
	if (format->format == FST_FORMAT_TEXT)
		put_text_titles(out, format);
	else if (format->format == FST_FORMAT_CSV)
		put_csv_titles(out, format, false);
}

void fst_calls__put(FILE *out, const struct fst_call_format *format,
		    const struct fst_named_call *call)
{
	if (format->format == FST_FORMAT_TEXT) {
		put_text(out, format, call);
	} else if (format->format == FST_FORMAT_CSV) {
		put_csv(out, format, call);
	} else {
		put_json(out, format, call);
		fputs("}\n", out);
	}
}

void fst_calls__put_dropped(FILE *out, const struct fst_call_format *format, uint64_t dropped)
{
	if (format->format == FST_FORMAT_JSON)
		fprintf(out, "{\"records-dropped\" : %" PRIu64 "}\n", dropped);
	else
		fprintf(out, "# %" PRIu64 " records were dropped\n", dropped);
}

void fst_calls__put_slowest(FILE *out, const struct fst_slowest_calls *slowest)
{
	const struct fst_call_format *format = slowest->format;
	const struct fst_named_call *calls = slowest->items;
	bool is_certain = slowest->is_certain;
	size_t nr = slowest->nr;

	if (format->format == FST_FORMAT_TEXT && !nr) {
		fputs(" No call to list as the slowest.\n\n", out);
	} else if (format->format == FST_FORMAT_TEXT) {
		if (slowest->rank_event->source == FST_SOURCE_WALL_TIME)
			fputs(" The slowest calls", out);
		else
			fst_put__textf(out, " The calls with the most %s",
				       slowest->rank_event->name);
		fputs(", with their stacks as they ended:\n\n", out);
		put_text_titles(out, format);
	} else if (format->format == FST_FORMAT_CSV) {
		fputs("# the slowest calls\n", out);
		put_csv_titles(out, format, true);
	}
	for (size_t i = 0; i < nr; i++) {
		if (format->format != FST_FORMAT_JSON) {
			fst_calls__put(out, format, &calls[i]);
			if (format->format == FST_FORMAT_TEXT) {
				put_text_callers(out, format, calls[i].callers);
				put_text_waits(out, format, &calls[i]);
				fputc('\n', out);
			}
			continue;
		}
		put_json(out, format, &calls[i]);
		fprintf(out, ", \"slowest\" : %zu", i + 1);
		put_json_callers(out, calls[i].callers);
		put_json_waits(out, &calls[i]);
		fputs(is_certain ? "}\n" : ", \"warnings\" : [\"" UNCERTAIN "\"]}\n", out);
	}
	if (!is_certain && format->format != FST_FORMAT_JSON)
		fputs("# Warning: " UNCERTAIN "\n", out);
}

int fst_calls__put_slowest_html(FILE *out, const struct fst_slowest_calls *slowest)
{
	struct fst_call_format format = *slowest->format;
	struct fst_slowest_calls as_text = *slowest;
	struct fst_buffer buffer;
	int err = fst_buffer__open(&buffer);
	fst_auto_text *text = NULL;

	if (err)
		return err;
	format.format = FST_FORMAT_TEXT;
	as_text.format = &format;
	fst_calls__put_slowest(buffer.out, &as_text);
	fclose(buffer.out);
	text = buffer.text;
	fputs("<details open><summary>Slowest calls</summary><pre>", out);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		fst_put__htmlf(out, "%s\n", line);
	fputs("</pre></details>\n", out);
	return 0;
}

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
		fst_put__jsonf(out, ", \"args\" : {\"name\" : %s}}", thread->comm);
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
	fprintf(out, ", \"args\" : {\"end\" : \"%s\", \"start-cpu\" : %d", end_of(call),
		call->start_cpu);
	if (call->end_cpu >= 0)
		fprintf(out, ", \"end-cpu\" : %d", call->end_cpu);
	put_json_identity(out, named);
	fputs(", \"values\" : ", out);
	put_json_values(out, format, call);
	fputs("}}", out);
}

void fst_trace__end(FILE *out, uint64_t dropped)
{
	fprintf(out, "\n], \"otherData\" : {\"records-dropped\" : %" PRIu64 "}}\n", dropped);
}
