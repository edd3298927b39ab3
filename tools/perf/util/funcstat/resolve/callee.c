// SPDX-License-Identifier: GPL-2.0
/* For functions that were found in the code of their callers, and not named by the user. */
#include <inttypes.h>

#include "funcstat/resolve/lookup.h"

static struct fst_function *known_function(const struct fst_resolver *resolver,
					   const struct fst_object *object, uint64_t entry)
{
	fst_array__for_each(user, resolver->user_functions, resolver->nr_user_functions) {
		struct fst_function *function = &(*user)->function;

		if (function->object == object &&
		    fst_array__find(body, function->bodies, function->nr_bodies,
				    body->range.start == entry))
			return function;
	}
	return NULL;
}

/* People know an IFUNC's implementation by the name that the source calls. */
static int name_as_called(struct fst_function *function, const char *symbol, bool is_new)
{
	char *name = fst_name__display(symbol, false, FST_NAME_SIGNATURE);
	int err = 0;

	if (!name)
		return -ENOMEM;
	if (is_new) {
		free(function->name);
		function->name = name;
		return 0;
	}
	if (*name != '_' && strcmp(name, function->name))
		err = fst_strings__add(&function->notes, "%s is the same code, and is counted here",
				       name);
	free(name);
	return err;
}

static int add_function(struct fst_resolver *resolver, struct fst_object *object, uint64_t entry)
{
	char name[32];
	const struct fst_spec spec = { .text = name, .name = name };
	struct fst_lookup lookup = { resolver, &spec, .pattern = { .name = name } };
	int err;

	snprintf(name, sizeof(name), "0x%" PRIx64, entry);
	err = fst_lookup__take_address(&lookup, object, FST_ADDRESS_VIRTUAL, entry);
	free(lookup.functions);
	free(resolver->refusal);
	resolver->refusal = NULL;
	return err == -ENOMEM ? err : 0;
}

int fst_resolver__callee(struct fst_resolver *resolver, struct fst_object *object, uint64_t entry,
			 const char *called_as, struct fst_function **function)
{
	bool is_new = !known_function(resolver, object, entry);
	struct fst_range range;
	const char *symbol;

	if (is_new && !fst_object__function_at(object, entry, &range, &symbol) &&
	    range.start == entry && add_function(resolver, object, entry))
		return -ENOMEM;
	*function = known_function(resolver, object, entry);
	if (!*function)
		return -ENOENT;
	if (is_new) {
		(*function)->from_glob = true;
		/* Its aliases and clones matter only where somebody has asked for it by name. */
		fst_strings__exit(&(*function)->warnings);
		fst_strings__exit(&(*function)->notes);
		(*function)->warnings = (*function)->notes = (struct fst_strings){};
	}
	return called_as ? name_as_called(*function, called_as, is_new) : 0;
}
