// SPDX-License-Identifier: GPL-2.0
/* The names that a FUNC matches, however many, with nothing worked out about them. */
#include "funcstat/resolve/lookup.h"

struct completion {
	struct fst_name_pattern pattern;
	struct fst_strings names; /* with repeats, which are quicker to drop once sorted */
};

static void offer(struct completion *completion, const char *symbol, bool is_go)
{
	if (fst_name_pattern__match(&completion->pattern, symbol, is_go) >= FST_MATCH_NEARLY)
		fst_strings__append(&completion->names,
				    fst_name__display(symbol, is_go, FST_NAME_SHORT));
}

static void offer_kernel_name(const char *name, void *completion)
{
	offer(completion, name, false);
}

/* Of the libraries that a bare name may come from, only what they export is worth offering. */
static int offer_user_names(struct fst_resolver *resolver, const char *where,
			    struct completion *completion)
{
	fst_auto_objects objects = {};
	int err = fst_lookup__objects(resolver, where, &objects);

	for (size_t i = 0; !err && i < objects.nr; i++) {
		struct fst_object *object = objects.items[i];
		const struct fst_symbols *symbols =
			where || !i ? fst_object__symbols(object) : fst_object__exports(object);

		for (size_t j = 0; j < symbols->nr; j++) {
			if (!symbols->items[j].data)
				offer(completion, symbols->items[j].name, object->index->is_go);
		}
	}
	if (!err && !objects.nr)
		fst_kernel__for_each_name(&resolver->kernel, NULL, offer_kernel_name, completion);
	return err;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static int collect(struct fst_resolver *resolver, const struct fst_spec *spec, void *data)
{
	struct completion *completion = data;
	int err = fst_name_pattern__init(&completion->pattern, spec->name);

	completion->pattern.as_glob = completion->pattern.glob;
	if (!err && spec->where && fst_lookup__is_kernel_place(resolver, spec->where))
		fst_kernel__for_each_name(&resolver->kernel, spec->where, offer_kernel_name,
					  completion);
	else if (!err)
		err = offer_user_names(resolver, spec->where, completion);
	fst_name_pattern__exit(&completion->pattern);
	return err;
}

int fst_resolver__visit_names(struct fst_resolver *resolver, const char *text,
			      void (*visit)(const char *name, void *data), void *data)
{
	struct completion completion = {};
	int err = fst_resolver__read_specs(resolver, text, collect, &completion);

	fst_array__sort(completion.names.items, completion.names.nr, compare_names);
	for (size_t i = 0; !err && i < completion.names.nr; i++) {
		if (!i || strcmp(completion.names.items[i], completion.names.items[i - 1]))
			visit(completion.names.items[i], data);
	}
	fst_strings__exit(&completion.names);
	return err;
}
