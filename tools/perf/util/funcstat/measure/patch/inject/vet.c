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

#define MOST_NEW_PIDS 1024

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
		return FST_HAZARD_MAY_DROP_TSC;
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

unsigned int fst_vet__files(struct fst_vetted_files *known,
			    const struct fst_patched_process *process)
{
	unsigned int hazards = 0;

	for (size_t i = 0; i < process->maps.nr; i++) {
		const struct fst_mapping *mapping = &process->maps.items[i];

		if (fst_mapping__is_code(mapping) &&
		    strcmp(mapping->path, "/memfd:" FST_RUNTIME_NAME))
			hazards |= hazards_of(known, mapping, process->tracee.tid);
	}
	return hazards;
}

bool fst_vet__limits_memory(pid_t pid)
{
	char path[32], line[128];
	bool is_limited = false;
	FILE *limits;

	/* prlimit() would need a capability more. */
	snprintf(path, sizeof(path), "/proc/%d/limits", pid);
	limits = fopen(path, "re");
	while (limits && fgets(line, sizeof(line), limits)) {
		char soft;

		if (sscanf(line, "Max address space %c", &soft) == 1 ||
		    sscanf(line, "Max data size %c", &soft) == 1)
			is_limited |= soft != 'u';
	}
	if (limits)
		fclose(limits);
	return is_limited;
}

int fst_processes__visit(int (*visit)(pid_t pid, void *data), void *data)
{
	DIR *proc = opendir("/proc");
	int err = 0;

	if (!proc)
		return -errno;
	for (struct dirent *entry; !err && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		err = pid > 0 ? visit(pid, data) : 0;
	}
	closedir(proc);
	return err;
}

static int shares_memory(pid_t pid, void *data)
{
	const struct fst_tracee *tracee = data;

	return pid != tracee->pid && !fst_tracee__has_thread(tracee, pid) &&
	       !syscall(SYS_kcmp, tracee->tid, pid, KCMP_VM, 0, 0);
}

pid_t fst_processes__last_pid(void)
{
	FILE *file = fopen("/proc/loadavg", "re");
	char line[128], *last = file && fgets(line, sizeof(line), file) ? strrchr(line, ' ') : NULL;

	if (file)
		fclose(file);
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool fst_vet__shares_memory(const struct fst_tracee *tracee, pid_t after)
{
	pid_t last = after ? fst_processes__last_pid() : 0;

	if (!after || last < after || last - after > MOST_NEW_PIDS)
		return fst_processes__visit(shares_memory, (void *)tracee);
	while (last > after && !shares_memory(last, (void *)tracee))
		last--;
	return last > after;
}
