// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/calibrate/calibration.h"

#include <errno.h>
#include <math.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"

/* The weight of the last recheck in the cost that is removed from times. */
#define DRIFT_WEIGHT 0.5
/* A call may be cold if it comes this many probed calls' time after the last. */
#define COLD_GAP_CALLS 1.5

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

const struct fst_costs *fst_calibration__costs(const struct fst_calibration *calibration, int cpu)
{
	return calibration->types[calibration->bpf->cpus[cpu].core_type].events;
}

static void publish_costs(struct fst_calibration *calibration)
{
	const struct fst_config *config = &calibration->bpf->config;
	__s64 *cost = calibration->bpf->costs;

	fst_array__for_each(type, calibration->types, config->nr_core_types) {
		for (int part = 0; part < FST_NR_COSTS; part++) {
			for (size_t e = 0; e < config->nr_events; e++) {
				bool is_time = config->events[e].traits & FST_TRAIT_TIME;

				*cost++ = llround((is_time ? calibration->drift : 1) *
						  (double)type->events[e].parts[part]);
			}
		}
	}
}

void fst_calibration__publish(struct fst_calibration *calibration)
{
	const struct fst_stubs *stubs = &calibration->stubs;
	struct fst_bpf *bpf = calibration->bpf;

	publish_costs(calibration);
	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		const struct fst_costs *time =
			&fst_calibration__costs(calibration, cpu)[FST_PROBE_TIME];

		bpf->cpus[cpu].gauge_ns = time->gauge_ns;
		bpf->cpus[cpu].warm_ns = time->warm_ns;
		bpf->cpus[cpu].call_ns = fmax(fst_costs__whole(time, &stubs->items[0]), 0);
		if (time->warm_ns && !bpf->options->raw)
			bpf->cpus[cpu].cold_gap_ns = COLD_GAP_CALLS * bpf->cpus[cpu].call_ns;
	}
}

static void solve_type(struct fst_calibration *calibration, size_t type)
{
	const struct fst_event_samples *samples = calibration->child.types[type].events;
	const struct fst_config *config = &calibration->bpf->config;
	struct fst_costs *costs = calibration->types[type].events, *time = &costs[FST_PROBE_TIME];
	const struct fst_stubs *stubs = &calibration->stubs;

	*time = fst_costs__solve(&samples[FST_PROBE_TIME], stubs, 0, NULL);
	for (size_t e = 0; e < config->nr_events; e++)
		costs[e] = fst_costs__solve(&samples[e], stubs, config->events[e].traits, time);
	for (size_t i = 0; i < stubs->nr; i++)
		fst_debug("probes of kinds %d and %d add %.0f ns to a call on core type %zu",
			  stubs->items[i].entry, stubs->items[i].exit,
			  fst_costs__whole(time, &stubs->items[i]), type);
}

static bool has_run(const struct fst_core_samples *type)
{
	return type->events[FST_PROBE_TIME].whole[0].nr;
}

static int adopt_costs(struct fst_calibration *calibration)
{
	const struct fst_core_samples *samples = calibration->child.types;
	size_t nr_types = calibration->child.nr_types, reached = 0;

	calibration->types = calloc(nr_types, sizeof(*calibration->types));
	if (!calibration->types)
		return fst_error(-ENOMEM, "out of memory.");
	for (size_t type = 0; type < nr_types; type++) {
		solve_type(calibration, type);
		reached = has_run(&samples[type]) ? type : reached;
	}
	/* A core type that was offline or forbidden gets another's costs, and a warning if it is used. */
	for (size_t type = 0; type < nr_types; type++) {
		if (has_run(&samples[type]) || type == reached)
			continue;
		calibration->types[type] = calibration->types[reached];
		calibration->types[type].is_borrowed = true;
	}
	calibration->drift = 1;
	fst_calibration__publish(calibration);
	calibration->bpf->switches->correcting = !calibration->bpf->options->raw;
	return 0;
}

int fst_calibration__run(struct fst_calibration *calibration)
{
	struct fst_bpf *bpf = calibration->bpf;
	int err;

	*bpf->switches = (struct fst_switches){ .active = 1, .admitting = 1, .calibrating = 1 };
	err = fst_calibration_child__run(&calibration->child);
	*bpf->switches = (struct fst_switches){};
	if (!err)
		err = adopt_costs(calibration);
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
		fmax(fst_costs__whole(&fst_calibration__costs(calibration, cpu)[FST_PROBE_TIME],
				      &stubs[busiest]),
		     1);
	if (drift > 0) {
		calibration->drift += DRIFT_WEIGHT * (drift - calibration->drift);
		publish_costs(calibration);
	}
	return drift;
}

double fst_calibration__time_error(const struct fst_calibration *calibration)
{
	double error = 0;

	fst_array__for_each(type, calibration->types, calibration->bpf->config.nr_core_types)
		error = fmax(error, type->events[FST_PROBE_TIME].error);
	return error;
}

static bool has_counted(const struct fst_bpf *bpf, int cpu, size_t event, int part)
{
	const struct fst_event_config *config = &bpf->config.events[event];

	if (!bpf->cpus[cpu].charges[part] || config->source == FST_SOURCE_NONE ||
	    fst_source__is_wait(config->source))
		return false;
	return config->source != FST_SOURCE_COUNTER ||
	       fst_cpu__has_counter(&bpf->cpus[cpu], config->counter);
}

double fst_calibration__error(const struct fst_calibration *calibration, size_t event,
			      const struct fst_sums *sums, const struct fst_doubt *doubt)
{
	const struct fst_bpf *bpf = calibration->bpf;
	const struct fst_costs *last = NULL;
	double error = 0;

	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		const struct fst_costs *costs = &fst_calibration__costs(calibration, cpu)[event];

		if (costs == last || !has_counted(bpf, cpu, event, FST_COST_BEGIN))
			continue;
		error = fmax(error, fst_costs__error(costs, bpf->config.events[event].traits, sums,
						     doubt));
		last = costs;
	}
	return error;
}

static bool lacks_cost(const struct fst_calibration *calibration, int cpu, size_t event)
{
	const struct fst_costs *costs = &fst_calibration__costs(calibration, cpu)[event];

	for (int part = 0; part < FST_NR_COSTS; part++) {
		if (!costs->known[part] && has_counted(calibration->bpf, cpu, event, part))
			return true;
	}
	return false;
}

int fst_calibration__warn(const struct fst_calibration *calibration, struct fst_strings *warnings)
{
	const struct fst_bpf *bpf = calibration->bpf;
	int err = 0;

	for (int cpu = 0; !err && cpu < bpf->nr_cpus; cpu++) {
		if (calibration->types[bpf->cpus[cpu].core_type].is_borrowed) {
			if (bpf->config.nr_events && bpf->cpus[cpu].charges[FST_COST_BEGIN])
				err = fst_strings__add(
					warnings,
					"calls ran on a core type that perf could not calibrate on, so their probes' cost may be wrong; measure again with its CPUs online and allowed to perf");
			continue;
		}
		for (size_t e = 0; !err && e < bpf->config.nr_events; e++) {
			if (lacks_cost(calibration, cpu, e))
				err = fst_strings__add(
					warnings,
					"%s could not be calibrated for every probe, so it includes their cost; count fewer events",
					bpf->options->events[e].name);
		}
	}
	return err;
}

void fst_calibration__exit(struct fst_calibration *calibration)
{
	fst_calibration_child__exit(&calibration->child);
	fst_stubs__exit(&calibration->stubs);
	free(calibration->types);
}
