/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The engine's part in *:NAME. The guard passes each thread that reaches a gate on to perf's main
 * thread, which plans the file, has it probed here, and lets the thread go.
 */
#ifndef FST_MEASURE_BPF_LATE_H
#define FST_MEASURE_BPF_LATE_H

#include "funcstat/measure/session.h"
#include "funcstat/measure/bpf/object.h"

/* Readable while a thread waits. */
int fst_late__fd(struct fst_session *session);
/* Takes the next FST_ALERT_GATE, if there is one. Each needs a release. */
bool fst_late__next(struct fst_session *session, struct fst_alert *alert);
/* Returns whether the thread was still held. */
bool fst_late__release(struct fst_session *session, const struct fst_alert *alert);
/* While perf is busy, and alive, threads wait for longer than the usual second. */
void fst_late__set_busy(struct fst_session *session, bool is_busy);

/*
 * Appends a plan to the session's own, as fst_plan__append() does, and probes it. Returns -ESTALE if
 * one of its files has been written to since it was opened.
 */
int fst_late__add(struct fst_session *session, struct fst_plan *plan, struct fst_plan *late);
/* Whether the file's probes have been removed for good, because it was overwritten. */
bool fst_late__has_left(struct fst_session *session, const struct fst_object *object);

#endif
