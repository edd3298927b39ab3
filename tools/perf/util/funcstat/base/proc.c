// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "funcstat/base/array.h"

bool fst_proc__field(const char *path, const char *name, char value[static FST_PROC_VALUE_SIZE])
{
	FILE *file = fopen(path, "re");
	size_t length = strlen(name);
	bool found = false;

	if (!file)
		return false;
	while (!found && fgets(value, FST_PROC_VALUE_SIZE, file))
		found = !strncmp(value, name, length) &&
			value[length + strspn(value + length, " \t")] == ':';
	fclose(file);
	if (found)
		memmove(value, strchr(value, ':') + 1, strlen(strchr(value, ':')));
	return found;
}

bool fst_proc__status(pid_t pid, const char *name, char value[static FST_PROC_VALUE_SIZE])
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return fst_proc__field(path, name, value);
}

long fst_proc__status_number(pid_t pid, const char *name)
{
	char value[FST_PROC_VALUE_SIZE];

	return fst_proc__status(pid, name, value) ? atol(strrchr(value, '\t') ?: value) : 0;
}

int fst_proc__syscall(pid_t tid, uint64_t words[static FST_PROC_SYSCALL_WORDS])
{
	char text[256], *at = text, *end;
	ssize_t length;
	int fd, nr = 0;

	snprintf(text, sizeof(text), "/proc/%d/syscall", tid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[length > 0 ? length : 0] = '\0';
	for (; nr < FST_PROC_SYSCALL_WORDS; nr++, at = end) {
		words[nr] = strtoull(at, &end, 0);
		if (end == at)
			break;
	}
	return nr;
}

int fst_proc__task_status(pid_t tid, struct fst_task_status *status)
{
	char path[32], line[256];
	FILE *file;

	*status = (struct fst_task_status){};
	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	file = fopen(path, "re");
	if (!file)
		return errno == ENOENT ? -ESRCH : -errno;
	while (!status->nr_threads && fgets(line, sizeof(line), file)) {
		char state;

		if (sscanf(line, "State: %c", &state) == 1)
			status->is_zombie = state == 'Z' || state == 'X';
		else if (sscanf(line, "Tgid: %d", &status->process) != 1)
			sscanf(line, "Threads: %d", &status->nr_threads);
	}
	fclose(file);
	return status->process ? 0 : -ESRCH;
}

int fst_proc__threads(pid_t pid, pid_t **tids, size_t *nr)
{
	struct dirent *entry;
	char path[32];
	int err = 0;
	DIR *tasks;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	tasks = opendir(path);
	if (!tasks)
		return errno == ENOENT ? 0 : -errno;
	while (!err && (entry = readdir(tasks))) {
		if (entry->d_name[0] != '.')
			err = fst_array__add(*tids, *nr, atoi(entry->d_name));
	}
	closedir(tasks);
	return err;
}

int fst_proc__parse_pids(const char *text, pid_t **pids, size_t *nr)
{
	for (;;) {
		char *end;
		long pid = strtol(text, &end, 10);
		int err;

		if (pid <= 0 || pid > INT_MAX || (*end && *end != ','))
			return -EINVAL;
		err = fst_array__add(*pids, *nr, (pid_t)pid);
		if (err || !*end)
			return err;
		text = end + 1;
	}
}

static int add_children(pid_t pid, pid_t tid, pid_t **pids, size_t *nr)
{
	char path[64], *word = NULL;
	FILE *file;
	size_t room;
	int err = 0;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tid);
	file = fopen(path, "re");
	if (!file)
		return access("/proc/thread-self/children", F_OK) ? -EOPNOTSUPP : 0;
	while (!err && getdelim(&word, &room, ' ', file) > 0) {
		pid_t child = (pid_t)strtol(word, NULL, 10);

		if (child > 0 && child != getpid())
			err = fst_array__add_once(*pids, *nr, child);
	}
	free(word);
	fclose(file);
	return err;
}

int fst_proc__children(pid_t pid, pid_t **pids, size_t *nr)
{
	pid_t *tids = NULL;
	size_t nr_tids = 0;
	int err = fst_proc__threads(pid, &tids, &nr_tids);

	for (size_t i = 0; !err && i < nr_tids; i++)
		err = add_children(pid, tids[i], pids, nr);
	free(tids);
	return err;
}
