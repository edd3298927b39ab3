/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session's probes in user code: which of the plan's sites are in, and in which processes. The
 * guard thread changes that too, so once it runs, all of this is under its lock.
 */
#ifndef FST_MEASURE_BPF_USER_PROBES_H
#define FST_MEASURE_BPF_USER_PROBES_H

#include "funcstat/measure/bpf/tasks.h"

/* All zeros is none, which every function accepts. */
struct fst_user_probes {
	struct fst_bpf *bpf;
	struct fst_uprobes *uprobes;
	bool is_started;
	bool was_redefined; /* which loses calibration's probes */
	bool has_fallback; /* the sites of patched functions are defined */
	bool *is_dropped; /* by site */
	uint16_t *events; /* by tail group, the group whose event has its sites; 0 before that */
	size_t nr_events;
	struct fst_pids translators;
};

/* Defines the sites that are in no tail group. */
int fst_user_probes__init(struct fst_user_probes *probes, struct fst_bpf *bpf);
int fst_user_probes__attach(struct fst_user_probes *probes, pid_t holder);
void fst_user_probes__exit(struct fst_user_probes *probes);

int fst_user_probes__start(struct fst_user_probes *probes);
/* Places the sites that have been appended to the plan, from this one on. */
int fst_user_probes__add(struct fst_user_probes *probes, size_t first);
/* Takes out what only these contexts need. */
void fst_user_probes__stop(struct fst_user_probes *probes, uint64_t contexts);

/* Either sets the group's state, for the threads that wait for it. */
int fst_user_probes__arm_group(struct fst_user_probes *probes, unsigned int group);
void fst_user_probes__disarm_if_idle(struct fst_user_probes *probes, unsigned int group);

/* Gives a process the sites of the patched functions. */
int fst_user_probes__fall_back(struct fst_user_probes *probes, pid_t pid);
/* For a task that FST_ALERT_BORN names. */
int fst_user_probes__arm_new_task(struct fst_user_probes *probes, pid_t tid);
/* Keeps the probes out of a process and its descendants. Only if the probes are scoped. */
int fst_user_probes__leave_process(struct fst_user_probes *probes, pid_t pid);
/* Removes a file's probes for good, or with NULL all. Open calls end as unfinished. */
int fst_user_probes__leave_file(struct fst_user_probes *probes, const struct fst_object *object);

#endif
