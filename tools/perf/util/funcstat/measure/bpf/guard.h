/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread that changes the user probes while the targets run, whatever the main thread is doing. It
 * arms tail groups, serves gates, and takes the probes away from translators and from files that are overwritten.
 */
#ifndef FST_MEASURE_BPF_GUARD_H
#define FST_MEASURE_BPF_GUARD_H

#include "funcstat/measure/bpf/gates.h"

struct fst_guard;

/* Refuses if probes that are not scoped would reach a translator that is running already. */
int fst_guard__new(struct fst_bpf *bpf, struct fst_user_probes *probes, struct fst_guard **guard);
void fst_guard__delete(struct fst_guard *guard);
struct fst_gates *fst_guard__gates(struct fst_guard *guard);

/* For any use of the user probes, and any change to switches.active. */
void fst_guard__lock(struct fst_guard *guard);
void fst_guard__unlock(struct fst_guard *guard);
/* These two need the lock. The first watches a late plan's files for writers too. */
int fst_guard__watch_files(struct fst_guard *guard, const struct fst_plan *plan);
bool fst_guard__has_let_go(const struct fst_guard *guard, const struct fst_object *object);

/* Has the thread call a function, under the lock, every FST_OVERHEAD_PERIOD_MS. NULL ends that. */
void fst_guard__set_timer(struct fst_guard *guard, void (*tick)(void *data), void *data);
/* Between runs. Probes that are gone for good are still reported. */
void fst_guard__reset(struct fst_guard *guard);
/* Warns of what the probes have lost, and of targets that they may have killed. */
int fst_guard__add_warnings(struct fst_guard *guard, struct fst_totals *totals);

#endif
