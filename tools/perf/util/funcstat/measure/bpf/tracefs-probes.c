// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "funcstat/base/text.h"
#include "funcstat/base/tracefs.h"
#include "funcstat/measure/bpf/tracefs-probes.h"

#define GROUP_PREFIX "funcstat_"
/* The kernel refuses to remove a probe that is in use, so only a run that is starting needs this. */
#define STARTING_SECONDS 600
#define MAX_LINE 256

struct fst_tracefs_probes {
	int fd;
	char group[64];
	struct fst_strings events;
};

struct owner {
	unsigned long pid_namespace;
	long pid;
	long since; /* seconds after boot */
};

static struct owner this_owner(void)
{
	struct stat namespace = {};
	struct timespec now = {};

	stat("/proc/self/ns/pid", &namespace);
	clock_gettime(CLOCK_BOOTTIME, &now);
	return (struct owner){ namespace.st_ino, getpid(), now.tv_sec };
}

static bool is_stale(const char *group, const struct owner *self)
{
	struct owner owner;
	char *end;

	owner.pid = strtol(group + strlen(GROUP_PREFIX), &end, 10);
	if (*end != '_' || owner.pid <= 0)
		return false;
	owner.pid_namespace = strtoul(end + 1, &end, 10);
	if (*end != '_')
		return false;
	owner.since = strtol(end + 1, &end, 10);
	if (*end != '_')
		return false;
	if (owner.pid_namespace == self->pid_namespace && kill(owner.pid, 0) && errno == ESRCH)
		return true;
	return self->since - owner.since > STARTING_SECONDS;
}

/* The kernel takes each write as whole commands, so this makes one. */
__attribute__((format(printf, 2, 3))) static int command(int fd, const char *fmt, ...)
{
	char line[2 * MAX_LINE];
	va_list args;
	int length;

	va_start(args, fmt);
	length = vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	if (length < 0 || (size_t)length >= sizeof(line))
		return -ENAMETOOLONG;
	return write(fd, line, length) == length ? 0 : -errno;
}

static void sweep(int fd, const char *file, const struct owner *self)
{
	const char *previous = "";
	char *text, *rest, *line;

	if (fst_tracefs__slurp(fst_tracefs__open(O_RDONLY, "%s", file), &text))
		return;
	for (rest = text; (line = strsep(&rest, "\n"));) {
		char *name = strchr(strsep(&line, " "), ':');

		if (!name || strncmp(++name, GROUP_PREFIX, strlen(GROUP_PREFIX)))
			continue;
		if (strcmp(name, previous) && is_stale(name, self))
			command(fd, "-:%s\n", name);
		previous = name;
	}
	free(text);
}

int fst_tracefs_probes__new(const char *file, struct fst_tracefs_probes **tracefs)
{
	static unsigned int serial;
	struct owner self = this_owner();
	/* Without O_APPEND, opening may remove everyone's probes. */
	int fd = fst_tracefs__open(O_WRONLY | O_APPEND, "%s", file);

	if (fd < 0)
		return fd;
	*tracefs = calloc(1, sizeof(**tracefs));
	if (!*tracefs) {
		close(fd);
		return -ENOMEM;
	}
	(*tracefs)->fd = fd;
	snprintf((*tracefs)->group, sizeof((*tracefs)->group), GROUP_PREFIX "%ld_%lu_%ld_%u",
		 self.pid, self.pid_namespace, self.since, serial++);
	sweep(fd, file, &self);
	return 0;
}

void fst_tracefs_probes__delete(struct fst_tracefs_probes *tracefs)
{
	if (!tracefs)
		return;
	for (size_t i = 0; i < tracefs->events.nr; i++)
		command(tracefs->fd, "-:%s/%s\n", tracefs->group, tracefs->events.items[i]);
	fst_strings__exit(&tracefs->events);
	close(tracefs->fd);
	free(tracefs);
}

int fst_tracefs_probes__add(struct fst_tracefs_probes *tracefs, const char *type, const char *event,
			    const char *fmt, ...)
{
	char text[MAX_LINE];
	va_list args;
	int length;

	va_start(args, fmt);
	length = vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (length < 0 || (size_t)length >= sizeof(text))
		return -ENAMETOOLONG;
	return fst_strings__add(&tracefs->events, "%s", event) ?:
		       command(tracefs->fd, "%s:%s/%s %s\n", type, tracefs->group, event, text);
}

int fst_tracefs_probes__id(const struct fst_tracefs_probes *tracefs, const char *event)
{
	int fd = fst_tracefs__open(O_RDONLY, "events/%s/%s/id", tracefs->group, event);
	char *text;
	int id = fst_tracefs__slurp(fd, &text);

	if (id)
		return id;
	id = (int)strtol(text, NULL, 10);
	free(text);
	return id;
}
