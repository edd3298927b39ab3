// SPDX-License-Identifier: GPL-2.0
/* The target's programs and open files. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/target/target.h"

int fst_target__fail(struct fst_target *target, int err, const char *fmt, ...)
{
	va_list args;

	if (target->error)
		return 0;
	target->error = err;
	va_start(args, fmt);
	if (vasprintf(&target->failure, fmt, args) < 0)
		target->failure = NULL;
	va_end(args);
	return 0;
}

const char *fst_program__getenv(const struct fst_program *program, const char *name)
{
	size_t length = strlen(name);
	char **entry = fst_array__find(it, program->environment.items, program->environment.nr,
				       !strncmp(*it, name, length) && (*it)[length] == '=');

	return entry ? *entry + length + 1 : NULL;
}

static int inherit(struct fst_program *program, const struct fst_program *model)
{
	int err = 0;

	if (!model) {
		for (char **entry = environ; !err && entry && *entry; entry++)
			err = fst_strings__add(&program->environment, "%s", *entry);
		return err;
	}
	if (model->root_fd != FST_OUR_ROOT) {
		program->root_fd = fcntl(model->root_fd, F_DUPFD_CLOEXEC, 0);
		if (program->root_fd < 0)
			return -errno;
	}
	if (model->directory && fst_text__set(&program->directory, "%s", model->directory))
		return -ENOMEM;
	return fst_strings__add_all(&program->environment, &model->environment);
}

struct fst_program *fst_target__add_program(struct fst_target *target,
					    const struct fst_program *model)
{
	struct fst_program *program = calloc(1, sizeof(*program));

	if (!program || fst_array__add(target->programs, target->nr_programs, program)) {
		free(program);
		return NULL;
	}
	program->root_fd = FST_OUR_ROOT;
	return inherit(program, model) ? NULL : program;
}

static void delete_program(struct fst_program *program)
{
	if (program->root_fd != FST_OUR_ROOT)
		close(program->root_fd);
	if (program->cache)
		munmap((void *)program->cache, program->cache_size);
	fst_strings__exit(&program->environment);
	free(program->directory);
	free(program->links);
	free(program->mapped);
	free(program);
}

int fst_target__adopt(struct fst_target *target, int fd, const char *path, int root_fd,
		      struct fst_object **result)
{
	struct fst_object *object;
	struct stat status = {};
	int err;

	fstat(fd, &status);
	for (size_t i = 0; i < target->nr_opened; i++) {
		object = target->opened[i];
		if (object->index->inode == status.st_ino &&
		    object->index->device == status.st_dev) {
			close(fd);
			*result = object;
			return 0;
		}
	}
	err = fst_object__from_fd(fd, path, root_fd, &object);
	if (err)
		return err;
	if (object->arch != FST_ARCH_NATIVE && !target->any_arch)
		err = -EMEDIUMTYPE;
	else
		err = fst_array__add(target->opened, target->nr_opened, object);
	if (err)
		fst_object__close(object);
	else
		*result = object;
	return err;
}

int fst_target__open(struct fst_target *target, const struct fst_program *program, const char *path,
		     struct fst_object **object)
{
	char absolute[PATH_MAX], ours[PATH_MAX];
	const char *directory = program->directory ?: getcwd(ours, sizeof(ours));
	int fd;

	if (*path != '/' && directory) {
		while (!strncmp(path, "./", 2))
			path += 2;
		if (snprintf(absolute, sizeof(absolute), "%s/%s",
			     strcmp(directory, "/") ? directory : "", path) >= PATH_MAX)
			return -ENAMETOOLONG;
		path = absolute;
	}
	fd = fst_open_regular(program->root_fd, path);
	return fd < 0 ? fd : fst_target__adopt(target, fd, path, program->root_fd, object);
}

static bool is_linked_by(const struct fst_program *program, const struct fst_object *object)
{
	return fst_array__find(link, program->links, program->nr_links, link->object == object);
}

struct fst_program *fst_target__program_of(const struct fst_target *target,
					   const struct fst_object *object)
{
	struct fst_program **found = fst_array__find(it, target->programs, target->nr_programs,
						     is_linked_by(*it, object));

	return found ? *found : NULL;
}

int fst_program__link(struct fst_target *target, struct fst_program *program,
		      struct fst_object *object, size_t loader)
{
	struct fst_link link = { object, loader };

	if (is_linked_by(program, object))
		return 0;
	return fst_array__add_once(target->objects, target->nr_objects, object) ?:
		       fst_array__add(program->links, program->nr_links, link);
}

void fst_target__exit(struct fst_target *target)
{
	for (size_t i = 0; i < target->nr_opened; i++)
		fst_object__close(target->opened[i]);
	for (size_t i = 0; i < target->nr_programs; i++)
		delete_program(target->programs[i]);
	fst_strings__exit(&target->remarks);
	free(target->programs);
	free(target->opened);
	free(target->objects);
	free(target->failure);
}
