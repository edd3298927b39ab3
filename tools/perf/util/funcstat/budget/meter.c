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
	fst_bystanders__exit(&meter->bystanders);
	free(meter->cpu_probe_ns);
}

/* Returns whether any had hits since the last reading. */
static bool read_cpus(struct fst_meter *meter)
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
	return sum > 0;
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
	usage->probe_ns = progress.probe_time_ns + progress.stray_ns;
	usage->stray_ns = progress.stray_ns;
	usage->held_ns = progress.held_ns;
	usage->hooks = progress.hooks;
	usage->open_calls = progress.open_calls;
	usage->bystander_ns =
		fst_bystanders__read(&meter->bystanders, read_cpus(meter) && in_slice);
	/* A drain and a gap are taken to have the callers of the slice before them. */
	usage->calling_cpus = in_slice ? calling_cpus(meter) : fmax(meter->slice.busy_cpus, 1);
	if (!meter->has_task_clock) {
		usage->cpu_ns = usage->now_ns * meter->nr_online_cpus;
		/* Among unknown tasks a single thread may take every hit. */
		usage->calling_cpus = 1;
	}
	return 0;
}

static double callers_time(const struct fst_usage *from, const struct fst_usage *to)
{
	return fmax((double)(to->cpu_ns - from->cpu_ns) -
			    (double)(to->bystander_ns - from->bystander_ns),
		    0);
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
	double timed_ns = (double)(now->probe_ns - now->stray_ns) -
			  (double)(meter->mark.probe_ns - meter->mark.stray_ns);
	double true_ns = probe_ns - meter->slice_probe_ns;
	double stretch = timed_ns > true_ns / GREATEST_STRETCH ? true_ns / timed_ns : 1;
	struct fst_progress progress;

	fst_session__progress(meter->session, &progress);
	meter->slice = (struct fst_slice){
		.wall_ns = stretch * (now->now_ns - meter->mark.now_ns),
		.cpu_ns = stretch * callers_time(&meter->mark, now),
		.probe_ns = stretch * timed_ns,
		.probe_error = progress.probe_time_error,
		.has_hooks =
			2 * ((double)now->hooks.spent_ns - (double)meter->mark.hooks.spent_ns) >
			timed_ns,
		.busy_cpus = calling_cpus(meter),
	};
	fst_meter__begin_slice(meter, now, probe_ns);
}

double fst_meter__take_own_time(struct fst_meter *meter, const struct fst_usage *now)
{
	double cpu_ns = callers_time(&meter->mark, now);
	double probe_ns = (double)now->probe_ns - (double)meter->mark.probe_ns;

	meter->mark = *now;
	return fmax(cpu_ns - probe_ns, 0);
}
