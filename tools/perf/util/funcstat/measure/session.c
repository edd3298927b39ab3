// SPDX-License-Identifier: GPL-2.0
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/collect.h"
#include "funcstat/measure/bpf/guard.h"
#include "funcstat/measure/calibrate/calibration.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/kernel/side.h"
#include "funcstat/measure/overhead.h"

#define FIRST_HOLDS_NS (50 * FST_NS_PER_MS)

struct fst_session {
	struct fst_session_options options;
	struct fst_bpf bpf;
	struct fst_user_probes user;
	struct fst_guard *guard;
	struct fst_overhead overhead;
	uint64_t skipped_hooks; /* before this run */
	struct fst_kernel_side kernel;
	struct fst_calibration calibration;
};

/* Whether user probes can be kept out of the processes that are not targets. */
static bool can_be_scoped(const struct fst_session_options *options)
{
	if (options->system_wide || !options->plan->nr_sites)
		return false;
	return !options->inherit || fst_feature__works(FST_FEATURE_FOLLOW_CHILDREN);
}

static int define_uprobes(struct fst_session *session)
{
	int err = fst_user_probes__init(&session->user, &session->bpf);

	if (!err && !session->options.system_wide && !session->bpf.config.scoped)
		fst_notice(
			"Note: this kernel cannot follow children without probing every process that\n"
			"runs the same code. Others are slowed, not counted. To avoid that, use\n"
			"--no-inherit, or Linux 6.12 or later.");
	return err ?: fst_calibration__add_user_stubs(&session->calibration, session->user.uprobes);
}

/* Calibration is also a test: it fails unless this kernel counts known calls rightly. */
static int attach_and_calibrate(struct fst_session *session)
{
	struct fst_bpf *bpf = &session->bpf;
	pid_t child = fst_calibration__fork(&session->calibration);
	int err = child < 0 ? child : fst_user_probes__attach(&session->user, child);

	err = err ?: fst_bpf__attach_hooks(bpf);
	err = err ?: fst_bpf_tasks__add_calibrator(bpf, child);
	err = err ?: fst_calibration__run(&session->calibration);
	err = err ?: fst_bpf_tasks__finish_calls(bpf);
	if (!err)
		fst_bpf__clear_results(bpf);
	return err;
}

int fst_session__new(const struct fst_session_options *options, struct fst_session **result)
{
	struct fst_session *session = calloc(1, sizeof(*session));
	int err;

	if (!session)
		return fst_error(-ENOMEM, "out of memory.");
	session->options = *options;
	session->calibration.bpf = &session->bpf;
	err = fst_bpf__open(&session->bpf, &session->options, can_be_scoped(options));
	err = err ?: fst_kernel_side__prepare(&session->kernel, &session->bpf);
	err = err ?: fst_bpf__load(&session->bpf);
	if (!err && options->plan->nr_sites)
		err = define_uprobes(session);
	err = err ?: fst_kernel_side__attach(&session->kernel, &session->calibration.stubs);
	err = err ?: attach_and_calibrate(session);
	err = err ?: fst_kernel_side__end_calibration(&session->kernel);
	err = err ?: fst_guard__new(&session->bpf, &session->user, &session->guard);
	if (err) {
		fst_session__delete(session);
		return err;
	}
	session->skipped_hooks = fst_bpf__skipped_hooks(&session->bpf);
	*result = session;
	return 0;
}

void fst_session__delete(struct fst_session *session)
{
	if (!session)
		return;
	if (session->guard)
		fst_session__stop(session);
	fst_guard__delete(session->guard);
	fst_calibration__exit(&session->calibration);
	fst_user_probes__exit(&session->user);
	fst_kernel_side__exit(&session->kernel);
	fst_bpf__exit(&session->bpf);
	free(session);
}

struct fst_bpf *fst_session__bpf(struct fst_session *session)
{
	return &session->bpf;
}

int fst_session__follow(struct fst_session *session, pid_t pid, enum fst_follow how)
{
	return session->options.system_wide ? 0 : fst_bpf_tasks__add(&session->bpf, pid, how);
}

static int start(struct fst_session *session)
{
	struct fst_bpf *bpf = &session->bpf;
	/* All probes go in before any counts, or a call could meet its entry but not its exit. */
	int err = fst_user_probes__start(&session->user);

	if (err)
		return err;
	bpf->switches->draining = 0;
	if (bpf->switches->active) {
		bpf->switches->admitting = true;
		return 0;
	}
	fst_kernel_side__start(&session->kernel);
	bpf->switches->run++;
	bpf->switches->everyone = session->options.system_wide;
	bpf->switches->admitting = true;
	__atomic_store_n(&bpf->switches->active, true, __ATOMIC_SEQ_CST);
	return 0;
}

int fst_session__start(struct fst_session *session)
{
	int err;

	fst_guard__lock(session->guard);
	err = start(session);
	fst_guard__unlock(session->guard);
	return err;
}

void fst_session__drain(struct fst_session *session)
{
	session->bpf.switches->admitting = false;
	session->bpf.switches->draining = 0;
}

int fst_session__stop(struct fst_session *session)
{
	int err = 0;

	fst_guard__lock(session->guard);
	fst_kernel_side__stop(&session->kernel);
	if (__atomic_exchange_n(&session->bpf.switches->active, false, __ATOMIC_SEQ_CST))
		err = fst_bpf_tasks__finish_calls(&session->bpf);
	fst_user_probes__stop(&session->user, FST_ALL_CONTEXTS);
	fst_guard__unlock(session->guard);
	return err;
}

void fst_session__drain_some(struct fst_session *session, uint64_t contexts)
{
	session->bpf.switches->draining = contexts;
}

int fst_session__stop_drained(struct fst_session *session)
{
	fst_guard__lock(session->guard);
	fst_user_probes__stop(&session->user, session->bpf.switches->draining);
	fst_guard__unlock(session->guard);
	return 0;
}

static size_t context_of(const struct fst_bpf *bpf, size_t block)
{
	if (block < bpf->config.first_keyed_block)
		return block / bpf->config.nr_shards;
	return bpf->blocks[block].id.context;
}

uint64_t fst_session__calls(struct fst_session *session, size_t context)
{
	const struct fst_bpf *bpf = &session->bpf;
	size_t in_use = fst_bpf__blocks_in_use(bpf);
	uint64_t calls = 0;

	for (size_t i = 0; i < in_use; i++)
		calls += context_of(bpf, i) == context ? bpf->blocks[i].tallies[FST_CALLS] : 0;
	return calls;
}

int fst_session__nr_cpus(const struct fst_session *session)
{
	return session->bpf.nr_cpus;
}

static double mean_drift(const struct fst_drift *drift)
{
	return drift->hits ? (double)drift->sum / drift->hits / FST_DRIFT_ONE : 0;
}

static uint64_t hit_time(const struct fst_session *session, int cpu)
{
	const struct fst_cpu *state = &session->bpf.cpus[cpu];
	int64_t time = 0;

	for (int part = 0; part < FST_NR_COSTS; part++)
		time += (int64_t)state->charges[part] *
			session->calibration.costs[FST_PROBE_TIME].parts[part];
	return time > 0 ? llround(time * (1 + mean_drift(&state->drift))) : 0;
}

uint64_t fst_session__cpu_probe_time(struct fst_session *session, int cpu)
{
	return session->bpf.cpus[cpu].held_ns + hit_time(session, cpu);
}

static uint64_t probe_time(struct fst_session *session)
{
	uint64_t time = 0;

	for (int cpu = 0; cpu < session->bpf.nr_cpus; cpu++)
		time += fst_session__cpu_probe_time(session, cpu);
	return time;
}

static uint64_t held_time(const struct fst_session *session)
{
	uint64_t time = 0;

	for (int cpu = 0; cpu < session->bpf.nr_cpus; cpu++)
		time += session->bpf.cpus[cpu].held_ns;
	return time;
}

/* Without the first holds, of which one alone can outweigh all that an idle target does. */
static uint64_t lasting_probe_time(struct fst_session *session)
{
	uint64_t held = held_time(session);

	return probe_time(session) - (held < FIRST_HOLDS_NS ? held : FIRST_HOLDS_NS);
}

static void look_at_overhead(void *data)
{
	struct fst_session *session = data;

	fst_overhead__look(&session->overhead, lasting_probe_time(session));
}

void fst_session__watch_overhead(struct fst_session *session, const struct fst_task_clock *clock)
{
	fst_overhead__begin(&session->overhead, clock, lasting_probe_time(session));
	fst_guard__set_timer(session->guard, look_at_overhead, session);
}

void fst_session__unwatch_overhead(struct fst_session *session)
{
	fst_guard__set_timer(session->guard, NULL, NULL);
}

void fst_session__progress(struct fst_session *session, struct fst_progress *progress)
{
	const struct fst_bpf *bpf = &session->bpf;
	size_t in_use = fst_bpf__blocks_in_use(bpf);
	uint64_t draining = bpf->switches->draining;

	*progress = (struct fst_progress){
		.probe_time_ns = probe_time(session),
		.held_ns = held_time(session),
		.probe_time_error = session->calibration.costs[FST_PROBE_TIME].error,
		.limit_reached =
			bpf->config.max_calls && bpf->counts->admitted >= bpf->config.max_calls,
	};
	for (size_t i = 0; i < in_use; i++) {
		if (!draining || (draining >> context_of(bpf, i) & 1))
			progress->open_calls += fst_accumulator__open_calls(&bpf->blocks[i]);
	}
}

double fst_session__recalibrate(struct fst_session *session, int cpu)
{
	return session->user.was_redefined ? 0 :
					     fst_calibration__recheck(&session->calibration, cpu);
}

int fst_session__maintain(struct fst_session *session)
{
	struct fst_bpf *bpf = &session->bpf;
	int err = 0;

	for (int cpu = 0; !err && bpf->config.nr_counters && cpu < bpf->nr_cpus; cpu++) {
		if (!bpf_pmu__is_stale(session->options.pmu, cpu))
			continue;
		/* Before and after, so that no call can span old and new counters unnoticed. */
		__atomic_add_fetch(&bpf->cpus[cpu].generation, 1, __ATOMIC_SEQ_CST);
		err = bpf_pmu__reopen(session->options.pmu, cpu);
		__atomic_add_fetch(&bpf->cpus[cpu].generation, 1, __ATOMIC_SEQ_CST);
	}
	return err;
}

static int add_misses(struct fst_totals *totals, const struct fst_bpf *bpf)
{
	static const char *const reasons[FST_NR_MISSES] = {
		[FST_MISS_REENTERED] =
			"probe hits were missed because they came while the thread was in another probe",
		[FST_MISS_NO_THREAD] =
			"probe hits were missed because there was no memory for the thread's state",
		[FST_MISS_UNREADABLE] =
			"probe hits were missed because the site or the goroutine could not be read",
		[FST_MISS_CHILD] =
			"new threads or processes were not followed, for lack of memory for their state",
		[FST_MISS_SETUID] =
			"processes lost their probes by executing a set-id program; -a keeps them",
	};
	int err = 0;

	for (int i = 0; !err && i < FST_NR_MISSES; i++) {
		uint64_t misses = bpf->counts->misses[i];

		totals->probes_missed += misses;
		if (misses)
			err = fst_strings__add(&totals->warnings, "%" PRIu64 " %s", misses,
					       reasons[i]);
	}
	if (!err && bpf->single->dropped)
		err = fst_strings__add(
			&totals->warnings,
			"%llu records of single calls were dropped because the ring buffer was full; the totals include those calls; raise --min-duration, or write to a faster file",
			bpf->single->dropped);
	return err;
}

/* Since tracepoints became preemptible, a task that is preempted in a hook hides it from others. */
static int add_skipped_hooks(struct fst_totals *totals, const struct fst_session *session)
{
	uint64_t skipped = fst_bpf__skipped_hooks(&session->bpf) - session->skipped_hooks;

	if (!skipped)
		return 0;
	totals->probes_missed += skipped;
	return fst_strings__add(
		&totals->warnings,
		"the kernel skipped the hooks on %" PRIu64
		" forks or execs, in any process, so some tasks may not have been followed",
		skipped);
}

/* Also warns of any event whose cost is unknown for a kind of probe that was hit. */
static int add_hits(struct fst_totals *totals, const struct fst_session *session)
{
	const struct fst_bpf *bpf = &session->bpf;
	int err = 0;

	for (int part = 0; part < FST_NR_HIT_COSTS; part++) {
		uint64_t hits = 0;

		for (int cpu = 0; cpu < bpf->nr_cpus; cpu++)
			hits += bpf->cpus[cpu].charges[part];
		totals->probe_hits += hits;
		for (size_t e = 0; !err && hits && totals->corrected && e < totals->nr_events;
		     e++) {
			const struct fst_event *event = &session->options.events[e];

			if (event->source != FST_SOURCE_NONE &&
			    !session->calibration.costs[e].known[part])
				err = fst_strings__add(
					&totals->warnings,
					"%s could not be calibrated for every probe, so it includes their cost",
					event->name);
		}
	}
	return err;
}

static void describe_cpus(const struct fst_bpf *bpf)
{
	for (int i = 0; i < bpf->nr_cpus; i++) {
		const struct fst_cpu *cpu = &bpf->cpus[i];

		if (cpu->charges[FST_COST_BEGIN])
			fst_debug("CPU %d: %llu gauges, drift %+.0f%%", i,
				  cpu->charges[FST_COST_GAUGE], 100 * mean_drift(&cpu->drift));
	}
}

int fst_session__read(struct fst_session *session, struct fst_totals **result)
{
	struct fst_totals *totals = calloc(1, sizeof(*totals));
	int err = totals ? 0 : -ENOMEM;

	describe_cpus(&session->bpf);
	if (totals) {
		totals->corrected = !session->options.raw;
		totals->probe_time_ns = probe_time(session);
	}
	err = err ?: fst_totals__collect(totals, &session->bpf, session->calibration.costs);
	err = err ?: add_misses(totals, &session->bpf);
	err = err ?: fst_kernel_side__add_misses(&session->kernel, totals);
	err = err ?: add_skipped_hooks(totals, session);
	err = err ?: fst_guard__add_warnings(session->guard, totals);
	err = err ?: add_hits(totals, session);
	if (err) {
		fst_totals__delete(totals);
		return fst_error(err, "cannot read the results: %s.", strerror(-err));
	}
	*result = totals;
	return 0;
}

void fst_session__reset(struct fst_session *session)
{
	session->skipped_hooks = fst_bpf__skipped_hooks(&session->bpf);
	fst_guard__reset(session->guard);
	fst_kernel_side__reset(&session->kernel);
	fst_bpf__clear_results(&session->bpf);
}
