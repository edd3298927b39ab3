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
#include "funcstat/measure/calibrate/recheck.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/kernel/side.h"
#include "funcstat/measure/overhead.h"
#include "state.h"

#include "funcstat.skel.h"

/* The weight of the last recalibration in the cost that is removed from times. */
#define DRIFT_WEIGHT 0.5
#define FIRST_HOLDS_NS (50 * FST_NS_PER_MS)

struct fst_session {
	struct fst_session_options options;
	struct fst_engine engine;
	struct fst_user_probes user;
	struct fst_guard *guard;
	struct fst_overhead overhead;
	uint64_t skipped_hooks; /* before this run */
	struct fst_kernel_side kernel;
	struct fst_costs costs[FST_PROBE_TIME + 1];
	struct fst_rehearsal rehearsal;
	struct fst_stubs routines;
	size_t nr_user_routines; /* the first ones; the kernel's lose their probes after calibration */
	double drift; /* the recent mean of what recalibration has found */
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
	int err = fst_user_probes__init(&session->user, &session->engine);

	if (!err && !session->options.system_wide && !session->engine.config.scoped)
		fst_notice(
			"Note: this kernel cannot follow children without probing every process that\n"
			"runs the same code. Others are slowed, not counted. To avoid that, use\n"
			"--no-inherit, or Linux 6.12 or later.");
	err = err   ?:
		      fst_stubs__add_user(&session->routines, &session->engine,
					  session->user.uprobes);
	session->nr_user_routines = session->routines.nr;
	return err;
}

static int64_t time_added_by(const struct fst_session *session, const struct fst_stub *routine)
{
	const int64_t *parts = session->costs[FST_PROBE_TIME].parts;
	int64_t accounting = session->engine.config.lone_calls ?
				     parts[FST_COST_LONE] :
				     parts[FST_COST_BEGIN] + parts[FST_COST_END];

	if (routine->exit == FST_COST_NOTHING)
		return parts[routine->entry];
	return parts[routine->entry] + parts[routine->exit] + accounting;
}

static void publish_costs(struct fst_session *session)
{
	struct fst_engine *engine = &session->engine;

	for (size_t e = 0; e < engine->config.nr_events; e++) {
		double scale =
			engine->config.events[e].traits & FST_TRAIT_TIME ? session->drift : 1;

		for (int part = 0; part < FST_NR_COSTS; part++)
			engine->costs[part][e] = llround(scale * session->costs[e].parts[part]);
	}
}

static void adopt_costs(struct fst_session *session)
{
	struct fst_engine *engine = &session->engine;
	struct fst_rehearsal *rehearsal = &session->rehearsal;
	const struct fst_stubs *routines = &session->routines;

	fst_costs__solve(&session->costs[FST_PROBE_TIME], &rehearsal->events[FST_PROBE_TIME],
			 routines, 0);
	for (size_t e = 0; e < engine->config.nr_events; e++)
		fst_costs__solve(&session->costs[e], &rehearsal->events[e], routines,
				 engine->config.events[e].traits);
	session->drift = 1;
	publish_costs(session);
	for (size_t i = 0; i < routines->nr; i++)
		fst_debug("probes of kinds %d and %d add %" PRId64 " ns to a call",
			  routines->items[i].entry, routines->items[i].exit,
			  time_added_by(session, &routines->items[i]));
	engine->switches->gauge_ns = session->costs[FST_PROBE_TIME].gauge_ns;
	engine->switches->correcting = !session->options.raw;
}

/* Calibration is also a test: it fails unless this kernel counts known calls rightly. */
static int attach_and_calibrate(struct fst_session *session)
{
	struct fst_engine *engine = &session->engine;
	struct fst_rehearsal *rehearsal = &session->rehearsal;
	int err = fst_rehearsal__start(rehearsal, engine, &session->routines);

	err = err ?: fst_user_probes__attach(&session->user, rehearsal->pid);
	err = err ?: fst_engine__attach_hooks(engine);
	err = err ?: fst_targets__add_calibrator(engine, rehearsal->pid);
	if (!err) {
		*engine->switches =
			(struct fst_switches){ .active = 1, .admitting = 1, .calibrating = 1 };
		err = fst_rehearsal__run(rehearsal);
		*engine->switches = (struct fst_switches){};
	}
	err = err ?: fst_targets__finish_calls(engine);
	if (!err) {
		adopt_costs(session);
		fst_engine__clear_results(engine);
	}
	if (!fst_engine__recalibrates(engine))
		fst_rehearsal__exit(rehearsal);
	return err;
}

int fst_session__new(const struct fst_session_options *options, struct fst_session **result)
{
	struct fst_session *session = calloc(1, sizeof(*session));
	int err;

	if (!session)
		return fst_error(-ENOMEM, "out of memory.");
	session->options = *options;
	err = fst_engine__open(&session->engine, &session->options, can_be_scoped(options));
	err = err ?: fst_kernel_side__prepare(&session->kernel, &session->engine);
	err = err ?: fst_engine__load(&session->engine);
	if (!err && options->plan->nr_sites)
		err = define_uprobes(session);
	err = err ?: fst_kernel_side__attach(&session->kernel, &session->routines);
	err = err ?: attach_and_calibrate(session);
	err = err ?: fst_kernel_side__end_calibration(&session->kernel);
	err = err ?: fst_guard__new(&session->engine, &session->user, &session->guard);
	if (err) {
		fst_session__delete(session);
		return err;
	}
	session->skipped_hooks = fst_engine__skipped_hooks(&session->engine);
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
	fst_rehearsal__exit(&session->rehearsal);
	fst_stubs__exit(&session->routines);
	fst_user_probes__exit(&session->user);
	fst_kernel_side__exit(&session->kernel);
	fst_engine__exit(&session->engine);
	free(session);
}

struct fst_engine *fst_session__engine(struct fst_session *session)
{
	return &session->engine;
}

int fst_session__follow(struct fst_session *session, pid_t pid, enum fst_follow how)
{
	return session->options.system_wide ? 0 : fst_targets__add(&session->engine, pid, how);
}

static int start(struct fst_session *session)
{
	struct fst_engine *engine = &session->engine;
	/* All probes go in before any counts, or a call could meet its entry but not its exit. */
	int err = fst_user_probes__start(&session->user);

	if (err)
		return err;
	engine->switches->resting = 0;
	if (engine->switches->active) {
		engine->switches->admitting = true;
		return 0;
	}
	fst_kernel_side__start(&session->kernel);
	engine->switches->run++;
	engine->switches->everyone = session->options.system_wide;
	engine->switches->admitting = true;
	__atomic_store_n(&engine->switches->active, true, __ATOMIC_SEQ_CST);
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
	session->engine.switches->admitting = false;
	session->engine.switches->resting = 0;
}

int fst_session__stop(struct fst_session *session)
{
	int err = 0;

	fst_guard__lock(session->guard);
	fst_kernel_side__stop(&session->kernel);
	if (__atomic_exchange_n(&session->engine.switches->active, false, __ATOMIC_SEQ_CST))
		err = fst_targets__finish_calls(&session->engine);
	fst_user_probes__stop(&session->user, FST_ALL_CONTEXTS);
	fst_guard__unlock(session->guard);
	return err;
}

void fst_session__drain_some(struct fst_session *session, uint64_t contexts)
{
	session->engine.switches->resting = contexts;
}

int fst_session__stop_drained(struct fst_session *session)
{
	fst_guard__lock(session->guard);
	fst_user_probes__stop(&session->user, session->engine.switches->resting);
	fst_guard__unlock(session->guard);
	return 0;
}

static size_t context_of(const struct fst_engine *engine, size_t block)
{
	if (block < engine->config.first_keyed_block)
		return block / engine->config.nr_shards;
	return engine->blocks[block].id.context;
}

uint64_t fst_session__calls(struct fst_session *session, size_t context)
{
	const struct fst_engine *engine = &session->engine;
	size_t in_use = fst_engine__blocks_in_use(engine);
	uint64_t calls = 0;

	for (size_t i = 0; i < in_use; i++)
		calls += context_of(engine, i) == context ?
				 fst_block__tally(&engine->blocks[i], FST_CALLS) :
				 0;
	return calls;
}

int fst_session__nr_cpus(const struct fst_session *session)
{
	return session->engine.nr_cpus;
}

static double mean_drift(const struct fst_drift *drift)
{
	return drift->hits ? (double)drift->sum / drift->hits / FST_DRIFT_ONE : 0;
}

static uint64_t hit_time(const struct fst_session *session, int cpu)
{
	const struct fst_cpu *state = &session->engine.cpus[cpu];
	int64_t time = 0;

	for (int part = 0; part < FST_NR_COSTS; part++)
		time += (int64_t)state->charges[part] * session->costs[FST_PROBE_TIME].parts[part];
	return time > 0 ? llround(time * (1 + mean_drift(&state->drift))) : 0;
}

uint64_t fst_session__cpu_probe_time(struct fst_session *session, int cpu)
{
	return session->engine.cpus[cpu].held_ns + hit_time(session, cpu);
}

static uint64_t probe_time(struct fst_session *session)
{
	uint64_t time = 0;

	for (int cpu = 0; cpu < session->engine.nr_cpus; cpu++)
		time += fst_session__cpu_probe_time(session, cpu);
	return time;
}

static uint64_t held_time(const struct fst_session *session)
{
	uint64_t time = 0;

	for (int cpu = 0; cpu < session->engine.nr_cpus; cpu++)
		time += session->engine.cpus[cpu].held_ns;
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
	const struct fst_engine *engine = &session->engine;
	size_t in_use = fst_engine__blocks_in_use(engine);
	uint64_t resting = engine->switches->resting;

	*progress = (struct fst_progress){
		.probe_time_ns = probe_time(session),
		.held_ns = held_time(session),
		.probe_time_error = session->costs[FST_PROBE_TIME].error,
		.limit_reached = engine->config.max_calls &&
				 engine->counts->admitted >= engine->config.max_calls,
	};
	for (size_t i = 0; i < in_use; i++) {
		if (!resting || (resting >> context_of(engine, i) & 1))
			progress->open_calls += fst_block__open_calls(&engine->blocks[i]);
	}
}

double fst_session__recalibrate(struct fst_session *session, int cpu)
{
	const struct fst_stub *routines = session->routines.items;
	const __u64 *hits = session->engine.cpus[cpu].charges;
	size_t busiest = 0;
	double drift;

	if (!fst_engine__recalibrates(&session->engine) || session->user.was_redefined)
		return 0;
	for (size_t i = 1; i < session->nr_user_routines; i++) {
		if (hits[routines[i].entry] > hits[routines[busiest].entry])
			busiest = i;
	}
	drift = fst_recalibration__run(&session->rehearsal, busiest, cpu) /
		fmax(time_added_by(session, &routines[busiest]), 1);
	if (drift > 0) {
		session->drift += DRIFT_WEIGHT * (drift - session->drift);
		publish_costs(session);
	}
	return drift;
}

int fst_session__maintain(struct fst_session *session)
{
	struct fst_engine *engine = &session->engine;
	int err = 0;

	for (int cpu = 0; !err && engine->config.nr_counters && cpu < engine->nr_cpus; cpu++) {
		if (!bpf_pmu__is_stale(session->options.pmu, cpu))
			continue;
		/* Before and after, so that no call can span old and new counters unnoticed. */
		__atomic_add_fetch(&engine->cpus[cpu].generation, 1, __ATOMIC_SEQ_CST);
		err = bpf_pmu__reopen(session->options.pmu, cpu);
		__atomic_add_fetch(&engine->cpus[cpu].generation, 1, __ATOMIC_SEQ_CST);
	}
	return err;
}

static int add_misses(struct fst_totals *totals, const struct fst_engine *engine)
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
		uint64_t misses = engine->counts->misses[i];

		totals->probes_missed += misses;
		if (misses)
			err = fst_strings__add(&totals->warnings, "%" PRIu64 " %s", misses,
					       reasons[i]);
	}
	if (!err && engine->single->dropped)
		err = fst_strings__add(
			&totals->warnings,
			"%llu records of single calls were dropped because the ring buffer was full; the totals include those calls; raise --min-duration, or write to a faster file",
			engine->single->dropped);
	return err;
}

/* Since tracepoints became preemptible, a task that is preempted in a hook hides it from others. */
static int add_skipped_hooks(struct fst_totals *totals, const struct fst_session *session)
{
	uint64_t skipped = fst_engine__skipped_hooks(&session->engine) - session->skipped_hooks;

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
	const struct fst_engine *engine = &session->engine;
	int err = 0;

	for (int part = 0; part < FST_NR_HIT_COSTS; part++) {
		uint64_t hits = 0;

		for (int cpu = 0; cpu < engine->nr_cpus; cpu++)
			hits += engine->cpus[cpu].charges[part];
		totals->probe_hits += hits;
		for (size_t e = 0; !err && hits && totals->corrected && e < totals->nr_events;
		     e++) {
			const struct fst_event *event = &session->options.events[e];

			if (event->source != FST_SOURCE_NONE && !session->costs[e].known[part])
				err = fst_strings__add(
					&totals->warnings,
					"%s could not be calibrated for every probe, so it includes their cost",
					event->name);
		}
	}
	return err;
}

static void describe_cpus(const struct fst_engine *engine)
{
	for (int i = 0; i < engine->nr_cpus; i++) {
		const struct fst_cpu *cpu = &engine->cpus[i];

		if (cpu->charges[FST_COST_LONE] || cpu->charges[FST_COST_BEGIN])
			fst_debug(
				"CPU %d: %llu lone calls, %llu expanded, %llu gauges, drift %+.0f%%",
				i, cpu->charges[FST_COST_LONE], cpu->charges[FST_COST_EXPAND],
				cpu->charges[FST_COST_GAUGE], 100 * mean_drift(&cpu->drift));
	}
}

int fst_session__read(struct fst_session *session, struct fst_totals **result)
{
	struct fst_totals *totals = calloc(1, sizeof(*totals));
	int err = totals ? 0 : -ENOMEM;

	describe_cpus(&session->engine);
	if (totals) {
		totals->corrected = !session->options.raw;
		totals->probe_time_ns = probe_time(session);
	}
	err = err ?: fst_totals__collect(totals, &session->engine, session->costs);
	err = err ?: add_misses(totals, &session->engine);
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
	int fd = bpf_map__fd(session->engine.skeleton->maps.block_ids);
	struct fst_block_id id;

	while (!bpf_map_get_next_key(fd, NULL, &id) && !bpf_map_delete_elem(fd, &id))
		;
	session->skipped_hooks = fst_engine__skipped_hooks(&session->engine);
	fst_guard__reset(session->guard);
	fst_kernel_side__reset(&session->kernel);
	fst_engine__clear_results(&session->engine);
}
