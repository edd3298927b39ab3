// SPDX-License-Identifier: GPL-2.0
/* Joins our option tables to perf's, and tells what was given. */
#include <errno.h>
#include <string.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/options.h"

/* Returns the option itself, or at a table's end the first of its parent, or NULL. */
static struct option *skip_ends(const struct option *option)
{
	while (option && option->type == OPTION_END)
		option = option->parent;
	return (struct option *)option;
}

#define for_each_option(option, table) \
	for (struct option *option = skip_ends(table); option; option = skip_ends(option + 1))

void fst_options__append(struct option *table, struct option *ours)
{
	static bool given[512];
	static size_t nr_used;
	struct option *end = table;

	while (end->type != OPTION_END)
		end++;
	end->parent = ours;

	for_each_option(option, table) {
		if (!option->set && nr_used < FST_ARRAY_SIZE(given))
			option->set = &given[nr_used++];
	}
}

struct option *fst_options__find(struct option *table, const char *long_name)
{
	for_each_option(option, table) {
		if (option->long_name && !strcmp(option->long_name, long_name))
			return option;
	}
	return NULL;
}

bool fst_option__given(const struct option *option)
{
	return option && option->set && *option->set;
}

bool fst_option__is_in_effect(const struct option *option)
{
	if (option && (option->type == OPTION_INTEGER || option->type == OPTION_UINTEGER ||
		       option->type == OPTION_INCR))
		return *(int *)option->value;
	return fst_option__given(option);
}

const struct option *fst_options__in_effect_but(struct option *table, const char *const *names)
{
	for_each_option(option, table) {
		const char *const *name = names;

		if (!option->long_name || !fst_option__is_in_effect(option))
			continue;
		while (*name && strcmp(*name, option->long_name))
			name++;
		if (!*name)
			return option;
	}
	return NULL;
}

void fst_options__withdraw(struct option *ours, const char *reason)
{
	for_each_option(option, ours) {
		option->flags |= PARSE_OPT_NOBUILD;
		option->build_opt = reason;
	}
}

static int check_pair(const struct fst_pair_spec *pair)
{
	if (pair->start && pair->stop)
		return 0;
	if (pair->start)
		return fst_error(-EINVAL, "--start %s needs a --stop", pair->start);
	if (pair->stop)
		return fst_error(-EINVAL, "--stop %s needs a --start", pair->stop);
	return fst_error(-EINVAL, "--%s needs a --start and --stop of its own",
			 pair->label ? "label" :
			 pair->by    ? "by" :
				       "where");
}

/* The parser puts --by and --where in pairs, since a --start may follow. */
static int give_keys_to_functions(struct fst_probe_request *probe)
{
	if (!probe->nr_pairs || fst_array__find(pair, probe->pairs, probe->nr_pairs,
						pair->start || pair->stop || pair->label))
		return 0;
	if (probe->nr_pairs > 1)
		return fst_error(-EINVAL, "%s",
				 probe->pairs[1].by ?
					 "--by is given twice; join the keys with commas" :
					 "--where is given twice; join the filters with &&");
	probe->by = probe->pairs->by;
	probe->where = probe->pairs->where;
	*probe->pairs = (struct fst_pair_spec){};
	probe->nr_pairs = 0;
	return 0;
}

int fst_options__wanted(const struct option *ours, struct fst_stat_request *request)
{
	if (give_keys_to_functions(&request->probe))
		return -EINVAL;
	for (size_t i = 0; i < request->probe.nr_pairs; i++) {
		if (check_pair(&request->probe.pairs[i]))
			return -EINVAL;
	}
	if (fst_stat_request__has_probes(request))
		return 1;
	for_each_option(option, ours) {
		if (fst_option__given(option))
			return fst_error(-EINVAL, "--%s needs -f FUNC, or --start and --stop",
					 option->long_name);
	}
	return 0;
}
