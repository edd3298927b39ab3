// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "funcstat/base/clock.h"
#include "funcstat/budget/credit.h"

/* The probe time of an average burst. Less would be mostly placing and removing. */
#define BURST_NS (3.0 * FST_NS_PER_MS)
/* What placing and removing the probes costs the targets besides hits: new pages, cold caches. */
#define PLACING_NS (200.0 * FST_NS_PER_US)
/* The probes also disturb caches and predictors, which their calibrated time leaves out. */
#define SPENT_SHARE 0.9
/* Lets a short run be exact. */
#define FIRST_CREDIT_NS (5.0 * FST_NS_PER_MS)
/* A quiet hour must not pay for a slow minute: credit is saved from this much CPU time at most. */
#define SAVING_NS (1.0 * FST_NS_PER_S)
/* Only the start of a burst is a random moment, so only that may speak for the pause before it. */
#define FIRST_SLICE_CPU_NS (20 * FST_NS_PER_MS)
#define LONGEST_DRAIN_NS (1 * FST_NS_PER_S)
#define SHORTEST_STEP_NS (500.0 * FST_NS_PER_US)
#define LONGEST_STEP_NS (20.0 * FST_NS_PER_MS)

void fst_budget__init(struct fst_budget *budget, double percent, int nr_cpus, uint64_t seed)
{
	*budget = (struct fst_budget){
		.rate = SPENT_SHARE * percent / 100,
		.nr_cpus = nr_cpus,
		.random = { seed, seed >> 16, seed >> 32 },
		.credit_ns = FIRST_CREDIT_NS,
	};
}

static void step_again_in(struct fst_budget *budget, double ns)
{
	budget->deadline =
		budget->last.now_ns + (uint64_t)fmin(fmax(ns, SHORTEST_STEP_NS), LONGEST_STEP_NS);
}

static void begin_slice(struct fst_budget *budget, uint64_t cut_at_cpu_ns)
{
	budget->phase = FST_BUDGET_PROBING;
	budget->mark = budget->last;
	budget->cut_at_cpu_ns = cut_at_cpu_ns;
}

/* At worst, every CPU does nothing but hit probes. */
static void step_before_overspending(struct fst_budget *budget)
{
	step_again_in(budget, fmin(budget->credit_ns, 2 * BURST_NS) / budget->nr_cpus);
}

void fst_budget__begin(struct fst_budget *budget, const struct fst_usage *usage)
{
	budget->last = *usage;
	begin_slice(budget, FST_NEVER);
	step_before_overspending(budget);
}

static double probe_time(const struct fst_usage *from, const struct fst_usage *to)
{
	return (double)to->probe_ns - (double)from->probe_ns;
}

double fst_budget__earned(const struct fst_budget *budget, const struct fst_usage *from,
			  const struct fst_usage *to)
{
	double cpu_ns = (double)to->cpu_ns - (double)from->cpu_ns;
	double wall_ns = (double)to->now_ns - (double)from->now_ns;

	return budget->rate * (fmin(cpu_ns, to->calling_cpus * wall_ns) - probe_time(from, to));
}

static double balance(const struct fst_budget *budget, const struct fst_usage *from,
		      const struct fst_usage *to)
{
	return fst_budget__earned(budget, from, to) - probe_time(from, to);
}

void fst_budget__spend(struct fst_budget *budget, double ns)
{
	budget->credit_ns -= ns;
}

static enum fst_budget_action stop(struct fst_budget *budget)
{
	budget->phase = FST_BUDGET_PAUSED;
	budget->resume_credit_ns = BURST_NS * (0.5 + erand48(budget->random));
	fst_budget__spend(budget, PLACING_NS);
	step_again_in(budget, LONGEST_STEP_NS * erand48(budget->random));
	return FST_BUDGET_STOP;
}

static enum fst_budget_action step_probing(struct fst_budget *budget)
{
	const struct fst_usage *now = &budget->last;
	bool slice_is_full =
		probe_time(&budget->mark, now) >= BURST_NS || now->cpu_ns >= budget->cut_at_cpu_ns;

	if (budget->credit_ns <= 0) {
		budget->phase = FST_BUDGET_DRAINING;
		budget->mark = *now;
		/* Short calls are over by the time that anyone looks again. */
		budget->deadline = now->now_ns;
		return FST_BUDGET_DRAIN;
	}
	step_before_overspending(budget);
	/* With little credit left, the next slice would be too short to say anything. */
	if (!slice_is_full || budget->credit_ns < BURST_NS / 2)
		return FST_BUDGET_WAIT;
	begin_slice(budget, FST_NEVER);
	return FST_BUDGET_CUT;
}

/* Long calls may finish for as long as waiting for them costs little. */
static enum fst_budget_action step_draining(struct fst_budget *budget)
{
	const struct fst_usage *now = &budget->last;
	uint64_t waited = now->now_ns - budget->mark.now_ns;
	double held_ns = (double)now->held_ns - (double)budget->mark.held_ns;

	if (!now->open_calls || waited >= LONGEST_DRAIN_NS ||
	    balance(budget, &budget->mark, now) + held_ns < -BURST_NS / 2)
		return stop(budget);
	step_again_in(budget, fmin(waited / 2.0, BURST_NS));
	return FST_BUDGET_WAIT;
}

static enum fst_budget_action step_paused(struct fst_budget *budget)
{
	double lacking = budget->resume_credit_ns - budget->credit_ns;

	if (lacking > 0) {
		/* Random, so that bursts do not fall in step with a target that is periodic. */
		step_again_in(budget, LONGEST_STEP_NS * erand48(budget->random));
		return FST_BUDGET_WAIT;
	}
	begin_slice(budget, budget->last.cpu_ns + FIRST_SLICE_CPU_NS);
	step_before_overspending(budget);
	return FST_BUDGET_START;
}

enum fst_budget_action fst_budget__step(struct fst_budget *budget, const struct fst_usage *usage)
{
	double most = fmax(budget->rate * SAVING_NS, FIRST_CREDIT_NS);

	budget->credit_ns = fmin(budget->credit_ns + balance(budget, &budget->last, usage), most);
	budget->last = *usage;
	if (budget->phase == FST_BUDGET_PROBING)
		return step_probing(budget);
	return budget->phase == FST_BUDGET_DRAINING ? step_draining(budget) : step_paused(budget);
}
