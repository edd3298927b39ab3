// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/target/target.h"

void fst_target__fail(struct fst_target *target, int err, const char *fmt, ...)
{
	va_list args;

	if (target->error)
		return;
	target->error = err;
	va_start(args, fmt);
	if (vasprintf(&target->failure, fmt, args) < 0)
		target->failure = NULL;
	va_end(args);
}

const char *fst_program__getenv(const struct fst_program *program, const char *name)
{
	size_t length = strlen(name);

	for (size_t i = 0; i < program->environment.nr; i++) {
		const char *entry = program->environment.items[i];

		if (!strncmp(entry, name, length) && entry[length] == '=')
			return entry + length + 1;
	}
	return NULL;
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
	if (model->directory) {
		program->directory = strdup(model->directory);
		if (!program->directory)
			return -ENOMEM;
	}
	return fst_strings__add_all(&program->environment, &model->environment);
}

struct fst_program *fst_target__add_program(struct fst_target *target,
					    const struct fst_program *model)
{
	struct fst_program *program = calloc(1, sizeof(*program));
	struct fst_program **slot =
		program ? fst_array__push(target->programs, target->nr_programs) : NULL;

	if (!slot) {
		free(program);
		return NULL;
	}
	*slot = program;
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
	struct fst_object *object, **slot;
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
	if (object->arch != FST_ARCH_NATIVE && !target->any_arch) {
		fst_object__close(object);
		return -EMEDIUMTYPE;
	}
	slot = fst_array__push(target->opened, target->nr_opened);
	if (!slot) {
		fst_object__close(object);
		return -ENOMEM;
	}
	*result = *slot = object;
	return 0;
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

bool fst_program__links(const struct fst_program *program, const struct fst_object *object)
{
	for (size_t i = 0; i < program->nr_links; i++) {
		if (program->links[i].object == object)
			return true;
	}
	return false;
}

struct fst_program *fst_target__program_of(const struct fst_target *target,
					   const struct fst_object *object)
{
	for (size_t i = 0; i < target->nr_programs; i++) {
		if (fst_program__links(target->programs[i], object))
			return target->programs[i];
	}
	return NULL;
}

int fst_program__link(struct fst_target *target, struct fst_program *program,
		      struct fst_object *object, size_t loader)
{
	struct fst_object **slot;
	struct fst_link *link;

	if (fst_program__links(program, object))
		return 0;
	if (!fst_target__program_of(target, object)) {
		slot = fst_array__push(target->objects, target->nr_objects);
		if (!slot)
			return -ENOMEM;
		*slot = object;
	}
	link = fst_array__push(program->links, program->nr_links);
	if (!link)
		return -ENOMEM;
	*link = (struct fst_link){ object, loader };
	return 0;
}

static int start_program(struct fst_target *target, struct fst_program *program,
			 struct fst_object *object)
{
	if (fst_object__is_executable(object))
		program->executable = object;
	else if (program != target->programs[0])
		program->host = target->programs[0];
	return fst_program__link(target, program, object, 0) ?:
		       fst_loader__link_needed(target, program);
}

int fst_target__include(struct fst_target *target, struct fst_object *object)
{
	struct fst_program *program;

	if (fst_target__program_of(target, object))
		return 0;
	program = fst_target__add_program(target, target->programs[0]);
	return program ? start_program(target, program, object) : -ENOMEM;
}

static int load_file(struct fst_target *target, const char *path)
{
	struct fst_program *program = fst_target__add_program(target, NULL);
	struct fst_object *object;
	int err;

	if (!program)
		return -ENOMEM;
	err = fst_target__open(target, program, path, &object);
	if (err) {
		fst_target__fail(target, err, "cannot read %s: %s", path,
				 fst_object__strerror(err));
		return 0;
	}
	program->searched = true;
	return start_program(target, program, object);
}

int fst_target__init(struct fst_target *target, const struct fst_search_scope *scope)
{
	int err = 0;

	*target = (struct fst_target){ .any_arch = scope->inspect_only || scope->file };
	for (size_t i = 0; !err && i < scope->nr_pids; i++)
		err = fst_process__load(target, scope->pids[i]);
	if (!err && scope->file)
		err = load_file(target, scope->file);
	/* Beside -p, a command only says how long to measure. */
	if (!err && !scope->nr_pids && scope->argv && scope->argv[0])
		err = fst_command__load(target, scope->argv);
	if (!err && !target->nr_programs && !fst_target__add_program(target, NULL))
		err = -ENOMEM;
	return err;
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
