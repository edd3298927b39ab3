// SPDX-License-Identifier: GPL-2.0
#include "funcstat/follow/maps.h"

#include <fcntl.h>
#include <limits.h>
#include <perf/cpumap.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/base/proc.h"

/* For about a thousand records on each CPU. */
#define RING_SIZE (128 << 10)
/* An inherited event needs a ring on each CPU, so each thread takes one event for each. */
#define MOST_EVENTS 1024

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[PATH_MAX + 8];
};

struct ring {
	int cpu;
	int fd; /* of an event on perf itself, so that no target's exit hangs it up */
	struct perf_event_mmap_page *page;
};

struct fst_map_watch {
	const struct fst_tasks *tasks;
	struct ring *rings;
	size_t nr_rings;
	int *fds;
	size_t nr_fds;
	int epoll_fd; /* -1 if /proc is read instead */
	bool with_data;
	bool has_lost;
};

static const struct perf_event_attr dummy = {
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_DUMMY,
	.exclude_kernel = 1,
	.watermark = 1,
	.wakeup_watermark = RING_SIZE / 4,
};

static int open_event(struct fst_map_watch *watch, struct perf_event_attr attr, pid_t tid, int cpu)
{
	int fd = fst_perf_event__open(attr, tid, cpu, -1);

	if (fd < 0 || !fst_array__add(watch->fds, watch->nr_fds, fd))
		return fd;
	close(fd);
	return -ENOMEM;
}

static int add_ring(struct fst_map_watch *watch, int cpu)
{
	struct ring ring = { cpu, open_event(watch, dummy, 0, cpu), NULL };

	if (ring.fd < 0)
		return ring.fd;
	if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, ring.fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	ring.page = mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			 ring.fd, 0);
	if (ring.page == MAP_FAILED)
		return -errno;
	if (!fst_array__add(watch->rings, watch->nr_rings, ring))
		return 0;
	munmap(ring.page, getpagesize() + RING_SIZE);
	return -ENOMEM;
}

static int watch_thread(struct fst_map_watch *watch, pid_t tid, bool inherit)
{
	struct perf_event_attr attr = dummy;

	attr.mmap = attr.mmap2 = attr.inherit = 1;
	attr.mmap_data = watch->with_data;
	/* What any thread maps is there for all of its process. */
	attr.inherit_thread = !inherit;
	fst_array__for_each(ring, watch->rings, watch->nr_rings) {
		int fd = open_event(watch, attr, tid, ring->cpu);

		if (fd < 0)
			return fd == -ESRCH ? 0 : fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return -errno;
	}
	return 0;
}

static int open_events(struct fst_map_watch *watch, bool inherit)
{
	struct perf_cpu_map *cpus = perf_cpu_map__new_online_cpus();
	int nr_cpus = perf_cpu_map__nr(cpus), err = cpus ? 0 : -ENOMEM;
	pid_t *tids = NULL;
	size_t nr = 0;

	for (size_t i = 0; !err && i < watch->tasks->nr; i++)
		err = fst_proc__threads(watch->tasks->pids[i], &tids, &nr);
	if (!err && nr > 1 && nr * nr_cpus > MOST_EVENTS)
		err = -E2BIG;
	watch->epoll_fd = err ? -1 : epoll_create1(EPOLL_CLOEXEC);
	if (!err && watch->epoll_fd < 0)
		err = -errno;
	for (int i = 0; !err && i < nr_cpus; i++)
		err = add_ring(watch, perf_cpu_map__cpu(cpus, i).cpu);
	for (size_t i = 0; !err && i < nr; i++)
		err = watch_thread(watch, tids[i], inherit);
	free(tids);
	perf_cpu_map__put(cpus);
	return err;
}

static void close_events(struct fst_map_watch *watch)
{
	while (watch->nr_rings)
		munmap(watch->rings[--watch->nr_rings].page, getpagesize() + RING_SIZE);
	while (watch->nr_fds)
		close(watch->fds[--watch->nr_fds]);
	if (watch->epoll_fd >= 0)
		close(watch->epoll_fd);
	watch->epoll_fd = -1;
}

struct fst_map_watch *fst_map_watch__new(const struct fst_tasks *tasks, bool inherit,
					 bool with_data)
{
	struct fst_map_watch *watch = calloc(1, sizeof(*watch));
	int err;

	if (!watch)
		return NULL;
	watch->tasks = tasks;
	watch->with_data = with_data;
	err = open_events(watch, inherit);
	if (err) {
		fst_verbose(
			"The targets' new files are looked for in /proc, five times a second: %s.",
			err == -E2BIG ? "there are too many threads for records" : strerror(-err));
		close_events(watch);
	}
	return watch;
}

void fst_map_watch__delete(struct fst_map_watch *watch)
{
	if (!watch)
		return;
	close_events(watch);
	free(watch->rings);
	free(watch->fds);
	free(watch);
}

int fst_map_watch__fd(const struct fst_map_watch *watch)
{
	return watch ? watch->epoll_fd : -1;
}

bool fst_map_watch__has_lost(const struct fst_map_watch *watch)
{
	return watch->has_lost;
}

static void copy_from_ring(void *to, const struct ring *ring, uint64_t position, size_t size)
{
	const char *data = (const char *)ring->page + getpagesize();
	size_t offset = position % RING_SIZE;
	size_t first = size < RING_SIZE - offset ? size : RING_SIZE - offset;

	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, size - first);
}

static int visit_record(struct mmap2_record *raw, fst_map_visitor visit, void *data)
{
	struct fst_map_record record = {
		.tid = (pid_t)raw->tid,
		.mapping = { raw->start, raw->start + raw->size, raw->offset, raw->inode,
			     .path = raw->path },
		.generation = raw->generation,
		.pid = (pid_t)raw->pid,
		.is_data = !(raw->protection & PROT_EXEC),
	};

	if (record.is_data && (raw->protection != PROT_READ || !(raw->flags & MAP_PRIVATE)))
		return 0;
	fst_text__cut(raw->path, " (deleted)");
	return raw->inode ? visit(&record, data) : 0;
}

static int read_ring(struct fst_map_watch *watch, struct ring *ring, fst_map_visitor visit,
		     void *data)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;
	struct mmap2_record raw;
	int err = 0;

	/* The kernel tells of a loss only along with the next record, which may never come. */
	watch->has_lost |= head - tail > RING_SIZE - sizeof(raw);
	while (!err && tail < head) {
		bool is_wanted;

		copy_from_ring(&raw, ring, tail, sizeof(raw.header));
		is_wanted = raw.header.type == PERF_RECORD_MMAP2 && raw.header.size <= sizeof(raw);
		if (is_wanted)
			copy_from_ring(&raw, ring, tail, raw.header.size);
		watch->has_lost |= raw.header.type == PERF_RECORD_LOST;
		tail += raw.header.size;
		__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
		err = is_wanted ? visit_record(&raw, visit, data) : 0;
	}
	return err;
}

int fst_map_watch__read(struct fst_map_watch *watch, fst_map_visitor visit, void *data)
{
	int err = 0;

	if (watch->epoll_fd < 0)
		return fst_map_watch__scan(watch, visit, data);
	/* This clears the rings' wake-ups. */
	epoll_wait(watch->epoll_fd, &(struct epoll_event){}, 1, 0);
	for (size_t i = 0; !err && i < watch->nr_rings; i++)
		err = read_ring(watch, &watch->rings[i], visit, data);
	return err;
}

struct scan {
	pid_t tid;
	fst_map_visitor visit;
	void *data;
	int err;
};

static int visit_mapping(const struct fst_mapping *mapping, void *data)
{
	struct scan *scan = data;

	scan->err =
		scan->visit(&(struct fst_map_record){ scan->tid, .mapping = *mapping }, scan->data);
	return scan->err;
}

int fst_map_watch__scan(struct fst_map_watch *watch, fst_map_visitor visit, void *data)
{
	struct scan scan = { .visit = visit, .data = data };

	for (size_t i = 0; !scan.err && i < watch->tasks->nr; i++) {
		scan.tid = watch->tasks->pids[i];
		fst_process__visit_code(scan.tid, visit_mapping, &scan);
	}
	return scan.err;
}

/* Before Linux 6.8, a record of a file on overlayfs has the inode of the layer beneath. */
static int check_inode(const struct fst_mapping *mapping, int fd)
{
	return fd >= 0 && fst_file__is_on_overlay(fd) ? fd : fst_mapping__check_inode(mapping, fd);
}

int fst_map_record__open(const struct fst_map_record *record)
{
	const struct fst_mapping *mapping = &record->mapping;
	int fd = fst_mapping__check_inode(mapping, fst_mapping__open(mapping, record->tid));
	char link[32];
	int root_fd;

	if (fd >= 0 || fd == -ENOEXEC)
		return fd;
	snprintf(link, sizeof(link), "/proc/%d/root", record->tid);
	root_fd = open(link, O_PATH | O_CLOEXEC);
	fd = fst_open_regular(root_fd < 0 ? FST_OUR_ROOT : root_fd, mapping->path);
	if (root_fd >= 0)
		close(root_fd);
	return check_inode(mapping, fd);
}
