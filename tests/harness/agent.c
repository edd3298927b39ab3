// SPDX-License-Identifier: GPL-2.0
/*
 * Runs commands and moves files in a guest, on behalf of guest.py.
 *
 * A request is a struct request, then `size` bytes: strings that end in NUL, then data. The
 * reply is a struct reply, then `size` bytes. The agent sleeps between requests, so it does not
 * disturb what the guest measures.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum operation {
	PING,
	SPAWN,
	FEED,
	WAIT,
	KILL,
	WRITE,
	READ
};

struct request {
	int32_t operation;
	int32_t pid;
	int32_t number;
	uint32_t size;
};

struct reply {
	int32_t result; /* a negative errno on failure */
	uint32_t size;
};

#define MAX_PID 32768 /* the guests' pid_max */

static int channel;
static int stdin_of[MAX_PID];

static int transfer(int fd, void *buffer, size_t size, int writing)
{
	for (char *at = buffer; size;) {
		ssize_t done = writing ? write(fd, at, size) : read(fd, at, size);

		if (done <= 0)
			return done ? -errno : -EPIPE;
		at += done;
		size -= done;
	}
	return 0;
}

static char *next_string(char *string)
{
	return string + strlen(string) + 1;
}

static void redirect(int fd, const char *base, const char *suffix)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s.%s", base, suffix);
	if (dup2(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), fd) < 0)
		_exit(127);
}

static int spawn(char *command)
{
	char *directory = next_string(command), *output = next_string(directory), byte;
	int input[2], started[2], pid;

	if (pipe2(input, O_CLOEXEC) || pipe2(started, O_CLOEXEC))
		return -errno;
	pid = fork();
	if (!pid) {
		setsid();
		signal(SIGPIPE, SIG_DFL);
		dup2(input[0], STDIN_FILENO);
		redirect(STDOUT_FILENO, output, "out");
		redirect(STDERR_FILENO, output, "err");
		if (!chdir(directory))
			execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	if (pid < 0)
		pid = -errno;
	else
		stdin_of[pid % MAX_PID] = input[1];
	close(input[0]);
	close(started[1]);
	/* End of file comes with the exec, when the output files and the process group exist. */
	transfer(started[0], &byte, 1, 0);
	close(started[0]);
	return pid;
}

static int feed(int pid, char *data, size_t size)
{
	int *fd = &stdin_of[pid % MAX_PID];

	if (size)
		return *fd ? transfer(*fd, data, size, 1) : -EPIPE;
	if (*fd)
		close(*fd);
	*fd = 0;
	return 0;
}

/* The host ends a blocking wait, which then gives -EAGAIN, by sending its next request. */
static int wait_for(int pid, int blocking)
{
	struct pollfd fds[] = {
		{ .fd = syscall(SYS_pidfd_open, pid, 0), .events = POLLIN },
		{ .fd = channel, .events = POLLIN },
	};
	int status;

	if (fds[0].fd < 0)
		return -errno;
	poll(fds, 2, blocking ? -1 : 0);
	close(fds[0].fd);
	if (waitpid(pid, &status, WNOHANG) != pid)
		return -EAGAIN;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int write_file(char *path, size_t size, int mode)
{
	char *data = next_string(path);
	int fd, err;

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT, mode);
	if (fd < 0)
		return -errno;
	err = transfer(fd, data, size - (data - path), 1);
	close(fd);
	return err;
}

static int read_file(const char *path, FILE *content)
{
	static char buffer[1 << 16];
	int fd = open(path, O_RDONLY | O_NONBLOCK), err;
	ssize_t size;

	if (fd < 0)
		return -errno;
	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		fwrite(buffer, 1, size, content);
	err = size ? -errno : 0;
	close(fd);
	return err;
}

static int serve(const struct request *request, char *payload, FILE *content)
{
	switch (request->operation) {
	case PING:
		return 0;
	case SPAWN:
		return spawn(payload);
	case FEED:
		return feed(request->pid, payload, request->size);
	case WAIT:
		return wait_for(request->pid, request->number);
	case KILL:
		return kill(request->pid, request->number) ? -errno : 0;
	case WRITE:
		return write_file(payload, request->size, request->number);
	case READ:
		return read_file(payload, content);
	default:
		return -EINVAL;
	}
}

static int answer_one(void)
{
	struct request request;
	struct reply reply;
	char *payload, *data = NULL;
	FILE *content;
	size_t size;
	int err = transfer(channel, &request, sizeof(request), 0);

	if (err)
		return err;
	payload = calloc(1, request.size + 1);
	content = open_memstream(&data, &size);
	if (!payload || !content || transfer(channel, payload, request.size, 0))
		abort();
	reply.result = serve(&request, payload, content);
	fclose(content);
	reply.size = size;
	err = transfer(channel, &reply, sizeof(reply), 1) ?: transfer(channel, data, size, 1);
	free(payload);
	free(data);
	return err;
}

int main(int argc, char **argv)
{
	struct pollfd connection = { .events = POLLIN };

	signal(SIGPIPE, SIG_IGN);
	channel = connection.fd = argc == 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	if (channel < 0)
		return 1;
	/* The port exists a moment before it learns that the host is connected. */
	while (poll(&connection, 1, -1) > 0 && (connection.revents & POLLHUP))
		usleep(1000);
	while (!answer_one())
		continue;
	return 1;
}
