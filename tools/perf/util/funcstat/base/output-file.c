// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "funcstat/base/log.h"
#include "funcstat/base/output-file.h"

int fst_output__open_path(struct fst_output *output, const char *path, bool append)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (append ? O_APPEND : 0);
	int fd = open(path, flags | O_EXCL, 0666);

	*output = (struct fst_output){ .append = append, .created = fd >= 0 };
	if (fd < 0 && errno == EEXIST)
		fd = open(path, flags, 0666);
	if (fd < 0)
		return -errno;
	output->path = path;
	output->file = fdopen(fd, "w");
	if (output->file)
		return 0;
	close(fd);
	return -ENOMEM;
}

int fst_output__open(struct fst_output *output, const char *path, int fd, bool append)
{
	if (path && strcmp(path, "-")) {
		int err = fst_output__open_path(output, path, append);

		return err ? fst_error(err == -ENOMEM ? err : -EIO, "cannot write to %s: %s", path,
				       strerror(-err)) :
			     0;
	}
	*output = (struct fst_output){ .append = append };
	output->file = fd > 0 ? fdopen(fd, append ? "a" : "w") : stderr;
	return output->file ? 0 : fst_error(-EBADF, "cannot write to --log-fd %d: %m", fd);
}

int fst_output__begin(struct fst_output *output, bool with_date)
{
	time_t now = time(NULL);
	struct stat status;
	int fd;

	if (output->begun || !output->path)
		return 0;
	output->begun = true;
	fd = fileno(output->file);
	if (!output->append && !fstat(fd, &status) && S_ISREG(status.st_mode) && ftruncate(fd, 0))
		return fst_error(-EIO, "cannot empty %s: %m", output->path);
	if (with_date)
		fprintf(output->file, "# started on %s\n", ctime(&now));
	return 0;
}

int fst_output__close(struct fst_output *output)
{
	int err = 0;

	if (!output->path)
		return 0;
	if (output->file) {
		bool reported = ferror(output->file);

		if (fclose(output->file) && !reported)
			err = fst_error(-EIO, "cannot write to %s: %m", output->path);
	}
	if (output->created && !output->begun)
		unlink(output->path);
	*output = (struct fst_output){};
	return err;
}
