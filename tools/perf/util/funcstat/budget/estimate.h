/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Estimates what happened while the probes were out. Each gap is filled at the rates that were
 * measured on either side of it; estimate.c has the formulas.
 */
#ifndef FST_BUDGET_ESTIMATE_H
#define FST_BUDGET_ESTIMATE_H

#include "funcstat/analyse/analyse.h"

/* A stretch of a burst, during which new calls may begin. */
struct fst_slice {
	double wall_ns;
	double cpu_ns; /* the targets', the probes' time included */
	double probe_ns;
	double probe_error; /* of probe_ns, as a part of it */
	bool has_hooks; /* most of probe_ns is the patches' */
	double drift; /* the true probe time over probe_ns, or 0 if that was not measured */
	double busy_cpus; /* over how many CPUs, in effect, the probes' time was spread */
	double drain_ns; /* the targets' own CPU time from its end until the probes were out */
};

/* Of the calling threads' CPU time, without the drift. */
double fst_slice__probe_share(const struct fst_slice *slice);

struct fst_bursts;

/* The events must outlive it. */
int fst_bursts__new(const struct fst_event *events, size_t nr_events, struct fst_bursts **bursts);
void fst_bursts__delete(struct fst_bursts *bursts);

/* The totals are the session's, after the slice and its drain. */
int fst_bursts__add_slice(struct fst_bursts *bursts, const struct fst_slice *slice,
			  const struct fst_totals *totals);
/* The targets' CPU time without probes. A gap may come in several parts. */
void fst_bursts__add_gap(struct fst_bursts *bursts, double cpu_ns);

/*
 * Names the contexts whose probes stay in during gaps. Call it also at the end of each gap, with the
 * totals of that moment. A context that has left the set cannot return.
 */
int fst_bursts__set_exempt(struct fst_bursts *bursts, uint64_t contexts,
			   const struct fst_totals *totals);

/*
 * Sets run->estimates for the whole run, or for the interval since the last one; to NULL if that had
 * no gap, and so is exact. They last until the next call.
 */
int fst_bursts__estimate(struct fst_bursts *bursts, struct fst_run *run);
/* Whether fst_bursts__warn() gives a cause for wide error bars. */
bool fst_bursts__explains_errors(const struct fst_bursts *bursts);
/* Adds what the estimates of the whole run lack. */
int fst_bursts__warn(const struct fst_bursts *bursts, struct fst_strings *warnings);

#endif
