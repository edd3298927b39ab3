// SPDX-License-Identifier: GPL-2.0
/* A comparison as JSON lines. */
#include "funcstat/diff/compare.h"
#include "funcstat/report/format.h"

static void put_flag(FILE *out, const char *key, bool is_set)
{
	if (is_set)
		fprintf(out, ", \"%s\" : true", key);
}

static void put_change(FILE *out, const char *key, const struct fst_change *change, double scale)
{
	fprintf(out, ", \"%s\" : {\"old\" : %s", key,
		fst_format__json(change->values[FST_OLD] * scale).text);
	fst_put__json_number(out, "new", change->values[FST_NEW] * scale);
	fst_put__json_number(out, "change-pcnt", change->pct);
	fst_put__json_number(out, "margin", change->margin * scale);
	fst_put__json_text(out, "verdict", fst_change__verdict(change));
	fputc('}', out);
}

static void put_row(FILE *out, const struct fst_row_change *row)
{
	const struct fst_quantity *quantity = &row->rows[FST_NEW]->quantity;
	enum fst_outcome outcome = fst_row_change__outcome(row);

	fst_put__json_text(out, "event", quantity->name);
	fst_put__json_text(out, "unit", quantity->unit);
	for (enum fst_statistic i = 0; i < FST_NR_STATISTICS; i++) {
		if (i == FST_TOTAL || (i == FST_MEAN && !row->counts_calls) ||
		    row->changes[i].outcome)
			put_change(out, i == FST_MEAN ? "per-call" : fst_statistic__name(i),
				   &row->changes[i], quantity->scale);
	}
	put_flag(out, "estimated", fst_row_change__is_estimated(row));
	put_flag(out, "unreliable", fst_row_change__is_unreliable(row));
	if (outcome)
		fprintf(out, ", \"regression\" : %s", outcome == FST_REGRESSED ? "true" : "false");
	put_flag(out, "inconclusive", outcome == FST_INCONCLUSIVE);
}

static void put_function(FILE *out, const struct fst_function_change *function)
{
	const struct fst_saved_function *id = fst_function_change__either(function);

	for (size_t i = 0; i < (function->nr_rows ?: 1); i++) {
		fst_put__jsonf(out, "{\"function\" : %s, \"object\" : %s", id->name, id->object);
		fst_put__json_text(out, "key", id->key);
		fst_put__json_text(out, "cgroup", id->cgroup);
		if (!function->sides[FST_OLD] || !function->sides[FST_NEW])
			fst_put__json_text(out, "only-in",
					   function->sides[FST_NEW] ? "new" : "old");
		if (function->nr_rows)
			put_row(out, &function->rows[i]);
		if (!i)
			fst_put__json_list(out, "warnings", &function->warnings);
		fputs("}\n", out);
	}
}

static void put_header(FILE *out, const struct fst_comparison *comparison)
{
	static const char *const outcomes[] = {
		[FST_PASSED] = "passed",
		[FST_INCONCLUSIVE] = "inconclusive",
		[FST_VANISHED] = "vanished",
		[FST_REGRESSED] = "regression",
	};

	fputs("{\"funcstat-diff-format\" : 1", out);
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_put__jsonf(out, ", %s : {\"file\" : %s", fst_side__name(i),
			       comparison->sides[i]->path);
		fst_put__json_list(out, "commands", &comparison->sides[i]->commands);
		fst_put__json_number(out, "runs", comparison->sides[i]->nr_runs);
		fputc('}', out);
	}
	put_flag(out, "paired", comparison->is_paired);
	put_flag(out, "simulated", comparison->sides[FST_NEW]->is_simulated);
	if (comparison->outcome) {
		fst_put__json_number(out, "regressions", comparison->nr_failures);
		fst_put__json_text(out, "gate", outcomes[comparison->outcome]);
	}
	if (comparison->vanished.nr)
		fst_put__json_list(out, "vanished", &comparison->vanished);
	fst_put__json_list(out, "warnings", &comparison->warnings);
	fputs("}\n", out);
}

int fst_comparison__print_json(const struct fst_comparison *comparison, FILE *out)
{
	struct fst_buffer buffer;
	int err = fst_buffer__open(&buffer);

	if (err)
		return err;
	put_header(buffer.out, comparison);
	for (size_t i = 0; i < comparison->nr_functions; i++)
		put_function(buffer.out, &comparison->functions[i]);
	return fst_buffer__send(&buffer, out, 0);
}
