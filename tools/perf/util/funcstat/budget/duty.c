// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/budget/calling-cpus.h"
#include "funcstat/budget/credit.h"
#include "funcstat/budget/duty.h"
#include "funcstat/budget/estimate.h"
#include "funcstat/budget/exempt.h"
#include "funcstat/budget/task-clock.h"

/* How long the probes may stay in after the last call that --max-calls allows. */
#define WATCH_LIMIT_NS (2 * FST_NS_PER_MS)

#define GREATEST_STRETCH 100
/* Where the probes take less of a burst than this, their drift hardly moves the estimates. */
#define SENSITIVE_SHARE 0.2

/* Functions that keep their probes may spend this part of the budget, and a little at once. */
#define SPARED_PART 0.5
#define SPARED_ALLOWANCE_NS (2.0 * FST_NS_PER_MS)
#define SHORT_DRAIN_US 500
#define SHORT_DRAINS 200

enum state {
	STATE_CLOSED,
	STATE_PROBING,
	STATE_DRAINING, /* these two, to keep within the budget */
	STATE_PAUSED,
	STATE_SPENT, /* by --max-calls */
};

struct fst_duty {
	struct fst_session *session;
	uint64_t max_calls;
	enum state state;
	bool was_opened;
	uint64_t watch_limit_at;

	bool has_task_clock; /* else the targets' CPU time is taken to be all that there is */
	struct fst_task_clock task_clock;
	int nr_cpus;
	uint64_t counted_until_cpu_ns;
	uint64_t open_cpu_ns; /* the targets' CPU time while it was open */
	uint64_t interval_cpu_ns; /* that, at the end of the last interval */

	/* For --max-overhead. */
	struct fst_bursts *bursts;
	struct fst_budget budget;
	struct fst_exempt sparing;
	struct fst_usage looked; /* when the spared functions were last seen to be cheap */
	int usual_nice;
	struct fst_usage mark; /* where the slice, drain or gap began */
	struct fst_slice slice; /* the last, until its drain is over */
	uint64_t slice_probe_ns; /* the session's probe time when the slice began */
	uint64_t unbooked_probe_ns; /* of hits while probes were going in or coming out */
	struct fst_calling_cpus callers; /* in the present slice */

	struct fst_totals *totals;
	struct fst_totals *interval_totals;
	struct fst_strings warnings;
};

static void follow_targets(struct fst_duty *gate, const struct fst_tasks *tasks, bool inherit)
{
	int err;

	if (tasks->nr) {
		err = fst_task_clock__open(&gate->task_clock, tasks, inherit);
		gate->has_task_clock = !err;
		if (err)
			fst_notice(
				"Shares are left out, as the targets' task-clock cannot be counted: %s.",
				strerror(-err));
	}
	if (!tasks->nr || tasks->how != FST_FOLLOW_FROM_EXEC)
		fst_session__watch_overhead(gate->session,
					    gate->has_task_clock ? &gate->task_clock : NULL);
}

static int init_budget(struct fst_duty *gate, double percent)
{
	int err = fst_calling_cpus__init(&gate->callers, fst_session__nr_cpus(gate->session));

	if (err)
		return err;
	fst_budget__init(&gate->budget, percent, gate->nr_cpus, fst_clock__now());
	/* A burst lasts until we get a CPU to end it. The command has been forked already. */
	gate->usual_nice = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	return 0;
}

int fst_duty__new(struct fst_session *session, const struct fst_session_options *options,
		  const struct fst_tasks *tasks, double max_overhead_pct, struct fst_duty **result)
{
	struct fst_duty *gate = calloc(1, sizeof(*gate));
	int err = 0;

	if (!gate)
		return fst_error(-ENOMEM, "out of memory");
	gate->session = session;
	gate->max_calls = options->max_calls;
	gate->nr_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	fst_exempt__init(&gate->sparing, options);
	follow_targets(gate, tasks, options->inherit);
	if (max_overhead_pct > 0)
		err = init_budget(gate, max_overhead_pct);
	if (!err && max_overhead_pct > 0)
		err = fst_bursts__new(options->nr_events, &gate->bursts);
	if (err)
		fst_duty__delete(gate);
	else
		*result = gate;
	return err;
}

static bool has_probes(const struct fst_duty *gate)
{
	return gate->state == STATE_PROBING || gate->state == STATE_DRAINING ||
	       (gate->state == STATE_PAUSED && gate->sparing.plan);
}

static bool is_open(const struct fst_duty *gate)
{
	return gate->state != STATE_CLOSED && gate->state != STATE_SPENT;
}

void fst_duty__delete(struct fst_duty *gate)
{
	if (!gate)
		return;
	if (has_probes(gate))
		fst_session__stop(gate->session);
	if (gate->callers.nr_cpus)
		setpriority(PRIO_PROCESS, 0, gate->usual_nice);
	fst_session__unwatch_overhead(gate->session);
	fst_task_clock__exit(&gate->task_clock);
	fst_bursts__delete(gate->bursts);
	fst_calling_cpus__exit(&gate->callers);
	fst_totals__delete(gate->totals);
	fst_totals__delete(gate->interval_totals);
	fst_strings__exit(&gate->warnings);
	free(gate);
}

static uint64_t cpu_probe_time(void *session, int cpu)
{
	return fst_session__cpu_probe_time(session, cpu);
}

/* A drain and a gap are taken to have the callers of the slice before them. */
static double calling_cpus(struct fst_duty *gate)
{
	fst_calling_cpus__look(&gate->callers, cpu_probe_time, gate->session);
	/* Among unknown tasks a single thread may take every hit. */
	if (!gate->has_task_clock)
		return 1;
	return gate->state == STATE_PROBING ? fst_calling_cpus__count(&gate->callers) :
					      fmax(gate->slice.busy_cpus, 1);
}

/* Reading the task-clock interrupts the targets, so it is done only where it is needed. */
static int read_usage(struct fst_duty *gate, struct fst_usage *usage)
{
	struct fst_progress progress;

	if (gate->has_task_clock && fst_task_clock__read(&gate->task_clock, &usage->cpu_ns))
		return fst_error(-EIO, "cannot read the targets' task-clock");
	fst_session__progress(gate->session, &progress);
	usage->now_ns = fst_clock__now();
	usage->probe_ns = progress.probe_time_ns + gate->unbooked_probe_ns;
	usage->held_ns = progress.held_ns;
	usage->open_calls = progress.open_calls;
	if (!gate->has_task_clock)
		usage->cpu_ns = usage->now_ns * gate->nr_cpus;
	usage->calling_cpus = calling_cpus(gate);
	if (is_open(gate))
		gate->open_cpu_ns += usage->cpu_ns - gate->counted_until_cpu_ns;
	gate->counted_until_cpu_ns = usage->cpu_ns;
	return 0;
}

static uint64_t probe_time(struct fst_duty *gate)
{
	struct fst_progress progress;

	fst_session__progress(gate->session, &progress);
	return progress.probe_time_ns;
}

/*
 * We can be preempted between reading the clocks and letting calls begin or not. The probe time,
 * which needs no system call, tells the slice's true extent, and the clocks are stretched to fit.
 */
static void end_slice(struct fst_duty *gate, const struct fst_usage *now, uint64_t end_probe_ns)
{
	double timed_ns = now->probe_ns - gate->mark.probe_ns;
	double probe_ns = end_probe_ns - gate->slice_probe_ns;
	double stretch = timed_ns > probe_ns / GREATEST_STRETCH ? probe_ns / timed_ns : 1;
	struct fst_progress progress;

	fst_session__progress(gate->session, &progress);
	gate->slice = (struct fst_slice){
		.wall_ns = stretch * (now->now_ns - gate->mark.now_ns),
		.cpu_ns = stretch * (now->cpu_ns - gate->mark.cpu_ns),
		.probe_ns = stretch * timed_ns,
		.probe_error = progress.probe_time_error,
		.busy_cpus = fst_calling_cpus__count(&gate->callers),
	};
	fst_calling_cpus__restart(&gate->callers);
	gate->slice_probe_ns = end_probe_ns;
	gate->mark = *now;
}

/* The targets' CPU time since the mark, less the probes'. */
static double take_own_time(struct fst_duty *gate, const struct fst_usage *now)
{
	double cpu_ns = now->cpu_ns - gate->mark.cpu_ns;
	double probe_ns = now->probe_ns - gate->mark.probe_ns;

	gate->mark = *now;
	return fmax(cpu_ns - probe_ns, 0);
}

/* With `cut`, the slice ends here and the next begins; otherwise it has ended already. */
static int add_slice(struct fst_duty *gate, const struct fst_usage *cut)
{
	struct fst_totals *totals;
	int err = fst_session__read(gate->session, &totals);

	if (err)
		return err;
	if (cut)
		end_slice(gate, cut, totals->probe_time_ns);
	fst_debug("slice: %.0f ns, %.0f on CPU, %.0f in probes, drift %.2f, %" PRIu64
		  " hits so far",
		  gate->slice.wall_ns, gate->slice.cpu_ns, gate->slice.probe_ns, gate->slice.drift,
		  totals->probe_hits);
	err = fst_bursts__add_slice(gate->bursts, &gate->slice, totals);
	fst_totals__delete(totals);
	return err;
}

/*
 * Starts or stops the session, and reads the usage on both sides. Hits go unbooked while the probes
 * are going in or coming out; they are taken to be in for half of that time.
 */
static int switch_probes(struct fst_duty *gate, int (*change)(struct fst_session *),
			 struct fst_usage *before, struct fst_usage *after)
{
	double share = fmin(gate->slice.probe_ns / fmax(gate->slice.cpu_ns, 1), 1), unbooked_ns;
	int err = read_usage(gate, before);

	err = change(gate->session) ?: err ?: read_usage(gate, after);
	if (err)
		return err;
	unbooked_ns =
		share * (after->cpu_ns - before->cpu_ns) - (after->probe_ns - before->probe_ns);
	unbooked_ns = fmax(unbooked_ns, 0) / 2;
	gate->unbooked_probe_ns += unbooked_ns;
	after->probe_ns += unbooked_ns;
	return 0;
}

static int tell_steady(struct fst_duty *gate)
{
	uint64_t steady = gate->sparing.plan ? ~gate->sparing.frequent : 0;
	struct fst_totals *totals;
	int err = fst_session__read(gate->session, &totals);

	if (err)
		return err;
	err = fst_bursts__set_steady(gate->bursts, steady, totals);
	fst_totals__delete(totals);
	return err;
}

static int start(struct fst_duty *gate)
{
	struct fst_usage before, after;
	int err;

	gate->slice_probe_ns = probe_time(gate);
	err = switch_probes(gate, fst_session__start, &before, &after);
	if (err)
		return err;
	if (gate->state == STATE_PAUSED)
		fst_bursts__add_gap(gate->bursts, take_own_time(gate, &after));
	else
		gate->open_cpu_ns += after.cpu_ns - before.cpu_ns;
	gate->mark = after;
	gate->state = STATE_PROBING;
	fst_calling_cpus__restart(&gate->callers);
	return gate->sparing.plan && gate->sparing.frequent ? tell_steady(gate) : 0;
}

static int drain(struct fst_duty *gate, const struct fst_usage *now)
{
	struct fst_exempt *sparing = &gate->sparing;
	bool is_first = sparing->plan && !sparing->frequent;

	if (is_first && !fst_exempt__choose(sparing, gate->session))
		sparing->plan = NULL;
	if (sparing->plan)
		fst_session__drain_some(gate->session, sparing->frequent);
	else
		fst_session__drain(gate->session);
	end_slice(gate, now, probe_time(gate));
	gate->state = STATE_DRAINING;
	return is_first ? tell_steady(gate) : 0;
}

/* From any state that is open. */
static int stop(struct fst_duty *gate, enum state next)
{
	enum state was = gate->state;
	struct fst_usage before, after;
	bool spares = next == STATE_PAUSED && gate->sparing.plan;
	int err =
		!has_probes(gate) ?
			read_usage(gate, &before) :
			switch_probes(gate, spares ? fst_session__stop_drained : fst_session__stop,
				      &before, &after);

	gate->state = next;
	if (err || !gate->bursts)
		return err;
	if (was == STATE_PAUSED) {
		fst_bursts__add_gap(gate->bursts, take_own_time(gate, &before));
		return gate->sparing.plan ? tell_steady(gate) : 0;
	}
	if (was == STATE_DRAINING)
		gate->slice.drain_ns = take_own_time(gate, &before);
	return add_slice(gate, was == STATE_PROBING ? &before : NULL);
}

int fst_duty__open(struct fst_duty *gate)
{
	int err;

	if (gate->state != STATE_CLOSED)
		return 0;
	err = start(gate);
	if (err)
		return err;
	gate->was_opened = true;
	if (gate->bursts)
		fst_budget__begin(&gate->budget, &gate->mark);
	return 0;
}

static bool has_reached_limit(struct fst_duty *gate)
{
	struct fst_progress progress;

	fst_session__progress(gate->session, &progress);
	return progress.limit_reached;
}

int fst_duty__close(struct fst_duty *gate)
{
	if (!is_open(gate))
		return 0;
	return stop(gate, has_reached_limit(gate) ? STATE_SPENT : STATE_CLOSED);
}

bool fst_duty__is_spent(const struct fst_duty *gate)
{
	return gate->state == STATE_SPENT;
}

static bool is_budgeting(const struct fst_duty *gate)
{
	return gate->bursts && is_open(gate);
}

uint64_t fst_duty__deadline(const struct fst_duty *gate)
{
	uint64_t deadline = is_budgeting(gate) ? gate->budget.deadline : FST_NEVER;

	if (gate->max_calls && is_open(gate) && gate->watch_limit_at < deadline)
		return gate->watch_limit_at;
	return deadline;
}

static int watch_limit(struct fst_duty *gate)
{
	struct fst_progress progress;

	gate->watch_limit_at = fst_clock__now() + WATCH_LIMIT_NS;
	fst_session__progress(gate->session, &progress);
	/* The session itself lets no further call begin. */
	if (progress.limit_reached && (!progress.open_calls || gate->state == STATE_PAUSED))
		return stop(gate, STATE_SPENT);
	return 0;
}

static void look_at_spared(struct fst_duty *gate, const struct fst_usage *now)
{
	gate->looked = *now;
	fst_exempt__look(&gate->sparing, gate->session);
}

static void recalibrate(struct fst_duty *gate)
{
	struct fst_slice *slice = &gate->slice;

	/* A spared function may have a call open, which the interruption would lengthen. */
	if (gate->sparing.plan && fst_slice__probe_share(slice) < SENSITIVE_SHARE)
		return;
	slice->drift = fst_session__recalibrate(gate->session, gate->callers.busiest_cpu);
	if (slice->drift > 0)
		fst_budget__spend(&gate->budget,
				  FST_RECALIBRATION_NS + (slice->drift - 1) * slice->probe_ns);
}

/* Only a stop of all can end calls that are still open. */
static int end_burst(struct fst_duty *gate, const struct fst_usage *now)
{
	bool gives_up = gate->sparing.plan && now->open_calls;
	int err;

	if (gives_up)
		gate->sparing.plan = NULL;
	/* An open call would be charged for the interruption. */
	if (!now->open_calls)
		recalibrate(gate);
	err = stop(gate, STATE_PAUSED);
	look_at_spared(gate, &gate->mark);
	return err ?: gives_up ? tell_steady(gate) : 0;
}

static bool drains_soon(struct fst_duty *gate)
{
	struct fst_progress progress;

	fst_session__drain_some(gate->session, gate->sparing.frequent);
	for (int i = 0; i < SHORT_DRAINS; i++) {
		usleep(SHORT_DRAIN_US);
		fst_session__progress(gate->session, &progress);
		if (!progress.open_calls)
			return true;
	}
	return false;
}

/* Between bursts. If the functions that were spared cost too much, the busiest join the rest. */
static int watch_spared(struct fst_duty *gate, const struct fst_usage *now)
{
	double probe_ns = (double)now->probe_ns - (double)gate->looked.probe_ns;
	double held_ns = (double)now->held_ns - (double)gate->looked.held_ns;
	double earned_ns = fst_budget__earned(&gate->budget, &gate->looked, now);
	double excess_ns = probe_ns - held_ns - SPARED_PART * earned_ns;

	if (excess_ns <= 0)
		look_at_spared(gate, now);
	if (excess_ns < SPARED_ALLOWANCE_NS)
		return 0;
	fst_bursts__add_gap(gate->bursts, take_own_time(gate, now));
	if (fst_exempt__choose(&gate->sparing, gate->session) && drains_soon(gate)) {
		struct fst_usage after;
		int err = fst_session__stop_drained(gate->session) ?: read_usage(gate, &after);

		look_at_spared(gate, err ? now : &after);
		return err ?: tell_steady(gate);
	}
	gate->sparing.plan = NULL;
	return fst_session__stop(gate->session) ?: tell_steady(gate);
}

static int keep_budget(struct fst_duty *gate)
{
	struct fst_usage now;
	int err = read_usage(gate, &now);

	if (err)
		return err;
	switch (fst_budget__step(&gate->budget, &now)) {
	case FST_BUDGET_CUT:
		return add_slice(gate, &now);
	case FST_BUDGET_DRAIN:
		return drain(gate, &now);
	case FST_BUDGET_STOP:
		return end_burst(gate, &now);
	case FST_BUDGET_START:
		return start(gate);
	case FST_BUDGET_WAIT:
	default:
		return gate->state == STATE_PAUSED && gate->sparing.plan ?
			       watch_spared(gate, &now) :
			       0;
	}
}

int fst_duty__step(struct fst_duty *gate)
{
	int err = gate->max_calls && is_open(gate) ? watch_limit(gate) : 0;

	if (err || !is_budgeting(gate) || fst_clock__now() < gate->budget.deadline)
		return err;
	return keep_budget(gate);
}

static int collect_warnings(struct fst_duty *gate, bool is_interval)
{
	struct fst_strings *warnings = &gate->warnings;
	int err = 0;

	fst_strings__exit(warnings);
	if (has_reached_limit(gate))
		err = fst_strings__add(warnings,
				       "partial: measuring ended at --max-calls %" PRIu64
				       ", and later calls are not counted",
				       gate->max_calls);
	if (err || is_interval)
		return err;
	if (!gate->was_opened)
		return fst_strings__add(
			warnings,
			"nothing was measured: the run ended before --delay or --control enabled counting");
	return gate->bursts ? fst_bursts__warn(gate->bursts, warnings) : 0;
}

static int read_totals(struct fst_duty *gate, struct fst_run *run)
{
	struct fst_totals *totals;
	int err = fst_session__read(gate->session, &totals);

	if (err)
		return err;
	fst_totals__delete(gate->interval_totals);
	gate->interval_totals = gate->totals;
	gate->totals = totals;
	run->totals = totals;
	run->since = run->is_interval ? gate->interval_totals : NULL;
	return 0;
}

int fst_duty__read(struct fst_duty *gate, struct fst_run *run)
{
	struct fst_usage now;
	int err = read_usage(gate, &now) ?: read_totals(gate, run);

	if (err)
		return err;
	/* How much of the CPU time came before the last call of --max-calls is not known. */
	if (gate->has_task_clock && !has_reached_limit(gate))
		run->times.task_clock_ns =
			gate->open_cpu_ns - (run->is_interval ? gate->interval_cpu_ns : 0);
	gate->interval_cpu_ns = gate->open_cpu_ns;
	if (gate->state == STATE_PAUSED)
		fst_bursts__add_gap(gate->bursts, take_own_time(gate, &now));
	run->warnings = &gate->warnings;
	if (gate->bursts)
		err = fst_bursts__estimate(gate->bursts, run);
	return err ?: collect_warnings(gate, run->is_interval);
}
