// SPDX-License-Identifier: GPL-2.0
/* Reads JSON reports back. It relies only on the documented keys, and ignores any others. */
#include <math.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/number.h"
#include "funcstat/diff/compare.h"
#include "funcstat/diff/json-lines.h"
#include "funcstat/report/printers.h"

#define LARGEST_COUNT 1e19
#define HOW_TO_MAKE_ONE "make one with perf stat -j -o FILE -f FUNC COMMAND"

/* What the first pass learns about each report of the file. */
struct outline {
	size_t header_line;
	size_t last_line;
	size_t nr_runs; /* 0 without counts */
	bool has_whole_rows; /* so its intervals are summed up already */
	bool promises_an_end;
	bool has_end;
};

struct reader {
	struct fst_json_lines lines;
	struct fst_saved *saved;
	struct outline *reports;
	size_t nr_reports;
	const struct outline *report; /* the rest is the second pass's */
	size_t first_run;
	size_t block;
	size_t function;
};

#define bad_line(reader, fmt, ...)                                                           \
	fst_error(-EINVAL, "%s: line %zu: " fmt, (reader)->lines.path, (reader)->lines.line, \
		  ##__VA_ARGS__)

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* NAN for anything but a number, bare or quoted. 1,234 could be either of two, so it is none. */
static double number_in(const json_t *value)
{
	const char *text = json_string_value(value), *comma;
	char copy[64];
	double number;

	if (json_is_number(value))
		return json_number_value(value);
	if (!text || snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return NAN;
	comma = strchr(text, ',');
	if (comma && (strlen(comma + 1) != 3 || *text == '0'))
		copy[comma - text] = '.';
	return fst_number__parse(copy, &number) ? NAN : number;
}

static double number_of(const json_t *object, const char *key)
{
	return number_in(json_object_get(object, key));
}

static bool is_count(double value)
{
	return value >= 0 && value < LARGEST_COUNT;
}

static int check_report_is_whole(const struct reader *reader)
{
	const struct outline *report = &reader->reports[reader->nr_reports - 1];

	if (!report->nr_runs)
		return fst_error(-EINVAL,
				 "%s: no counts follow line %zu; the report is truncated, or was "
				 "made with --metric-only",
				 reader->lines.path, report->header_line);
	if (report->promises_an_end && !report->has_end)
		return fst_error(-EINVAL,
				 "%s: the report is truncated at line %zu, before its last row, "
				 "probes-missed; measure again",
				 reader->lines.path, report->last_line);
	return 0;
}

static int outline_header(struct reader *reader, const json_t *header)
{
	double format = number_of(header, "funcstat-format");
	struct outline *report;

	if (reader->nr_reports && check_report_is_whole(reader))
		return -EINVAL;
	if (format > FST_REPORT_FORMAT)
		return bad_line(reader,
				"the report has format %g, and this version reads up to %d; "
				"use a newer perf funcstat",
				format, FST_REPORT_FORMAT);
	if (format != FST_REPORT_FORMAT)
		return bad_line(reader, "\"funcstat-format\" is not a known format");
	report = fst_array__push(reader->reports, reader->nr_reports);
	if (!report)
		return -ENOMEM;
	report->header_line = reader->lines.line;
	report->promises_an_end = json_object_get(header, "funcstat-version");
	return 0;
}

static int outline_object(struct reader *reader, json_t *object)
{
	const char *event = text_of(object, "event");
	struct outline *report;

	if (json_object_get(object, "funcstat-format"))
		return outline_header(reader, object);
	if (!reader->nr_reports)
		return bad_line(reader, "a row comes before the header, \"funcstat-format\"; "
					"the report's start is missing");
	if (!event || !text_of(object, "function"))
		return bad_line(reader, "\"event\" and \"function\" must be strings");
	report = &reader->reports[reader->nr_reports - 1];
	report->nr_runs =
		MAX(report->nr_runs, json_array_size(json_object_get(object, "runs")) ?: 1);
	report->has_whole_rows |= !json_object_get(object, "interval");
	report->has_end = !strcmp(event, "probes-missed");
	report->last_line = reader->lines.line;
	return 0;
}

static void copy_name(char *to, size_t size, const json_t *machine, const char *key)
{
	snprintf(to, size, "%s", text_of(machine, key) ?: "");
}

static int list_options(const json_t *header, struct fst_strings *options)
{
	const json_t *option;
	size_t i;

	if ((json_is_false(json_object_get(header, "corrected")) &&
	     fst_strings__add(options, "--raw")) ||
	    (json_is_true(json_object_get(header, "self")) && fst_strings__add(options, "--self")))
		return -ENOMEM;
	json_array_foreach(json_object_get(header, "options"), i, option) {
		if (json_is_string(option) &&
		    fst_strings__add(options, "%s", json_string_value(option)))
			return -ENOMEM;
	}
	return 0;
}

static int take_options(struct fst_saved *saved, const json_t *header, bool is_first)
{
	bool tells = json_object_get(header, "self");
	size_t nr_before = saved->options.nr;
	fst_auto_strings options = {};

	if (list_options(header, &options) || fst_strings__add_all(&saved->options, &options))
		return -ENOMEM;
	if (!is_first && tells == saved->tells_options)
		saved->has_mixed_options |=
			options.nr != nr_before || saved->options.nr != nr_before;
	saved->tells_options |= tells;
	if (fst_array__find(option, options.items, options.nr, fst_text__starts(*option, "--by=")))
		saved->is_split = true;
	return 0;
}

/* A report that began before its command had ended has the status on its last row. */
static void take_status(struct fst_saved *saved, const json_t *object)
{
	double status = number_of(object, "status");

	if (saved->status <= 0 && status >= 0 && status <= UINT8_MAX)
		saved->status = status;
}

static int take_pairing(struct fst_saved *saved, const json_t *header, bool is_first)
{
	const char *pairing = text_of(header, "pairing");

	if (is_first && pairing)
		return fst_text__set(&saved->pairing, "%s", pairing);
	if (saved->pairing && strcmp(saved->pairing, pairing ?: "")) {
		free(saved->pairing);
		saved->pairing = NULL;
	}
	return 0;
}

static int take_header(struct reader *reader, const json_t *header)
{
	const json_t *described = json_object_get(header, "machine");
	struct fst_saved *saved = reader->saved;
	struct fst_machine *machine = &saved->machine;
	bool is_first = !reader->report;

	reader->report = reader->report ? reader->report + 1 : reader->reports;
	reader->first_run = saved->nr_runs;
	reader->block++;
	saved->nr_runs += reader->report->nr_runs;
	take_status(saved, header);
	copy_name(machine->host, sizeof(machine->host), described, "host");
	copy_name(machine->kernel, sizeof(machine->kernel), described, "kernel");
	copy_name(machine->arch, sizeof(machine->arch), described, "arch");
	copy_name(machine->cpu, sizeof(machine->cpu), described, "cpu");
	machine->nr_cpus = fmin(fmax(number_of(described, "cpus"), 0), INT32_MAX);
	if (take_options(saved, header, is_first) || take_pairing(saved, header, is_first))
		return -ENOMEM;
	return fst_strings__add(&saved->commands, "%s", text_of(header, "command") ?: "");
}

/* Sets *text, which is NULL, to the parts joined, or to a copy of the one that is not NULL. */
static int join(char **text, const char *first, const char *separator, const char *second)
{
	if (!first && !second)
		return 0;
	return fst_text__set(text, "%s%s%s", first ?: "", first && second ? separator : "",
			     second ?: "");
}

/* The key ends in the cgroup, unless it is a value of --by. */
static const char *extra_cgroup(const json_t *object)
{
	const char *key = text_of(object, "key"), *cgroup = text_of(object, "cgroup"), *end;

	if (!key || !cgroup || strlen(key) < strlen(cgroup))
		return key ? cgroup : NULL;
	end = key + strlen(key) - strlen(cgroup);
	return strcmp(end, cgroup) || (end > key && end[-1] != ' ') ? cgroup : NULL;
}

static struct fst_saved_function *function_of(struct reader *reader, const json_t *object)
{
	const char *name = text_of(object, "function"), *file = text_of(object, "object") ?: "";
	const char *key = text_of(object, "key"), *cgroup = extra_cgroup(object);
	struct fst_saved *saved = reader->saved;
	struct fst_saved_function *function;
	fst_auto_text *match_key = NULL;

	if (join(&match_key, cgroup, " ", key))
		return NULL;
	/* Rows come in order, so it is nearly always the last one or the next. */
	for (size_t i = 0; i < saved->nr_functions; i++) {
		function = &saved->functions[(reader->function + i) % saved->nr_functions];
		if (!strcmp(function->name, name) && !strcmp(function->object, file) &&
		    !strcmp(function->match_key ?: "", match_key ?: "") &&
		    !(function->cgroup && cgroup && strcmp(function->cgroup, cgroup))) {
			reader->function = function - saved->functions;
			return function;
		}
	}
	reader->function = saved->nr_functions;
	function = fst_array__push(saved->functions, saved->nr_functions);
	if (!function || join(&function->match_key, cgroup, " ", key))
		return NULL;
	function->name = name;
	function->object = file;
	function->key = key;
	function->cgroup = cgroup;
	return join(&function->detail, key, FST_BEFORE_CGROUP, cgroup) ? NULL : function;
}

struct fst_saved_row *fst_saved_function__row(const struct fst_saved_function *function,
					      const char *event)
{
	return fst_array__find(row, function->rows, function->nr_rows,
			       !strcmp(row->quantity.name, event));
}

/* The row, with room for every run so far. */
static struct fst_saved_row *row_of(struct reader *reader, struct fst_saved_function *function,
				    json_t *object, const char *event, const char *unit)
{
	struct fst_saved_row *row = fst_saved_function__row(function, event);

	if (!row) {
		row = fst_array__push(function->rows, function->nr_rows);
		if (!row || json_array_append(reader->saved->objects, object))
			return NULL;
		row->quantity = (struct fst_quantity){
			.name = event,
			.unit = unit,
			.scale = strcmp(unit, "msec") ? 1 : 1e-6,
			.is_time = !strcmp(unit, "msec") || !strcmp(unit, "ns"),
		};
	}
	while (row->nr_runs < reader->saved->nr_runs) {
		if (!fst_array__push(row->runs, row->nr_runs))
			return NULL;
	}
	return row;
}

static int take_histogram(struct reader *reader, struct fst_saved_row *row, const json_t *object)
{
	struct fst_histogram *histogram = &row->histogram;
	double min = round(number_of(object, "min") / row->quantity.scale);
	double max = round(number_of(object, "max") / row->quantity.scale);
	uint64_t calls_before = histogram->calls;
	const json_t *bucket;
	size_t i;

	json_array_foreach(json_object_get(object, "histogram"), i, bucket) {
		double low = round(number_in(json_array_get(bucket, 0)) / row->quantity.scale);
		double calls = number_in(json_array_get(bucket, 2));

		if (!is_count(low) || !is_count(calls) || json_array_size(bucket) != 3)
			return bad_line(reader,
					"the histogram's buckets must be [low, high, calls]");
		if (calls >= 1 && fst_histogram__count(histogram, low, calls))
			return -ENOMEM;
	}
	if (histogram->calls == calls_before)
		return 0;
	if (!is_count(min) || !is_count(max) || min > max) {
		min = histogram->buckets[0].low;
		max = histogram->buckets[histogram->nr_buckets - 1].high;
	}
	histogram->min = calls_before ? fmin(histogram->min, min) : min;
	histogram->max = fmax(histogram->max, max);
	return 0;
}

static int take_totals(struct reader *reader, struct fst_saved_row *row, const json_t *object)
{
	const json_t *runs = json_object_get(object, "runs");
	const char *text = text_of(object, "counter-value") ?: "";
	double value = number_of(object, "counter-value"), scale = row->quantity.scale;
	double error = fmax(number_of(object, "error"), 0), mean = number_of(object, "mean");
	size_t nr_listed = json_array_size(runs);

	if (!is_count(value) && strcmp(text, "<not counted>"))
		return bad_line(reader, "\"counter-value\" is not a count like \"1234.5\": \"%s\"",
				text);
	if (json_object_get(object, "mean") && !is_count(mean))
		return bad_line(reader, "\"mean\" is not a count");
	for (size_t i = 0; i < (nr_listed ?: 1); i++) {
		struct fst_saved_run *run = &row->runs[reader->first_run + i];
		double total = nr_listed ? number_in(json_array_get(runs, i)) : value;

		if (nr_listed && !is_count(total) && !json_is_null(json_array_get(runs, i)))
			return bad_line(reader, "\"runs\" must be a list of counts");
		run->total += total / scale;
		/* The report's error is that of the mean of its runs. */
		run->error = hypot(run->error, error / scale * sqrt(nr_listed ?: 1));
		for (enum fst_statistic j = 0; j < FST_TOTAL; j++) {
			double figure = number_of(object, fst_statistic__name(j));
			bool is_own = !run->nr_parts && nr_listed <= 1 && is_count(figure);

			run->per_call[j] = is_own ? figure / scale : NAN;
		}
		run->nr_parts++;
	}
	row->estimated |= json_is_true(json_object_get(object, "estimated"));
	row->nr_unreliable += json_is_true(json_object_get(object, "unreliable"));
	row->probe_cost_error =
		fmax(row->probe_cost_error, number_of(object, "probe-cost-error") / scale);
	return 0;
}

static int take_warnings(struct fst_strings *warnings, const json_t *object)
{
	const json_t *warning;
	size_t i;

	json_array_foreach(json_object_get(object, "warnings"), i, warning) {
		const char *text = json_string_value(warning);

		if (text && !fst_strings__has_like(warnings, text) &&
		    fst_strings__add(warnings, "%s", text))
			return -ENOMEM;
	}
	return 0;
}

static int take_probes(struct fst_strings *probes, const json_t *object)
{
	const char *text = number_of(object, "counter-value") > 0 ? text_of(object, "probe") : NULL;

	while (text && *text) {
		int length = (int)strcspn(text, "+");

		if (fst_strings__add(probes, "%.*s", length, text))
			return -ENOMEM;
		text += length + !!text[length];
	}
	return 0;
}

static void take_kind(struct fst_saved *saved, struct fst_saved_function *function,
		      const json_t *calls)
{
	bool is_simulated = !strcmp(text_of(calls, "probe") ?: "", "simulated");

	saved->is_simulated |= is_simulated;
	saved->is_measured |= !is_simulated;
	saved->is_split |= !!text_of(calls, "cgroup");
	function->is_incidental |=
		json_object_get(calls, "samples-pcnt") || text_of(calls, "parent");
}

static int take_object(struct reader *reader, json_t *object)
{
	const char *event = text_of(object, "event"), *unit = text_of(object, "unit") ?: "";
	struct fst_saved_function *function;
	struct fst_saved_row *row;

	if (json_object_get(object, "funcstat-format"))
		return take_header(reader, object);
	take_status(reader->saved, object);
	if (reader->report->has_whole_rows && json_object_get(object, "interval"))
		return 0;
	if (!strcmp(event, "probes-missed"))
		return take_warnings(&reader->saved->warnings, object);
	if (!strcmp(text_of(object, "counter-value") ?: "", "<not supported>"))
		return 0;
	function = function_of(reader, object);
	row = function ? row_of(reader, function, object, event, unit) : NULL;
	if (!row)
		return -ENOMEM;
	if (strcmp(row->quantity.unit, unit))
		return bad_line(reader, "the unit of %s was \"%s\" before", event,
				row->quantity.unit);
	if (!strcmp(event, "calls")) {
		reader->block++;
		take_kind(reader->saved, function, object);
	}
	/* An event that was named twice has two rows in its block. */
	if (row->last_block == reader->block)
		return 0;
	row->last_block = reader->block;
	return take_totals(reader, row, object)		      ?:
		       take_histogram(reader, row, object)    ?:
		       take_probes(&function->probes, object) ?:
		       take_warnings(&function->warnings, object);
}

static int for_each_object(struct reader *reader, int (*take)(struct reader *, json_t *))
{
	json_t *object;
	int err;

	fst_json_lines__rewind(&reader->lines);
	while (!(err = fst_json_lines__next(&reader->lines, &object)) && object) {
		err = take(reader, object);
		json_decref(object);
		if (err)
			break;
	}
	return err == -ENOMEM ? fst_error(err, "out of memory for %s", reader->lines.path) : err;
}

static int read_reports(struct reader *reader)
{
	const struct fst_json_lines *lines = &reader->lines;
	int err = for_each_object(reader, outline_object);

	if (err)
		return err;
	if (!reader->nr_reports && !lines->size)
		return fst_error(-EINVAL, "%s is empty, not a report; " HOW_TO_MAKE_ONE,
				 lines->path);
	if (!reader->nr_reports)
		return fst_error(
			-EINVAL,
			"%s: it ends at line %zu with no \"funcstat-format\" header, so it is "
			"not a JSON report; " HOW_TO_MAKE_ONE,
			lines->path, lines->line);
	return check_report_is_whole(reader) ?: for_each_object(reader, take_object);
}

int fst_saved__read_as(const char *path, const char *name, struct fst_saved **saved)
{
	struct reader reader = { .saved = calloc(1, sizeof(**saved)) };
	int err;

	if (reader.saved)
		*reader.saved = (struct fst_saved){ .path = strdup(name),
						    .status = -1,
						    .objects = json_array() };
	if (!reader.saved || !reader.saved->path || !reader.saved->objects)
		err = fst_error(-ENOMEM, "out of memory for %s", path);
	else
		err = fst_json_lines__open(&reader.lines, path) ?: read_reports(&reader);
	free(reader.lines.text);
	free(reader.reports);
	if (err)
		fst_saved__delete(reader.saved);
	*saved = err ? NULL : reader.saved;
	return err;
}

int fst_saved__read(const char *path, struct fst_saved **saved)
{
	return fst_saved__read_as(path, path, saved);
}

static void exit_function(struct fst_saved_function *function)
{
	for (size_t i = 0; i < function->nr_rows; i++) {
		free(function->rows[i].runs);
		fst_histogram__exit(&function->rows[i].histogram);
	}
	fst_strings__exit(&function->probes);
	fst_strings__exit(&function->warnings);
	free(function->rows);
	free(function->detail);
	free(function->match_key);
}

void fst_saved__delete(struct fst_saved *saved)
{
	if (!saved)
		return;
	for (size_t i = 0; i < saved->nr_functions; i++)
		exit_function(&saved->functions[i]);
	fst_strings__exit(&saved->commands);
	fst_strings__exit(&saved->warnings);
	fst_strings__exit(&saved->options);
	free(saved->pairing);
	free(saved->functions);
	free(saved->path);
	json_decref(saved->objects);
	free(saved);
}
