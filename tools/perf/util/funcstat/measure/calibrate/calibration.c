// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/calibrate/calibration.h"

#include <inttypes.h>
#include <math.h>

#include "funcstat/base/log.h"
#include "funcstat/measure/calibrate/recheck.h"

/* The weight of the last recalibration in the cost that is removed from times. */
#define DRIFT_WEIGHT 0.5

int fst_calibration__add_user_stubs(struct fst_calibration *calibration,
				    struct fst_uprobes *uprobes)
{
	int err = fst_stubs__add_user(&calibration->stubs, calibration->bpf, uprobes);

	calibration->nr_user_stubs = calibration->stubs.nr;
	return err;
}

pid_t fst_calibration__fork(struct fst_calibration *calibration)
{
	int err = fst_rehearsal__start(&calibration->child, calibration->bpf, &calibration->stubs);

	return err ?: calibration->child.pid;
}

static int64_t time_added_by(const struct fst_calibration *calibration,
			     const struct fst_stub *routine)
{
	const int64_t *parts = calibration->costs[FST_PROBE_TIME].parts;

	if (routine->exit == FST_COST_NOTHING)
		return parts[routine->entry];
	return parts[routine->entry] + parts[routine->exit] + parts[FST_COST_BEGIN] +
	       parts[FST_COST_END];
}

static void publish_costs(struct fst_calibration *calibration)
{
	struct fst_bpf *bpf = calibration->bpf;

	for (size_t e = 0; e < bpf->config.nr_events; e++) {
		double scale =
			bpf->config.events[e].traits & FST_TRAIT_TIME ? calibration->drift : 1;

		for (int part = 0; part < FST_NR_COSTS; part++)
			bpf->costs[part][e] = llround(scale * calibration->costs[e].parts[part]);
	}
}

static void adopt_costs(struct fst_calibration *calibration)
{
	struct fst_bpf *bpf = calibration->bpf;
	struct fst_rehearsal *rehearsal = &calibration->child;
	const struct fst_stubs *routines = &calibration->stubs;

	fst_costs__solve(&calibration->costs[FST_PROBE_TIME], &rehearsal->events[FST_PROBE_TIME],
			 routines, 0);
	for (size_t e = 0; e < bpf->config.nr_events; e++)
		fst_costs__solve(&calibration->costs[e], &rehearsal->events[e], routines,
				 bpf->config.events[e].traits);
	calibration->drift = 1;
	publish_costs(calibration);
	for (size_t i = 0; i < routines->nr; i++)
		fst_debug("probes of kinds %d and %d add %" PRId64 " ns to a call",
			  routines->items[i].entry, routines->items[i].exit,
			  time_added_by(calibration, &routines->items[i]));
	bpf->switches->gauge_ns = calibration->costs[FST_PROBE_TIME].gauge_ns;
	bpf->switches->correcting = !bpf->options->raw;
}

int fst_calibration__run(struct fst_calibration *calibration)
{
	struct fst_bpf *bpf = calibration->bpf;
	int err;

	*bpf->switches = (struct fst_switches){ .active = 1, .admitting = 1, .calibrating = 1 };
	err = fst_rehearsal__run(&calibration->child);
	*bpf->switches = (struct fst_switches){};
	if (!err)
		adopt_costs(calibration);
	if (!fst_bpf__recalibrates(bpf))
		fst_rehearsal__exit(&calibration->child);
	return err;
}

double fst_calibration__recheck(struct fst_calibration *calibration, int cpu)
{
	const struct fst_stub *routines = calibration->stubs.items;
	const __u64 *hits = calibration->bpf->cpus[cpu].charges;
	size_t busiest = 0;
	double drift;

	if (!fst_bpf__recalibrates(calibration->bpf))
		return 0;
	for (size_t i = 1; i < calibration->nr_user_stubs; i++) {
		if (hits[routines[i].entry] > hits[routines[busiest].entry])
			busiest = i;
	}
	drift = fst_recalibration__run(&calibration->child, busiest, cpu) /
		fmax(time_added_by(calibration, &routines[busiest]), 1);
	if (drift > 0) {
		calibration->drift += DRIFT_WEIGHT * (drift - calibration->drift);
		publish_costs(calibration);
	}
	return drift;
}

void fst_calibration__exit(struct fst_calibration *calibration)
{
	fst_rehearsal__exit(&calibration->child);
	fst_stubs__exit(&calibration->stubs);
}
