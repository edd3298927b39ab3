// SPDX-License-Identifier: GPL-2.0
/* Tells apart the functions that a report would show under one name. */
#include <inttypes.h>
#include <stdio.h>

#include "funcstat/resolve/lookup.h"

static int compare_titles(const void *left, const void *right)
{
	const struct fst_user_function *a = *(struct fst_user_function *const *)left;
	const struct fst_user_function *b = *(struct fst_user_function *const *)right;

	return strcmp(a->function.name, b->function.name) ?:
		       strcmp(a->function.object_name, b->function.object_name);
}

static bool is_only_one_in(const char *file, struct fst_user_function **namesakes, size_t nr,
			   const struct fst_user_function *user)
{
	return !fst_array__find(it, namesakes, nr,
				*it != user && (*it)->source &&
					(*it)->function.object == user->function.object &&
					fst_spec__names_file(file, (*it)->source));
}

/* The fewest last components of the source's path that no namesake has, or NULL. */
static const char *distinct_source(struct fst_user_function **namesakes, size_t nr,
				   const struct fst_user_function *user)
{
	for (const char *at = user->source ? strchr(user->source, '\0') : NULL;
	     at > user->source;) {
		at--;
		if ((at == user->source || at[-1] == '/') &&
		    is_only_one_in(at, namesakes, nr, user))
			return at;
	}
	return NULL;
}

static int assign_key(struct fst_user_function **namesakes, size_t nr,
		      struct fst_user_function *user)
{
	struct fst_function *function = &user->function;
	bool needs_place = user->always_keyed, needs_path = false;
	const char *place = "";
	char address[32];

	for (size_t i = 0; i < nr; i++) {
		const struct fst_object *object = namesakes[i]->function.object;

		needs_path |= strcmp(object->path, function->object->path) != 0;
		needs_place |=
			namesakes[i] != user && !strcmp(object->path, function->object->path);
	}
	if (!needs_place && !needs_path)
		return 0;
	snprintf(address, sizeof(address), "0x%" PRIx64, function->bodies[0].range.start);
	if (needs_place)
		place = distinct_source(namesakes, nr, user) ?: address;
	/* One file can be compiled twice, or hold two statics of one name in C++. */
	if (place == address && user->source &&
	    fst_strings__add(&function->notes, "a static function of %s", basename(user->source)))
		return -ENOMEM;
	return fst_text__set(&function->key, "%s%s%s", needs_path ? function->object->path : "",
			     needs_path && needs_place ? ":" : "", place);
}

int fst_resolver__assign_keys(struct fst_resolver *resolver)
{
	struct fst_user_function **functions = resolver->user_functions;
	size_t nr = resolver->nr_user_functions;
	int err = 0;

	fst_array__sort(functions, nr, compare_titles);
	for (size_t first = 0, end = 0; first < nr; first = end) {
		while (end < nr && !compare_titles(&functions[first], &functions[end]))
			end++;
		for (size_t i = first; !err && i < end; i++)
			err = assign_key(functions + first, end - first, functions[i]);
	}
	return err;
}
