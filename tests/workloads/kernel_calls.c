// SPDX-License-Identifier: GPL-2.0
/* Makes known numbers of calls of kernel functions. Each argument is a scene, as NAME=COUNT. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "workload.h"

#define MAX_SLEEPERS 64

#define require(condition)                  \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(1);            \
		}                           \
	} while (0)

static void writes(int count)
{
	int null = open("/dev/null", O_WRONLY);

	for (int i = 0; i < count; i++)
		require(write(null, "x", 1) == 1);
}

/* The nth write takes n page faults, as the kernel reads pages that nothing has touched. */
static void growing_writes(int count)
{
	int ends[2];

	require(!pipe(ends));
	for (long pages = 1; pages <= count; pages++) {
		char *fresh = workload_arena + workload_pages_used * WORKLOAD_PAGE;

		workload_pages_used += pages;
		require(write(ends[1], fresh, pages * WORKLOAD_PAGE) == pages * WORKLOAD_PAGE);
	}
}

/* Each call of read_zero takes 3 page faults, and 2 more come between calls. */
static void zeros(int count)
{
	int zero = open("/dev/zero", O_RDONLY);

	for (int i = 0; i < count; i++) {
		char *fresh = workload_arena + workload_pages_used * WORKLOAD_PAGE;

		workload_pages_used += 3;
		require(read(zero, fresh, 3 * WORKLOAD_PAGE) == 3 * WORKLOAD_PAGE);
		take_page_faults(2);
	}
}

/* Each poll is 3 calls of __ep_eventpoll_poll, one inside another. */
static void nested_polls(int count)
{
	struct epoll_event readable = { .events = EPOLLIN };
	struct pollfd outermost = { .events = POLLIN };
	int fd = eventfd(1, 0), epolls[3];

	/* From the outside in, so that adding one polls only an empty one: 2 more calls in all. */
	for (int i = 0; i < 3; i++) {
		epolls[i] = epoll_create1(0);
		require(!i || !epoll_ctl(epolls[i - 1], EPOLL_CTL_ADD, epolls[i], &readable));
	}
	require(!epoll_ctl(epolls[2], EPOLL_CTL_ADD, fd, &readable));
	outermost.fd = epolls[0];
	for (int i = 0; i < count; i++)
		require(poll(&outermost, 1, 0) == 1);
}

/*
 * Nothing listens in a network namespace of our own. So while ip_output is sending each datagram, a
 * soft interrupt on top of it calls ip_output again, with the refusal.
 */
static void refusals(int count)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct sockaddr_in nobody = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) }, { 0 } };
	int fd;

	require(!unshare(CLONE_NEWNET));
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	require(!ioctl(fd, SIOCSIFFLAGS, &loopback));
	for (int i = 0; i < count; i++) {
		usleep(1000);
		require(sendto(fd, "x", 1, 0, (struct sockaddr *)&nobody, sizeof(nobody)) == 1);
	}
}

static void read_often(const char *path, int count)
{
	char text[4096];

	for (int i = 0; i < count; i++) {
		int fd = open(path, O_RDONLY);

		require(read(fd, text, sizeof(text)) >= 0);
		close(fd);
	}
}

static void flags(int count)
{
	read_often("/sys/class/net/lo/flags", count);
}

static void dummy_statistics(int count)
{
	read_often("/sys/class/net/dummy0/statistics/tx_bytes", count);
}

/* Each has a kernel thread on every CPU call refresh_vm_stats. */
static void refreshes(int count)
{
	read_often("/proc/sys/vm/stat_refresh", count);
}

static int semaphore;

static void *sleep_once(void *tid)
{
	uint64_t value;

	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	require(read(semaphore, &value, sizeof(value)) == sizeof(value));
	return NULL;
}

static int is_asleep(pid_t tid)
{
	char path[64], place[64] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/wchan", tid);
	fd = open(path, O_RDONLY);
	require(!tid || read(fd, place, sizeof(place) - 1) > 0);
	close(fd);
	return tid && strcmp(place, "0");
}

/* That many threads are asleep in eventfd_read at once. */
static void sleepers(int count)
{
	static pid_t tids[MAX_SLEEPERS];
	pthread_t threads[MAX_SLEEPERS];

	require(count <= MAX_SLEEPERS);
	semaphore = eventfd(0, EFD_SEMAPHORE);
	for (int i = 0; i < count; i++) {
		require(!pthread_create(&threads[i], NULL, sleep_once, &tids[i]));
		while (!is_asleep(__atomic_load_n(&tids[i], __ATOMIC_ACQUIRE)))
			usleep(1000);
	}
	usleep(100000);
	require(!eventfd_write(semaphore, count));
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(int count);
	} scenes[] = {
		{ "writes=", writes },
		{ "zeros=", zeros },
		{ "polls=", nested_polls },
		{ "refusals=", refusals },
		{ "flags=", flags },
		{ "dummy=", dummy_statistics },
		{ "refreshes=", refreshes },
		{ "sleepers=", sleepers },
		{ "growing=", growing_writes },
	};

	for (int i = 1; i < argc; i++) {
		size_t scene = 0;

		while (strncmp(argv[i], scenes[scene].name, strlen(scenes[scene].name)))
			require(++scene < sizeof(scenes) / sizeof(*scenes));
		scenes[scene].play(atoi(strchr(argv[i], '=') + 1));
	}
	return 0;
}
