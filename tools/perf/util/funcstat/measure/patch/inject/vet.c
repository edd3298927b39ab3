// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/vet.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/patch/hazards.h"

struct fst_vetted_file {
	char *path;
	ino_t inode;
	unsigned int hazards;
};

static int open_mapped(const struct fst_mapping *mapping, pid_t tid)
{
	int fd = fst_mapping__open(mapping, tid);
	char path[PATH_MAX + 32];

	if (fd >= 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/%d/root%s", tid, mapping->path);
	return fst_mapping__check_inode(mapping, fst_open_regular(FST_OUR_ROOT, path));
}

static unsigned int read_hazards(const struct fst_mapping *mapping, pid_t tid)
{
	int fd = open_mapped(mapping, tid);
	struct fst_object *object;
	unsigned int hazards;

	if (fd < 0)
		return FST_HAZARD_UNREADABLE;
	/* A compiler at run time may keep its code in a file. */
	if (fst_object__from_fd(fd, mapping->path, FST_OUR_ROOT, &object))
		return 0;
	hazards = fst_object__hazards(object);
	fst_object__close(object);
	return hazards;
}

static unsigned int hazards_of(struct fst_vetted_files *known, const struct fst_mapping *mapping,
			       pid_t tid)
{
	struct fst_vetted_file file = { .inode = mapping->inode };

	for (size_t i = 0; i < known->nr; i++) {
		if (known->items[i].inode == file.inode &&
		    !strcmp(known->items[i].path, mapping->path))
			return known->items[i].hazards;
	}
	file.hazards = read_hazards(mapping, tid);
	file.path = file.hazards == FST_HAZARD_UNREADABLE ? NULL : strdup(mapping->path);
	if (file.path && fst_array__add(known->items, known->nr, file))
		free(file.path);
	return file.hazards;
}

const char *fst_vet__files(struct fst_vetted_files *known,
			   const struct fst_patched_process *process)
{
	unsigned int hazards = 0;

	for (size_t i = 0; i < process->maps.nr; i++) {
		const struct fst_mapping *mapping = &process->maps.items[i];

		if (fst_mapping__is_code(mapping) &&
		    strcmp(mapping->path, "/memfd:" FST_RUNTIME_NAME))
			hazards |= hazards_of(known, mapping, process->tracee.tid);
	}
	return fst_hazards__obstacle(hazards, process->payload->plan->moves_faults);
}

int fst_processes__visit(int (*visit)(pid_t pid, void *data), void *data)
{
	DIR *proc = opendir("/proc");
	int err = proc ? 0 : -errno;

	for (struct dirent *entry; !err && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		err = pid > 0 ? visit(pid, data) : 0;
	}
	if (proc)
		closedir(proc);
	return err;
}

static int shares_memory(pid_t pid, void *data)
{
	const struct fst_tracee *tracee = data;

	return pid != tracee->pid && !syscall(SYS_kcmp, tracee->tid, pid, KCMP_VM, 0, 0);
}

const char *fst_vet__memory(const struct fst_patched_process *process)
{
	return fst_processes__visit(shares_memory, (void *)&process->tracee) ?
		       "shares its memory with another process" :
		       NULL;
}
