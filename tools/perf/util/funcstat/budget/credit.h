/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Decides when probes may be in, under --max-overhead. The targets' own CPU time, on no more CPUs
 * than are making calls, earns credit, and the probes' time spends it. While it lasts the probes
 * simply stay in; after that they go in for a burst whenever a random amount has been earned.
 */
#ifndef FST_BUDGET_CREDIT_H
#define FST_BUDGET_CREDIT_H

#include <stdint.h>

/* Running totals at one moment. */
struct fst_usage {
	uint64_t now_ns;
	uint64_t cpu_ns; /* the targets', the probes' time included */
	uint64_t probe_ns;
	uint64_t held_ns; /* of that, in holds, which do not go on as hits do */
	uint64_t open_calls;
	double calling_cpus; /* of late; CPU time beyond theirs is not the callers', and earns nothing */
};

enum fst_budget_phase {
	FST_BUDGET_PROBING,
	FST_BUDGET_DRAINING,
	FST_BUDGET_PAUSED,
};

enum fst_budget_action {
	FST_BUDGET_WAIT,
	FST_BUDGET_CUT, /* keep probing, but begin a new slice: see budget/estimate.h */
	FST_BUDGET_DRAIN,
	FST_BUDGET_STOP,
	FST_BUDGET_START,
};

struct fst_budget {
	double rate; /* credit for each nanosecond of the callers' own time */
	int nr_cpus;
	unsigned short random[3];

	enum fst_budget_phase phase;
	double credit_ns;
	double resume_credit_ns;
	struct fst_usage last;
	struct fst_usage mark; /* where the slice or the drain began */
	uint64_t cut_at_cpu_ns;
	uint64_t deadline; /* for the next step */
};

void fst_budget__init(struct fst_budget *budget, double percent, int nr_cpus, uint64_t seed);
/* The probes have just gone in, for the first time or after counting was disabled. */
void fst_budget__begin(struct fst_budget *budget, const struct fst_usage *usage);
/* The caller must do what this returns, and call again by the deadline. */
enum fst_budget_action fst_budget__step(struct fst_budget *budget, const struct fst_usage *usage);
/* The probe time that the budget allows between two moments. */
double fst_budget__earned(const struct fst_budget *budget, const struct fst_usage *from,
			  const struct fst_usage *to);
/* For time that the targets lost, and that the usage does not show. */
void fst_budget__spend(struct fst_budget *budget, double ns);

#endif
