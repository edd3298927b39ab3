/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A simulated target, session, clock and task-clock, for driving the real fst_duty. The functions
 * here take the place of the product's; budget.mk wraps those that the link cannot leave out.
 */
#ifndef SIMULATION_H
#define SIMULATION_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "funcstat/base/clock.h"
#include "funcstat/budget/duty.h"
#include "funcstat/measure/bystanders.h"
#include "funcstat/measure/task-clock.h"
#include "funcstat/resolve/resolve.h"

#define MS 1e6
#define SECOND 1e9
#define TICK_NS 50e3
#define PROBE_NS 3000.0
/* A trap costs the target this many times what it does in a recheck's tight loop. */
#define TRAP_EXCESS 1.04
#define TIMING_NS 100.0
#define NR_CPUS 4
#define NR_FUNCTIONS 3

/* One thread that is always busy, and makes calls at rates that depend on how far it has got. */
struct target {
	double (*calls_per_ns[NR_FUNCTIONS])(double done_ns);
	bool is_kernel; /* the functions are the kernel's */
	int other_busy_threads;
	bool shares_cpu; /* with those, which are then known to be bystanders */
	double open_call_ns; /* a drain finds a call that needs this much longer */
	double probe_time_factor; /* how wrong the calibration is; 0 for not at all */
	double drift_noise; /* with this, a recheck finds the drift to within so much */
	uint64_t max_calls;
	double counting_ns; /* with this, the probes are patches, and a call costs so much untimed */
	bool keeps_calls_exact;
};

/* Sets of functions have a bit for each. */
static struct simulation {
	struct target target;
	struct fst_duty *duty;
	struct fst_function function;
	struct fst_context contexts[NR_FUNCTIONS];
	struct fst_plan plan;
	unsigned short random[3];

	uint64_t start_ns, now_ns, cpu_ns;
	double done_ns; /* the thread's own work */
	double true_calls[NR_FUNCTIONS];
	double slow_ns, longest_slow_ns; /* with the probes in, and hit */

	uint64_t probed, draining;
	double seen_calls[NR_FUNCTIONS], probe_ns[NR_CPUS];
	double open_until_ns; /* of work */
	uint32_t period;
	double counting_ns, timing_ns;
	int nr_rests, nr_starts, nr_cut_calls, nr_rechecks, nice;
} sim;

static inline bool limit_reached(void)
{
	return sim.target.max_calls && sim.seen_calls[0] >= sim.target.max_calls;
}

static inline bool has_open_call(void)
{
	return sim.probed && sim.done_ns < sim.open_until_ns;
}

static inline void count_calls(size_t function, double calls)
{
	sim.true_calls[function] += calls;
	if (!((sim.probed & ~sim.draining) >> function & 1) || limit_reached())
		return;
	sim.seen_calls[function] += calls;
	if (limit_reached()) {
		sim.seen_calls[function] = sim.target.max_calls;
		sim.open_until_ns = sim.done_ns + sim.target.open_call_ns;
	}
}

static inline void tick(void)
{
	double rates[NR_FUNCTIONS], slowdown = 1, work_ns;
	double call_ns = sim.target.counting_ns ?
				 sim.target.counting_ns + TIMING_NS / (sim.period ?: 1) :
				 PROBE_NS;
	size_t nr = sim.plan.nr_contexts;

	for (size_t i = 0; i < nr; i++) {
		rates[i] = sim.target.calls_per_ns[i](sim.done_ns);
		slowdown += (sim.probed >> i & 1) * rates[i] * call_ns;
	}
	work_ns = TICK_NS / slowdown;
	sim.done_ns += work_ns;
	for (size_t i = 0; i < nr; i++)
		count_calls(i, rates[i] * work_ns);
	sim.probe_ns[0] += (TICK_NS - work_ns) * (sim.target.probe_time_factor ?: 1);
	sim.counting_ns += (TICK_NS - work_ns) / call_ns * sim.target.counting_ns;
	sim.timing_ns += (TICK_NS - work_ns) / call_ns * TIMING_NS;
	sim.slow_ns = slowdown > 2 ? sim.slow_ns + TICK_NS : 0;
	sim.longest_slow_ns = fmax(sim.longest_slow_ns, sim.slow_ns);
	sim.now_ns += TICK_NS * (1 + sim.target.shares_cpu * sim.target.other_busy_threads);
	sim.cpu_ns += TICK_NS * (1 + sim.target.other_busy_threads);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, misc-unused-parameters) */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-declarations"

int __wrap_clock_gettime(clockid_t id, struct timespec *now)
{
	*now = (struct timespec){ sim.now_ns / FST_NS_PER_S, sim.now_ns % FST_NS_PER_S };
	return 0;
}

int __wrap_usleep(unsigned int us)
{
	for (uint64_t end = sim.now_ns + us * FST_NS_PER_US; sim.now_ns < end;)
		tick();
	return 0;
}

long __wrap_sysconf(int online_cpus)
{
	return 2;
}

int __wrap_getpriority(int which, int who)
{
	return sim.nice;
}

int __wrap_setpriority(int which, int who, int nice)
{
	sim.nice = nice;
	return 0;
}

void __wrap_fst_totals__delete(struct fst_totals *totals)
{
	if (totals)
		free(totals->blocks);
	free(totals);
}

int fst_task_clock__open(struct fst_task_clock *clock, const struct fst_tasks *tasks, bool inherit)
{
	return 0;
}

int fst_task_clock__read(const struct fst_task_clock *clock, uint64_t *ns)
{
	*ns = sim.cpu_ns;
	return 0;
}

void fst_task_clock__exit(struct fst_task_clock *clock)
{
}

int fst_bystanders__look(struct fst_bystanders *bystanders, struct fst_session *session)
{
	return 0;
}

uint64_t fst_bystanders__read(struct fst_bystanders *bystanders, bool others_call)
{
	int others = sim.target.shares_cpu * sim.target.other_busy_threads;

	return sim.cpu_ns / (1 + others) * others;
}

void fst_bystanders__exit(struct fst_bystanders *bystanders)
{
}

void fst_session__watch_overhead(struct fst_session *session, const struct fst_task_clock *clock)
{
}

void fst_session__unwatch_overhead(struct fst_session *session)
{
}

int fst_session__start(struct fst_session *session)
{
	sim.probed = (1U << sim.plan.nr_contexts) - 1;
	sim.draining = sim.open_until_ns = 0;
	sim.nr_starts++;
	return 0;
}

void fst_session__drain_some(struct fst_session *session, uint64_t contexts)
{
	sim.draining = contexts;
	sim.open_until_ns = sim.done_ns + sim.target.open_call_ns;
}

void fst_session__drain(struct fst_session *session)
{
	fst_session__drain_some(session, UINT64_MAX);
}

int fst_session__stop(struct fst_session *session)
{
	sim.nr_cut_calls += has_open_call();
	sim.probed = 0;
	return 0;
}

void fst_session__rest(struct fst_session *session)
{
	sim.nr_rests++;
	fst_session__stop(session);
}

void fst_session__set_period(struct fst_session *session, uint32_t period)
{
	assert_true(period > 1);
	sim.period = period;
}

void fst_session__enforce_limit(struct fst_session *session)
{
}

int fst_session__stop_drained(struct fst_session *session)
{
	assert_false(has_open_call());
	sim.probed &= ~sim.draining;
	return 0;
}

uint64_t fst_session__calls(struct fst_session *session, size_t context)
{
	return llround(sim.seen_calls[context]);
}

int fst_session__nr_cpus(const struct fst_session *session)
{
	return NR_CPUS;
}

uint64_t fst_session__cpu_probe_time(struct fst_session *session, int cpu)
{
	return sim.probe_ns[cpu];
}

void fst_session__progress(struct fst_session *session, struct fst_progress *progress)
{
	*progress = (struct fst_progress){ .open_calls = has_open_call(),
					   .probe_time_ns = sim.probe_ns[0],
					   .limit_reached = limit_reached() };
	if (sim.target.counting_ns)
		progress->hooks = (struct fst_sampling_costs){ sim.probe_ns[0], sim.counting_ns,
							       sim.timing_ns };
}

double fst_session__recheck(struct fst_session *session, int cpu)
{
	double noise = sim.target.drift_noise * (2 * erand48(sim.random) - 1);

	assert_true(sim.probed && sim.draining && !has_open_call());
	sim.nr_rechecks++;
	return sim.target.drift_noise ? (1 + noise) / TRAP_EXCESS / sim.target.probe_time_factor :
					0;
}

static inline struct fst_block_totals block_of(size_t context, uint64_t calls)
{
	return (struct fst_block_totals){
		.id.context = context,
		.tallies = { [FST_CALLS] = calls, [FST_CALLS_OUTERMOST] = calls },
	};
}

int fst_session__read(struct fst_session *session, struct fst_totals **totals)
{
	struct fst_block_totals *blocks = calloc(NR_FUNCTIONS, sizeof(*blocks));

	for (size_t i = 0; i < sim.plan.nr_contexts; i++)
		blocks[i] = block_of(i, fst_session__calls(session, i));
	blocks[0].tallies[FST_CALLS_UNFINISHED] = sim.nr_cut_calls;
	*totals = malloc(sizeof(**totals));
	**totals = (struct fst_totals){ .blocks = blocks,
					.nr_blocks = sim.plan.nr_contexts,
					.probe_time_ns = sim.probe_ns[0] };
	return 0;
}

#pragma GCC diagnostic pop
/* NOLINTEND(bugprone-reserved-identifier, misc-unused-parameters) */

static inline int end_simulation(void **state)
{
	(void)state;
	fst_duty__delete(sim.duty);
	sim.duty = NULL;
	return 0;
}

/* The duty is still closed. It takes its random numbers from the time at which it starts. */
static inline void begin_simulation(struct target target, double percent, uint64_t start_ns)
{
	static const pid_t pid = 1;
	struct fst_tasks tasks = { .pids = &pid, .nr = 1 };
	struct fst_session_options options = { .plan = &sim.plan, .max_calls = target.max_calls };

	end_simulation(NULL);
	sim = (struct simulation){ .target = target, .start_ns = start_ns, .now_ns = start_ns };
	sim.function.object = target.is_kernel ? NULL : (void *)&sim;
	sim.plan.contexts = sim.contexts;
	for (size_t i = 0; i < NR_FUNCTIONS && target.calls_per_ns[i]; i++)
		sim.contexts[sim.plan.nr_contexts++].function = &sim.function;
	options.has_exempt = percent > 0 && sim.plan.nr_contexts > 1 && !target.counting_ns;
	options.keeps_calls_exact = target.keeps_calls_exact;
	assert_int_equal(fst_duty__new(NULL, &options, &tasks, percent, &sim.duty), 0);
}

/* Lets the target do so much work, and steps the duty whenever it asks. */
static inline void work(double ns)
{
	for (double end_ns = sim.done_ns + ns; sim.done_ns < end_ns;) {
		tick();
		if (sim.now_ns >= fst_duty__deadline(sim.duty))
			assert_int_equal(fst_duty__step(sim.duty), 0);
	}
}

static inline struct fst_run read_run(bool is_interval)
{
	struct fst_run run = { .is_interval = is_interval };

	assert_int_equal(fst_duty__read(sim.duty, &run), 0);
	return run;
}

static inline struct fst_run finish(void)
{
	assert_int_equal(fst_duty__close(sim.duty), 0);
	assert_int_equal(sim.probed, 0);
	return read_run(false);
}

static inline struct fst_run simulate(struct target target, double ns, double percent,
				      uint64_t start_ns)
{
	begin_simulation(target, percent, start_ns);
	assert_int_equal(fst_duty__open(sim.duty), 0);
	work(ns);
	return finish();
}

static inline double overhead_pct(void)
{
	return 100 * ((sim.now_ns - sim.start_ns) / sim.done_ns - 1);
}

static inline double million_a_second(double done_ns)
{
	(void)done_ns;
	return 1e6 / SECOND;
}

static inline double ten_thousand_a_second(double done_ns)
{
	return million_a_second(done_ns) / 100;
}

#define assert_near(value, truth, part)                                                          \
	do {                                                                                     \
		if (!(fabs((double)(value) - (truth)) <= (part) * (truth)))                      \
			fail_msg("%g is not within %g%% of %g", (double)(value), 100.0 * (part), \
				 (double)(truth));                                               \
	} while (0)

#endif
