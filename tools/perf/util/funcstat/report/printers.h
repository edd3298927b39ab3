/* SPDX-License-Identifier: GPL-2.0 */
/* What the printers of results share. */
#ifndef FST_PRINTERS_H
#define FST_PRINTERS_H

#include <limits.h>

#include "funcstat/analyse/results.h"
#include "funcstat/base/array.h"
#include "funcstat/report/format.h"
#include "funcstat/report/report.h"
#include "funcstat/report/table.h"

#define FST_SHARE_UNIT "% of the command"
/* Between a key and its cgroup, in text for people. */
#define FST_BEFORE_CGROUP ", cgroup "

/* One set of results on its way out. */
struct fst_printer {
	FILE *out;
	struct fst_report *report;
	const struct fst_results *results;
	int width; /* of the terminal, or 0 */
};

#define fst_results__for_each_block(results, block)                             \
	fst_array__for_each(block, (const struct fst_block *)(results)->blocks, \
			    (results)->nr_blocks)

/* The block's call rows and then its events; NULL after the last. */
const struct fst_row *fst_block__next_row(const struct fst_results *results,
					  const struct fst_block *block, const struct fst_row *row);
#define fst_block__for_each_row(results, block, row)          \
	for (const struct fst_row *row = (block)->calls; row; \
	     row = fst_block__next_row(results, block, row))
/* A row's metrics, with the share of the command first. False past the last. */
bool fst_block__metric(const struct fst_results *results, const struct fst_block *block,
		       const struct fst_row *row, size_t index, struct fst_metric *metric);
/* The metrics that some block has, as the columns of a table. */
int fst_results__metric_names(const struct fst_results *results, struct fst_strings *names);
/* False if the block lacks it. */
bool fst_block__named_metric(const struct fst_results *results, const struct fst_block *block,
			     const char *name, struct fst_metric *metric);
/* Whether a block has anything but zeros. */
bool fst_block__is_active(const struct fst_results *results, const struct fst_block *block);
/* Whether the report has a line for it: of a glob's functions, only those that were called do. */
bool fst_block__is_listed(const struct fst_results *results, const struct fst_block *block);
/* How many blocks, from this one on, are its function's. */
size_t fst_results__nr_siblings(const struct fst_results *results, const struct fst_block *first);
/* Whether --by has split these blocks of one function. */
bool fst_block__is_keyed(const struct fst_block *blocks, size_t nr);

/* Room for a source file, a cgroup and the values of --by. */
struct fst_name_buffer {
	char text[2 * (size_t)PATH_MAX + FST_MAX_KEYS * FST_KEY_TEXT_SIZE + 256];
};

/*
 * The "key" of JSON and CSV, or NULL: what tells the function from a namesake, and then the values
 * of --by or, without those, the cgroup.
 */
const char *fst_identity__key(const struct fst_identity *id, const char *function_key,
			      const char *cgroup, struct fst_name_buffer *buffer);
const char *fst_block__key(const struct fst_results *results, const struct fst_block *block,
			   struct fst_name_buffer *buffer);
/* NULL unless the results are split by cgroup, and the block has one. */
const char *fst_block__cgroup(const struct fst_results *results, const struct fst_block *block);
/* The cgroup where the key does not give it, or NULL. */
const char *fst_block__extra_cgroup(const struct fst_block *block);
/* For people: the key, and then any extra cgroup; or NULL. */
const char *fst_block__detail(const struct fst_results *results, const struct fst_block *block,
			      struct fst_name_buffer *buffer);
/* "CPU3", "COMM-TID" or "". */
struct fst_number_text fst_block__place(const struct fst_results *results,
					const struct fst_block *block);
/* "name [detail]", with its file where others have the same name. NULL without memory. */
char *fst_block__label(const struct fst_results *results, const struct fst_block *block);
/* As tables have it: duration_time is "duration". */
const char *fst_quantity__short_name(const struct fst_quantity *quantity);
/* "<not counted>", "<not supported>", or NULL for a row with a value. */
const char *fst_row__absence(const struct fst_row *row);
/*
 * For people, the total of a row that has one: as a count in the row's unit, or as an amount. One in
 * doubt gives way to a bound, as in "<400" and ">=12", or to FST_WITHHELD.
 */
#define FST_WITHHELD "<unreliable>"
struct fst_number_text fst_row__count_text(const struct fst_row *row, bool big_num);
struct fst_number_text fst_row__amount_text(const struct fst_row *row, bool big_num);
/* The same for its mean, or a percentile. */
struct fst_number_text fst_row__per_call_text(const struct fst_row *row, double value,
					      bool big_num);
/* Whether even its single calls must not be shown. */
bool fst_row__has_impossible_calls(const struct fst_row *row);
/* For two decimals: never 100.00 for an estimate. */
double fst_row__coverage_pct(const struct fst_row *row);
/* The decimals of a row's total, in text and CSV. */
int fst_row__decimals(const struct fst_row *row);
/* Seconds, with nine decimals. */
struct fst_number_text fst_format__timestamp(uint64_t ns);
/* For people, the share is of "the process" where there is no command. */
const char *fst_metric__unit(const struct fst_results *results, const char *unit);
/* What goes before the target's text, as in "process id ". */
const char *fst_watched__words(enum fst_watched watched);

uint64_t fst_text__digest(uint64_t hash, const char *text, bool with_digits);
/* A line for each warning that earlier intervals have not had, in `#` comments. */
void fst_print__new_warnings(const struct fst_printer *printer);

int fst_print__text(const struct fst_printer *printer);
int fst_print__csv(const struct fst_printer *printer);
int fst_print__json(const struct fst_printer *printer);
int fst_print__metrics_only(const struct fst_printer *printer);

/* Parts of those that --metric-only needs too. */
void fst_print__text_title(const struct fst_printer *printer, const char *what);
void fst_print__text_footer(const struct fst_printer *printer);
void fst_print__csv_prefix(const struct fst_printer *printer, const struct fst_block *block);
void fst_print__json_header(const struct fst_printer *printer);
void fst_print__json_prefix(const struct fst_printer *printer, const struct fst_block *block);
void fst_print__json_remarks(const struct fst_printer *printer, const struct fst_block *block);

/* Parts of a function's text. Without a block, the rows are those of the whole run. */
void fst_print__text_rows(const struct fst_printer *printer, const struct fst_block *block,
			  const char *prefix);
/* One row for all such events. */
void fst_print__unsupported(const struct fst_printer *printer, int indent);
int fst_print__per_call(const struct fst_printer *printer, const struct fst_block *blocks,
			size_t nr);
int fst_print__runs(const struct fst_printer *printer, const struct fst_block *block);
int fst_print__histogram(const struct fst_printer *printer, const struct fst_block *block);
/* Adds a block's rows to the table of costs per call, and the columns if it has none. */
void fst_table__add_per_call(struct fst_table *table, const struct fst_results *results,
			     const struct fst_block *block, bool big_num);

/* All blocks but the uncalled of globs, costliest first, in a new array that ends in NULL. NULL without memory. */
const struct fst_block **fst_results__by_cost(const struct fst_results *results, bool globs_only);
/* Functions, however many blocks each has. */
void fst_results__count_globbed(const struct fst_results *results, size_t *matched, size_t *called);
/* What the table of those blocks leaves out or abbreviates. */
int fst_results__overview_notes(const struct fst_results *results, struct fst_strings *notes);
/* A row for each of those blocks, named by its function or, with `by_key`, by its key. */
void fst_table__add_overview(struct fst_table *table, const struct fst_results *results,
			     const struct fst_block **blocks, bool big_num, bool by_key);
/* "cycles, instructions": those that this machine lacks. NULL for none, or without memory. */
char *fst_results__unsupported(const struct fst_results *results);

/* A group of remarks in text, which has a blank line before it. */
struct fst_remarks {
	const struct fst_printer *printer;
	bool started;
	int err;
};

/* `about` may be empty. NULL stands for a lack of memory. */
void fst_remarks__put(struct fst_remarks *remarks, const char *kind, const char *about,
		      const char *text);
void fst_remarks__put_all(struct fst_remarks *remarks, const char *kind,
			  const struct fst_strings *texts);
/*
 * Under a function's title, the remarks that no other function has. Otherwise the rest, with the
 * names of those that have them. The array ends in NULL.
 */
void fst_remarks__put_blocks(struct fst_remarks *remarks, const struct fst_block *const *blocks,
			     bool is_under_title);
/* All of them if they are few, or else their number and some examples. */
int fst_results__left_out(const struct fst_results *results, bool shows_all,
			  struct fst_strings *lines);

/* Each bar joins the same number of buckets, so the axis is logarithmic above 64. */
struct fst_axis {
	uint32_t first_bucket;
	uint32_t buckets_per_bar;
	size_t nr_bars;
};

/* An axis of at most `most_bars` that holds both histograms. One may be empty or NULL. */
struct fst_axis fst_axis__for(const struct fst_histogram *one, const struct fst_histogram *other,
			      size_t most_bars);
/* The least value of a bar; that of the bar after the last is the axis's end. */
uint64_t fst_axis__low(const struct fst_axis *axis, size_t bar);
/* Fills calls[nr_bars], and returns the greatest. */
uint64_t fst_axis__count(const struct fst_axis *axis, const struct fst_histogram *histogram,
			 uint64_t *calls);

#endif
