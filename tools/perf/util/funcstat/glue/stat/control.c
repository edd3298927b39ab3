// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "util/evlist.h"

#include "funcstat/base/log.h"
#include "funcstat/glue/stat/control.h"

int fst_control__init(struct fst_control *control, int fd, int ack_fd)
{
	*control = (struct fst_control){ .fd = fd, .ack_fd = ack_fd };
	if (fd >= 0 && fcntl(fd, F_GETFD) < 0)
		return fst_error(-EBADF, "--control: descriptor %d is not open", fd);
	if (ack_fd >= 0 && fcntl(ack_fd, F_GETFD) < 0)
		return fst_error(-EBADF, "--control: descriptor %d is not open", ack_fd);
	return 0;
}

static enum fst_control_command parse_command(const char *line)
{
	if (!*line)
		return FST_CONTROL_NONE;
	if (!strcmp(line, EVLIST_CTL_CMD_ENABLE_TAG))
		return FST_CONTROL_ENABLE;
	if (!strcmp(line, EVLIST_CTL_CMD_DISABLE_TAG))
		return FST_CONTROL_DISABLE;
	if (!strcmp(line, EVLIST_CTL_CMD_EVLIST_TAG))
		return FST_CONTROL_EVLIST;
	if (strcmp(line, EVLIST_CTL_CMD_PING_TAG))
		fst_notice(
			"--control: '%s' does not work with -f, which takes enable, disable, evlist and ping, for all events at once.",
			line);
	return FST_CONTROL_OTHER;
}

/* Byte by byte, so that the next command stays in the descriptor and wakes the caller again. */
enum fst_control_command fst_control__read(struct fst_control *control)
{
	struct pollfd more = { .fd = control->fd, .events = POLLIN };
	char line[EVLIST_CTL_CMD_MAX_LEN] = "";
	size_t length = 0;

	do {
		char byte;
		ssize_t got = read(control->fd, &byte, 1);

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (got <= 0)
			control->fd = -1;
		if (got <= 0 || byte == '\n' || byte == '\0')
			break;
		line[length++] = byte;
	} while (length < sizeof(line) - 1 && poll(&more, 1, 0) > 0);
	return parse_command(line);
}

void fst_control__acknowledge(struct fst_control *control)
{
	/* perf sends the final NUL too. */
	if (control->ack_fd >= 0 &&
	    write(control->ack_fd, EVLIST_CTL_CMD_ACK_TAG, sizeof(EVLIST_CTL_CMD_ACK_TAG)) < 0)
		fst_notice("--control: cannot acknowledge: %m");
}
