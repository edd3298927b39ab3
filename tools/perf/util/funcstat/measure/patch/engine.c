// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/engine.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "funcstat/base/thread.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/patch/state.h"

#define REAP_PERIOD_MS 100
/* For a thread that was preempted in a hook. */
#define LONGEST_BUSY_WAIT_NS (100 * FST_NS_PER_MS)
#define BUSY_WAIT_US 50

static struct patch_engine *engine_of(struct fst_engine *base)
{
	return (struct patch_engine *)base;
}

static int reap_slot(void *data, void *record, size_t size __attribute__((unused)))
{
	struct patch_engine *engine = data;
	__u32 slot = *(const __u32 *)record % FST_HOOK_MAX_SLOTS;

	fst_hook_results__retire(&engine->results, slot);
	fst_publisher__free_slot(&engine->publisher, slot);
	return 0;
}

static void *reap(void *data)
{
	struct patch_engine *engine = data;
	struct pollfd fds[] = { { .fd = engine->reaper_fd, .events = POLLIN },
				{ .fd = ring_buffer__epoll_fd(engine->ended), .events = POLLIN } };

	/* As for the guard. */
	unshare(CLONE_FS);
	while (!fds[0].revents) {
		lock(engine);
		ring_buffer__consume(engine->ended);
		unlock(engine);
		poll(fds, 2, REAP_PERIOD_MS);
	}
	return NULL;
}

static int start_reaper(struct patch_engine *engine)
{
	int fd = eventfd(0, EFD_CLOEXEC), err;

	if (fd < 0)
		return -errno;
	engine->reaper_fd = fd;
	err = fst_thread__start(&engine->reaper, reap, engine);
	if (err) {
		close(fd);
		engine->reaper_fd = 0;
	}
	return err;
}

static int follow(struct fst_engine *base __attribute__((unused)),
		  pid_t pid __attribute__((unused)), enum fst_follow how __attribute__((unused)))
{
	return 0;
}

static int start(struct fst_engine *base)
{
	struct patch_engine *engine = engine_of(base);
	volatile struct fst_hook_control *control = engine->memory.control;

	engine->draining = 0;
	control->admitting = true;
	if (engine->is_resting)
		control->active = true;
	engine->is_resting = false;
	if (control->active)
		return 0;
	/* All patches go in before any counts, or a call could meet its entry but not its exit. */
	return fst_gates__inspect_all(engine->gates, &control->active);
}

/* Until each hook that may have read the control's old values has ended. Needs the lock. */
static void wait_for_hooks(const struct patch_engine *engine)
{
	uint64_t deadline = fst_clock__now() + LONGEST_BUSY_WAIT_NS;

	/* A hook sets `busy` and then reads the control, with no fence between. */
	usleep(BUSY_WAIT_US);
	fst_hook_results__for_each_slot(&engine->results, slot) {
		while (fst_hook_results__is_busy(&engine->results, slot) &&
		       !engine->memory.published->threads[slot].ended_at &&
		       fst_clock__now() < deadline)
			usleep(BUSY_WAIT_US);
	}
}

static void drain(struct fst_engine *base, uint64_t contexts)
{
	struct patch_engine *engine = engine_of(base);

	engine->draining = contexts;
	if (contexts != FST_ALL_CONTEXTS ||
	    !__atomic_exchange_n(&engine->memory.control->admitting, false, __ATOMIC_SEQ_CST))
		return;
	/* Or a call that has been let in might not show as open yet. */
	lock(engine);
	wait_for_hooks(engine);
	unlock(engine);
}

/* The patches stay, and cost a few nanoseconds a call until the next start. */
static int stop(struct fst_engine *base, uint64_t contexts)
{
	struct patch_engine *engine = engine_of(base);
	struct fst_tsc_time stopped;

	engine->is_resting = false;
	if (contexts != FST_ALL_CONTEXTS ||
	    !__atomic_exchange_n(&engine->memory.control->active, false, __ATOMIC_SEQ_CST))
		return 0;
	stopped = fst_tsc_time__now();
	lock(engine);
	engine->results.stopped = stopped;
	ring_buffer__consume(engine->ended);
	wait_for_hooks(engine);
	fst_hook_results__for_each_slot(&engine->results, slot)
		fst_hook_results__retire(&engine->results, slot);
	engine->results.stopped = (struct fst_tsc_time){};
	unlock(engine);
	return 0;
}

static void rest(struct fst_engine *base)
{
	stop(base, FST_ALL_CONTEXTS);
	engine_of(base)->is_resting = true;
}

/* The BPF engine has reopened the counters by now. */
static int maintain(struct fst_engine *base)
{
	struct patch_engine *engine = engine_of(base);

	fst_publisher__follow_cpus(&engine->publisher);
	fst_hook_counters__follow_cpus(&engine->counters, &engine->publisher);
	return 0;
}

static void close_engine(struct fst_engine *base)
{
	struct patch_engine *engine = engine_of(base);

	if (engine->gates)
		fst_gates__set_inspector(engine->gates, NULL, NULL);
	if (engine->reaper_fd) {
		eventfd_write(engine->reaper_fd, 1);
		pthread_join(engine->reaper, NULL);
		close(engine->reaper_fd);
	}
	if (engine->memory.control)
		engine->memory.control->active = false;
	ring_buffer__free(engine->ended);
	fst_hook_memory__unmap(&engine->memory);
	fst_helper__end(&engine->helper);
	fst_publisher__exit(&engine->publisher);
	fst_hook_counters__exit(&engine->counters);
	fst_hook_memory__exit(&engine->memory);
	fst_hook_results__exit(&engine->results);
	fst_strings__exit(&engine->warnings);
	fst_attach_notes__exit(&engine->notes);
	free(engine);
}

static void reset(struct fst_engine *base)
{
	struct patch_engine *engine = engine_of(base);

	lock(engine);
	ring_buffer__consume(engine->ended);
	fst_hook_results__reset(&engine->results);
	engine->memory.control->period = 0;
	engine->memory.arena->admitted = 0;
	engine->memory.arena->no_memory = engine->memory.arena->no_thread = 0;
	engine->nr_missed = engine->held_in_calls_ns = engine->gate_time_ns = 0;
	fst_strings__exit(&engine->warnings);
	fst_publisher__reset(&engine->publisher);
	unlock(engine);
}

static int calibrate(struct patch_engine *engine)
{
	volatile struct fst_hook_control *control = engine->memory.control;
	int err;

	/* A limit costs each call something. */
	control->max_calls = engine->options->max_calls ? UINT64_MAX : 0;
	err = fst_hook_costs__measure(&engine->costs, &engine->memory, &engine->counters,
				      engine->opened);
	if (err)
		return err;
	fst_debug("hooks add %.1f ns inside a timed call, %.1f outside it, and %.1f to another",
		  ldexp(engine->costs.costs[FST_HOOK_COST_INSIDE], -FST_HOOK_COST_SHIFT),
		  ldexp(engine->costs.costs[FST_HOOK_COST_OUTSIDE], -FST_HOOK_COST_SHIFT),
		  ldexp(engine->costs.costs[FST_HOOK_COST_UNTIMED], -FST_HOOK_COST_SHIFT));
	for (int i = 0; !engine->options->raw && i < FST_NR_HOOK_COSTS; i++)
		control->costs[i] = engine->costs.costs[i];
	for (int i = 0; !engine->options->raw && i < 2; i++)
		control->gauges[i] = engine->costs.gauges[i];
	for (unsigned int i = 0; engine->options->raw && i < engine->counters.nr; i++)
		control->counter_costs[i] = (struct fst_counter_costs){};
	control->ring_cost *= !engine->options->raw;
	control->max_calls = engine->options->max_calls;
	fst_hook_results__retire(&engine->results, 1);
	reset(&engine->base);
	return 0;
}

static int set_up(struct patch_engine *engine)
{
	const struct fst_session_options *options = engine->options;
	struct fst_hook_config config = {
		.nr_contexts = options->plan->nr_contexts + FST_EXTRA_CONTEXTS,
		.gauge_site = options->nr_events && !options->self && !options->max_calls &&
					      !engine->counters.nr ?
				      options->plan->patches->nr_sites + 1 :
				      0,
		.nr_totals =
			FST_TOTAL_COUNTER + (options->pmu ? bpf_pmu__nr_counters(options->pmu) : 0),
		.counters = engine->counters.config,
		.reads_clock = options->nr_events > 0,
		.self = options->self && options->nr_events,
		.untimed_above = options->self || options->max_calls || options->plan->tree ?
					 INT32_MAX :
				 options->nr_events ? 1 :
						      -1,
	};
	int err = fst_hook_memory__init(&engine->memory, options->plan->patches, config);

	engine->memory.payload.trusts_own_filters = options->is_command;
	err = err   ?:
		      fst_publisher__attach(&engine->publisher, options,
					    engine->memory.payload.runtime_fd);
	engine->memory.payload.traced_fd = engine->publisher.traced_fd;
	engine->memory.payload.argument_fd = engine->publisher.argument_fd;
	err = err   ?:
		      fst_hook_counters__attach(&engine->counters, &engine->publisher,
						&engine->memory.payload);
	err = err ?: fst_hook_memory__map(&engine->memory, engine->publisher.published_fd);
	err = err   ?:
		      fst_hook_results__init(&engine->results, options, &engine->memory,
					     &engine->counters);
	if (err)
		return err;
	engine->ended = ring_buffer__new(engine->publisher.ended_fd, reap_slot, engine, NULL);
	err = engine->ended ? calibrate(engine) : -errno;
	err = err   ?:
		      fst_helper__start(&engine->helper, &engine->memory.payload,
					&engine->memory.control->active);
	return err ?: start_reaper(engine);
}

/* Whatever goes wrong, the BPF engine can do the work. */
static int withdraw(int err)
{
	fst_notice("Note: using uprobes, since the patches' hooks cannot be set up here: %s.",
		   err == -EDOM ? "they miscount known calls" : strerror(-err));
	return FST_ENGINE_WITHDRAWS;
}

static int open_engine(struct fst_session *session __attribute__((unused)),
		       const struct fst_session_options *options, struct fst_engine **result)
{
	struct patch_engine *engine = options->plan->patches ? calloc(1, sizeof(*engine)) : NULL;
	int err;

	if (!engine)
		return options->plan->patches ? fst_error(-ENOMEM, "out of memory.") : 0;
	engine->options = options;
	engine->opened = fst_tsc_time__now();
	pthread_mutex_init(&engine->lock, NULL);
	err = fst_publisher__load(&engine->publisher, options) ?:
		      fst_hook_counters__load(&engine->counters, options);
	if (err) {
		withdraw(err);
		close_engine(&engine->base);
		return 0;
	}
	*result = &engine->base;
	return 0;
}

static int attach(struct fst_engine *base, struct fst_session *session)
{
	struct patch_engine *engine = engine_of(base);
	int err = set_up(engine);

	if (err)
		return withdraw(err);
	engine->gates = fst_session__gates(session);
	fst_gates__set_inspector(engine->gates, fst_patch_engine__inspect, engine);
	return 0;
}

static uint64_t count_calls(struct fst_engine *base, size_t context)
{
	struct patch_engine *engine = engine_of(base);
	uint64_t calls;

	lock(engine);
	calls = engine->results.calls[context];
	fst_hook_results__for_each_slot(&engine->results, slot)
		calls += fst_hook_results__calls(&engine->results, slot, context, false);
	unlock(engine);
	return calls;
}

/* Under --self every entry reads the clocks, and with no event none does. */
static bool can_sample(const struct patch_engine *engine)
{
	return engine->options->nr_events && !engine->options->self;
}

static void set_period(struct fst_engine *base, uint32_t period)
{
	struct patch_engine *engine = engine_of(base);

	if (!can_sample(engine))
		return;
	lock(engine);
	engine->results.longest_period = MAX(engine->results.longest_period, period);
	engine->memory.control->period = period;
	unlock(engine);
}

/* What a timed call costs more than another. */
static uint64_t timing_cost(const struct patch_engine *engine)
{
	const __u32 *costs = engine->costs.costs;
	uint64_t timed = costs[FST_HOOK_COST_INSIDE] + costs[FST_HOOK_COST_OUTSIDE];

	timed += 2 * fst_hook_counters__added_cost(&engine->memory);
	return timed - MIN(costs[FST_HOOK_COST_UNTIMED], timed);
}

static uint64_t spent_ns(const struct patch_engine *engine, struct fst_hook_usage usage)
{
	/* The hooks add up no costs then. */
	if (engine->options->raw)
		usage.overhead = usage.hits / 2 * engine->costs.costs[FST_HOOK_COST_UNTIMED] +
				 usage.timed * timing_cost(engine);
	return usage.overhead >> FST_HOOK_COST_SHIFT;
}

static struct fst_sampling_costs sampling_costs(const struct patch_engine *engine)
{
	struct fst_hook_usage usage = fst_hook_results__usage(&engine->results);
	uint64_t spent = spent_ns(engine, usage), each = timing_cost(engine);
	uint64_t timed = usage.timed * each >> FST_HOOK_COST_SHIFT;

	if (!can_sample(engine))
		return (struct fst_sampling_costs){ spent, .counting_ns = spent };
	return (struct fst_sampling_costs){
		.spent_ns = spent,
		.counting_ns = spent - MIN(timed, spent),
		.timing_ns = usage.outermost * each >> FST_HOOK_COST_SHIFT,
	};
}

static struct fst_progress read_progress(struct fst_engine *base)
{
	struct patch_engine *engine = engine_of(base);
	struct fst_progress progress = {
		.probe_time_error = engine->costs.error,
		.admitted = engine->memory.arena->admitted,
	};

	lock(engine);
	progress.hooks = sampling_costs(engine);
	fst_hook_results__for_each_slot(&engine->results, slot) {
		if (!engine->memory.published->threads[slot].ended_at)
			progress.open_calls +=
				open_calls(engine, slot, engine->draining ?: FST_ALL_CONTEXTS);
	}
	unlock(engine);
	return progress;
}

static struct fst_probe_time probe_time(struct fst_engine *base, int cpu)
{
	struct patch_engine *engine = engine_of(base);
	struct fst_probe_time time = {};

	lock(engine);
	time.ns = spent_ns(engine, fst_hook_results__lane(&engine->results, cpu));
	unlock(engine);
	return time;
}

/* The part of the hooks' cost that went on calls that were left out of a sample, or recursive. */
static double unfenced_part(const struct patch_engine *engine, const struct fst_totals *totals,
			    struct fst_hook_usage usage)
{
	double each = engine->costs.costs[FST_HOOK_COST_UNTIMED], calls = 0, untimed;

	if (engine->options->self && engine->options->nr_events)
		return 0;
	for (size_t i = 0; i < totals->nr_blocks; i++)
		calls += (double)totals->blocks[i].tallies[FST_CALLS];
	untimed = fmax(calls - (double)usage.timed, 0) * each;
	return untimed /
	       fmax(untimed + (double)usage.timed * (each + (double)timing_cost(engine)), 1);
}

static double cost_error(const struct patch_engine *engine, const struct fst_block_totals *block,
			 size_t event, double unfenced)
{
	int counter = fst_hook_counters__find(&engine->counters, &engine->options->events[event]);

	if (counter < 0)
		return fst_hook_costs__error(&engine->costs, &block->sums[event], &block->doubt,
					     unfenced);
	return fst_hook_counter__error(&engine->counters.items[counter], &block->sums[event],
				       &block->doubt);
}

static int read_totals(struct fst_engine *base, struct fst_totals *totals)
{
	struct patch_engine *engine = engine_of(base);
	struct fst_hook_usage usage;
	int64_t nr_damaged;
	double unfenced;
	int err;

	lock(engine);
	ring_buffer__consume(engine->ended);
	nr_damaged = fst_hook_results__read(&engine->results, totals);
	totals->gate_time_ns = engine->gate_time_ns;
	usage = fst_hook_results__usage(&engine->results);
	unfenced = unfenced_part(engine, totals, usage);
	totals->probe_hits = usage.hits;
	totals->unfenced_ns = llround(unfenced * (double)spent_ns(engine, usage));
	err = nr_damaged < 0 ? (int)nr_damaged : fst_patch_engine__warn(engine, nr_damaged, totals);
	err = err ?: fst_attach_notes__add_all(&totals->notes, &engine->notes);
	unlock(engine);
	for (size_t i = 0; !err && i < totals->nr_blocks; i++) {
		struct fst_sums *sums = totals->blocks[i].sums;

		totals->blocks[i].patched_calls = totals->blocks[i].tallies[FST_CALLS];
		for (size_t e = 0; !engine->options->raw && e < totals->nr_events; e++)
			sums[e].cost_error = cost_error(engine, &totals->blocks[i], e, unfenced);
	}
	return err;
}

const struct fst_engine_ops fst_patch_engine_ops = {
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
	.maintain = maintain,
	.set_period = set_period,
	.rest = rest,
};
