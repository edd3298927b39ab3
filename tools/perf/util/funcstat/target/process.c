// SPDX-License-Identifier: GPL-2.0
/* The files that a running process has mapped, wherever they are now. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/target/target.h"

#define DELETED " (deleted)"
#define PF_KTHREAD 0x00200000

struct process_reader {
	struct fst_target *target;
	struct fst_program *program;
	char executable[PATH_MAX];
	bool has_writable_code;
	bool is_optional;
};

static const char *proc_path(char buffer[static 64], pid_t pid, const char *entry)
{
	snprintf(buffer, 64, "/proc/%d/%s", pid, entry);
	return buffer;
}

static int visit_mappings(pid_t pid, bool only_code,
			  int (*visit)(const struct fst_mapping *, void *context), void *context)
{
	fst_auto_text *line = NULL;
	char path[64];
	FILE *maps = fopen(proc_path(path, pid, "maps"), "re");
	size_t room;
	int err = 0;

	if (!maps)
		return -errno;
	while (!err && getline(&line, &room, maps) > 0) {
		struct fst_mapping mapping;
		char permissions[5];
		uintmax_t inode;
		int length = 0;

		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %ju %n",
			   &mapping.start, &mapping.end, permissions, &mapping.offset, &inode,
			   &length) != 5)
			continue;
		fst_text__cut(line + length, DELETED);
		mapping.inode = inode;
		mapping.path = line + length;
		mapping.is_writable = permissions[1] == 'w';
		mapping.is_executable = permissions[2] == 'x';
		mapping.is_shared = permissions[3] == 's';
		if (!only_code || fst_mapping__is_code(&mapping))
			err = visit(&mapping, context);
	}
	fclose(maps);
	return err;
}

int fst_process__visit_mappings(pid_t pid, int (*visit)(const struct fst_mapping *, void *context),
				void *context)
{
	return visit_mappings(pid, false, visit, context);
}

int fst_process__visit_code(pid_t pid, int (*visit)(const struct fst_mapping *, void *context),
			    void *context)
{
	return visit_mappings(pid, true, visit, context);
}

int fst_mapping__bias(const struct fst_mapping *mapping, struct fst_object *object, uint64_t *bias)
{
	fst_array__for_each(segment, object->index->segments, object->index->nr_segments) {
		if (segment->executable && mapping->offset < segment->offset + segment->size &&
		    segment->offset < mapping->offset + (mapping->end - mapping->start)) {
			*bias = mapping->start - mapping->offset + segment->offset -
				segment->address;
			return 0;
		}
	}
	return -ENOENT;
}

int fst_mapping__open(const struct fst_mapping *mapping, pid_t pid)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		 mapping->end);
	return fst_open_regular(FST_OUR_ROOT, path);
}

int fst_mapping__check_inode(const struct fst_mapping *mapping, int fd)
{
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && status.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -ESTALE;
}

static int open_mapped(const struct process_reader *reader, const struct fst_mapping *mapping)
{
	const struct fst_program *program = reader->program;
	int fd = fst_mapping__open(mapping, program->pid);
	char path[64];

	if (fd >= 0 || fd == -ENOEXEC)
		return fd;
	/* Without CAP_SYS_ADMIN, there is only the executable's link and the path. */
	if (!strcmp(mapping->path, reader->executable))
		return fst_open_regular(FST_OUR_ROOT, proc_path(path, program->pid, "exe"));
	fd = fst_mapping__check_inode(mapping, fst_open_regular(program->root_fd, mapping->path));
	return fd == -ENOENT ? -ESTALE : fd;
}

/* The mapping has libz.so.1.2.13, but a command's report, and the user, say libz.so.1. */
void fst_object__name_by_soname(struct fst_object *object)
{
	const char *soname = object->index->dynamic.soname;

	if (soname && *soname && fst_loader__has_stem(object->name, soname))
		object->name[strlen(soname)] = '\0';
}

static int add_mapping(const struct fst_mapping *mapping, void *context)
{
	struct process_reader *reader = context;
	struct fst_program *program = reader->program;
	bool is_executable = !program->executable && !strcmp(mapping->path, reader->executable);
	int fd = open_mapped(reader, mapping), err = fd;
	struct fst_mapped mapped = {};

	if (fd >= 0)
		err = fst_target__adopt(reader->target, fd, mapping->path, program->root_fd,
					&mapped.object);
	if (err && is_executable && !reader->is_optional)
		fst_target__fail(reader->target, err, "cannot look for functions in %s: %s",
				 mapping->path, fst_object__strerror(err));
	else if (err && err != -ENOEXEC)
		return fst_strings__add(&reader->target->remarks, "%s could not be searched: %s.",
					mapping->path, fst_object__strerror(err));
	if (err || fst_mapping__bias(mapping, mapped.object, &mapped.bias))
		return 0;
	if (is_executable)
		program->executable = mapped.object;
	fst_object__name_by_soname(mapped.object);
	if (mapping->is_writable && !reader->has_writable_code)
		fst_notice(
			"Warning: process %d has writable code in %s, as while another perf has patched it. No probe goes there, so calls may be missing; run this again when that perf has ended.",
			program->process, mapped.object->name);
	reader->has_writable_code |= mapping->is_writable;
	return fst_array__add(program->mapped, program->nr_mapped, mapped);
}

static int read_environment(struct fst_program *program, pid_t pid)
{
	char path[64], *entry = NULL;
	FILE *file = fopen(proc_path(path, pid, "environ"), "re");
	size_t room;
	int err = 0;

	if (!file)
		return 0;
	fst_strings__exit(&program->environment);
	while (!err && getdelim(&entry, &room, '\0', file) > 0)
		err = fst_strings__add(&program->environment, "%s", entry);
	free(entry);
	fclose(file);
	return err;
}

bool fst_process__read_link(const char *link, char *target)
{
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[length > 0 ? length : 0] = '\0';
	fst_text__cut(target, DELETED);
	return length > 0;
}

static bool read_link(pid_t pid, const char *entry, char target[static PATH_MAX])
{
	char path[64];

	return fst_process__read_link(proc_path(path, pid, entry), target);
}

static bool is_same_as_ours(pid_t pid, const char *entry)
{
	struct stat theirs, ours;
	char path[64];

	if (stat(proc_path(path, pid, entry), &theirs))
		return true;
	snprintf(path, sizeof(path), "/proc/self/%s", entry);
	return !stat(path, &ours) && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

int fst_process__read_surroundings(struct fst_program *program, pid_t pid)
{
	char path[64], directory[PATH_MAX];

	if (!is_same_as_ours(pid, "ns/mnt") || !is_same_as_ours(pid, "root"))
		program->root_fd = open(proc_path(path, pid, "root"), O_PATH | O_CLOEXEC);
	if (read_link(pid, "cwd", directory))
		program->directory = strdup(directory);
	return read_environment(program, pid);
}

/* After the main thread's exit, only the other threads show the process's memory. */
static pid_t find_live_thread(pid_t pid, char executable[static PATH_MAX])
{
	pid_t found, *tids = NULL;
	size_t nr = 0;

	if (read_link(pid, "exe", executable))
		return pid;
	if (errno == EACCES || errno == EPERM)
		return -EACCES;
	fst_proc__threads(pid, &tids, &nr);
	found = nr ? 0 : -ESRCH;
	for (size_t i = 0; !found && i < nr; i++) {
		if (read_link(tids[i], "exe", executable))
			found = tids[i];
	}
	free(tids);
	return found;
}

static bool is_kernel_thread(pid_t pid)
{
	char path[64], line[512], *after_name = NULL;
	FILE *stat = fopen(proc_path(path, pid, "stat"), "re");
	unsigned int flags;

	if (!stat)
		return false;
	if (fgets(line, sizeof(line), stat))
		after_name = strrchr(line, ')');
	fclose(stat);
	return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
	       (flags & PF_KTHREAD);
}

static bool has_exited(pid_t pid)
{
	char executable[PATH_MAX];
	pid_t live = find_live_thread(pid, executable);

	return live == -ESRCH || (!live && !is_kernel_thread(pid));
}

/* The program that the process runs, where that is not the file that has its code mapped. */
static void find_true_executable(struct process_reader *reader)
{
	struct fst_program *program = reader->program;
	struct fst_mapped *loaded;
	char path[64];
	int fd;

	/* ld.so PROG */
	if (program->executable && fst_object__is_loader(program->executable)) {
		loaded = fst_array__find(it, program->mapped, program->nr_mapped,
					 fst_object__is_executable(it->object));
		program->executable = loaded ? loaded->object : program->executable;
	}
	if (program->executable)
		return;
	/* Its code has been moved to anonymous memory, which the check of the probes will say. */
	fd = fst_open_regular(FST_OUR_ROOT, proc_path(path, program->pid, "exe"));
	if (fd >= 0)
		fst_target__adopt(reader->target, fd, reader->executable, program->root_fd,
				  &program->executable);
}

static bool maps_the_same(const struct fst_program *a, const struct fst_program *b)
{
	return a != b && a->nr_mapped == b->nr_mapped &&
	       !fst_array__find(it, a->mapped, a->nr_mapped,
				it->object != b->mapped[it - a->mapped].object);
}

static int link_mapped(struct process_reader *reader)
{
	struct fst_target *target = reader->target;
	struct fst_program *program = reader->program;
	int err;

	/* A server's workers would each be searched for the same answer. */
	if (reader->is_optional &&
	    fst_array__find(it, target->programs, target->nr_programs, maps_the_same(*it, program)))
		return 0;
	find_true_executable(reader);
	err = program->executable ? fst_loader__link(target, program, program->executable) : 0;
	/* What dlopen() loaded. Later mappings get lower addresses. */
	for (size_t i = program->nr_mapped; !err && i > 0; i--)
		err = fst_program__link(target, program, program->mapped[i - 1].object, 0);
	program->searched = program->nr_links;
	return err;
}

int fst_process__load(struct fst_target *target, pid_t pid, bool is_optional)
{
	struct process_reader reader = { .target = target, .is_optional = is_optional };
	pid_t process = fst_proc__status_number(pid, "Tgid");
	int err;

	if (process &&
	    fst_array__find(it, target->programs, target->nr_programs, (*it)->process == process))
		return 0;
	err = find_live_thread(pid, reader.executable);
	if (err > 0) {
		reader.program = fst_target__add_program(target, NULL);
		if (!reader.program)
			return -ENOMEM;
		reader.program->pid = err;
		reader.program->process = process;
		err = fst_process__read_surroundings(reader.program, reader.program->pid) ?:
			      fst_process__visit_code(reader.program->pid, add_mapping, &reader);
	}
	/* Otherwise names would be looked up in the kernel, or in only some of its files. */
	if (has_exited(process ?: pid))
		return is_optional ? 0 : fst_error(-ESRCH, "process %d has already exited", pid);
	/* A kernel thread has no user code. */
	if (!err)
		return reader.program ? link_mapped(&reader) : 0;
	if (is_optional)
		return err == -ENOMEM ? err : 0;
	fst_target__fail(target, err, "cannot read the mappings of process %d: %s%s", pid,
			 strerror(-err), err == -EACCES ? " (it takes its owner, or sudo)" : "");
	return err == -ENOMEM ? err : 0;
}

bool fst_process__has_jit_symbol(const struct fst_program *program, const char *name)
{
	char path[64], *line = NULL;
	bool found = false;
	size_t room;
	FILE *map;
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%ld.map",
		 fst_proc__status_number(program->pid, "NStgid"));
	fd = fst_open_regular(program->root_fd, path);
	map = fd < 0 ? NULL : fdopen(fd, "r");
	if (!map)
		return false;
	while (!found && getline(&line, &room, map) > 0) {
		int length = 0;

		found = !sscanf(line, "%*x %*x %n", &length) && length &&
			strstr(line + length, name);
	}
	free(line);
	fclose(map);
	return found;
}
