// SPDX-License-Identifier: GPL-2.0
/* From the WHERE of a name, to files. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/refusal.h"
#include "funcstat/target/target.h"

/* realpath(), for a file that may be gone. */
static void canonical_path(const char *path, char result[static PATH_MAX])
{
	const char *base = basename(path);
	char folder[PATH_MAX], real[PATH_MAX];

	if (realpath(path, result))
		return;
	snprintf(folder, sizeof(folder), "%.*s.", (int)(base - path), path);
	if (!realpath(folder, real) ||
	    snprintf(result, PATH_MAX, "%s/%s", strcmp(real, "/") ? real : "", base) >= PATH_MAX)
		snprintf(result, PATH_MAX, "%s", path);
}

/* A process runs the file that it mapped, whatever has taken its path since. */
static int find_mapped(struct fst_target *target, const char *path, struct fst_objects *objects)
{
	char canonical[PATH_MAX];
	int err = 0;

	canonical_path(path, canonical);
	for (size_t i = 0; i < target->nr_programs; i++) {
		const struct fst_program *program = target->programs[i];

		for (size_t j = 0; !err && j < program->nr_mapped; j++) {
			struct fst_object *object = program->mapped[j].object;

			if (!strcmp(object->path, path) || !strcmp(object->path, canonical))
				err = fst_objects__add(objects, object);
		}
	}
	return err;
}

/* An absolute path is the target's if the target has such a file; any other path is ours. */
static int open_path(struct fst_target *target, const char *path, struct fst_object **object)
{
	const struct fst_program ours = { .root_fd = FST_OUR_ROOT };
	int err = *path == '/' ? fst_target__open(target, target->programs[0], path, object) :
				 -ENOENT;

	return err == -ENOENT ? fst_target__open(target, &ours, path, object) : err;
}

bool fst_place__is_file(struct fst_target *target, const char *path)
{
	fst_auto_objects mapped = {};
	struct stat status;
	int fd;

	if (!stat(path, &status))
		return S_ISREG(status.st_mode);
	fd = *path == '/' ? fst_open_regular(target->programs[0]->root_fd, path) : -1;
	if (fd >= 0) {
		close(fd);
		return true;
	}
	find_mapped(target, path, &mapped);
	return mapped.nr;
}

int fst_place__open(struct fst_target *target, const char *path, struct fst_object **object)
{
	fst_auto_objects mapped = {};
	int err = find_mapped(target, path, &mapped);

	if (err || !mapped.nr)
		return err ?: open_path(target, path, object);
	*object = mapped.items[0];
	return 0;
}

static int find_by_path(struct fst_target *target, const char *path, struct fst_objects *objects,
			char **refusal)
{
	struct fst_object *object;
	int err = find_mapped(target, path, objects);

	if (err || objects->nr)
		return err;
	err = open_path(target, path, &object);
	if (err)
		return fst_refuse(refusal, err == -ENOENT ? -EINVAL : err,
				  "cannot look for functions in %s: %s", path,
				  fst_object__strerror(err));
	return fst_target__include(target, object) ?: fst_objects__add(objects, object);
}

static bool is_called(const struct fst_object *object, const char *where, bool by_stem)
{
	char real[PATH_MAX];
	const char *names[] = {
		basename(object->path),
		object->index->dynamic.soname,
		realpath(object->path, real) ? basename(real) : NULL,
	};

	return fst_array__find_in(
		name, names,
		*name && (by_stem ? fst_loader__has_stem(*name, where) : !strcmp(*name, where)));
}

static int find_linked(struct fst_target *target, const char *where, bool by_stem,
		       struct fst_objects *objects)
{
	int err = 0;

	for (size_t i = 0; !err && i < target->nr_objects; i++) {
		if (is_called(target->objects[i], where, by_stem))
			err = fst_objects__add(objects, target->objects[i]);
	}
	return err;
}

bool fst_place__is_linked(struct fst_target *target, const char *where)
{
	return fst_array__find(it, target->objects, target->nr_objects,
			       is_called(*it, where, true));
}

int fst_place__find(struct fst_target *target, const char *where, struct fst_objects *objects,
		    char **refusal)
{
	struct fst_object *object;
	int err;

	if (strchr(where, '/'))
		return find_by_path(target, where, objects, refusal);
	err = find_linked(target, where, false, objects);
	if (!err && !objects->nr)
		err = find_linked(target, where, true, objects);
	if (err || objects->nr)
		return err;

	/* The system's libraries are not those of a program that we cannot read. */
	if (target->error == -EOPNOTSUPP && !strncmp(where, "lib", 3))
		return fst_refuse(refusal, target->error, "%s", target->failure ?: where);
	err = open_path(target, where, &object);
	if (err && err != -ENOENT && err != -ENOEXEC && err != -EISDIR)
		return find_by_path(target, where, objects, refusal);
	if (err)
		object = fst_loader__find_by_stem(target, target->programs[0], where);
	if (!object)
		return -ENOENT;
	return fst_target__include(target, object) ?: fst_objects__add(objects, object);
}

int fst_place__find_program(struct fst_target *target, const char *where,
			    struct fst_objects *objects, char **refusal)
{
	fst_auto_text *path = fst_command__find(target->programs[0], where);

	return path ? find_by_path(target, path, objects, refusal) : -ENOENT;
}
