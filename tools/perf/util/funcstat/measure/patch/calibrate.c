// SPDX-License-Identifier: GPL-2.0
/*
 * A stub is a chain of multiplications, each call of which needs the last one's result. With
 *
 *	plain	the time of a call without hooks
 *	timed	the time of a call with them, as its caller sees it
 *	seen	the time between that call's own two readings of the clock
 *
 * the costs are: inside = seen - plain, and outside = timed - seen. A call that is timed among others
 * that are not takes another way, so seen - plain is found again for it. A hook that reads no clock has
 * no fence, and would hide behind the chain as it does not in real code, so its cost is what it adds
 * to independent calls of a short stub. Each is the median of some batches. Their error is the spread
 * between the batches' quartiles, plus a tenth for what the code around a real function does to them.
 *
 * Cold hooks cost more: up to COLD_FACTOR times as much again, or MOST_COLD_NS in a call, since the
 * first warms the others. Caches take time to displace, so a call adds to the error the part of that
 * which the weighted gap before it is of FST_COLD_GAP_NS.
 */
#include "funcstat/measure/patch/calibrate.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "funcstat/base/clock.h"
#include "funcstat/measure/patch/native.h"

#define BATCHES 15
#define CALLS_PER_BATCH 400
/* Of those that read counters, which can take microseconds. */
#define COUNTED_CALLS_PER_BATCH 32
#define RINGS_PER_BATCH 2
#define PERIOD 4
/* Enough for the hooks to take up the period. */
#define WARMING_CALLS (PERIOD * FST_CALLS_FOR_EACH_TIMED)
#define LEAST_ERROR 0.1
/* A call's cost beyond this many times its own hooks' is that of other calls inside it. */
#define MOST_DRIFT 2
#define COLD_FACTOR 6
#define MOST_COLD_NS 1000
#define CLOCK_TRIES 8
/* With longer ticks, a gauge of a few calls would show only how they were rounded. */
#define LONGEST_GAUGED_TICK_NS 2ULL

struct fst_tsc_time fst_tsc_time__now(void)
{
	struct fst_tsc_time best = {};
	uint64_t narrowest = UINT64_MAX;

	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before = fst_native__ticks(), ns = fst_clock__now(),
			 width = fst_native__ticks() - before;

		if (width < narrowest)
			best = (struct fst_tsc_time){ before + width / 2, ns };
		narrowest = width < narrowest ? width : narrowest;
	}
	return best;
}

struct trial {
	struct fst_hook_memory *memory;
	struct fst_hook_counters *counters;
	int timed_calls, untimed_calls; /* in a batch */
	int err;
	struct fst_hook_state *state;
	struct fst_record *record;
	double samples[FST_NR_HOOK_COSTS][BATCHES];
	double gauges[2][2][BATCHES]; /* without a period and with one; inside and outside */
	uint64_t nr_calls;
};

/* A stub skips its chain for 0, and never makes that of an odd number. */
static double time_from(uint64_t x, uint64_t (*stub)(uint64_t), int nr)
{
	uint64_t start = fst_clock__now();

	for (int i = 0; i < nr; i++)
		x = stub(x);
	return (double)(fst_clock__now() - start) / nr;
}

static double time_calls(uint64_t (*stub)(uint64_t), int nr)
{
	return time_from(1, stub, nr);
}

static double added_to_short_calls(uint64_t (*stub)(uint64_t), int nr)
{
	return time_from(0, stub, nr) - time_from(0, fst_stub_plain, CALLS_PER_BATCH);
}

/* *seen is set if any call was timed. */
static double time_patched(struct trial *trial, double *seen)
{
	const struct fst_series *series = &trial->record->quiet;
	uint64_t raw = series->raw, calls = series->calls;
	double timed = time_calls(fst_stub_patched, trial->timed_calls);

	trial->nr_calls += trial->timed_calls;
	*seen = series->calls > calls ?
			(double)(series->raw - raw) / (double)(series->calls - calls) :
			timed;
	return timed;
}

static void read_gauge(struct trial *trial, int batch, bool has_period)
{
	struct fst_hook_state *state = trial->state;

	state->gauge = (struct fst_gauge){};
	state->until_gauge = trial->record->countdown = 0;
	fst_stub_patched(0);
	trial->nr_calls++;
	state->until_gauge = UINT32_MAX;
	trial->gauges[has_period][0][batch] = state->gauge.inside;
	trial->gauges[has_period][1][batch] = state->gauge.outside;
}

static void run_batch(struct trial *trial, int batch)
{
	uint64_t (*doorbell)(uint64_t) = (void *)&trial->memory->runtime->code[FST_DOORBELL_OFFSET];
	volatile struct fst_hook_control *control = trial->memory->control;
	struct fst_record *record = trial->record;
	double plain = time_calls(fst_stub_plain, CALLS_PER_BATCH), seen;
	double timed = time_patched(trial, &seen);

	trial->samples[FST_HOOK_COST_INSIDE][batch] = seen - plain;
	trial->samples[FST_HOOK_COST_OUTSIDE][batch] = timed - seen;
	read_gauge(trial, batch, false);
	control->period = PERIOD;
	time_patched(trial, &seen);
	read_gauge(trial, batch, true);
	trial->samples[FST_HOOK_COST_SAMPLED][batch] = seen - plain;
	record->countdown = CALLS_PER_BATCH;
	trial->samples[FST_HOOK_COST_UNTIMED][batch] =
		added_to_short_calls(fst_stub_patched, trial->untimed_calls);
	trial->nr_calls += trial->untimed_calls;
	trial->samples[FST_HOOK_COST_IDLE][batch] =
		added_to_short_calls(fst_stub_idle, CALLS_PER_BATCH);
	control->period = record->next_weight = record->countdown = 0;
	trial->samples[FST_HOOK_COST_DOORBELL][batch] = time_calls(doorbell, RINGS_PER_BATCH);
	/* That published a wrong fs base, which this puts right. */
	fst_stub_idle(0);
}

static void *run_trial(void *data)
{
	struct trial *trial = data;
	const struct fst_hook_memory *memory = trial->memory;
	size_t context = memory->runtime->config.nr_contexts - FST_EXTRA_CONTEXTS;
	__u32 offset;

	trial->nr_calls = trial->counters->nr ? trial->timed_calls : WARMING_CALLS;
	time_calls(fst_stub_patched, (int)trial->nr_calls);
	/* This is the first thread to ring. */
	trial->state = fst_hook_memory__at(memory, memory->arena->states[1]);
	offset = memory->arena->states[1] ? trial->state->records[context] : 0;
	trial->record = offset ? fst_hook_memory__at(memory, offset) : NULL;
	if (trial->record && trial->counters->nr) {
		trial->err =
			fst_hook_counters__calibrate(trial->counters, trial->memory, trial->record);
		trial->nr_calls = trial->record->tallies[FST_CALLS_OUTERMOST] += WARMING_CALLS;
	}
	for (int batch = 0; trial->record && batch < BATCHES; batch++)
		run_batch(trial, batch);
	/* For the slot's next thread. */
	if (trial->record)
		trial->state->until_gauge = trial->state->gauge_gap = 0;
	return NULL;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median_of(double samples[static BATCHES])
{
	qsort(samples, BATCHES, sizeof(*samples), compare_doubles);
	return fmax(samples[BATCHES / 2], 0);
}

static void solve(struct fst_hook_costs *costs, struct trial *trial)
{
	const double *inside = trial->samples[FST_HOOK_COST_INSIDE];

	for (int i = 0; i < FST_NR_HOOK_COSTS; i++)
		costs->costs[i] = lround(ldexp(median_of(trial->samples[i]), FST_HOOK_COST_SHIFT));
	for (int i = 0; i < 2 && trial->memory->control->ns_per_tick >> 32 < LONGEST_GAUGED_TICK_NS;
	     i++)
		costs->gauges[i] = (struct fst_gauge){ lround(median_of(trial->gauges[i][0])),
						       lround(median_of(trial->gauges[i][1])) };
	costs->error = LEAST_ERROR + (inside[BATCHES * 3 / 4] - inside[BATCHES / 4]) /
					     fmax(inside[BATCHES / 2], 1);
}

double fst_hook_costs__error(const struct fst_hook_costs *costs, const struct fst_sums *sums,
			     const struct fst_doubt *doubt, double unfenced)
{
	double cost = (double)sums->cost, cold_calls = (double)doubt->cold_ns / FST_COLD_GAP_NS;
	double most_own = MOST_DRIFT * (double)sums->calls *
			  ldexp(costs->costs[FST_HOOK_COST_INSIDE], -FST_HOOK_COST_SHIFT);

	return cost * costs->error + FST_UNFENCED_ERROR * unfenced * fmax(cost - most_own, 0) +
	       cold_calls * fmin(COLD_FACTOR * cost / fmax((double)sums->calls, 1), MOST_COLD_NS);
}

int fst_hook_costs__measure(struct fst_hook_costs *costs, struct fst_hook_memory *memory,
			    struct fst_hook_counters *counters, struct fst_tsc_time since)
{
	volatile struct fst_hook_control *control = memory->control;
	struct fst_tsc_time now = fst_tsc_time__now();
	int timed_calls = counters->nr ? COUNTED_CALLS_PER_BATCH : CALLS_PER_BATCH;
	struct trial trial = { memory, counters, timed_calls,
			       .untimed_calls = memory->runtime->config.self ? timed_calls :
									       CALLS_PER_BATCH };
	pthread_t thread;
	int err;

	control->ns_per_tick =
		((unsigned __int128)(now.ns - since.ns) << 32) / (now.ticks - since.ticks);
	fst_stub_hooks[0] = (uintptr_t)memory->runtime + FST_HOOK_ENTER;
	fst_stub_hooks[1] = (uintptr_t)memory->runtime + FST_HOOK_EXIT;
	fst_stub_site = memory->payload.plan->nr_sites;
	control->active = control->admitting = true;
	err = -(pthread_create(&thread, NULL, run_trial, &trial) ?: pthread_join(thread, NULL));
	control->active = control->admitting = false;
	if (err || trial.err)
		return err ?: trial.err;
	if (!trial.record || trial.record->tallies[FST_CALLS_OUTERMOST] != trial.nr_calls)
		return -EDOM;
	solve(costs, &trial);
	return 0;
}
