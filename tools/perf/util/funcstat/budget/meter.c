// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/budget/meter.h"

#define GREATEST_STRETCH 100

int fst_meter__init(struct fst_meter *meter, struct fst_session *session,
		    const struct fst_tasks *tasks, bool inherit)
{
	int err;

	*meter = (struct fst_meter){
		.session = session,
		.nr_online_cpus = sysconf(_SC_NPROCESSORS_ONLN),
		.cpu_probe_ns = calloc(fst_session__nr_cpus(session), sizeof(*meter->cpu_probe_ns)),
	};
	if (!meter->cpu_probe_ns)
		return fst_error(-ENOMEM, "out of memory");
	err = fst_task_clock__open(&meter->task_clock, tasks, inherit);
	if (err)
		fst_notice("Shares are left out, as the targets' task-clock cannot be counted: %s.",
			   strerror(-err));
	meter->has_task_clock = tasks->nr && !err;
	return 0;
}

void fst_meter__exit(struct fst_meter *meter)
{
	fst_task_clock__exit(&meter->task_clock);
	free(meter->cpu_probe_ns);
}

static void read_cpus(struct fst_meter *meter)
{
	double sum = 0, squares = 0, most = 0;

	for (int cpu = 0; cpu < fst_session__nr_cpus(meter->session); cpu++) {
		uint64_t total = fst_session__cpu_probe_time(meter->session, cpu);
		double part =
			total > meter->cpu_probe_ns[cpu] ? total - meter->cpu_probe_ns[cpu] : 0;

		meter->cpu_probe_ns[cpu] = total;
		sum += part;
		squares += part * part;
		if (part > most) {
			most = part;
			meter->busiest_cpu = cpu;
		}
	}
	/* With n equal parts this is one of them; if one CPU has it all, the sum. */
	meter->serial_ns += sum > 0 ? squares / sum : 0;
	meter->total_ns += sum;
}

static double calling_cpus(const struct fst_meter *meter)
{
	return meter->serial_ns > 0 ? meter->total_ns / meter->serial_ns : 1;
}

int fst_meter__read(struct fst_meter *meter, bool in_slice, struct fst_usage *usage)
{
	struct fst_progress progress;

	if (meter->has_task_clock && fst_task_clock__read(&meter->task_clock, &usage->cpu_ns))
		return fst_error(-EIO, "cannot read the targets' task-clock");
	fst_session__progress(meter->session, &progress);
	usage->now_ns = fst_clock__now();
	usage->probe_ns = progress.probe_time_ns + meter->unbooked_probe_ns;
	usage->held_ns = progress.held_ns;
	usage->hooks = progress.hooks;
	usage->open_calls = progress.open_calls;
	read_cpus(meter);
	/* A drain and a gap are taken to have the callers of the slice before them. */
	usage->calling_cpus = in_slice ? calling_cpus(meter) : fmax(meter->slice.busy_cpus, 1);
	if (!meter->has_task_clock) {
		usage->cpu_ns = usage->now_ns * meter->nr_online_cpus;
		/* Among unknown tasks a single thread may take every hit. */
		usage->calling_cpus = 1;
	}
	return 0;
}

/* The probes are taken to be in for half of the time, at the last slice's share of it. */
void fst_meter__add_unbooked(struct fst_meter *meter, const struct fst_usage *before,
			     struct fst_usage *after)
{
	double share = fmin(meter->slice.probe_ns / fmax(meter->slice.cpu_ns, 1), 1);
	double ns = share * (after->cpu_ns - before->cpu_ns) - (after->probe_ns - before->probe_ns);

	ns = fmax(ns, 0) / 2;
	meter->unbooked_probe_ns += ns;
	after->probe_ns += ns;
}

void fst_meter__begin_slice(struct fst_meter *meter, const struct fst_usage *now, uint64_t probe_ns)
{
	meter->total_ns = meter->serial_ns = 0;
	meter->slice_probe_ns = probe_ns;
	meter->mark = *now;
}

/*
 * We can be preempted between reading the clocks and letting calls begin or not. The probe time,
 * which needs no system call, tells the slice's true extent, and the clocks are stretched to fit.
 */
void fst_meter__end_slice(struct fst_meter *meter, const struct fst_usage *now, uint64_t probe_ns)
{
	double timed_ns = now->probe_ns - meter->mark.probe_ns;
	double true_ns = probe_ns - meter->slice_probe_ns;
	double stretch = timed_ns > true_ns / GREATEST_STRETCH ? true_ns / timed_ns : 1;
	struct fst_progress progress;

	fst_session__progress(meter->session, &progress);
	meter->slice = (struct fst_slice){
		.wall_ns = stretch * (now->now_ns - meter->mark.now_ns),
		.cpu_ns = stretch * (now->cpu_ns - meter->mark.cpu_ns),
		.probe_ns = stretch * timed_ns,
		.probe_error = progress.probe_time_error,
		.busy_cpus = calling_cpus(meter),
	};
	fst_meter__begin_slice(meter, now, probe_ns);
}

double fst_meter__take_own_time(struct fst_meter *meter, const struct fst_usage *now)
{
	double cpu_ns = now->cpu_ns - meter->mark.cpu_ns;
	double probe_ns = now->probe_ns - meter->mark.probe_ns;

	meter->mark = *now;
	return fmax(cpu_ns - probe_ns, 0);
}
