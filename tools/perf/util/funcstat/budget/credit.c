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
/* Of what is earned, for uprobes, however much the patches beside them take. */
#define UPROBES_SHARE 0.25
/* Only the start of a burst is a random sample, so a pause is estimated from this much at most. */
#define FIRST_SLICE_CPU_NS (20 * FST_NS_PER_MS)
/* Of what is earned, for the functions that keep their probes. */
#define EXEMPT_SHARE 0.5
#define LONGEST_DRAIN_NS (1 * FST_NS_PER_S)
#define SHORTEST_STEP_NS (500.0 * FST_NS_PER_US)
#define LONGEST_STEP_NS (20.0 * FST_NS_PER_MS)

void fst_credit__init(struct fst_credit *credit, double percent, int nr_cpus, uint64_t seed)
{
	*credit = (struct fst_credit){
		.rate = FST_SPENT_SHARE * percent / 100,
		.nr_cpus = nr_cpus,
		.random = { seed, seed >> 16, seed >> 32 },
		.balance_ns = FST_FIRST_CREDIT_NS,
	};
}

static void step_again_in(struct fst_credit *credit, double ns)
{
	credit->deadline =
		credit->last.now_ns + (uint64_t)fmin(fmax(ns, SHORTEST_STEP_NS), LONGEST_STEP_NS);
}

static void begin_slice(struct fst_credit *credit, uint64_t cut_at_cpu_ns)
{
	credit->phase = FST_CREDIT_PROBING;
	credit->mark = credit->last;
	credit->cut_at_cpu_ns = cut_at_cpu_ns;
}

/* At worst, every CPU does nothing but hit probes. */
static void step_before_overspending(struct fst_credit *credit)
{
	step_again_in(credit, fmin(credit->balance_ns, 2 * BURST_NS) / credit->nr_cpus);
}

void fst_credit__begin(struct fst_credit *credit, const struct fst_usage *usage)
{
	credit->last = *usage;
	begin_slice(credit, FST_NEVER);
	step_before_overspending(credit);
}

static double probe_time(const struct fst_usage *from, const struct fst_usage *to)
{
	return (double)to->probe_ns - (double)from->probe_ns;
}

double fst_credit__earned(const struct fst_credit *credit, const struct fst_usage *from,
			  const struct fst_usage *to)
{
	double cpu_ns = (double)to->cpu_ns - (double)from->cpu_ns;
	double wall_ns = (double)to->now_ns - (double)from->now_ns;

	return credit->rate * (fmin(cpu_ns, to->calling_cpus * wall_ns) - probe_time(from, to));
}

static double lasting_probe_time(const struct fst_usage *from, const struct fst_usage *to)
{
	return probe_time(from, to) - ((double)to->held_ns - (double)from->held_ns);
}

double fst_credit__exempt_excess(const struct fst_credit *credit, const struct fst_usage *from,
				 const struct fst_usage *to)
{
	return lasting_probe_time(from, to) - EXEMPT_SHARE * fst_credit__earned(credit, from, to);
}

void fst_credit__spend(struct fst_credit *credit, double ns)
{
	credit->balance_ns -= ns;
}

static enum fst_credit_action stop(struct fst_credit *credit)
{
	credit->phase = FST_CREDIT_PAUSED;
	credit->resume_at_ns = BURST_NS * (0.5 + erand48(credit->random));
	fst_credit__spend(credit, PLACING_NS);
	step_again_in(credit, LONGEST_STEP_NS * erand48(credit->random));
	return FST_CREDIT_STOP;
}

static enum fst_credit_action step_probing(struct fst_credit *credit)
{
	const struct fst_usage *now = &credit->last;
	bool slice_is_full =
		probe_time(&credit->mark, now) >= BURST_NS || now->cpu_ns >= credit->cut_at_cpu_ns;

	if (credit->balance_ns <= 0) {
		credit->phase = FST_CREDIT_DRAINING;
		credit->mark = *now;
		/* Short calls are over by the time that anyone looks again. */
		credit->deadline = now->now_ns;
		return FST_CREDIT_DRAIN;
	}
	step_before_overspending(credit);
	/* With little credit left, the next slice would be too short to say anything. */
	if (!slice_is_full || credit->balance_ns < BURST_NS / 2)
		return FST_CREDIT_WAIT;
	begin_slice(credit, FST_NEVER);
	return FST_CREDIT_CUT;
}

/* Long calls may finish for as long as waiting for them costs little. */
static enum fst_credit_action step_draining(struct fst_credit *credit)
{
	const struct fst_usage *now = &credit->last;
	uint64_t waited = now->now_ns - credit->mark.now_ns;

	if (!now->open_calls || waited >= LONGEST_DRAIN_NS ||
	    lasting_probe_time(&credit->mark, now) -
			    fst_credit__earned(credit, &credit->mark, now) >
		    BURST_NS / 2)
		return stop(credit);
	step_again_in(credit, fmin(waited / 2.0, BURST_NS));
	return FST_CREDIT_WAIT;
}

static enum fst_credit_action step_paused(struct fst_credit *credit)
{
	double lacking = credit->resume_at_ns - credit->balance_ns;

	if (lacking > 0) {
		/* Random, so that bursts do not fall in step with a target that is periodic. */
		step_again_in(credit, LONGEST_STEP_NS * erand48(credit->random));
		return FST_CREDIT_WAIT;
	}
	begin_slice(credit, credit->last.cpu_ns + FIRST_SLICE_CPU_NS);
	step_before_overspending(credit);
	return FST_CREDIT_START;
}

enum fst_credit_action fst_credit__step(struct fst_credit *credit, const struct fst_usage *usage)
{
	double most = fmax(credit->rate * FST_SAVING_NS, FST_FIRST_CREDIT_NS);
	double earned = fst_credit__earned(credit, &credit->last, usage);
	double gain = earned - probe_time(&credit->last, usage);
	double hooks = (double)usage->hooks.spent_ns - (double)credit->last.hooks.spent_ns;

	if (!credit->pays_for_hooks && hooks > 0)
		gain += fmax(hooks - earned + UPROBES_SHARE * fmax(earned, 0), 0);
	credit->balance_ns = fmin(credit->balance_ns + gain, most);
	credit->last = *usage;
	if (credit->phase == FST_CREDIT_PROBING)
		return step_probing(credit);
	return credit->phase == FST_CREDIT_DRAINING ? step_draining(credit) : step_paused(credit);
}
