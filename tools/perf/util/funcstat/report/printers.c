// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/report/printers.h"

#define OVERFLOW_NAME "(others)"

const struct fst_row *fst_block__next_row(const struct fst_results *results,
					  const struct fst_block *block, const struct fst_row *row)
{
	bool ends_calls = row == &block->calls[block->is_pair ? FST_ROW_UNMATCHED : FST_ROW_LOST];

	row = ends_calls ? block->rows : row + 1;
	return row == block->rows + results->nr_events ? NULL : row;
}

bool fst_block__metric(const struct fst_results *results, const struct fst_block *block,
		       const struct fst_row *row, size_t index, struct fst_metric *metric)
{
	bool has_share = block && !isnan(block->share_pct) &&
			 row == fst_block__row_of(results, block, FST_SOURCE_CPU_TIME);

	if (has_share && !index--) {
		*metric = (struct fst_metric){ block->share_pct, 1, FST_SHARE_UNIT };
		return true;
	}
	if (index >= row->nr_metrics)
		return false;
	*metric = row->metrics[index];
	return true;
}

struct metric_name {
	char text[256];
};

/* As in perf, plain rates make no column: their units differ from one block to the next. */
static bool name_metric(const struct fst_row *row, const struct fst_metric *metric,
			struct metric_name *name)
{
	const char *rate = strstr(metric->unit, "/sec");
	bool needs_event = strstr(metric->unit, "of all ");

	if (!*metric->unit || (rate && !rate[strlen("/sec")]) ||
	    strstr(metric->unit, "CPUs utilized"))
		return false;
	snprintf(name->text, sizeof(name->text), "%s%s%s", needs_event ? row->quantity->name : "",
		 needs_event ? " " : "", metric->unit);
	return true;
}

int fst_results__metric_names(const struct fst_results *results, struct fst_strings *names)
{
	struct metric_name name;

	fst_results__for_each_block(results, block) {
		fst_array__for_each(row, block->rows, results->nr_events) {
			fst_array__for_each(metric, row->metrics, row->nr_metrics) {
				if (name_metric(row, metric, &name) &&
				    fst_strings__add(names, "%s", name.text))
					return -ENOMEM;
			}
		}
	}
	return 0;
}

bool fst_block__named_metric(const struct fst_results *results, const struct fst_block *block,
			     const char *wanted, struct fst_metric *metric)
{
	struct fst_metric found;
	struct metric_name name;

	fst_array__for_each(row, block->rows, results->nr_events) {
		for (size_t i = 0; !row->flaw && fst_block__metric(results, block, row, i, &found);
		     i++) {
			if (name_metric(row, &found, &name) && !strcmp(name.text, wanted) &&
			    isfinite(found.value)) {
				*metric = found;
				return true;
			}
		}
	}
	return false;
}

bool fst_block__is_active(const struct fst_results *results, const struct fst_block *block)
{
	fst_block__for_each_row(results, block, row) {
		if (row->value || row->per_call.calls)
			return true;
	}
	return false;
}

bool fst_block__is_listed(const struct fst_results *results, const struct fst_block *block)
{
	/* That a function with samples had no call is worth a line. */
	return !block->from_glob || fst_block__is_active(results, block) ||
	       !isnan(block->samples_pct);
}

size_t fst_results__nr_siblings(const struct fst_results *results, const struct fst_block *first)
{
	const struct fst_block *end = first;

	while (end < results->blocks + results->nr_blocks && end->id.context == first->id.context)
		end++;
	return end - first;
}

bool fst_block__is_keyed(const struct fst_block *blocks, size_t nr)
{
	return blocks->key_name &&
	       fst_array__find(block, blocks, nr, fst_identity__has_keys(&block->id));
}

static void append(struct fst_name_buffer *buffer, const char *separator, const char *text)
{
	size_t length = strlen(buffer->text);

	snprintf(buffer->text + length, sizeof(buffer->text) - length, "%s%s", separator, text);
}

/* An overflow block is named in place of its thread if there are threads, and else of its key. */
static const char *cgroup_or_others(const struct fst_results *results,
				    const struct fst_block *block)
{
	return block->id.overflow && !results->by_thread ? OVERFLOW_NAME : block->id.cgroup;
}

const char *fst_identity__key(const struct fst_identity *id, const char *function_key,
			      const char *cgroup, struct fst_name_buffer *buffer)
{
	const char *separator = function_key ? " " : "";
	struct fst_key_buffer number;

	if (!cgroup && !fst_identity__has_keys(id))
		return function_key;
	snprintf(buffer->text, sizeof(buffer->text), "%s", function_key ?: "");
	if (!fst_identity__has_keys(id))
		append(buffer, separator, cgroup);
	for (size_t i = 0; i < FST_MAX_KEYS && id->keys[i].kind != FST_KEY_NONE; i++)
		append(buffer, i ? "," : separator, fst_key__text(&id->keys[i], &number));
	return buffer->text;
}

const char *fst_block__key(const struct fst_results *results, const struct fst_block *block,
			   struct fst_name_buffer *buffer)
{
	return fst_identity__key(&block->id, block->function_key, cgroup_or_others(results, block),
				 buffer);
}

const char *fst_block__cgroup(const struct fst_results *results, const struct fst_block *block)
{
	return results->by_cgroup ? cgroup_or_others(results, block) : NULL;
}

const char *fst_block__extra_cgroup(const struct fst_block *block)
{
	return fst_identity__has_keys(&block->id) ? block->id.cgroup : NULL;
}

const char *fst_block__detail(const struct fst_results *results, const struct fst_block *block,
			      struct fst_name_buffer *buffer)
{
	const char *key = fst_block__key(results, block, buffer);

	if (fst_block__extra_cgroup(block))
		append(buffer, FST_BEFORE_CGROUP, block->id.cgroup);
	return key;
}

struct fst_number_text fst_block__place(const struct fst_results *results,
					const struct fst_block *block)
{
	const struct fst_identity *id = &block->id;
	struct fst_number_text place = {};

	if (results->by_thread && id->overflow)
		place = (struct fst_number_text){ OVERFLOW_NAME };
	else if (id->tid >= 0)
		snprintf(place.text, sizeof(place.text), "%.*s-%d", (int)sizeof(id->comm), id->comm,
			 id->tid);
	else if (id->cpu >= 0)
		snprintf(place.text, sizeof(place.text), "CPU%d", id->cpu);
	return place;
}

char *fst_block__label(const struct fst_results *results, const struct fst_block *block)
{
	struct fst_name_buffer buffer;
	const char *detail = fst_block__detail(results, block, &buffer);
	bool shared = fst_array__find(other, results->blocks, results->nr_blocks,
				      !strcmp(other->function, block->function) &&
					      strcmp(other->object, block->object));
	char *label = NULL;

	fst_text__set(&label, "%s%s%s%s%s%s", shared ? block->object : "", shared ? ":" : "",
		      block->function, detail ? " [" : "", detail ?: "", detail ? "]" : "");
	return label;
}

const char *fst_quantity__short_name(const struct fst_quantity *quantity)
{
	return strcmp(quantity->name, "duration_time") ? quantity->name : "duration";
}

const char *fst_row__absence(const struct fst_row *row)
{
	if (row->state == FST_ROW_COUNTED)
		return NULL;
	return row->state == FST_ROW_NOT_COUNTED ? "<not counted>" : "<not supported>";
}

double fst_row__coverage_pct(const struct fst_row *row)
{
	/* As perf has it. */
	if (row->state == FST_ROW_NOT_SUPPORTED)
		return 100;
	return row->coverage < 1 ? fmin(100 * row->coverage, 99.99) : 100;
}

static int decimals_of(const struct fst_quantity *quantity, double counts)
{
	double scale = quantity->scale, value = counts * scale;

	/* One unwound call in ten runs, or a function of microseconds, must not read as zero. */
	if (value > 0 && value < 0.1)
		return fmin(1 - floor(log10(value)), 9);
	return scale != floor(scale) || (value > 0 && value < 1) ? 2 : 0;
}

int fst_row__decimals(const struct fst_row *row)
{
	return decimals_of(row->quantity, row->value);
}

static struct fst_number_text marked(const char *mark, struct fst_number_text number)
{
	struct fst_number_text text;

	snprintf(text.text, sizeof(text.text), "%.2s%.61s", mark, number.text);
	return text;
}

static struct fst_number_text as_count(const struct fst_quantity *quantity, double counts,
				       bool big_num)
{
	return fst_format__count(counts * quantity->scale, decimals_of(quantity, counts), big_num);
}

static struct fst_number_text total_text(const struct fst_row *row, bool big_num,
					 typeof(fst_format__amount) *format)
{
	if (!row->flaw)
		return format(row->quantity, row->value, big_num);
	if (row->least)
		return marked(">=", format(row->quantity, row->least, big_num));
	if (row->most)
		return marked("<", format(row->quantity, row->most, big_num));
	return (struct fst_number_text){ FST_WITHHELD };
}

struct fst_number_text fst_row__count_text(const struct fst_row *row, bool big_num)
{
	return total_text(row, big_num, as_count);
}

struct fst_number_text fst_row__amount_text(const struct fst_row *row, bool big_num)
{
	return total_text(row, big_num, fst_format__amount);
}

bool fst_row__has_impossible_calls(const struct fst_row *row)
{
	return row->flaw == FST_FLAW_IMPOSSIBLE && !row->estimated;
}

struct fst_number_text fst_row__per_call_text(const struct fst_row *row, double value, bool big_num)
{
	double error = row->per_call.probe_cost_error;

	if (fst_row__has_impossible_calls(row))
		return (struct fst_number_text){ "-" };
	if (row->per_call.most_mean && value == row->per_call.mean)
		return marked("<",
			      fst_format__amount(row->quantity, row->per_call.most_mean, big_num));
	if (fst_per_call__is_rough(&row->per_call) && error > value / 2)
		return marked("<", fst_format__amount(row->quantity, value + error, big_num));
	return fst_format__amount(row->quantity, value, big_num);
}

struct fst_number_text fst_format__timestamp(uint64_t ns)
{
	struct fst_number_text number;

	snprintf(number.text, sizeof(number.text), "%" PRIu64 ".%09" PRIu64, ns / 1000000000,
		 ns % 1000000000);
	return number;
}

const char *fst_metric__unit(const struct fst_results *results, const char *unit)
{
	if (strcmp(unit, FST_SHARE_UNIT) || results->watched == FST_WATCHED_COMMAND)
		return unit;
	return results->watched == FST_WATCHED_THREADS ? "% of the thread" : "% of the process";
}

const char *fst_watched__words(enum fst_watched watched)
{
	static const char *const words[] = {
		[FST_WATCHED_COMMAND] = "",	      [FST_WATCHED_PROCESSES] = "process id ",
		[FST_WATCHED_THREADS] = "thread id ", [FST_WATCHED_CPUS] = "CPU(s) ",
		[FST_WATCHED_SYSTEM] = "system wide",
	};

	return words[watched];
}

/* FNV-1a. */
uint64_t fst_text__digest(uint64_t hash, const char *text, bool with_digits)
{
	for (; *text; text++) {
		if (with_digits || !isdigit((unsigned char)*text))
			hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
	}
	return hash;
}

/* Warnings that differ only in their numbers are the same warning. */
static bool is_new_warning(struct fst_report *report, const char *about, const char *warning)
{
	uint64_t hash =
		fst_text__digest(fst_text__digest(0xcbf29ce484222325, about, true), warning, false);

	if (fst_array__contains(report->said, FST_ARRAY_SIZE(report->said), hash))
		return false;
	report->said[report->nr_said++ % FST_ARRAY_SIZE(report->said)] = hash;
	return true;
}

static void put_new_warnings(const struct fst_printer *printer, const char *about,
			     const struct fst_strings *warnings)
{
	struct fst_report *report = printer->report;
	const char *colon = *about ? ": " : "";

	for (size_t i = 0; i < warnings->nr; i++) {
		if (!is_new_warning(report, about, warnings->items[i]))
			continue;
		/* A CSV file holds data alone. */
		if (report->format == FST_FORMAT_CSV && report->out != stderr)
			fst_notice("%s%s%s", about, colon, warnings->items[i]);
		else
			fst_put__textf(printer->out, "# warning: %s%s%s\n", about, colon,
				       warnings->items[i]);
	}
}

void fst_print__new_warnings(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;

	if (!results->is_interval)
		memset(printer->report->said, 0, sizeof(printer->report->said));
	fst_results__for_each_block(results, block) {
		if (!block->from_glob || fst_block__is_active(results, block))
			put_new_warnings(printer, block->function, &block->warnings);
	}
	if (!printer->report->nr_printed)
		put_new_warnings(printer, "left out", &results->left_out);
	put_new_warnings(printer, "", &results->warnings);
}
