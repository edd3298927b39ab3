/* SPDX-License-Identifier: GPL-2.0 */
/* A tracepoint as one end of a pair, with what --by and --where ask of its fields. */
#ifndef FST_KERNEL_TRACEPOINT_H
#define FST_KERNEL_TRACEPOINT_H

#include <stdbool.h>
#include <stddef.h>

#include "keys/filter.h"

struct fst_tracepoint {
	char *text; /* SYSTEM:NAME */
	const char *name;
	int id;
	bool is_dynamic; /* a kprobe or uprobe that perf probe made */
	struct fst_filter filter;
	struct fst_pattern *patterns; /* which the filter's tests refer to */
	size_t nr_patterns;
};

static inline bool fst_tracepoint__needs_fields(const struct fst_tracepoint *tracepoint)
{
	return tracepoint->filter.key.kind || tracepoint->filter.nr_tests;
}

/* Whether the text is SYSTEM:NAME of one of this kernel's tracepoints. Logs nothing. */
bool fst_tracepoint__exists(const char *text);
/* by and where are NULL for a stop, and may be for a start. Logs every error. */
int fst_tracepoint__new(const char *text, const char *by, const char *where,
			struct fst_tracepoint **tracepoint);
/* The same, from the contents of the tracepoint's format file. */
int fst_tracepoint__parse(const char *text, const char *format, const char *by, const char *where,
			  struct fst_tracepoint **tracepoint);
void fst_tracepoint__delete(struct fst_tracepoint *tracepoint);

/*
 * For an EVENT that turned out to be no function either. If its SYSTEM is a group of tracepoints,
 * visits each SYSTEM:NAME in it and returns true. A name lasts only for the visit.
 */
bool fst_tracepoint__for_each_sibling(const char *text, void (*visit)(const char *name, void *data),
				      void *data);

struct tep_event;

/* In tracepoint-filter.c. Compiles --by and --where, where given, and logs the errors. */
int fst_tracepoint__compile(struct fst_tracepoint *tracepoint, struct tep_event *format,
			    const char *by, const char *where);

#endif
