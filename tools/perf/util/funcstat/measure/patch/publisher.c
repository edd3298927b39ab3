// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/publisher.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/cpus.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/base/proc.h"
#include "funcstat/plan/patch/hazards.h"
#include "funcstat/plan/patch/patch.h"
#include "runtime.h"

#include "publish.skel.h"

#define TSC_TRIALS 16

static int keep_fd(struct fst_publisher *publisher, int fd)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* the guard adds some too */
	int err;

	pthread_mutex_lock(&lock);
	err = fd < 0 ? fd : fst_array__add(publisher->fds, publisher->nr_fds, fd);
	pthread_mutex_unlock(&lock);
	if (err && fd >= 0)
		close(fd);
	return err;
}

int fst_publisher__attach_hook(struct fst_publisher *publisher, const struct bpf_program *program,
			       const char *tracepoint)
{
	return keep_fd(publisher, bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program)));
}

int fst_publisher__attach_to_event(struct fst_publisher *publisher,
				   const struct bpf_program *program, int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	return keep_fd(publisher, event_fd) ?:
		       keep_fd(publisher, bpf_link_create(bpf_program__fd(program), event_fd,
							  BPF_PERF_EVENT, &options));
}

/* Since Linux 6.6. It is removed ten times as fast as a perf event's uprobe. */
static bool has_uprobe_multi(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, load, .expected_attach_type = BPF_TRACE_UPROBE_MULTI);
	const unsigned long offset = 0;
	LIBBPF_OPTS(bpf_link_create_opts, link,
		    .uprobe_multi = { .path = "/", .offsets = &offset, .cnt = 1 });
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, 2, &load), err;

	if (program < 0)
		return false;
	/* Such a kernel gets as far as seeing that this is no regular file. */
	err = bpf_link_create(program, 0, BPF_TRACE_UPROBE_MULTI, &link);
	close(program);
	return err == -EBADF;
}

void fst_publisher__prepare_bell(struct bpf_program *program)
{
	if (has_uprobe_multi())
		bpf_program__set_expected_attach_type(program, BPF_TRACE_UPROBE_MULTI);
}

/* In every process, which are only those that map this run's own file. */
int fst_publisher__attach_bell(struct fst_publisher *publisher, const struct bpf_program *program,
			       int runtime_fd, unsigned long offset, struct bpf_link **link)
{
	char path[32];
	LIBBPF_OPTS(bpf_link_create_opts, multi,
		    .uprobe_multi = { .path = path, .offsets = &offset, .cnt = 1 });

	snprintf(path, sizeof(path), "/proc/self/fd/%d", runtime_fd);
	if (bpf_program__expected_attach_type(program) == BPF_TRACE_UPROBE_MULTI)
		return keep_fd(publisher, bpf_link_create(bpf_program__fd(program), 0,
							  BPF_TRACE_UPROBE_MULTI, &multi));
	*link = bpf_program__attach_uprobe(program, false, -1, path, offset);
	return *link ? 0 : -errno;
}

bool fst_publisher__counts(const struct bpf_pmu *pmu, unsigned int counter)
{
	__u32 type = bpf_pmu__attr(pmu, counter)->type;

	return type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT;
}

/* On the CPUs from `first` up to `end`. */
static int attach_counter(struct fst_publisher *publisher, unsigned int counter, int first, int end)
{
	const struct perf_event_attr *asked = bpf_pmu__attr(publisher->pmu, counter);
	struct perf_event_attr attr = { .type = asked->type,
					.config = asked->config,
					.sample_period = 1,
					.exclude_user = asked->exclude_user,
					.exclude_kernel = asked->exclude_kernel };
	bool is_tracepoint = attr.type == PERF_TYPE_TRACEPOINT;
	struct publish_bpf *skeleton = publisher->skeleton;

	for (int cpu = first; fst_publisher__counts(publisher->pmu, counter) && cpu < end; cpu++) {
		int fd, err;

		/* A tracepoint runs its program on every CPU, whether the event counts or not. */
		attr.disabled = is_tracepoint;
		fd = fst_perf_event__open(attr, -1, cpu, -1);
		if (fd == -ENODEV)
			continue;
		err = fst_publisher__attach_to_event(publisher,
						     is_tracepoint ?
							     skeleton->progs.on_tracepoint :
							     skeleton->progs.on_software_event,
						     fd, counter);
		if (err || is_tracepoint)
			return err;
	}
	return 0;
}

/* The thread cannot read the time, and so must not run a signal handler, between two of these. */
static void *try_tsc_flag(void *data)
{
	struct publish_bpf *skeleton = data;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	skeleton->bss->trying = gettid();
	for (int i = 0; i < TSC_TRIALS; i++) {
		prctl(PR_SET_TSC, PR_TSC_SIGSEGV, skeleton->bss->trying, PR_SET_TSC);
		prctl(PR_SET_TSC, PR_TSC_ENABLE, skeleton->bss->trying, PR_SET_TSC);
	}
	skeleton->bss->trying = 0;
	return NULL;
}

void fst_publisher__watch_tsc(struct fst_publisher *publisher)
{
	if (!publisher->is_tsc_watched)
		publisher->is_tsc_watched = !fst_publisher__attach_hook(
			publisher, publisher->skeleton->progs.on_syscall_exit, "sys_exit");
}

static int find_tsc_flag(struct fst_publisher *publisher, const struct fst_session_options *options)
{
	struct publish_bpf *skeleton = publisher->skeleton;
	int err =
		fst_publisher__attach_hook(publisher, skeleton->progs.on_syscall_exit, "sys_exit");
	pthread_t thread;
	bool is_needed;
	uint64_t flag;
	int mode;

	err = err   ?:
		      -(pthread_create(&thread, NULL, try_tsc_flag, skeleton) ?:
				pthread_join(thread, NULL));
	if (err)
		return err;
	flag = skeleton->data->flags_without_tsc & ~skeleton->bss->flags_with_tsc;
	/* arm64 has had a way to give up the clock only since Linux 6.12. */
	if (prctl(PR_GET_TSC, &mode) && errno == EINVAL && FST_ARCH_NATIVE == FST_ARCH_ARM64)
		flag = 0;
	else if (__builtin_popcountll(flag) != 1)
		return -ENOTSUP;
	skeleton->bss->no_tsc_flag = options->nr_events ? flag : 0;
	/* To attach it again would take a grace period, so it stays if it is sure to be needed. */
	is_needed = skeleton->bss->no_tsc_flag &&
		    (options->plan->patches->hazards & FST_HAZARD_MAY_DROP_TSC);
	if (!is_needed)
		close(publisher->fds[--publisher->nr_fds]);
	publisher->is_tsc_watched = is_needed || !skeleton->bss->no_tsc_flag;
	return 0;
}

static unsigned int nr_counters(const struct fst_publisher *publisher)
{
	return publisher->pmu ? bpf_pmu__nr_counters(publisher->pmu) : 0;
}

int fst_publisher__load(struct fst_publisher *publisher, const struct fst_session_options *options)
{
	struct publish_bpf *skeleton = publish_bpf__open();
	int err = skeleton ? 0 : -errno;

	*publisher = (struct fst_publisher){ skeleton, .pmu = options->pmu };
	if (err)
		return err;
	fst_publisher__prepare_bell(skeleton->progs.on_doorbell);
	publisher->nr_reopens = calloc(fst_cpus__nr_ids(), sizeof(*publisher->nr_reopens));
	return publisher->nr_reopens ? publish_bpf__load(skeleton) : -ENOMEM;
}

int fst_publisher__attach(struct fst_publisher *publisher,
			  const struct fst_session_options *options, int runtime_fd)
{
	struct publish_bpf *skeleton = publisher->skeleton;
	const struct bpf_program *iterator =
		bpf_object__find_program_by_name(skeleton->obj, "show_first_argument");
	int err = fst_publisher__attach_hook(publisher, skeleton->progs.on_exit,
					     "sched_process_exit");

	err = err   ?:
		      fst_publisher__attach_hook(publisher, skeleton->progs.on_exec,
						 "sched_process_exec");
	err = err   ?:
		      fst_publisher__attach_hook(publisher, skeleton->progs.on_new_task,
						 "task_newtask");
	err = err ?: fst_publisher__attach_hook(publisher, skeleton->progs.on_switch, NULL);
	err = err   ?:
		      fst_publisher__attach_hook(publisher, skeleton->progs.on_signal,
						 "signal_deliver");
	if (!err)
		fst_publisher__attach_hook(publisher, skeleton->progs.on_resume, "sched_exit_tp");
	err = err ?: find_tsc_flag(publisher, options);
	for (unsigned int i = 0; !err && i < nr_counters(publisher); i++)
		err = attach_counter(publisher, i, 0, fst_cpus__nr_ids());
	err = err   ?:
		      fst_publisher__attach_bell(publisher, skeleton->progs.on_doorbell, runtime_fd,
						 FST_DOORBELL_OFFSET, &skeleton->links.on_doorbell);
	if (err)
		return err;
	publisher->published_fd = bpf_map__fd(skeleton->maps.published);
	publisher->traced_fd = bpf_map__fd(skeleton->maps.traced);
	publisher->argument_fd = iterator ? bpf_program__fd(iterator) : -1;
	publisher->ended_fd = bpf_map__fd(skeleton->maps.ended);
	fst_publisher__reset(publisher);
	return 0;
}

static void *detach(void *data)
{
	struct fst_publisher *publisher = data;

	while (publisher->nr_fds)
		close(publisher->fds[--publisher->nr_fds]);
	free(publisher->fds);
	free(publisher->nr_reopens);
	publish_bpf__destroy(publisher->skeleton);
	return NULL;
}

static void *detach_and_free(void *publisher)
{
	detach(publisher);
	free(publisher);
	return NULL;
}

/* Removing a uprobe waits for grace periods, which the BPF engine is about to wait for too. */
void fst_publisher__exit(struct fst_publisher *publisher)
{
	struct fst_publisher *copy = malloc(sizeof(*copy));
	pthread_t thread;

	if (copy)
		*copy = *publisher;
	if (copy && !pthread_create(&thread, NULL, detach_and_free, copy)) {
		pthread_detach(thread);
	} else {
		free(copy);
		detach(publisher);
	}
	*publisher = (struct fst_publisher){};
}

static bool is_per_cpu(const struct fst_publisher *publisher, unsigned int counter)
{
	return bpf_pmu__attr(publisher->pmu, counter)->type == PERF_TYPE_SOFTWARE;
}

void fst_publisher__follow_cpus(struct fst_publisher *publisher)
{
	for (int cpu = 0; publisher->pmu && cpu < fst_cpus__nr_ids(); cpu++) {
		unsigned int nr_reopens = bpf_pmu__nr_reopens(publisher->pmu, cpu);

		if (nr_reopens == publisher->nr_reopens[cpu])
			continue;
		publisher->nr_reopens[cpu] = nr_reopens;
		publisher->has_had_gap = true;
		for (unsigned int i = 0; i < nr_counters(publisher); i++) {
			if (is_per_cpu(publisher, i))
				attach_counter(publisher, i, cpu, cpu + 1);
		}
	}
}

bool fst_publisher__has_had_gap(const struct fst_publisher *publisher, unsigned int counter)
{
	bool has_gap = publisher->has_had_gap;

	for (int cpu = 0; !has_gap && cpu < fst_cpus__nr_ids(); cpu++)
		has_gap = bpf_pmu__is_stale(publisher->pmu, cpu);
	return has_gap && is_per_cpu(publisher, counter);
}

void fst_publisher__free_slot(struct fst_publisher *publisher, __u32 slot)
{
	bpf_map_update_elem(bpf_map__fd(publisher->skeleton->maps.free_slots), NULL, &slot,
			    BPF_ANY);
}

static int64_t count_events(const struct fst_publisher *publisher, unsigned int counter)
{
	int64_t sum = 0;

	for (int cpu = 0;
	     fst_publisher__counts(publisher->pmu, counter) && cpu < fst_cpus__nr_ids(); cpu++) {
		struct bpf_pmu_reading reading;

		if (!bpf_pmu__read(publisher->pmu, counter, cpu, &reading))
			sum += (int64_t)reading.count;
	}
	return sum;
}

static int64_t count_runs(const struct fst_publisher *publisher, unsigned int counter)
{
	int nr = libbpf_num_possible_cpus();
	int64_t *runs = nr > 0 ? calloc(nr, sizeof(*runs)) : NULL, sum = 0;

	if (runs)
		bpf_map_lookup_elem(bpf_map__fd(publisher->skeleton->maps.event_runs), &counter,
				    runs);
	for (int i = 0; runs && i < nr; i++)
		sum += runs[i];
	free(runs);
	return sum;
}

/* Events go on meanwhile, so both ends are read in the order that can only hide a skip. */
void fst_publisher__reset(struct fst_publisher *publisher)
{
	publisher->has_had_gap = false;
	for (unsigned int i = 0; i < nr_counters(publisher); i++) {
		int64_t runs = count_runs(publisher, i);

		publisher->skipped_before[i] = count_events(publisher, i) - runs;
	}
}

uint64_t fst_publisher__skipped_events(const struct fst_publisher *publisher, unsigned int counter)
{
	int64_t events = count_events(publisher, counter) - publisher->skipped_before[counter];
	/* Each CPU may be between counting an event and running the program. */
	int64_t skipped = events - count_runs(publisher, counter);

	return skipped > fst_cpus__nr_ids() ? skipped : 0;
}
