// SPDX-License-Identifier: GPL-2.0
/*
 * Maps the runtime in a stopped process. The descriptors go through a socket pair that the process
 * makes, which needs no path and no privilege there, and it keeps none of them.
 */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/measure/patch/inject/install.h"

#define PUBLISHED_SIZE sizeof(struct fst_published)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

enum {
	PUBLISHED,
	ARENA,
	RUNTIME,
	COUNTS, /* if the run has any */
	NR_FDS
};

/* At once. */
#define MOST_FDS 32

/* The process's descriptors: the socket pair, and those that came through it. */
struct opened {
	int fds[2 + MOST_FDS];
	size_t nr;
};

/* The same layout here and there. */
struct message {
	struct msghdr header;
	struct iovec vector;
	uint64_t control[CMSG_SPACE(MOST_FDS * sizeof(int)) / sizeof(uint64_t)];
	int pair[2];
	char byte;
};

static struct message message_at(uintptr_t address)
{
	return (struct message){
		.header = { .msg_iov = (void *)(address + offsetof(struct message, vector)),
			    .msg_iovlen = 1,
			    .msg_control = (void *)(address + offsetof(struct message, control)),
			    .msg_controllen = sizeof(((struct message *)NULL)->control) },
		.vector = { (void *)(address + offsetof(struct message, byte)), 1 },
	};
}

static int send_fds(const int *fds, size_t nr, pid_t pid, int remote_fd)
{
	int pidfd = syscall(SYS_pidfd_open, pid, 0);
	int fd = pidfd < 0 ? -1 : syscall(SYS_pidfd_getfd, pidfd, remote_fd, 0);
	struct message message = message_at((uintptr_t)&message);
	struct cmsghdr *control = (struct cmsghdr *)message.control;
	int err;

	message.header.msg_controllen = CMSG_SPACE(nr * sizeof(*fds));
	control->cmsg_len = CMSG_LEN(nr * sizeof(*fds));
	control->cmsg_level = SOL_SOCKET;
	control->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(control), fds, nr * sizeof(*fds));
	err = fd < 0 || sendmsg(fd, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
	if (fd >= 0)
		close(fd);
	if (pidfd >= 0)
		close(pidfd);
	return err;
}

static int status_of(int64_t result)
{
	return result < 0 ? (int)result : 0;
}

/* `scratch` is writable memory in the process. After a failure too, `opened` must be closed. */
static int pass_fds(struct fst_patched_process *process, uint64_t scratch, const int *fds,
		    size_t nr, struct opened *opened)
{
	struct message message = message_at(scratch);
	const struct cmsghdr *control = (struct cmsghdr *)message.control;
	struct fst_syscalls *calls = &process->calls;
	int err = fst_tracee__write(&process->tracee, scratch, &message, sizeof(message));

	/* It must not be left with descriptors that its filter keeps it from closing. */
	if (calls->filters.nr && fst_syscall(calls, SYS_close, -1) == -EACCES)
		return -EACCES;
	err = err   ?:
		      status_of(fst_syscall(calls, SYS_socketpair, AF_UNIX,
					    SOCK_DGRAM | SOCK_CLOEXEC, 0,
					    scratch + offsetof(struct message, pair)));
	err = err ?: fst_tracee__read(&process->tracee, scratch, &message, sizeof(message));
	if (err)
		return err;
	memcpy(opened->fds, message.pair, sizeof(message.pair));
	opened->nr = 2;
	err = send_fds(fds, nr, process->tracee.pid, message.pair[0]);
	err = err   ?:
		      status_of(fst_syscall(calls, SYS_recvmsg, message.pair[1], scratch,
					    MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
	err = err ?: fst_tracee__read(&process->tracee, scratch, &message, sizeof(message));
	if (!err && control->cmsg_len > CMSG_LEN(0) && control->cmsg_type == SCM_RIGHTS &&
	    control->cmsg_len <= CMSG_LEN(nr * sizeof(int))) {
		memcpy(opened->fds + 2, CMSG_DATA(control), control->cmsg_len - CMSG_LEN(0));
		opened->nr += (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	}
	return err ?: opened->nr < 2 + nr ? -EMFILE : 0;
}

static uint64_t permit_of(const struct fst_payload *payload, uint64_t runtime)
{
	return runtime - FST_RUNTIME_OFFSET + fst_payload__size(payload) -
	       fst_payload__rdpmc_size(payload);
}

/* The process cannot write itself a permit, nor an index for rdpmc. */
static int map_counts(struct fst_patched_process *process, uint64_t runtime, int fd)
{
	const struct fst_payload *payload = process->payload;
	uint64_t permit = permit_of(payload, runtime);
	struct fst_syscalls *calls = &process->calls;
	int err =
		status_of(fst_syscall(calls, SYS_mmap, permit - payload->counts_size,
				      payload->counts_size, PROT_READ, MAP_SHARED | MAP_FIXED, fd));

	if (err || !payload->nr_events)
		return err;
	return status_of(fst_syscall(calls, SYS_mprotect, permit, fst_payload__rdpmc_size(payload), PROT_READ)) ?:
		       status_of(fst_syscall(calls, SYS_madvise, permit, FST_EVENT_PAGE_SIZE,
					     MADV_WIPEONFORK));
}

/* The runtime comes last, since a process that has it is taken to have all. */
static int map_all(struct fst_patched_process *process, uint64_t base, const int fds[static NR_FDS])
{
	const struct fst_payload *payload = process->payload;
	uint64_t runtime = base + FST_RUNTIME_OFFSET, arena = runtime + payload->runtime_size;
	struct fst_syscalls *calls = &process->calls;
	int err = status_of(fst_syscall(calls, SYS_mmap, runtime - PUBLISHED_SIZE, PUBLISHED_SIZE,
					PROT_READ, MAP_SHARED | MAP_FIXED, fds[PUBLISHED]));

	err = err   ?:
		      status_of(fst_syscall(calls, SYS_mmap, arena, payload->arena_size,
					    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
					    fds[ARENA]));
	err = err   ?:
		      status_of(fst_syscall(calls, SYS_madvise, base, sizeof(struct fst_hints),
					    MADV_WIPEONFORK));
	if (!err && payload->counts_size)
		err = map_counts(process, runtime, fds[COUNTS]);
	/* A core dump would fill every page of it. */
	if (!err)
		fst_syscall(calls, SYS_madvise, arena, payload->arena_size, MADV_DONTDUMP);
	return err   ?:
		       status_of(fst_syscall(calls, SYS_mmap, runtime, payload->runtime_size,
					     PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
					     fds[RUNTIME]));
}

/* Each call costs the process two stops, so neighbours are closed together. */
static void close_all(struct fst_syscalls *calls, const struct opened *opened)
{
	const int *fds = opened->fds;
	size_t nr = 1;

	while (nr < opened->nr && fds[nr] == fds[0] + (int)nr)
		nr++;
	if (nr == 1 || calls->filters.nr ||
	    fst_syscall(calls, SYS_close_range, fds[0], fds[nr - 1]))
		nr = 0;
	for (; nr < opened->nr; nr++)
		fst_syscall(calls, SYS_close, fds[nr]);
}

/* As many as can be passed at once, from *next on. */
static int map_some_events(struct fst_patched_process *process, size_t *next)
{
	const struct fst_payload *payload = process->payload;
	uint64_t first = permit_of(payload, process->runtime) + FST_EVENT_PAGE_SIZE,
		 pages[MOST_FDS];
	struct opened opened = {};
	int fds[MOST_FDS], err;
	size_t nr = 0;

	for (; *next < payload->nr_events && nr < MOST_FDS; ++*next) {
		pages[nr] = first + *next * FST_EVENT_PAGE_SIZE;
		fds[nr] = payload->event_fds[*next];
		nr += fds[nr] >= 0;
	}
	err = nr ? pass_fds(process, process->runtime - FST_RUNTIME_OFFSET, fds, nr, &opened) : 0;
	for (size_t i = 0; !err && i < nr; i++)
		err = status_of(fst_syscall(&process->calls, SYS_mmap, pages[i],
					    FST_EVENT_PAGE_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED,
					    opened.fds[2 + i]));
	close_all(&process->calls, &opened);
	return err;
}

static int write_permit(const struct fst_patched_process *process, bool is_granted)
{
	const struct fst_rdpmc_permit permit = { is_granted };

	return fst_tracee__write(&process->tracee, permit_of(process->payload, process->runtime),
				 &permit, sizeof(permit));
}

/*
 * The kernel allows rdpmc for as long as an event's page is mapped. A thread may be about to use it at
 * any time, so these are never unmapped. After a failure, the hooks ring instead.
 */
static void grant_rdpmc(struct fst_patched_process *process)
{
	int err = 0;

	for (size_t next = 0; !err && next < process->payload->nr_events;)
		err = map_some_events(process, &next);
	if (!err)
		write_permit(process, true);
}

int fst_patched_process__forbid_rdpmc(const struct fst_patched_process *process)
{
	return write_permit(process, false);
}

/* The runtime goes just below the libraries, and can be wider than an arm64 branch reaches. */
static size_t room_for_blocks(const struct fst_patch_plan *plan)
{
	size_t room = 0;

	for (size_t i = 0; FST_ARCH_NATIVE == FST_ARCH_ARM64 && i < plan->nr_files; i++)
		room += fst_page__round_up(plan->files[i].block_size);
	return room;
}

int fst_patched_process__map_runtime(struct fst_patched_process *process)
{
	const struct fst_payload *payload = process->payload;
	const int fds[NR_FDS] = { payload->published_fd, payload->arena_fd, payload->runtime_fd,
				  payload->counts_fd };
	size_t size = fst_payload__size(payload);
	size_t room = room_for_blocks(process->payload->plan);
	int64_t base = fst_syscall(&process->calls, SYS_mmap, 0, size + room,
				   PROT_READ | PROT_WRITE, ANONYMOUS, -1);
	struct opened opened = {};
	int err;

	if (base < 0)
		return (int)base;
	err = room ? status_of(fst_syscall(&process->calls, SYS_munmap, base + size, room)) : 0;
	err = err ?: pass_fds(process, base, fds, payload->counts_size ? NR_FDS : COUNTS, &opened);
	err = err ?: map_all(process, base, opened.fds + 2);
	close_all(&process->calls, &opened);
	err = err ?: fst_maps__add(&process->maps, base, size);
	if (err)
		fst_syscall(&process->calls, SYS_munmap, base, size);
	else
		process->runtime = base + FST_RUNTIME_OFFSET;
	if (!err && process->may_use_rdpmc)
		grant_rdpmc(process);
	return err;
}

int fst_patched_process__unshare_runtime(struct fst_patched_process *process)
{
	const struct fst_payload *payload = process->payload;
	struct fst_syscalls *calls = &process->calls;

	/* All zeros do no harm, as nothing does there. */
	return status_of(fst_syscall(calls, SYS_mmap, process->runtime - PUBLISHED_SIZE, PUBLISHED_SIZE, PROT_READ, ANONYMOUS | MAP_FIXED, -1)) ?:
		       status_of(fst_syscall(calls, SYS_mmap,
					     process->runtime + payload->runtime_size,
					     payload->arena_size + payload->counts_size,
					     PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1));
}
