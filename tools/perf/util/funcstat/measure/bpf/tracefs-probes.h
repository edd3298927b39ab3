/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Probes that are defined through a tracefs file such as uprobe_events. They outlive a process that
 * is killed, inert, so their group is named after its owner, and later runs sweep them away.
 */
#ifndef FST_MEASURE_BPF_TRACEFS_PROBES_H
#define FST_MEASURE_BPF_TRACEFS_PROBES_H

struct fst_tracefs_probes;

/* Returns a negative errno without a message, since the caller knows the cause better. */
int fst_tracefs_probes__new(const char *file, struct fst_tracefs_probes **tracefs);
/* Removes the probes, whose perf events must have been closed. */
void fst_tracefs_probes__delete(struct fst_tracefs_probes *tracefs);

/* Adds a probe to an event. type is "p" or "r"; the text is the place and the arguments. */
__attribute__((format(printf, 4, 5))) int
fst_tracefs_probes__add(struct fst_tracefs_probes *tracefs, const char *type, const char *event,
			const char *fmt, ...);
/* The event's number, for perf_event_open(). */
int fst_tracefs_probes__id(const struct fst_tracefs_probes *tracefs, const char *event);

#endif
