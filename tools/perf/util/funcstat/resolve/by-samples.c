// SPDX-License-Identifier: GPL-2.0
/* For functions that were found by their samples, and not named by the user. */
#include <inttypes.h>

#include "funcstat/base/log.h"
#include "funcstat/resolve/lookup.h"

int fst_resolver__check_command(struct fst_resolver *resolver)
{
	const struct fst_target *target = &resolver->target;

	if (target->error != -ENOENT && target->error != -EACCES)
		return 0;
	return fst_error(target->error, "%s", target->failure ?: strerror(-target->error));
}

int fst_resolver__open(struct fst_resolver *resolver, const char *path, struct fst_object **object)
{
	return fst_place__open(&resolver->target, path, object);
}

int fst_resolver__try_add(struct fst_resolver *resolver, char *where, char *name, bool with_inlined,
			  int (*take)(const struct fst_function *function, void *data), void *data,
			  char **reason)
{
	const struct fst_spec spec = { .text = name, .where = where, .name = name };
	fst_auto_lookup lookup = {};
	bool asked = resolver->with_inlined;
	int err;

	resolver->with_inlined |= with_inlined;
	err = fst_lookup__run(&lookup, resolver, &spec);
	resolver->with_inlined = asked;
	for (size_t i = 0; !err && i < lookup.nr_functions; i++) {
		lookup.functions[i]->from_glob = true;
		err = fst_resolver__select(resolver, lookup.functions[i]) ?:
			      take(lookup.functions[i], data);
	}

	*reason = resolver->refusal ? fst_text__printable(resolver->refusal, true) : NULL;
	/* The lines after the first are advice on how to type the name. */
	if (*reason)
		*strchrnul(*reason, '\n') = '\0';
	free(resolver->refusal);
	resolver->refusal = NULL;
	return err ?: fst_resolver__assign_keys(resolver);
}

/* Whether the file's own name finds it, and only it. */
static bool is_known_by_name(struct fst_target *target, struct fst_object *object)
{
	const struct fst_program *program = fst_target__program_of(target, object);
	fst_auto_objects named = {};
	fst_auto_text *refusal = NULL;

	return program && program->searched &&
	       !fst_place__find(target, object->name, &named, &refusal) && named.nr == 1 &&
	       named.items[0] == object;
}

char *fst_resolver__spell(struct fst_resolver *resolver, const struct fst_function *function)
{
	struct fst_object *object = function->object;
	const char *where = function->object_name;
	uint64_t start = fst_function__address(function), ignored;
	char *text = NULL;

	if (object && !is_known_by_name(&resolver->target, object))
		where = object->path;
	if (function->nr_bodies &&
	    (function->key || fst_spec__address(function->name, &ignored) != FST_ADDRESS_NONE))
		fst_text__set(&text, "%s:%s0x%" PRIx64, where, object ? "addr=" : "", start);
	else
		fst_text__set(&text, "%s:%s", where, function->name);
	return text;
}
