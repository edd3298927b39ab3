/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Probes that are defined through a tracefs file such as uprobe_events. They outlive a process that
 * is killed, inert, so their group is named after its owner, and later runs sweep them away.
 */
#ifndef FST_DEFINITIONS_H
#define FST_DEFINITIONS_H

struct fst_definitions;

/* Returns a negative errno without a message, since the caller knows the cause better. */
int fst_definitions__new(const char *file, struct fst_definitions **definitions);
/* Removes the probes, whose perf events must have been closed. */
void fst_definitions__delete(struct fst_definitions *definitions);

/* Adds a probe to an event. type is "p" or "r"; the text is the place and the arguments. */
__attribute__((format(printf, 4, 5))) int fst_definitions__add(struct fst_definitions *definitions,
							       const char *type, const char *event,
							       const char *fmt, ...);
/* The event's number, for perf_event_open(). */
int fst_definitions__id(const struct fst_definitions *definitions, const char *event);

#endif
