// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/engine.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/collect.h"
#include "funcstat/measure/bpf/guard.h"
#include "funcstat/measure/calibrate/calibration.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/kernel/side.h"

struct bpf_engine {
	struct fst_engine base; /* first */
	struct fst_bpf bpf;
	struct fst_user_probes user;
	struct fst_kernel_side kernel;
	struct fst_calibration calibration;
	struct fst_guard *guard;
	uint64_t skipped_hooks; /* before this run */
};

static struct bpf_engine *engine_of(struct fst_engine *base)
{
	return (struct bpf_engine *)base;
}

struct fst_bpf *fst_session__bpf(struct fst_session *session)
{
	return &engine_of(fst_session__engine(session, &fst_bpf_engine_ops))->bpf;
}

struct fst_guard *fst_session__guard(struct fst_session *session)
{
	return engine_of(fst_session__engine(session, &fst_bpf_engine_ops))->guard;
}

struct fst_gates *fst_session__gates(struct fst_session *session)
{
	return fst_guard__gates(fst_session__guard(session));
}

unsigned int fst_session__take_most_threads(struct fst_session *session)
{
	volatile struct fst_counts *counts = fst_session__bpf(session)->counts;
	unsigned int most = __atomic_exchange_n(&counts->most_threads, 0, __ATOMIC_SEQ_CST);
	unsigned int live = counts->live_threads;

	if (live > counts->most_threads)
		counts->most_threads = live;
	return counts->has_suspended ? 0 : live > most ? live : most;
}

int fst_session__list_idle(struct fst_session *session, pid_t **tids, size_t *nr)
{
	struct fst_bpf *bpf = fst_session__bpf(session);
	struct fst_pids idle = { *tids, *nr };
	/* BPF does not see the calls of a patched function. */
	int err = bpf->options->plan->patches ? 0 : fst_bpf_tasks__list_idle(bpf, &idle);

	*tids = idle.items;
	*nr = idle.nr;
	return err;
}

static int follow(struct fst_engine *base, pid_t pid, enum fst_follow how)
{
	return fst_bpf_tasks__add(&engine_of(base)->bpf, pid, how);
}

static int start_locked(struct bpf_engine *engine)
{
	struct fst_bpf *bpf = &engine->bpf;
	/* All probes go in before any counts, or a call could meet its entry but not its exit. */
	int err = fst_user_probes__start(&engine->user);

	if (err)
		return err;
	bpf->switches->draining = 0;
	if (bpf->switches->active) {
		bpf->switches->admitting = true;
		return 0;
	}
	fst_kernel_side__start(&engine->kernel);
	bpf->switches->run++;
	bpf->switches->everyone = bpf->options->system_wide;
	bpf->switches->admitting = true;
	__atomic_store_n(&bpf->switches->active, true, __ATOMIC_SEQ_CST);
	return 0;
}

static int start(struct fst_engine *base)
{
	struct bpf_engine *engine = engine_of(base);
	int err;

	fst_guard__lock(engine->guard);
	err = start_locked(engine);
	fst_guard__unlock(engine->guard);
	return err;
}

static void drain(struct fst_engine *base, uint64_t contexts)
{
	volatile struct fst_switches *switches = engine_of(base)->bpf.switches;

	if (contexts == FST_ALL_CONTEXTS)
		switches->admitting = false;
	switches->draining = contexts == FST_ALL_CONTEXTS ? 0 : contexts;
}

static int stop(struct fst_engine *base, uint64_t contexts)
{
	struct bpf_engine *engine = engine_of(base);
	int err = 0;

	fst_guard__lock(engine->guard);
	if (contexts == FST_ALL_CONTEXTS) {
		fst_kernel_side__stop(&engine->kernel);
		if (__atomic_exchange_n(&engine->bpf.switches->active, false, __ATOMIC_SEQ_CST))
			err = fst_bpf_tasks__finish_calls(&engine->bpf);
	}
	fst_user_probes__stop(&engine->user, contexts);
	fst_guard__unlock(engine->guard);
	return err;
}

static void close_engine(struct fst_engine *base)
{
	struct bpf_engine *engine = engine_of(base);

	if (engine->guard)
		stop(base, FST_ALL_CONTEXTS);
	fst_guard__delete(engine->guard);
	fst_calibration__exit(&engine->calibration);
	fst_user_probes__exit(&engine->user);
	fst_kernel_side__exit(&engine->kernel);
	fst_bpf__exit(&engine->bpf);
	free(engine);
}

/* Whether user probes can be kept out of the processes that are not targets. */
static bool can_be_scoped(const struct fst_session_options *options)
{
	if (options->system_wide || !options->plan->nr_sites)
		return false;
	return !options->inherit || fst_feature__works(FST_FEATURE_FOLLOW_CHILDREN);
}

static int define_uprobes(struct bpf_engine *engine)
{
	int err = fst_user_probes__init(&engine->user, &engine->bpf);

	if (!err && !engine->bpf.options->system_wide && !engine->bpf.config.scoped)
		fst_notice(
			"Note: this kernel cannot follow children without probing every process that\n"
			"runs the same code. Others are slowed, not counted. To avoid that, use\n"
			"--no-inherit, or Linux 6.12 or later.");
	return err ?: fst_calibration__add_user_stubs(&engine->calibration, engine->user.uprobes);
}

/* Calibration is also a test: it fails unless this kernel counts known calls rightly. */
static int attach_and_calibrate(struct bpf_engine *engine)
{
	struct fst_bpf *bpf = &engine->bpf;
	pid_t child = fst_calibration__fork(&engine->calibration);
	int err = child < 0 ? child : fst_user_probes__attach(&engine->user, child);

	err = err ?: fst_bpf__attach_hooks(bpf);
	err = err ?: fst_bpf_tasks__add_calibrator(bpf, child);
	err = err ?: fst_calibration__run(&engine->calibration);
	err = err ?: fst_bpf_tasks__finish_calls(bpf);
	if (!err)
		fst_bpf__clear_results(bpf);
	return err;
}

static int open_engine(struct fst_session *session __attribute__((unused)),
		       const struct fst_session_options *options, struct fst_engine **result)
{
	struct bpf_engine *engine = calloc(1, sizeof(*engine));
	int err;

	if (!engine)
		return fst_error(-ENOMEM, "out of memory.");
	engine->calibration.bpf = &engine->bpf;
	err = fst_bpf__open(&engine->bpf, options, can_be_scoped(options));
	err = err ?: fst_kernel_side__prepare(&engine->kernel, &engine->bpf);
	err = err ?: fst_bpf__begin_load(&engine->bpf);
	if (err)
		close_engine(&engine->base);
	else
		*result = &engine->base;
	return err;
}

static int attach(struct fst_engine *base, struct fst_session *session __attribute__((unused)))
{
	struct bpf_engine *engine = engine_of(base);
	int err = fst_bpf__end_load(&engine->bpf);

	if (!err && engine->bpf.options->plan->nr_sites)
		err = define_uprobes(engine);
	err = err ?: fst_kernel_side__attach(&engine->kernel, &engine->calibration.stubs);
	err = err ?: attach_and_calibrate(engine);
	err = err ?: fst_kernel_side__end_calibration(&engine->kernel);
	err = err ?: fst_guard__new(&engine->bpf, &engine->user, &engine->guard);
	if (!err)
		engine->skipped_hooks = fst_bpf__skipped_hooks(&engine->bpf);
	return err;
}

static size_t context_of(const struct fst_bpf *bpf, size_t block)
{
	if (block < bpf->config.first_keyed_block)
		return block / bpf->config.nr_shards;
	return bpf->blocks[block].id.context;
}

static uint64_t count_calls(struct fst_engine *base, size_t context)
{
	const struct fst_bpf *bpf = &engine_of(base)->bpf;
	size_t in_use = fst_bpf__blocks_in_use(bpf);
	uint64_t calls = 0;

	for (size_t i = 0; i < in_use; i++)
		calls += context_of(bpf, i) == context ? bpf->blocks[i].tallies[FST_CALLS] : 0;
	return calls;
}

/* At the mean cost of the hits that were counted. */
static uint64_t stray_time(const struct bpf_engine *engine)
{
	double strays = 0, hits = 0, ns = 0;

	for (int cpu = 0; cpu < engine->bpf.nr_cpus; cpu++) {
		const struct fst_cpu *state = &engine->bpf.cpus[cpu];
		const int64_t *costs =
			fst_calibration__costs(&engine->calibration, cpu)[FST_PROBE_TIME].parts;

		strays += (double)state->stray_hits;
		for (int part = 0; part < FST_NR_HIT_COSTS; part++) {
			hits += (double)state->charges[part];
			ns += (double)state->charges[part] * (double)costs[part] / FST_COST_ONE;
		}
	}
	return ns > 0 ? llround(strays * ns / hits) : 0;
}

static struct fst_progress read_progress(struct fst_engine *base)
{
	struct bpf_engine *engine = engine_of(base);
	const struct fst_bpf *bpf = &engine->bpf;
	size_t in_use = fst_bpf__blocks_in_use(bpf);
	uint64_t draining = bpf->switches->draining;
	struct fst_progress progress = {
		.probe_time_error = fst_calibration__time_error(&engine->calibration),
		.stray_ns = stray_time(engine),
		.admitted = bpf->counts->admitted,
		.open_calls = bpf->counts->uncounted > 0 ? bpf->counts->uncounted : 0,
	};

	for (size_t i = 0; i < in_use; i++) {
		if (!draining || (draining >> context_of(bpf, i) & 1))
			progress.open_calls += fst_accumulator__open_calls(&bpf->blocks[i]);
	}
	return progress;
}

static double mean_drift(const struct fst_drift *drift)
{
	return drift->hits ? (double)drift->sum / drift->hits / FST_DRIFT_ONE : 0;
}

static struct fst_probe_time probe_time(struct fst_engine *base, int cpu)
{
	struct bpf_engine *engine = engine_of(base);
	const int64_t *costs =
		fst_calibration__costs(&engine->calibration, cpu)[FST_PROBE_TIME].parts;
	const struct fst_cpu *state = &engine->bpf.cpus[cpu];
	struct fst_probe_time time = { .held_ns = state->held_ns };
	int64_t hits_ns = 0;

	for (int part = 0; part < FST_NR_COSTS; part++)
		hits_ns += (int64_t)state->charges[part] * fst_cost__round(costs[part]);
	time.ns = time.held_ns;
	if (hits_ns > 0)
		time.ns += llround(hits_ns * (1 + mean_drift(&state->drift)));
	return time;
}

static double recheck(struct fst_engine *base, int cpu)
{
	struct bpf_engine *engine = engine_of(base);

	return engine->user.was_redefined ? 0 : fst_calibration__recheck(&engine->calibration, cpu);
}

static void set_timer(struct fst_engine *base, void (*tick)(void *data), void *data)
{
	/* There is none after a failure to attach. */
	if (engine_of(base)->guard)
		fst_guard__set_timer(engine_of(base)->guard, tick, data);
}

static int maintain(struct fst_engine *base)
{
	struct fst_bpf *bpf = &engine_of(base)->bpf;
	int err = 0;

	for (int cpu = 0; !err && bpf->config.nr_counters && cpu < bpf->nr_cpus; cpu++) {
		if (!bpf_pmu__is_stale(bpf->options->pmu, cpu))
			continue;
		/* Before and after, so that no call can span old and new counters unnoticed. */
		__atomic_add_fetch(&bpf->cpus[cpu].generation, 1, __ATOMIC_SEQ_CST);
		err = bpf_pmu__reopen(bpf->options->pmu, cpu);
		/* Only now may its core type be known. */
		fst_bpf__describe_cpus(bpf);
		fst_calibration__publish(&engine_of(base)->calibration);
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
		[FST_MISS_GATE] =
			"times a process ran on before perf could look at its new code, so its first calls may be missing; --user-probe=uprobe needs no such look",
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
static int add_skipped_hooks(struct fst_totals *totals, const struct bpf_engine *engine)
{
	uint64_t skipped = fst_bpf__skipped_hooks(&engine->bpf) - engine->skipped_hooks;

	if (!skipped)
		return 0;
	totals->probes_missed += skipped;
	return fst_strings__add(
		&totals->warnings,
		"the kernel skipped the hooks on %" PRIu64
		" forks or execs, in any process, so some tasks may not have been followed",
		skipped);
}

static void add_hits(struct fst_totals *totals, const struct fst_bpf *bpf)
{
	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		for (int part = 0; part < FST_NR_HIT_COSTS; part++)
			totals->probe_hits += bpf->cpus[cpu].charges[part];
	}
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

static int read_totals(struct fst_engine *base, struct fst_totals *totals)
{
	struct bpf_engine *engine = engine_of(base);
	int err = fst_totals__collect(totals, &engine->calibration);

	describe_cpus(&engine->bpf);
	add_hits(totals, &engine->bpf);
	for (int cpu = 0; cpu < engine->bpf.nr_cpus; cpu++)
		totals->gate_time_ns += engine->bpf.cpus[cpu].gate_ns;
	err = err ?: fst_attach_notes__add_all(&totals->notes, &engine->bpf.notes);
	err = err ?: add_misses(totals, &engine->bpf);
	err = err ?: fst_kernel_side__add_misses(&engine->kernel, totals);
	err = err ?: add_skipped_hooks(totals, engine);
	return err ?: fst_guard__add_warnings(engine->guard, totals);
}

static void reset(struct fst_engine *base)
{
	struct bpf_engine *engine = engine_of(base);

	engine->skipped_hooks = fst_bpf__skipped_hooks(&engine->bpf);
	fst_guard__reset(engine->guard);
	fst_kernel_side__reset(&engine->kernel);
	fst_bpf__clear_results(&engine->bpf);
}

const struct fst_engine_ops fst_bpf_engine_ops = {
	.open = open_engine,
	.attach = attach,
	.close = close_engine,
	.follow = follow,
	.start = start,
	.drain = drain,
	.stop = stop,
	.read = read_totals,
	.reset = reset,
	.progress = read_progress,
	.calls = count_calls,
	.probe_time = probe_time,
	.recheck = recheck,
	.maintain = maintain,
	.set_timer = set_timer,
};
