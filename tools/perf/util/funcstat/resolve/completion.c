// SPDX-License-Identifier: GPL-2.0
/* The names that a FUNC matches, however many, with nothing worked out about them. */
#include <errno.h>

#include "funcstat/base/array.h"
#include "funcstat/resolve/lookup.h"

struct completion {
	struct fst_name_pattern pattern;
	char **names;
	size_t nr_names;
};

static void offer(struct completion *completion, const char *symbol, bool is_go)
{
	char **slot;

	if (fst_name_pattern__match(&completion->pattern, symbol, is_go) < FST_MATCH_NEARLY)
		return;
	slot = fst_array__push(completion->names, completion->nr_names);
	if (slot && !(*slot = fst_name__display(symbol, is_go, FST_NAME_SHORT)))
		completion->nr_names--;
}

static void offer_kernel_name(const char *name, void *completion)
{
	offer(completion, name, false);
}

/* Of the libraries that a bare name may come from, only what they export is worth offering. */
static int offer_user_names(struct fst_resolver *resolver, const char *where,
			    struct completion *completion)
{
	struct fst_objects objects = {};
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
		fst_kernel__for_each_name(resolver->kernel, NULL, offer_kernel_name, completion);
	free(objects.items);
	return err;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static int collect(struct fst_resolver *resolver, const struct fst_spec *spec,
		   struct completion *completion)
{
	int err = fst_name_pattern__init(&completion->pattern, spec->name);

	completion->pattern.as_glob = completion->pattern.glob;
	if (!err && spec->where && fst_lookup__is_kernel_place(resolver, spec->where))
		fst_kernel__for_each_name(resolver->kernel, spec->where, offer_kernel_name,
					  completion);
	else if (!err)
		err = offer_user_names(resolver, spec->where, completion);
	fst_name_pattern__exit(&completion->pattern);
	return err;
}

int fst_resolver__visit_names(struct fst_resolver *resolver, const char *text,
			      void (*visit)(const char *name, void *data), void *data)
{
	struct fst_spec_reader reader = fst_resolver__reader(resolver, text);
	struct completion completion = {};
	int err = 0;

	while (!err && reader.rest) {
		struct fst_spec spec;

		err = fst_resolver__read_spec(&reader, text, &spec) ?:
			      collect(resolver, &spec, &completion);
		fst_spec__exit(&spec);
	}
	fst_refusal__log(&resolver->refusal);
	if (completion.nr_names)
		qsort(completion.names, completion.nr_names, sizeof(char *), compare_names);
	for (size_t i = 0; !err && i < completion.nr_names; i++) {
		if (!i || strcmp(completion.names[i], completion.names[i - 1]))
			visit(completion.names[i], data);
	}
	for (size_t i = 0; i < completion.nr_names; i++)
		free(completion.names[i]);
	free(completion.names);
	return err;
}
