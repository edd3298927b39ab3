// SPDX-License-Identifier: GPL-2.0
/* Fills a target from its processes, command or file. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "funcstat/target/target.h"

static int start_program(struct fst_target *target, struct fst_program *program,
			 struct fst_object *object)
{
	if (fst_object__is_executable(object))
		program->executable = object;
	else if (program != target->programs[0])
		program->host = target->programs[0];
	return fst_loader__link(target, program, object);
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
	if (err)
		return fst_target__fail(target, err, "cannot read %s: %s", path,
					fst_object__strerror(err));
	program->searched = true;
	return start_program(target, program, object);
}

/* A library's imports are bound in the program that loads it, so that comes first. */
static int load_host(struct fst_target *target, struct fst_program *program, pid_t tid)
{
	char link[32], path[PATH_MAX];
	struct fst_object *host;
	int fd;

	snprintf(link, sizeof(link), "/proc/%d/exe", tid);
	fd = fst_process__read_link(link, path) ? fst_open_regular(FST_OUR_ROOT, link) : -1;
	if (fd < 0 || fst_target__adopt(target, fd, path, program->root_fd, &host))
		return 0;
	return start_program(target, program, host);
}

static int load_late_file(struct fst_target *target, const struct fst_late_file *file)
{
	struct fst_program *program = fst_target__add_program(target, NULL);
	int fd, err = program ? fst_process__read_surroundings(program, file->tid) : -ENOMEM;

	fd = err ?: fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return err ?: -errno;
	err = fst_target__adopt(target, fd, file->path, program->root_fd, &target->late_file);
	if (err)
		return err;
	if (fst_object__is_executable(target->late_file))
		return start_program(target, program, target->late_file);
	fst_object__name_by_soname(target->late_file);
	return load_host(target, program, file->tid) ?:
						       fst_target__include(target, target->late_file);
}

int fst_target__init(struct fst_target *target, const struct fst_search_scope *scope)
{
	int err = 0;

	*target = (struct fst_target){ .any_arch = scope->inspect_only || scope->file };
	for (size_t i = 0; !err && i < scope->nr_pids; i++)
		err = fst_process__load(target, scope->pids[i],
					i + scope->nr_descendants >= scope->nr_pids);
	if (!err && scope->late_file)
		err = load_late_file(target, scope->late_file);
	if (!err && scope->file)
		err = load_file(target, scope->file);
	/* Beside -p, a command only says how long to measure. */
	if (!err && !scope->nr_pids && scope->argv && scope->argv[0])
		err = fst_command__load(target, scope->argv);
	if (!err && !target->nr_programs && !fst_target__add_program(target, NULL))
		err = -ENOMEM;
	return err;
}
