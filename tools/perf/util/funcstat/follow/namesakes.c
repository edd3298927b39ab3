// SPDX-License-Identifier: GPL-2.0
#include "funcstat/follow/namesakes.h"

#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/resolve/sought.h"

#define MOST_NAMED 4

/* Returns 1 the first time. */
static int note_seen(struct fst_namesakes *namesakes, const struct fst_map_record *record)
{
	char *key = NULL, **found;

	if (fst_text__set(&key, "%ju %ju %s", (uintmax_t)record->mapping.inode,
			  (uintmax_t)record->generation, record->mapping.path))
		return -ENOMEM;
	found = tsearch(key, &namesakes->seen, (__compar_fn_t)strcmp);
	if (found && *found == key)
		return 1;
	free(key);
	return found ? 0 : -ENOMEM;
}

/* The file that names were looked up in, if this is one. Without `object`, by its number alone. */
static bool is_known(struct fst_resolver *resolver, ino_t inode, const struct fst_object *object)
{
	const struct fst_object *known;

	for (size_t i = 0; (known = fst_resolver__object(resolver, i)); i++) {
		/* One that is rewritten in place gets its warning from the guard. */
		if (object ? fst_object__is_twin(known, object) ||
				     (known->index->inode == object->index->inode &&
				      known->index->device == object->index->device) :
			     known->index->inode == inode)
			return true;
	}
	return false;
}

static bool was_at(const struct fst_object *object, const char *path)
{
	char link[32], own[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", object->fd);
	return !strcmp(object->path, path) ||
	       (fst_process__read_link(link, own) && !strcmp(own, path));
}

/* These two do not touch the probed file's image, which faults once a writer has truncated it. */
static bool is_copy(const struct fst_object *probed, const struct fst_object *other)
{
	char theirs[BUFSIZ], ours[BUFSIZ];
	ssize_t size;

	if (probed->index->size != other->index->size)
		return false;
	for (off_t at = 0; (size = pread(other->fd, theirs, sizeof(theirs), at)) > 0; at += size) {
		if (pread(probed->fd, ours, size, at) != size || memcmp(ours, theirs, size))
			return false;
	}
	return !size;
}

static bool is_called_alike(const struct fst_object *probed, const struct fst_object *other)
{
	const char *soname = other->index->dynamic.soname;

	return !strcmp(probed->name, other->name) || (soname && !strcmp(probed->name, soname));
}

/* A function of -f or of a pair, as opposed to one that was found during the run. */
#define find_early(plan, context, condition)                            \
	fst_array__find(context, (plan)->contexts, (plan)->nr_contexts, \
			context->shape && !context->is_late && (condition))

static int warn_of_successor(struct fst_namesakes *namesakes, const char *path,
			     const char *relation, const struct fst_function *function)
{
	return fst_strings__add(
		&namesakes->warnings,
		"partial: a target ran %s, which %s the probed %s, and the calls there are missing; -f '*:%s' measures it in every file",
		path, relation, function->object_name, function->name);
}

static bool is_copy_of_context(const struct fst_context *context, const struct fst_plan *plan,
			       struct fst_object *object)
{
	/* A glob gives thousands of contexts in a row. */
	if (context > plan->contexts && context[-1].shape &&
	    context[-1].function->object == context->function->object)
		return false;
	return is_copy(context->function->object, object);
}

static int look_inside(struct fst_namesakes *namesakes, struct fst_object *object)
{
	const struct fst_sought *sought = fst_resolver__sought(namesakes->resolver);
	const struct fst_plan *plan = namesakes->plan;
	const struct fst_context *original =
		find_early(plan, it, is_copy_of_context(it, plan, object));
	bool is_kin = find_early(plan, it, is_called_alike(it->function->object, object));
	int err = 0;

	if (original)
		return warn_of_successor(namesakes, object->path, "is a copy of",
					 original->function);
	fst_array__for_each(name, sought->items, sought->nr) {
		if (!err &&
		    (name->reach == FST_IN_FIRST_FILE ||
		     (name->reach == FST_IN_ONE_FILE && is_kin)) &&
		    fst_sought_name__is_in(name, object))
			err = fst_causes__add(&namesakes->files, name->spec.name, object->path);
	}
	return err;
}

static const struct fst_context *find_replaced(const struct fst_plan *plan, const char *path)
{
	const struct fst_object *last = NULL;

	fst_array__for_each(context, plan->contexts, plan->nr_contexts) {
		if (!context->shape || context->is_late || context->function->object == last)
			continue;
		last = context->function->object;
		if (was_at(last, path))
			return context;
	}
	return NULL;
}

int fst_namesakes__look(struct fst_namesakes *namesakes, const struct fst_map_record *record)
{
	const struct fst_sought *sought = fst_resolver__sought(namesakes->resolver);
	const char *path = record->mapping.path;
	const struct fst_context *replaced;
	struct fst_object *object = NULL;
	int fd, err = note_seen(namesakes, record);

	if (err <= 0)
		return err;
	fd = fst_map_record__open(record);
	if (fd == -ENOEXEC || (fd >= 0 && fst_object__from_fd(fd, path, FST_OUR_ROOT, &object)))
		return 0;
	err = 0;
	if (is_known(namesakes->resolver, record->mapping.inode, object))
		goto out;
	replaced = find_replaced(namesakes->plan, path);
	if (replaced)
		err = warn_of_successor(namesakes, path, "has replaced", replaced->function);
	else if (object)
		err = look_inside(namesakes, object);
	else if (fst_sought__has(sought, FST_IN_FIRST_FILE))
		err = fst_strings__add(&namesakes->gone, "%s", path);
out:
	fst_object__close(object);
	return err;
}

int fst_namesakes__warn(const struct fst_namesakes *namesakes, struct fst_strings *warnings)
{
	int err = fst_strings__add_all(warnings, &namesakes->warnings);
	fst_auto_text *gone = NULL;

	fst_array__for_each(name, namesakes->files.items, namesakes->files.nr) {
		fst_auto_text *files = fst_strings__abridge(&name->names, MOST_NAMED);

		err = err ?:
			      !files ?
			      -ENOMEM :
			      fst_strings__add(
				      warnings,
				      "a target mapped another file that defines %s, and the calls there are not counted: %s; -f '*:%s' measures it in every file",
				      name->reason, files, name->reason);
	}
	if (err || !namesakes->gone.nr)
		return err;
	gone = fst_strings__abridge(&namesakes->gone, MOST_NAMED);
	return !gone ? -ENOMEM :
		       fst_strings__add(
			       warnings,
			       "a target ran code that was gone before perf could look for the functions in it: %s; -f '*:NAME' looks at each file before it runs",
			       gone);
}

void fst_namesakes__exit(struct fst_namesakes *namesakes)
{
	tdestroy(namesakes->seen, free);
	fst_causes__exit(&namesakes->files);
	fst_strings__exit(&namesakes->gone);
	fst_strings__exit(&namesakes->warnings);
}
