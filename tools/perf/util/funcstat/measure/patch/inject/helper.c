// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/helper.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/measure/patch/inject/vet.h"
#include "funcstat/measure/patch/inject/will.h"
#include "funcstat/plan/patch/hazards.h"
#include "guard.h"

/* A thread that cannot stop, as in vfork() or on a hung disk, keeps the others stopped this long. */
#define LONGEST_WAIT_NS (250 * FST_NS_PER_MS)
#define TICK_US 10000
#define MAX_TRIES 4
#define MAX_SCANS 8

struct service {
	const struct fst_payload *payload;
	int socket;
	volatile uint64_t *nr_debugged;
	struct fst_vetted_files vetted;
	pid_t *restored;
	size_t nr_restored;
};

/* One attempt on one process. It has a thread of its own, whose end frees what could not stop. */
struct job {
	struct service *service;
	struct fst_helper_request request;
	bool is_last_try;
	int (*run)(struct job *job);
	struct fst_patched_process process;
	struct fst_helper_message message;
	uint64_t stopped_at;
	uint64_t cpu_ns_at_stop; /* of the thread that a gate holds */
	int err;
};

static void tell(struct job *job, enum fst_helper_news news)
{
	job->message.news = news;
	send(job->service->socket, &job->message, sizeof(job->message), MSG_NOSIGNAL);
}

static void tell_and_wait(struct job *job, enum fst_helper_news news)
{
	tell(job, news);
	TEMP_FAILURE_RETRY(recv(job->service->socket, &job->request, sizeof(job->request), 0));
}

static void explain(struct job *job, int err)
{
	const char *reason = job->process.reason;
	char name[FST_PROC_VALUE_SIZE] = "";

	if (!reason && err == -EPERM && fst_proc__status_number(job->request.tid, "TracerPid"))
		reason = "is being traced";
	if (!reason && err == -ETIMEDOUT)
		reason = "has a thread that does not stop";
	snprintf(job->message.reason, sizeof(job->message.reason), "%s",
		 reason ?: "cannot be traced");
	fst_proc__status(job->message.pid, "Name", name);
	sscanf(name, " %15[^\n]", job->message.comm);
	job->message.err = err;
}

static bool is_passing(int err)
{
	return err == -EAGAIN || err == -ETIMEDOUT || err == -EBUSY;
}

/* Exact for a thread that is stopped. 0 if the kernel does not say. */
static uint64_t cpu_time_of(pid_t tid)
{
	char path[64], text[32] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", tid, tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	if (read(fd, text, sizeof(text) - 1) < 0)
		text[0] = 0;
	close(fd);
	return strtoull(text, NULL, 10);
}

static int stop_process(struct job *job, bool tells)
{
	struct fst_patched_process *process = &job->process;
	/* The look at every process of the machine comes first, so that nothing is stopped for it. */
	pid_t checked = fst_processes__last_pid();
	int err;

	if (fst_vet__shares_memory(&process->tracee, 0))
		checked = 0;
	job->stopped_at = fst_clock__now();
	err = fst_tracee__seize(&process->tracee);
	if (!err && tells)
		tell(job, FST_HELPER_SEIZED);
	err = err ?: fst_tracee__stop(&process->tracee);
	job->cpu_ns_at_stop = !err && job->request.is_held ? cpu_time_of(job->request.tid) : 0;
	if (!err && fst_vet__shares_memory(&process->tracee, checked)) {
		process->reason = "shares its memory with another process";
		err = -EBUSY;
	}
	return err ?: fst_patched_process__survey(process);
}

static int refuse(struct job *job, bool is_stopped)
{
	struct fst_patched_process *process = &job->process;

	if (is_stopped && !fst_patched_process__survey(process) &&
	    fst_patched_process__has_patches(process) &&
	    !fst_patched_process__remove(process, false))
		process->nr_instances = 0;
	if (fst_patched_process__has_patches(process))
		return -EEXIST;
	job->message.has_changed = true;
	tell_and_wait(job, FST_HELPER_REFUSED);
	return 0;
}

/* The events' pages show what every task does, so they are not for another user's process. */
static void vet_for_rdpmc(struct fst_patched_process *process, unsigned int hazards)
{
	if (!process->payload->event_fds)
		return;
	process->may_use_rdpmc = !fst_hazards__may_fork_in_handler(hazards) &&
				 fst_proc__status_number(process->tracee.tid, "Uid") == geteuid();
	if (process->runtime && !process->may_use_rdpmc)
		fst_patched_process__forbid_rdpmc(process);
}

/* Why the process must not have patches, reading on from "it "; or NULL. */
static const char *vet(struct job *job)
{
	const struct fst_patched_process *process = &job->process;
	unsigned int hazards = fst_vet__files(&job->service->vetted, process);
	const char *obstacle = fst_hazards__obstacle(hazards, process->payload->plan->moves_faults);

	job->message.hazards = hazards;
	vet_for_rdpmc(&job->process, hazards);
	if (obstacle)
		return obstacle;
	if (!process->runtime && fst_vet__limits_memory(process->tracee.tid))
		return "has a limit on its memory, of which the hooks would take some";
	if (!(hazards & FST_HAZARD_MAY_DROP_TSC))
		return NULL;
	if (!job->request.is_tsc_watched)
		tell_and_wait(job, FST_HELPER_MAY_DROP_TSC);
	return job->request.is_tsc_watched ? NULL :
					     "may give up the right to read the clock unseen";
}

static int patch(struct job *job)
{
	struct fst_patched_process *process = &job->process;
	bool is_patched = fst_patched_process__has_patches(process), is_stopped = false;
	const char *hazard = fst_hazards__obstacle(job->request.hazards, false);
	int err = 0;

	if (!hazard && !is_patched && !fst_patched_process__needs_patches(process))
		return 0;
	hazard = hazard ?: vet(job);
	if (!hazard && !fst_patched_process__needs_patches(process))
		return 0;
	if (!hazard || is_patched) {
		err = stop_process(job, true);
		is_stopped = !err;
	}
	if (is_stopped && !hazard)
		hazard = vet(job);
	if (!err && !hazard)
		err = fst_patched_process__install(process);
	job->message.has_changed = !err && !hazard;
	if ((!err && !hazard) || err == -ESRCH)
		return 0;
	if (is_passing(err) && !job->is_last_try && !job->request.is_held)
		return err;
	process->reason = hazard ?: process->reason;
	explain(job, err);
	return refuse(job, is_stopped);
}

/* A tracer that shares the memory, as LeakSanitizer's does, is running in it, and is no debugger. */
static int yield_to_debugger(struct job *job)
{
	struct fst_patched_process *process = &job->process;

	if (fst_patched_process__has_patches(process) &&
	    !fst_vet__shares_memory(&process->tracee, 0) &&
	    !fst_tracee__observe(&process->tracee)) {
		++*job->service->nr_debugged;
		fst_patched_process__restore_bytes(process);
	}
	return 0;
}

static int restore(struct job *job)
{
	int err = stop_process(job, false);

	if (err == -EPERM && !fst_patched_process__has_patches(&job->process))
		return 0;
	err = err ?: fst_patched_process__remove(&job->process, true);
	if (err)
		explain(job, err);
	return err == -ESRCH ? 0 : err;
}

static void *run_job(void *data)
{
	const struct itimerval ticks = { { 0, TICK_US }, { 0, TICK_US } }, none = {};
	struct job *job = data;
	struct fst_patched_process *process = &job->process;
	uint64_t cpu_ns;
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	setitimer(ITIMER_REAL, &ticks, NULL);
	*process = (struct fst_patched_process){ .payload = job->service->payload };
	job->err = fst_tracee__open(&process->tracee, job->request.tid, LONGEST_WAIT_NS);
	process->tracee.argument_fd = process->payload->argument_fd;
	job->message.pid = process->tracee.pid;
	job->err = job->err ?: fst_patched_process__survey(process);
	if (job->err == -ESRCH || job->err == -ENOENT) {
		job->err = 0;
	} else if (job->err) {
		explain(job, job->err);
		job->err = job->run == patch ? refuse(job, false) : job->err;
	} else {
		job->err = job->run(job);
	}
	cpu_ns = job->cpu_ns_at_stop ? cpu_time_of(job->request.tid) : 0;
	job->message.cpu_ns += cpu_ns ? cpu_ns - job->cpu_ns_at_stop : 0;
	fst_patched_process__exit(process);
	job->message.stopped_ns += job->stopped_at ? fst_clock__now() - job->stopped_at : 0;
	job->stopped_at = job->cpu_ns_at_stop = 0;
	setitimer(ITIMER_REAL, &none, NULL);
	return NULL;
}

static void try_job(struct job *job)
{
	for (int tries = 1; tries == 1 || (is_passing(job->err) && tries <= MAX_TRIES); tries++) {
		pthread_t thread;

		if (tries > 1)
			usleep(TICK_US);
		job->is_last_try = tries == MAX_TRIES;
		if (pthread_create(&thread, NULL, run_job, job))
			job->err = -EAGAIN;
		else
			pthread_join(thread, NULL);
	}
}

static int find_runtime(const struct fst_mapping *mapping, void *data)
{
	const struct fst_payload *payload = data;

	return mapping->inode == payload->runtime_inode &&
	       !strcmp(mapping->path, "/memfd:" FST_RUNTIME_NAME);
}

static bool has_runtime(const struct service *service, pid_t tid)
{
	return fst_process__visit_code(tid, find_runtime, (void *)service->payload) == 1;
}

static int take_traced(void *service, void *record, size_t size __attribute__((unused)))
{
	struct job job = { service, { .tid = *(const pid_t *)record }, .run = yield_to_debugger };

	if (has_runtime(service, job.request.tid))
		try_job(&job);
	return 0;
}

/* Returns false once perf has gone. */
static bool next_request(struct service *service, struct ring_buffer *traced,
			 struct fst_helper_request *request)
{
	struct pollfd fds[] = { { .fd = service->socket, .events = POLLIN },
				{ .fd = service->payload->traced_fd, .events = POLLIN } };

	while (!fds[0].revents) {
		poll(fds, FST_ARRAY_SIZE(fds), -1);
		ring_buffer__consume(traced);
	}
	return recv(service->socket, request, sizeof(*request), 0) == sizeof(*request);
}

static int restore_if_patched(pid_t pid, void *data)
{
	struct service *service = data;
	struct job job = { service, .run = restore };
	struct fst_task_status status = {};
	pid_t *tids = NULL;
	size_t nr = 0;

	if (fst_array__contains(service->restored, service->nr_restored, pid))
		return 0;
	/* The first thread may have ended, and then shows no mappings. */
	if (!fst_proc__task_status(pid, &status) && status.is_zombie)
		fst_proc__threads(pid, &tids, &nr);
	job.request.tid = nr ? tids[nr - 1] : pid;
	free(tids);
	if (!has_runtime(service, job.request.tid))
		return 0;
	try_job(&job);
	if (job.err)
		tell(&job, FST_HELPER_STUCK);
	return fst_array__add(service->restored, service->nr_restored, pid);
}

/* The kernel refuses this seal while any process has the arena mapped. */
static bool is_arena_in_use(const struct fst_payload *payload)
{
	return fcntl(payload->arena_fd, F_ADD_SEALS, F_SEAL_WRITE);
}

/* A process can fork before its turn, so the scan is repeated. */
static void restore_all(struct service *service)
{
	for (int scan = 0; scan < MAX_SCANS && is_arena_in_use(service->payload); scan++) {
		size_t before = service->nr_restored;

		if (fst_processes__visit(restore_if_patched, service) ||
		    service->nr_restored == before)
			break;
	}
}

/* Without perf's lease, which would keep a writer waiting if perf were killed. */
static int reopen_as_path(int fd)
{
	char path[32];
	int plain;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	plain = open(path, O_PATH);
	return plain < 0 ? plain : dup2(plain, fd);
}

/* perf's probes must end with perf, and whoever reads its output must see the end of that. */
static void close_other_fds(const struct service *service)
{
	const struct fst_payload *payload = service->payload;
	int kept[7 + payload->plan->nr_files + payload->nr_events], highest = 0;
	size_t nr = 0;

	kept[nr++] = service->socket;
	kept[nr++] = payload->published_fd;
	kept[nr++] = payload->runtime_fd;
	kept[nr++] = payload->arena_fd;
	kept[nr++] = payload->traced_fd;
	kept[nr++] = payload->counts_size ? payload->counts_fd : -1;
	for (size_t i = 0; payload->event_fds && i < payload->nr_events; i++)
		kept[nr++] = payload->event_fds[i];
	kept[nr++] = payload->argument_fd;
	for (size_t i = 0; i < payload->plan->nr_files; i++)
		kept[nr++] = reopen_as_path(payload->plan->files[i].object->fd);
	for (size_t i = 0; i < nr; i++)
		highest = kept[i] > highest ? kept[i] : highest;
	for (int fd = 0; fd < highest; fd++) {
		if (!fst_array__contains(kept, nr, fd))
			close(fd);
	}
	closefrom(highest + 1);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		open("/dev/null", O_RDWR);
}

/* The targets' mappings keep the events open, so if perf has died they would hold the PMU. */
static void stop_orphaned_events(const struct service *service)
{
	const struct fst_payload *payload = service->payload;
	struct pollfd perf = { .fd = service->socket };

	if (!payload->event_fds || poll(&perf, 1, 0) != 1)
		return;
	for (size_t i = 0; i < payload->nr_events; i++)
		ioctl(payload->event_fds[i], PERF_EVENT_IOC_DISABLE, 0);
}

static void interrupt(int signal __attribute__((unused)))
{
}

static __attribute__((noreturn)) void serve(struct service *service)
{
	struct ring_buffer *traced;
	struct fst_helper_request request;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	/* Out of reach of a signal to perf's process group. */
	setsid();
	prctl(PR_SET_NAME, FST_PATCHER_NAME);
	close_other_fds(service);
	/* Targets wait for it. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	traced = ring_buffer__new(service->payload->traced_fd, take_traced, service, NULL);
	while (traced && next_request(service, traced, &request)) {
		struct job job = { service, request, .run = patch };

		try_job(&job);
		tell(&job, job.err ? FST_HELPER_STUCK : FST_HELPER_DONE);
	}
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	restore_all(service);
	stop_orphaned_events(service);
	_exit(0);
}

int fst_helper__start(struct fst_helper *helper, const struct fst_payload *payload,
		      volatile __u32 *active)
{
	void *shared = mmap(NULL, sizeof(*helper->nr_debugged), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int sockets[2], err;
	pid_t pid;

	if (shared == MAP_FAILED)
		return -errno;
	helper->nr_debugged = shared;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	pid = fork();
	if (!pid)
		serve(&(struct service){ payload, sockets[1], .nr_debugged = shared });
	err = pid < 0 ? -errno : 0;
	close(sockets[1]);
	if (err) {
		close(sockets[0]);
		return err;
	}
	helper->pid = pid;
	helper->socket = sockets[0];
	return fst_will__new(active, &helper->will);
}

int fst_helper__ask(struct fst_helper *helper, const struct fst_helper_request *request)
{
	return send(helper->socket, request, sizeof(*request), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int fst_helper__next(struct fst_helper *helper, struct fst_helper_message *message)
{
	ssize_t size = TEMP_FAILURE_RETRY(recv(helper->socket, message, sizeof(*message), 0));

	return size == sizeof(*message) ? 0 : -EPIPE;
}

void fst_helper__end(struct fst_helper *helper)
{
	struct fst_helper_message message;

	fst_will__delete(helper->will);
	if (helper->nr_debugged)
		munmap((void *)helper->nr_debugged, sizeof(*helper->nr_debugged));
	if (!helper->pid)
		return;
	shutdown(helper->socket, SHUT_WR);
	while (!fst_helper__next(helper, &message))
		fst_notice(
			"Warning: process %d (%s) keeps its patches, because it %s. They count nothing, and cost each call a few nanoseconds until it ends.",
			message.pid, message.comm, message.reason);
	close(helper->socket);
	TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
	*helper = (struct fst_helper){};
}
