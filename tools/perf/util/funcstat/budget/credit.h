/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Decides when the probes may be in, under --max-overhead. The budget's formulas are all here;
 * estimate.h has those for what was missed. Most constants are in credit.c. Between two usages:
 *
 *	rate    = FST_SPENT_SHARE * percent / 100
 *	own     = min(cpu, calling_cpus * wall) - probe		the calling threads' own CPU time
 *	earned  = rate * own
 *	balance = min(balance + earned - probe, max(rate * FST_SAVING_NS, FST_FIRST_CREDIT_NS))
 *
 * Until pace.h gives up, patches take no more than (1 - UPROBES_SHARE) * earned of the balance, so
 * that they alone never cause a burst.
 *
 * The balance begins at FST_FIRST_CREDIT_NS. Each burst also pays PLACING_NS, and for its recheck
 * FST_RECHECK_NS + (drift - 1) * probe. The phases follow one another:
 *
 *	probing		until balance <= 0
 *	draining	until no call is open, or for LONGEST_DRAIN_NS, or until
 *			probe - held - earned > BURST_NS / 2 over the drain
 *	paused		until balance >= BURST_NS * (a random number from 0.5 to 1.5)
 *
 * Exempt functions (duty.h) keep their probes in a pause, until over any part of it
 *
 *	probe - held - EXEMPT_SHARE * earned >= FST_EXEMPT_ALLOWANCE_NS
 *
 * calling_cpus leaves out busy threads that make no calls. If p is each CPU's probe time between
 * two readings, and the outer sums are over the readings of a slice:
 *
 *	calling_cpus = sum(sum(p)) / sum(sum(p * p) / sum(p))
 */
#ifndef FST_BUDGET_CREDIT_H
#define FST_BUDGET_CREDIT_H

#include "funcstat/base/clock.h"
#include "funcstat/measure/session.h"

/* The probes also disturb caches and predictors, which their calibrated time leaves out. */
#define FST_SPENT_SHARE 0.9
/* Lets a short run be exact. */
#define FST_FIRST_CREDIT_NS (5.0 * FST_NS_PER_MS)
/* Credit is saved from this much CPU time at most, or a long idle time would allow a long burst. */
#define FST_SAVING_NS (1.0 * FST_NS_PER_S)

/* Running totals at one moment. */
struct fst_usage {
	uint64_t now_ns;
	uint64_t cpu_ns; /* the targets', the probes' time included */
	uint64_t
		bystander_ns; /* of that, the threads' that make no calls; see measure/bystanders.h */
	uint64_t probe_ns;
	uint64_t stray_ns; /* of that, while the probes were going in or coming out */
	uint64_t held_ns; /* of that too, waiting at tail calls: a one-off cost, unlike hits */
	struct fst_sampling_costs hooks; /* the patches' part of probe_ns */
	uint64_t open_calls;
	double calling_cpus; /* in the latest slice */
};

enum fst_credit_phase {
	FST_CREDIT_PROBING,
	FST_CREDIT_DRAINING,
	FST_CREDIT_PAUSED,
};

enum fst_credit_action {
	FST_CREDIT_WAIT,
	FST_CREDIT_CUT, /* keep probing, but begin a new slice: see budget/estimate.h */
	FST_CREDIT_DRAIN,
	FST_CREDIT_STOP,
	FST_CREDIT_START,
};

struct fst_credit {
	double rate; /* credit for each nanosecond of the callers' own time */
	bool pays_for_hooks; /* see pace.h */
	int nr_cpus;
	unsigned short random[3];

	enum fst_credit_phase phase;
	double balance_ns;
	double resume_at_ns; /* the balance that ends the pause */
	struct fst_usage last;
	struct fst_usage mark; /* where the slice or the drain began */
	uint64_t cut_at_cpu_ns;
	uint64_t deadline; /* for the next step */
};

void fst_credit__init(struct fst_credit *credit, double percent, int nr_cpus, uint64_t seed);
/* The probes have just gone in, for the first time or after counting was disabled. */
void fst_credit__begin(struct fst_credit *credit, const struct fst_usage *usage);
/* The caller must do what this returns, and call again by the deadline. */
enum fst_credit_action fst_credit__step(struct fst_credit *credit, const struct fst_usage *usage);
/* The probe time that the budget allows between two moments. */
double fst_credit__earned(const struct fst_credit *credit, const struct fst_usage *from,
			  const struct fst_usage *to);
/* For time that the targets lost, and that the usage does not show. */
void fst_credit__spend(struct fst_credit *credit, double ns);
/* What exempt functions have spent above their share between two moments of a pause. */
double fst_credit__exempt_excess(const struct fst_credit *credit, const struct fst_usage *from,
				 const struct fst_usage *to);
#define FST_EXEMPT_ALLOWANCE_NS 2e6

#endif
