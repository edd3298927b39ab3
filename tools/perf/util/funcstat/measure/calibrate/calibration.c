// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/calibrate/calibration.h"

#include <inttypes.h>
#include <math.h>

#include "funcstat/base/log.h"

/* The weight of the last recheck in the cost that is removed from times. */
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
	int err = fst_calibration_child__start(&calibration->child, calibration->bpf,
					       &calibration->stubs);

	return err ?: calibration->child.pid;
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
	const struct fst_event_samples *samples = calibration->child.events;
	const struct fst_stubs *stubs = &calibration->stubs;
	struct fst_costs *costs = calibration->costs;

	costs[FST_PROBE_TIME] = fst_costs__solve(&samples[FST_PROBE_TIME], stubs, 0);
	for (size_t e = 0; e < bpf->config.nr_events; e++)
		costs[e] = fst_costs__solve(&samples[e], stubs, bpf->config.events[e].traits);
	calibration->drift = 1;
	publish_costs(calibration);
	for (size_t i = 0; i < stubs->nr; i++)
		fst_debug("probes of kinds %d and %d add %" PRId64 " ns to a call",
			  stubs->items[i].entry, stubs->items[i].exit,
			  fst_costs__whole(&costs[FST_PROBE_TIME], &stubs->items[i]));
	bpf->switches->gauge_ns = costs[FST_PROBE_TIME].gauge_ns;
	bpf->switches->correcting = !bpf->options->raw;
}

int fst_calibration__run(struct fst_calibration *calibration)
{
	struct fst_bpf *bpf = calibration->bpf;
	int err;

	*bpf->switches = (struct fst_switches){ .active = 1, .admitting = 1, .calibrating = 1 };
	err = fst_calibration_child__run(&calibration->child);
	*bpf->switches = (struct fst_switches){};
	if (!err)
		adopt_costs(calibration);
	if (!fst_bpf__rechecks(bpf))
		fst_calibration_child__exit(&calibration->child);
	return err;
}

double fst_calibration__recheck(struct fst_calibration *calibration, int cpu)
{
	const struct fst_stub *stubs = calibration->stubs.items;
	const __u64 *hits = calibration->bpf->cpus[cpu].charges;
	size_t busiest = 0;
	double drift;

	if (!fst_bpf__rechecks(calibration->bpf))
		return 0;
	for (size_t i = 1; i < calibration->nr_user_stubs; i++) {
		if (hits[stubs[i].entry] > hits[stubs[busiest].entry])
			busiest = i;
	}
	drift = fst_calibration_child__recheck(&calibration->child, busiest, cpu) /
		fmax(fst_costs__whole(&calibration->costs[FST_PROBE_TIME], &stubs[busiest]), 1);
	if (drift > 0) {
		calibration->drift += DRIFT_WEIGHT * (drift - calibration->drift);
		publish_costs(calibration);
	}
	return drift;
}

void fst_calibration__exit(struct fst_calibration *calibration)
{
	fst_calibration_child__exit(&calibration->child);
	fst_stubs__exit(&calibration->stubs);
}
