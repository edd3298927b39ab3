// SPDX-License-Identifier: GPL-2.0
/*
 * What each counter counts of the hooks, besides the instructions and branches that they count
 * themselves. The stub is two hooks and nothing else. For a call of it, less one of an empty function:
 *
 *	untimed	what the thread counts if it reads no counter
 *	timed	the same if it does, in one of the two ways
 *	seen	what such a call is charged
 *
 *	hook = untimed / 2	reading = (timed - untimed) / 2		inside = seen - reading - hook
 *
 * A fault is what touching a fresh page adds. Each is the mean of the middle half of the rounds in
 * which the counter ran throughout. The error is half the spread of `seen` between its quartiles, and
 * at least LEAST_ERROR of the cost unless the event counts only instructions or branches. For an event
 * of misses, each call may also have had as many more as a call has after a sweep of the caches. For
 * cycles, a cold call adds COLD_FACTOR times `seen`; ../calibrate.c says which calls are cold.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/calibrate/sweep.h"
#include "funcstat/measure/patch/counters/counters.h"
#include "funcstat/measure/patch/native.h"

#define SLOT 1
#define ROUNDS 12
#define LEAST_ROUNDS 4
#define COLD_ROUNDS 3
#define CALLS 8
#define LEAST_ERROR 0.1
#define COLD_FACTOR 3
/* The kernel's way through a trap and a read is not always the same. */
#define LEAST_KERNEL_ERROR 0.02
/* For every multiplexed event to have had its turn on the PMU. */
#define WAIT_NS_PER_COUNTER (20 * FST_NS_PER_MS)
#define WAIT_US 1000
#define OWN_WORK (FST_TRAIT_USER_INSTRUCTIONS | FST_TRAIT_USER_BRANCHES)

enum way {
	BY_BELL,
	BY_RDPMC,
	NR_WAYS,
};

enum quantity {
	UNTIMED,
	FAULT,
	COLD,
	TIMED, /* plus an enum way */
	SEEN = TIMED + NR_WAYS, /* likewise */
	NR_QUANTITIES = SEEN + NR_WAYS,
};

struct samples {
	double values[ROUNDS];
	unsigned int nr;
};

struct trial {
	struct fst_hook_counters *counters;
	struct fst_hook_memory *memory;
	struct fst_record *record;
	const struct fst_hook_state *state;
	struct samples samples[FST_HOOK_MAX_COUNTERS][NR_QUANTITIES];
	struct samples timed_ns[NR_WAYS];
	bool has_failed[FST_HOOK_MAX_COUNTERS]; /* in the last observation */
	bool disagrees;
};

/* Of some calls: the thread's counts before, and what they have added. NAN if it is not known. */
struct observation {
	struct fst_count first[FST_HOOK_MAX_COUNTERS], last[FST_HOOK_MAX_COUNTERS];
	double added[FST_HOOK_MAX_COUNTERS];
	uint64_t ns;
	uint64_t rdpmcs;
};

static void add_sample(struct samples *samples, double value)
{
	if (!isnan(value) && samples->nr < ROUNDS)
		samples->values[samples->nr++] = value;
}

static void ring(const struct trial *trial, struct fst_count *counts)
{
	void (*bell)(uint64_t) = (void *)&trial->memory->runtime->code[FST_COUNTER_BELL_OFFSET];

	bell(SLOT);
	for (unsigned int c = 0; c < trial->counters->nr; c++)
		counts[c] = fst_hook_memory__counts(trial->memory, SLOT)->counts[c].rung;
}

/* Between the rings, nothing branches on a value. Each call gets the next page. */
static __attribute__((noinline)) void observe(struct trial *trial, void (*stub)(char *), char *page,
					      int calls, struct observation *seen)
{
	const volatile __u64 *ledger = trial->state->ledger;
	uint64_t instructions = ledger[FST_WORK_INSTRUCTIONS], branches = ledger[FST_WORK_BRANCHES];
	uint64_t rdpmcs = ledger[FST_WORK_RDPMCS], start = fst_clock__now();

	ring(trial, seen->first);
	for (int i = 0; i < calls; i++)
		stub((char *)((uintptr_t)page + (size_t)i * FST_PAGE_SIZE));
	ring(trial, seen->last);
	seen->ns = fst_clock__now() - start;
	seen->rdpmcs = ledger[FST_WORK_RDPMCS] - rdpmcs;
	for (unsigned int c = 0; c < trial->counters->nr; c++) {
		unsigned int traits = trial->counters->items[c].traits;
		uint64_t count = seen->last[c].count - seen->first[c].count;

		if (traits & FST_TRAIT_USER_INSTRUCTIONS)
			count -= ledger[FST_WORK_INSTRUCTIONS] - instructions;
		if (traits & FST_TRAIT_USER_BRANCHES)
			count -= ledger[FST_WORK_BRANCHES] - branches;
		trial->has_failed[c] = seen->last[c].failures != seen->first[c].failures;
		seen->added[c] =
			trial->has_failed[c] || seen->last[c].stopped != seen->first[c].stopped ?
				NAN :
				(double)(int64_t)count / calls;
	}
}

static void add_differences(struct trial *trial, enum quantity quantity,
			    const struct observation *with, const struct observation *without)
{
	for (unsigned int c = 0; c < trial->counters->nr; c++)
		add_sample(&trial->samples[c][quantity], with->added[c] - without->added[c]);
}

static const struct fst_call_counts *call_counts(const struct trial *trial)
{
	return fst_hook_memory__at(trial->memory, trial->record->counts);
}

static double charged(const struct fst_call_counts *counts)
{
	return (double)counts->raw - ldexp((double)counts->cost, -FST_HOOK_COST_SHIFT);
}

static void sample_timed(struct trial *trial, enum way way, const struct observation *empty)
{
	const struct fst_call_counts *counts = call_counts(trial);
	double before[FST_HOOK_MAX_COUNTERS] = {};
	struct observation timed;

	fst_hook_memory__permit_rdpmc(trial->memory, way == BY_RDPMC);
	observe(trial, fst_stub_hooked, NULL, 1, &timed);
	for (unsigned int c = 0; c < trial->counters->nr; c++)
		before[c] = charged(&counts[c]);
	observe(trial, fst_stub_hooked, NULL, CALLS, &timed);
	if (way == BY_RDPMC && timed.rdpmcs != 2 * CALLS)
		return;
	add_differences(trial, TIMED + way, &timed, empty);
	add_sample(&trial->timed_ns[way], (double)timed.ns / CALLS);
	for (unsigned int c = 0; c < trial->counters->nr; c++) {
		__u64 first = timed.first[c].count;

		if (isnan(timed.added[c]))
			continue;
		add_sample(&trial->samples[c][SEEN + way],
			   (charged(&counts[c]) - before[c]) / CALLS);
		trial->disagrees |= way == BY_RDPMC && counts[c].start.count.count - first >
							       timed.last[c].count - first;
	}
}

static void touch(char *page)
{
	*(volatile char *)page = 1;
}

/* In shared memory, as the arena is. */
static void sample_faults(struct trial *trial)
{
	char *pages = mmap(NULL, (size_t)CALLS * FST_PAGE_SIZE, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct observation fresh, mapped;

	if (pages == MAP_FAILED)
		return;
	observe(trial, touch, pages, CALLS, &fresh);
	observe(trial, touch, pages, CALLS, &mapped);
	add_differences(trial, FAULT, &fresh, &mapped);
	munmap(pages, (size_t)CALLS * FST_PAGE_SIZE);
}

static void run_round(struct trial *trial)
{
	/* Under --self every call reads, so a hook that ends none stands in. */
	void (*stub)(char *) =
		trial->memory->runtime->config.self ? fst_stub_exits : fst_stub_hooked;
	struct observation empty, untimed;

	trial->record->countdown = stub == fst_stub_hooked ? 2 * CALLS : 0;
	for (int i = 0; i < 2; i++) {
		observe(trial, fst_stub_empty, NULL, CALLS, &empty);
		observe(trial, stub, NULL, CALLS, &untimed);
	}
	add_differences(trial, UNTIMED, &untimed, &empty);
	sample_timed(trial, BY_BELL, &empty);
	if (trial->memory->payload.event_fds)
		sample_timed(trial, BY_RDPMC, &empty);
	sample_faults(trial);
}

static bool has_samples(const struct trial *trial, unsigned int c, enum way way, unsigned int nr)
{
	const struct samples *samples = trial->samples[c];

	return samples[UNTIMED].nr >= nr && samples[TIMED + way].nr >= nr;
}

/* A pinned event that has lost the PMU never gets it back. */
static bool is_waiting(const struct trial *trial)
{
	for (unsigned int c = 0; c < trial->counters->nr; c++) {
		if (!has_samples(trial, c, BY_BELL, LEAST_ROUNDS) && !trial->has_failed[c])
			return true;
	}
	return false;
}

static unsigned int lacking_cold_samples(const struct trial *trial)
{
	unsigned int traits = 0;

	for (unsigned int c = 0; c < trial->counters->nr; c++) {
		if ((trial->counters->items[c].traits & FST_TRAIT_MISSES) &&
		    has_samples(trial, c, BY_BELL, 1) && trial->samples[c][COLD].nr < COLD_ROUNDS)
			traits |= trial->counters->items[c].traits;
	}
	return traits;
}

static void run_cold(struct trial *trial, uint64_t wait_ns)
{
	const struct fst_call_counts *counts = call_counts(trial);
	unsigned int traits = lacking_cold_samples(trial);
	uint64_t deadline = fst_clock__now() + wait_ns;
	struct fst_sweep sweep;

	if (!traits || !fst_sweep__init(&sweep, traits & FST_TRAIT_CACHES))
		return;
	for (int round = 0;
	     lacking_cold_samples(trial) && (round < COLD_ROUNDS || fst_clock__now() < deadline);
	     round++) {
		struct fst_call_counts before[FST_HOOK_MAX_COUNTERS];

		memcpy(before, counts, trial->counters->nr * sizeof(*counts));
		fst_sweep__run(&sweep);
		fst_stub_hooked(NULL);
		for (unsigned int c = 0; c < trial->counters->nr; c++) {
			if (counts[c].failed == before[c].failed &&
			    counts[c].enabled - counts[c].running ==
				    before[c].enabled - before[c].running)
				add_sample(&trial->samples[c][COLD],
					   charged(&counts[c]) - charged(&before[c]));
		}
	}
	fst_sweep__exit(&sweep);
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Sorts them. 0 if there are none. */
static double middle_of(struct samples *samples)
{
	unsigned int first = samples->nr / 4, end = samples->nr - first;
	double sum = 0;

	qsort(samples->values, samples->nr, sizeof(*samples->values), compare_doubles);
	for (unsigned int i = first; i < end; i++)
		sum += samples->values[i];
	return samples->nr ? sum / (end - first) : 0;
}

static double spread_of(const struct samples *sorted)
{
	return (sorted->values[sorted->nr - 1 - sorted->nr / 4] - sorted->values[sorted->nr / 4]) /
	       2;
}

static __s64 in_cost_units(double counts)
{
	return llround(ldexp(counts, FST_HOOK_COST_SHIFT));
}

static void solve(struct trial *trial, unsigned int c, enum way usual)
{
	volatile struct fst_counter_costs *costs = &trial->memory->control->counter_costs[c];
	struct fst_hook_counter *counter = &trial->counters->items[c];
	struct samples *samples = trial->samples[c];
	double hook = middle_of(&samples[UNTIMED]) / 2, seen;

	counter->is_calibrated = has_samples(trial, c, BY_BELL, 1);
	if (!counter->is_calibrated)
		return;
	costs->each[FST_WORK_HOOKS] = in_cost_units(hook);
	costs->each[FST_WORK_FAULTS] = in_cost_units(fmax(middle_of(&samples[FAULT]), 0));
	for (enum way way = BY_BELL; way <= usual; way++) {
		double reading = middle_of(&samples[TIMED + way]) / 2 - hook;

		seen = middle_of(&samples[SEEN + way]);
		costs->each[FST_WORK_RINGS + way] = in_cost_units(reading);
		costs->inside[way] =
			in_cost_units(seen) - in_cost_units(reading) - in_cost_units(hook);
	}
	counter->slack = spread_of(&samples[SEEN + usual]);
	if (counter->traits & FST_TRAIT_MISSES)
		counter->slack = fmax(counter->slack, middle_of(&samples[COLD]) - seen);
	if (counter->traits & FST_TRAIT_CYCLES)
		counter->cold_slack = COLD_FACTOR * seen;
	counter->error = !(counter->traits & OWN_WORK) ? LEAST_ERROR :
			 counter->is_user_only	       ? 0 :
							 LEAST_KERNEL_ERROR;
}

static enum way choose_way(struct trial *trial)
{
	struct fst_payload *payload = &trial->memory->payload;
	bool is_known = !trial->disagrees;

	if (!payload->event_fds)
		return BY_BELL;
	for (unsigned int c = 0; c < trial->counters->nr; c++)
		is_known &= has_samples(trial, c, BY_RDPMC, LEAST_ROUNDS);
	if (is_known)
		fst_verbose("Patches read counters with rdpmc.");
	else
		fst_verbose("Patches read counters through BPF, not with rdpmc: %s.",
			    trial->disagrees ? "the two disagree" : "the hooks could not use it");
	if (!is_known && (trial->disagrees || !trial->counters->must_map))
		payload->event_fds = NULL;
	fst_hook_memory__permit_rdpmc(trial->memory, is_known);
	return is_known ? BY_RDPMC : BY_BELL;
}

int fst_hook_counters__calibrate(struct fst_hook_counters *counters, struct fst_hook_memory *memory,
				 struct fst_record *record)
{
	struct trial trial = { counters, memory, record,
			       .state = fst_hook_memory__at(memory, memory->arena->states[SLOT]) };
	uint64_t wait_ns = counters->nr * WAIT_NS_PER_COUNTER,
		 deadline = fst_clock__now() + wait_ns;
	volatile struct fst_hook_control *control = memory->control;
	enum way way;

	if (!fst_hook_memory__counts(memory, SLOT)->rings || !record->counts)
		return -EDOM;
	for (unsigned int c = 0; c < counters->nr; c++) {
		unsigned int traits = counters->items[c].traits;

		control->counter_costs[c].each[FST_WORK_INSTRUCTIONS] =
			in_cost_units(!!(traits & FST_TRAIT_USER_INSTRUCTIONS));
		control->counter_costs[c].each[FST_WORK_BRANCHES] =
			in_cost_units(!!(traits & FST_TRAIT_USER_BRANCHES));
	}
	for (int round = 0; round < ROUNDS; round++)
		run_round(&trial);
	while (is_waiting(&trial) && fst_clock__now() < deadline) {
		usleep(WAIT_US);
		run_round(&trial);
	}
	way = choose_way(&trial);
	run_cold(&trial, wait_ns);
	for (unsigned int c = 0; c < counters->nr; c++)
		solve(&trial, c, way);
	if (way == BY_RDPMC)
		control->ring_cost =
			in_cost_units(fmax(middle_of(&trial.timed_ns[BY_BELL]) -
						   middle_of(&trial.timed_ns[BY_RDPMC]),
					   0) /
				      2);
	return 0;
}

double fst_hook_counter__error(const struct fst_hook_counter *counter, const struct fst_sums *sums,
			       const struct fst_doubt *doubt)
{
	double coverage = sums->enabled ? (double)sums->running / (double)sums->enabled : 1;

	if (!counter->is_calibrated)
		return (double)sums->raw;
	return counter->error * (double)sums->cost +
	       (counter->slack * (double)sums->calls +
		counter->cold_slack * (double)doubt->cold_ns / FST_COLD_GAP_NS) *
		       coverage;
}
