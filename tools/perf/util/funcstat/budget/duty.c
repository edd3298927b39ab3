// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/budget/duty.h"
#include "funcstat/budget/meter.h"
#include "funcstat/budget/pace.h"

/* How long the probes may stay in after the last call that --max-calls allows. */
#define WATCH_LIMIT_NS (2 * FST_NS_PER_MS)
/* Where the probes take less of a burst than this, their drift hardly moves the estimates. */
#define SENSITIVE_SHARE 0.2
/* The wait for the open calls of a function that has lost its exemption. */
#define SHORT_DRAIN_US 500
#define SHORT_DRAINS 200
/* Uprobes that cost this much in a rest are those of a process without patches. */
#define RESTING_TRAPS_NS (2.0 * FST_NS_PER_MS)
#define ALL_EXEMPT UINT64_MAX
/* A function with this many times fewer calls than the busiest may fit in the budget without it. */
#define RARER 8

/* --max-overhead goes round the middle three, as credit.h says. Those are the open ones. */
enum state {
	STATE_CLOSED,
	STATE_PROBING,
	STATE_DRAINING, /* open calls run on, and only exempt functions begin new ones */
	STATE_PAUSED, /* only exempt functions have probes */
	STATE_SPENT, /* by --max-calls */
};

struct fst_duty {
	struct fst_session *session;
	const struct fst_plan *plan;
	uint64_t max_calls;
	enum state state;
	bool was_opened;
	uint64_t watch_limit_at;

	struct fst_meter meter;
	uint64_t counted_until_cpu_ns;
	uint64_t open_cpu_ns; /* the targets' CPU time while it was open */
	uint64_t interval_cpu_ns; /* that, at the end of the last interval */

	/* For --max-overhead. */
	struct fst_bursts *bursts;
	struct fst_credit credit;
	struct fst_pace pace;
	bool is_resting; /* paused by fst_session__rest() */
	bool has_traps; /* so that is not enough */
	struct fst_usage rest_mark;
	uint64_t
		exempt; /* a bit for each context; those beyond the plan's stay set, so 0 means off */
	uint64_t exempt_calls[FST_MAX_EXEMPT]; /* at exempt_mark */
	struct fst_usage exempt_mark; /* when the exempt functions were last within their share */
	int usual_nice;

	struct fst_totals *totals;
	struct fst_totals *interval_totals;
	struct fst_strings warnings;
};

int fst_duty__new(struct fst_session *session, const struct fst_session_options *options,
		  const struct fst_tasks *tasks, double max_overhead_pct, struct fst_duty **result)
{
	struct fst_duty *duty = calloc(1, sizeof(*duty));
	int err;

	if (!duty)
		return fst_error(-ENOMEM, "out of memory");
	duty->session = session;
	duty->max_calls = options->max_calls;
	duty->plan = options->plan;
	duty->exempt = options->has_exempt ? ALL_EXEMPT : 0;
	err = fst_meter__init(&duty->meter, session, tasks, options->inherit);
	if (!err && max_overhead_pct > 0)
		err = fst_bursts__new(options->events, options->nr_events, &duty->bursts);
	if (err) {
		fst_duty__delete(duty);
		return err;
	}
	if (!tasks->nr || tasks->how != FST_FOLLOW_FROM_EXEC)
		fst_session__watch_overhead(
			session, duty->meter.has_task_clock ? &duty->meter.task_clock : NULL);
	if (duty->bursts) {
		fst_credit__init(&duty->credit, max_overhead_pct, duty->meter.nr_online_cpus,
				 fst_clock__now());
		fst_pace__init(&duty->pace, options->keeps_calls_exact);
		/* A burst lasts until we get a CPU to end it. The command has been forked already. */
		duty->usual_nice = getpriority(PRIO_PROCESS, 0);
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	}
	*result = duty;
	return 0;
}

static bool has_probes(const struct fst_duty *duty)
{
	return duty->state == STATE_PROBING || duty->state == STATE_DRAINING ||
	       (duty->state == STATE_PAUSED && (duty->exempt || duty->is_resting));
}

static bool is_open(const struct fst_duty *duty)
{
	return duty->state != STATE_CLOSED && duty->state != STATE_SPENT;
}

void fst_duty__delete(struct fst_duty *duty)
{
	if (!duty)
		return;
	if (has_probes(duty))
		fst_session__stop(duty->session);
	if (duty->bursts)
		setpriority(PRIO_PROCESS, 0, duty->usual_nice);
	fst_session__unwatch_overhead(duty->session);
	fst_meter__exit(&duty->meter);
	fst_bursts__delete(duty->bursts);
	fst_totals__delete(duty->totals);
	fst_totals__delete(duty->interval_totals);
	fst_strings__exit(&duty->warnings);
	free(duty);
}

static struct fst_progress progress_of(struct fst_duty *duty)
{
	struct fst_progress progress;

	fst_session__progress(duty->session, &progress);
	return progress;
}

static int read_usage(struct fst_duty *duty, struct fst_usage *usage)
{
	int err = fst_meter__read(&duty->meter, duty->state == STATE_PROBING, usage);

	if (err)
		return err;
	if (is_open(duty))
		duty->open_cpu_ns += usage->cpu_ns - duty->counted_until_cpu_ns;
	duty->counted_until_cpu_ns = usage->cpu_ns;
	return 0;
}

/* With `cut`, the slice ends here and the next begins; otherwise it has ended already. */
static int add_slice(struct fst_duty *duty, const struct fst_usage *cut)
{
	const struct fst_slice *slice = &duty->meter.slice;
	struct fst_totals *totals;
	int err = fst_session__read(duty->session, &totals);

	if (err)
		return err;
	if (cut)
		fst_meter__end_slice(&duty->meter, cut, totals->probe_time_ns);
	fst_debug("slice: %.0f ns, %.0f on CPU, %.0f in probes, drift %.2f, %" PRIu64
		  " hits so far",
		  slice->wall_ns, slice->cpu_ns, slice->probe_ns, slice->drift, totals->probe_hits);
	err = fst_bursts__add_slice(duty->bursts, slice, totals);
	fst_totals__delete(totals);
	return err;
}

static void add_gap(struct fst_duty *duty, const struct fst_usage *now)
{
	double ns = fst_meter__take_own_time(&duty->meter, now);

	fst_debug("gap: %.0f ns on CPU, %" PRIu64 " in stray hits so far", ns, now->stray_ns);
	fst_bursts__add_gap(duty->bursts, ns);
}

/* Tells the estimator which functions are exempt, and what they have counted so far. */
static int publish_exempt(struct fst_duty *duty)
{
	struct fst_totals *totals;
	int err = fst_session__read(duty->session, &totals);

	if (err)
		return err;
	err = fst_bursts__set_exempt(duty->bursts, duty->exempt, totals);
	fst_totals__delete(totals);
	return err;
}

/* Starts or stops the session, and reads the usage on both sides. */
static int switch_probes(struct fst_duty *duty, int (*change)(struct fst_session *),
			 struct fst_usage *before, struct fst_usage *after)
{
	int err = read_usage(duty, before);

	return change(duty->session) ?: err ?: read_usage(duty, after);
}

static int start(struct fst_duty *duty)
{
	uint64_t probe_ns = progress_of(duty).probe_time_ns, exempt = duty->exempt;
	struct fst_usage before, after;
	int err = switch_probes(duty, fst_session__start, &before, &after);

	if (err)
		return err;
	if (duty->state == STATE_PAUSED)
		add_gap(duty, &after);
	else
		duty->open_cpu_ns += after.cpu_ns - before.cpu_ns;
	fst_meter__begin_slice(&duty->meter, &after, probe_ns);
	duty->state = STATE_PROBING;
	duty->is_resting = false;
	return exempt && exempt != ALL_EXEMPT ? publish_exempt(duty) : 0;
}

/*
 * Ends the exemption of the functions that were called most since the mark. If that would not help,
 * because none was called or the busiest is the kernel's, it turns exempting off.
 */
static void drop_busiest(struct fst_duty *duty)
{
	const struct fst_plan *plan = duty->plan;
	uint64_t calls[FST_MAX_EXEMPT] = {};
	size_t busiest = 0;

	for (size_t i = 0; i < plan->nr_contexts; i++) {
		if (duty->exempt >> i & 1)
			calls[i] = fst_session__calls(duty->session, i) - duty->exempt_calls[i];
		if (calls[i] > calls[busiest])
			busiest = i;
	}
	if (!calls[busiest] || !plan->contexts[busiest].function->object)
		duty->exempt = 0;
	for (size_t i = 0; duty->exempt && i < plan->nr_contexts; i++) {
		if (calls[i] * RARER >= calls[busiest] && plan->contexts[i].function->object)
			duty->exempt &= ~(1ULL << i);
	}
}

static int drain(struct fst_duty *duty, const struct fst_usage *now)
{
	bool is_first = duty->exempt == ALL_EXEMPT;

	if (is_first)
		drop_busiest(duty);
	if (duty->exempt)
		fst_session__drain_some(duty->session, ~duty->exempt);
	else
		fst_session__drain(duty->session);
	fst_meter__end_slice(&duty->meter, now, progress_of(duty).probe_time_ns);
	duty->state = STATE_DRAINING;
	return is_first ? publish_exempt(duty) : 0;
}

static int rest(struct fst_session *session)
{
	fst_session__rest(session);
	return 0;
}

/* From any state that is open. */
static int stop(struct fst_duty *duty, enum state next)
{
	bool rests = next == STATE_PAUSED && duty->pace.phase == FST_PACE_OVER && !duty->has_traps;
	enum state was = duty->state;
	struct fst_usage before, after;
	int err;

	if (!has_probes(duty))
		err = read_usage(duty, &before);
	else if (next == STATE_PAUSED && duty->exempt)
		err = switch_probes(duty, fst_session__stop_drained, &before, &after);
	else
		err = switch_probes(duty, rests ? rest : fst_session__stop, &before, &after);
	duty->state = next;
	duty->is_resting = rests;
	if (err || !duty->bursts)
		return err;
	if (was == STATE_PAUSED) {
		add_gap(duty, &before);
		return duty->exempt ? publish_exempt(duty) : 0;
	}
	if (was == STATE_DRAINING)
		duty->meter.slice.drain_ns = fst_meter__take_own_time(&duty->meter, &before);
	return add_slice(duty, was == STATE_PROBING ? &before : NULL);
}

int fst_duty__open(struct fst_duty *duty)
{
	int err;

	if (duty->state != STATE_CLOSED)
		return 0;
	err = start(duty);
	if (err)
		return err;
	duty->was_opened = true;
	if (duty->bursts)
		fst_credit__begin(&duty->credit, &duty->meter.mark);
	return 0;
}

int fst_duty__close(struct fst_duty *duty)
{
	if (!is_open(duty))
		return 0;
	return stop(duty, progress_of(duty).limit_reached ? STATE_SPENT : STATE_CLOSED);
}

bool fst_duty__is_spent(const struct fst_duty *duty)
{
	return duty->state == STATE_SPENT;
}

static bool is_budgeting(const struct fst_duty *duty)
{
	return duty->bursts && is_open(duty);
}

uint64_t fst_duty__deadline(const struct fst_duty *duty)
{
	uint64_t deadline = is_budgeting(duty) ? duty->credit.deadline : FST_NEVER;

	if (duty->max_calls && is_open(duty) && duty->watch_limit_at < deadline)
		return duty->watch_limit_at;
	return deadline;
}

static int watch_limit(struct fst_duty *duty)
{
	struct fst_progress progress;

	fst_session__enforce_limit(duty->session);
	progress = progress_of(duty);
	duty->watch_limit_at = fst_clock__now() + WATCH_LIMIT_NS;
	if (progress.limit_reached && (!progress.open_calls || duty->state == STATE_PAUSED))
		return stop(duty, STATE_SPENT);
	return 0;
}

static void mark_exempt(struct fst_duty *duty, const struct fst_usage *now)
{
	duty->exempt_mark = *now;
	for (size_t i = 0; duty->exempt && i < duty->plan->nr_contexts; i++)
		duty->exempt_calls[i] = fst_session__calls(duty->session, i);
}

static void recheck_cost(struct fst_duty *duty)
{
	struct fst_slice *slice = &duty->meter.slice;

	/* An exempt function may have a call open, which the interruption would lengthen. */
	if (duty->exempt && fst_slice__probe_share(slice) < SENSITIVE_SHARE)
		return;
	slice->drift = fst_session__recheck(duty->session, duty->meter.busiest_cpu);
	if (slice->drift > 0)
		fst_credit__spend(&duty->credit,
				  FST_RECHECK_NS + (slice->drift - 1) * slice->probe_ns);
}

static int end_burst(struct fst_duty *duty, const struct fst_usage *now)
{
	/* Calls that are still open can only be ended by stopping every function. */
	bool ends_exemptions = duty->exempt && now->open_calls;
	struct fst_usage after;
	int err;

	if (ends_exemptions)
		duty->exempt = 0;
	/* An open call would be charged for the interruption. */
	if (!now->open_calls)
		recheck_cost(duty);
	err = stop(duty, STATE_PAUSED) ?: read_usage(duty, &after);
	duty->rest_mark = *now;
	/* The hits while the probes came out are not the exempt functions'. */
	mark_exempt(duty, err ? now : &after);
	if (!err && duty->meter.has_task_clock)
		err = fst_bystanders__look(&duty->meter.bystanders, duty->session);
	return err ?: ends_exemptions ? publish_exempt(duty) : 0;
}

static bool drains_soon(struct fst_duty *duty)
{
	fst_session__drain_some(duty->session, ~duty->exempt);
	for (int i = 0; i < SHORT_DRAINS; i++) {
		usleep(SHORT_DRAIN_US);
		if (!progress_of(duty).open_calls)
			return true;
	}
	return false;
}

/* In a pause: if the exempt functions cost too much, the busiest lose their probes too. */
static int watch_exempt(struct fst_duty *duty, const struct fst_usage *now)
{
	double excess_ns = fst_credit__exempt_excess(&duty->credit, &duty->exempt_mark, now);

	if (excess_ns <= 0)
		mark_exempt(duty, now);
	if (excess_ns < FST_EXEMPT_ALLOWANCE_NS)
		return 0;
	add_gap(duty, now);
	drop_busiest(duty);
	if (duty->exempt && drains_soon(duty)) {
		struct fst_usage after;
		int err = fst_session__stop_drained(duty->session) ?: read_usage(duty, &after);

		mark_exempt(duty, err ? now : &after);
		return err ?: publish_exempt(duty);
	}
	duty->exempt = 0;
	return fst_session__stop(duty->session) ?: publish_exempt(duty);
}

static int watch_rest(struct fst_duty *duty, const struct fst_usage *now)
{
	const struct fst_usage *mark = &duty->rest_mark;
	double traps_ns = (double)(now->probe_ns - now->hooks.spent_ns) -
			  (double)(mark->probe_ns - mark->hooks.spent_ns);

	if (traps_ns < RESTING_TRAPS_NS)
		return 0;
	duty->has_traps = true;
	duty->is_resting = false;
	return fst_session__stop(duty->session);
}

static void keep_pace(struct fst_duty *duty, const struct fst_usage *now)
{
	uint32_t period = duty->pace.period;

	fst_pace__step(&duty->pace, &duty->credit, &duty->credit.last, now);
	duty->credit.pays_for_hooks = duty->pace.phase == FST_PACE_OVER;
	if (duty->pace.period != period)
		fst_session__set_period(duty->session, duty->pace.period);
}

static int keep_budget(struct fst_duty *duty)
{
	struct fst_usage now;
	int err = read_usage(duty, &now);

	if (err)
		return err;
	if (duty->state == STATE_PROBING)
		keep_pace(duty, &now);
	switch (fst_credit__step(&duty->credit, &now)) {
	case FST_CREDIT_CUT:
		return add_slice(duty, &now);
	case FST_CREDIT_DRAIN:
		return drain(duty, &now);
	case FST_CREDIT_STOP:
		return end_burst(duty, &now);
	case FST_CREDIT_START:
		return start(duty);
	case FST_CREDIT_WAIT:
	default:
		if (duty->is_resting)
			return watch_rest(duty, &now);
		return duty->state == STATE_PAUSED && duty->exempt ? watch_exempt(duty, &now) : 0;
	}
}

int fst_duty__step(struct fst_duty *duty)
{
	int err = duty->max_calls && is_open(duty) ? watch_limit(duty) : 0;

	if (err || !is_budgeting(duty) || fst_clock__now() < duty->credit.deadline)
		return err;
	return keep_budget(duty);
}

/* Without a task-clock, time in which the callers waited for a CPU passes for their own. */
static int warn_about_crowding(struct fst_duty *duty, const struct fst_run *run)
{
	double load;

	if (duty->meter.has_task_clock || !run->estimates || getloadavg(&load, 1) != 1 ||
	    load < duty->meter.nr_online_cpus)
		return 0;
	return fst_strings__add(
		&duty->warnings,
		"the machine is busy, and system-wide bursts go by wall time, so the estimates can be too low by more than their error bars; measure the callers with -p");
}

static int collect_warnings(struct fst_duty *duty, bool is_interval)
{
	struct fst_strings *warnings = &duty->warnings;
	struct fst_progress progress = progress_of(duty);
	int err = 0;

	fst_strings__exit(warnings);
	if (progress.admitted > duty->max_calls)
		err = fst_strings__add(
			warnings,
			"partial: measuring ended after %" PRIu64
			" calls, not at --max-calls %" PRIu64
			", since patches and uprobes count apart; --user-probe=uprobe ends exactly",
			progress.admitted, duty->max_calls);
	else if (progress.limit_reached)
		err = fst_strings__add(warnings,
				       "partial: measuring ended at --max-calls %" PRIu64
				       ", and later calls are not counted",
				       duty->max_calls);
	if (err || is_interval)
		return err;
	if (!duty->was_opened)
		return fst_strings__add(
			warnings,
			"nothing was measured: the run ended before --delay or --control enabled counting");
	if (!duty->bursts)
		return 0;
	return fst_pace__warn(&duty->pace, &duty->credit, warnings) ?:
		       fst_bursts__warn(duty->bursts, warnings);
}

static int read_totals(struct fst_duty *duty, struct fst_run *run)
{
	struct fst_totals *totals;
	int err = fst_session__read(duty->session, &totals);

	if (err)
		return err;
	fst_totals__delete(duty->interval_totals);
	duty->interval_totals = duty->totals;
	duty->totals = totals;
	run->totals = totals;
	run->since = run->is_interval ? duty->interval_totals : NULL;
	return 0;
}

int fst_duty__read(struct fst_duty *duty, struct fst_run *run)
{
	struct fst_usage now;
	int err = read_usage(duty, &now) ?: read_totals(duty, run);

	if (err)
		return err;
	/* How much of the CPU time came before the last call of --max-calls is not known. */
	if (duty->meter.has_task_clock && !progress_of(duty).limit_reached)
		run->times.task_clock_ns =
			duty->open_cpu_ns - (run->is_interval ? duty->interval_cpu_ns : 0);
	duty->interval_cpu_ns = duty->open_cpu_ns;
	if (duty->state == STATE_PAUSED)
		add_gap(duty, &now);
	run->warnings = &duty->warnings;
	run->has_budget = duty->bursts;
	run->explains_errors =
		duty->bursts && !run->is_interval && fst_bursts__explains_errors(duty->bursts);
	run->explains_slowdown = fst_pace__has_overrun(&duty->pace);
	if (duty->bursts)
		err = fst_bursts__estimate(duty->bursts, run);
	return err ?: collect_warnings(duty, run->is_interval) ?: warn_about_crowding(duty, run);
}
