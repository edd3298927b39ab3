// SPDX-License-Identifier: GPL-2.0
#include <api/fs/tracing_path.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "funcstat/base/tracefs.h"

int fst_tracefs__open(int flags, const char *fmt, ...)
{
	const char *root = tracing_path_mount();
	char path[PATH_MAX];
	size_t length;
	va_list args;
	int fd;

	if (!root)
		return -ENODEV;
	length = snprintf(path, sizeof(path), "%s/", root);
	if (length < sizeof(path)) {
		va_start(args, fmt);
		length += vsnprintf(path + length, sizeof(path) - length, fmt, args);
		va_end(args);
	}
	if (length >= sizeof(path))
		return -ENAMETOOLONG;
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int fst_tracefs__slurp(int fd, char **text)
{
	size_t size = 0;
	int err = 0;
	FILE *file;

	*text = NULL;
	if (fd < 0)
		return fd;
	file = fdopen(fd, "r");
	if (!file) {
		close(fd);
		return -ENOMEM;
	}
	if (getdelim(text, &size, '\0', file) < 0 || ferror(file)) {
		err = feof(file) ? 0 : -errno;
		free(*text);
		*text = err ? NULL : strdup("");
	}
	fclose(file);
	return err || *text ? err : -ENOMEM;
}
