/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Measures a plan, with one or more engines. A session goes: new (load and calibrate), follow (the
 * targets), start and stop as often as wanted, read at any time, delete.
 */
#ifndef FST_SESSION_H
#define FST_SESSION_H

#include <sys/types.h>

#include "bpf-pmu.h"
#include "funcstat/measure/event.h"
#include "funcstat/measure/totals.h"
#include "funcstat/plan/plan.h"

enum fst_split {
	FST_SPLIT_NONE,
	FST_SPLIT_CPU,
	FST_SPLIT_THREAD,
};

enum fst_kernel_probe {
	FST_KERNEL_PROBE_AUTO,
	FST_KERNEL_PROBE_FENTRY,
	FST_KERNEL_PROBE_KPROBE,
};

struct fst_cgroup {
	const char *name;
	uint64_t id; /* in the hierarchy that has the perf_event controller */
	bool is_unified; /* that is cgroup2 */
};

/* With either of the first two, the events must include wall time. See bpf/call-reader.h. */
struct fst_single_options {
	bool stream;
	unsigned int nr_slowest;
	unsigned int rank_event; /* the index of the event that those have the most of */
	uint64_t min_duration_ns;
};

struct fst_caller_names;

/* All that this points to must outlive the session. */
struct fst_session_options {
	const struct fst_plan *plan;
	const struct fst_event *events;
	size_t nr_events;
	struct bpf_pmu *pmu; /* NULL if no event is a counter */

	bool system_wide; /* every task is a target, within cpus and cgroups */
	const int *cpus; /* only calls that begin on these; NULL for all */
	size_t nr_cpus;
	const struct fst_cgroup
		*cgroups; /* only calls that begin in these, with a block for each */
	size_t nr_cgroups;
	bool is_command; /* the targets descend from perf */
	bool inherit; /* new threads and children of targets are targets */

	enum fst_split split;
	enum fst_kernel_probe kernel_probe;
	bool raw; /* leave the probes' cost in */
	bool self; /* leave out measured functions that are called inside */
	bool has_exempt; /* functions' probes can come out apart, for fst_session__drain_some() */
	bool has_budget; /* for fst_session__recheck() */
	bool keeps_calls_exact; /* patches are never taken out for the budget */
	bool filters_samples; /* for bpf/sampling.h */
	uint64_t max_calls; /* let no more outermost calls begin than this; 0 for no limit */
	struct fst_single_options single;
	/* For --by caller, as fst_caller_names__key(). Without it, callers in user code are addresses. */
	struct fst_key (*name_caller)(struct fst_caller_names *names, pid_t tid, uint64_t time,
				      uint64_t address);
	struct fst_caller_names *caller_names;
};

struct fst_session;
struct fst_task_clock;

int fst_session__new(const struct fst_session_options *options, struct fst_session **session);
/* Removes every probe. */
void fst_session__delete(struct fst_session *session);

enum fst_follow {
	FST_FOLLOW_FROM_EXEC, /* a child that is waiting to execute the command */
	FST_FOLLOW_PROCESS,
	FST_FOLLOW_THREAD,
};

/* The tasks that are measured. There are none in a run that measures the whole system. */
struct fst_tasks {
	const pid_t *pids;
	size_t nr;
	enum fst_follow how;
};

int fst_session__follow(struct fst_session *session, pid_t pid, enum fst_follow how);

/* Places the probes in the targets, those born since the last stop included, and counts. */
int fst_session__start(struct fst_session *session);
/* Lets no new outermost call begin, while open ones run on to their ends. */
void fst_session__drain(struct fst_session *session);
/* Ends open calls as unfinished, and takes the probes out of the targets. */
int fst_session__stop(struct fst_session *session);
/* The same two for a set of user functions. The second is only for when none has an open call. */
void fst_session__drain_some(struct fst_session *session, uint64_t contexts);
int fst_session__stop_drained(struct fst_session *session);
/* Makes no system call. */
uint64_t fst_session__calls(struct fst_session *session, size_t context);

/*
 * Warns on standard error as soon as the probes take over a fifth of the clock's time; without a
 * clock, of the busy time of all CPUs. The clock must last until the second call.
 */
void fst_session__watch_overhead(struct fst_session *session, const struct fst_task_clock *clock);
void fst_session__unwatch_overhead(struct fst_session *session);

/* The running totals of an engine that counts every call, and can time just some. */
struct fst_sampling_costs {
	uint64_t spent_ns;
	uint64_t counting_ns; /* what it would have spent had it timed no call */
	uint64_t timing_ns; /* what timing every call would have added to that */
};

/* Has such engines time one call in `period`, at random. Until a reset it must not return to 1. */
void fst_session__set_period(struct fst_session *session, uint32_t period);
/*
 * After a drain, stops those engines alone. Other probes stay in, so new processes are still
 * patched, and the next start is cheap.
 */
void fst_session__rest(struct fst_session *session);
/* Each engine knows only its own calls. This drains all once they have max_calls between them. */
void fst_session__enforce_limit(struct fst_session *session);

struct fst_progress {
	uint64_t open_calls; /* if only some functions are drained, theirs */
	uint64_t probe_time_ns;
	double probe_time_error; /* its half-width, as a part of it */
	uint64_t held_ns; /* the part of it that was spent waiting at tail calls */
	uint64_t stray_ns; /* besides it: of uprobes while they were going in or coming out */
	struct fst_sampling_costs hooks;
	uint64_t admitted; /* the calls that have begun, under max_calls */
	bool limit_reached; /* max_calls have begun, and no more will */
};

/* Makes no system call. */
void fst_session__progress(struct fst_session *session, struct fst_progress *progress);
int fst_session__nr_cpus(const struct fst_session *session);
/* One CPU's part of probe_time_ns. Makes no system call. */
uint64_t fst_session__cpu_probe_time(struct fst_session *session, int cpu);
/*
 * The most target threads that have lived at once since the last call. Each has room for one call of
 * a function at a time, unless calls have been suspended with their stacks; then this gives 0.
 */
unsigned int fst_session__take_most_threads(struct fst_session *session);
/* Appends the target threads that have never begun a call; none where that cannot be told. */
int fst_session__list_idle(struct fst_session *session, pid_t **tids, size_t *nr);
#define FST_RECHECK_NS 150000
/*
 * How many times its calibrated cost a probe has on a CPU just now, or 0 if that is not known. It
 * takes that CPU for about FST_RECHECK_NS. Only while started, and after a drain.
 */
double fst_session__recheck(struct fst_session *session, int cpu);
/* Call a few times a second: replaces counters that CPU hotplug has stopped. */
int fst_session__maintain(struct fst_session *session);
/* A call that is still open is in FST_CALLS, but in no end and no sum. */
int fst_session__read(struct fst_session *session, struct fst_totals **totals);
/* Sets all totals to zero, for another run. Only while stopped. */
void fst_session__reset(struct fst_session *session);

#endif
