// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/leases.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"

static int watch(struct fst_leases *leases, const struct fst_object *object)
{
	char path[32];

	fst_verbose("%s: no lease (%m), so a writer is noticed only as it writes.", object->path);
	if (leases->inotify_fd < 0)
		leases->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", object->fd);
	return inotify_add_watch(leases->inotify_fd, path, IN_MODIFY | IN_ONESHOT);
}

static int add(struct fst_leases *leases, const struct fst_object *object)
{
	struct f_owner_ex owner = { F_OWNER_TID, leases->owner };
	struct fst_lease *lease;

	for (size_t i = 0; i < leases->nr; i++) {
		if (leases->items[i].object == object)
			return 0;
	}
	lease = fst_array__push(leases->items, leases->nr);
	if (!lease)
		return fst_error(-ENOMEM, "out of memory.");
	lease->object = object;
	if (fcntl(object->fd, F_SETOWN_EX, &owner) || fcntl(object->fd, F_SETLEASE, F_RDLCK))
		lease->watch = watch(leases, object);
	if (lease->watch < 0)
		fst_notice("Warning: cannot watch %s for writers. Do not overwrite it meanwhile.",
			   object->path);
	return 0;
}

int fst_leases__add(struct fst_leases *leases, const struct fst_plan *plan)
{
	int err = 0;

	for (size_t i = 0; !err && i < plan->nr_sites; i++)
		err = add(leases, plan->sites[i].object);
	return err;
}

int fst_leases__init(struct fst_leases *leases, const struct fst_plan *plan)
{
	sigset_t sigio;

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	*leases = (struct fst_leases){
		.signal_fd = signalfd(-1, &sigio, SFD_CLOEXEC | SFD_NONBLOCK),
		.inotify_fd = -1,
		.owner = gettid(),
	};
	if (leases->signal_fd < 0)
		return fst_error(-errno, "cannot watch the probed files: %m.");
	return fst_leases__add(leases, plan);
}

void fst_lease__let_go(struct fst_lease *lease)
{
	if (lease->object && !lease->watch)
		fcntl(lease->object->fd, F_SETLEASE, F_UNLCK);
	lease->object = NULL;
}

void fst_leases__exit(struct fst_leases *leases)
{
	for (size_t i = 0; i < leases->nr; i++)
		fst_lease__let_go(&leases->items[i]);
	free(leases->items);
	if (leases->signal_fd >= 0)
		close(leases->signal_fd);
	if (leases->inotify_fd >= 0)
		close(leases->inotify_fd);
}

struct fst_lease *fst_leases__next_broken(struct fst_leases *leases)
{
	struct signalfd_siginfo signal;
	struct inotify_event event;

	while (read(leases->signal_fd, &signal, sizeof(signal)) > 0)
		;
	while (leases->inotify_fd >= 0 && read(leases->inotify_fd, &event, sizeof(event)) > 0) {
		for (size_t i = 0; i < leases->nr; i++)
			leases->items[i].was_written |=
				leases->items[i].watch == event.wd && (event.mask & IN_MODIFY);
	}
	for (size_t i = 0; i < leases->nr; i++) {
		struct fst_lease *lease = &leases->items[i];

		if (lease->object &&
		    (lease->watch ? lease->was_written :
				    fcntl(lease->object->fd, F_GETLEASE) != F_RDLCK))
			return lease;
	}
	return NULL;
}
