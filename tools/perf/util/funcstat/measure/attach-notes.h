/* SPDX-License-Identifier: GPL-2.0 */
/* What an engine learns about a plan only as it attaches. The plan itself is never changed. */
#ifndef FST_MEASURE_ATTACH_NOTES_H
#define FST_MEASURE_ATTACH_NOTES_H

#include "funcstat/base/text.h"

/* A set of these has a bit for each. */
enum fst_probe_kind {
	FST_KIND_PATCH,
	FST_KIND_UPROBE,
	FST_KIND_FENTRY,
	FST_KIND_KPROBE,
	FST_KIND_TRACEPOINT,
	FST_KIND_SIMULATED,
	FST_NR_PROBE_KINDS,
};

/* One reason for uprobes, and the functions or processes that it holds for. */
struct fst_cause {
	char *reason;
	struct fst_strings names;
};

struct fst_causes {
	struct fst_cause *items;
	size_t nr;
};

int fst_causes__add(struct fst_causes *causes, const char *reason, const char *name);
void fst_causes__exit(struct fst_causes *causes);

struct fst_context_notes {
	size_t context;
	bool refused; /* it could not be probed, and so has no block */
	unsigned int kinds; /* of a kernel function's probes */
	struct fst_strings warnings;
};

/* All zeros is none. */
struct fst_attach_notes {
	struct fst_context_notes *contexts; /* only those that have any */
	size_t nr_contexts;
	struct fst_strings left_out; /* "NAME: reason", like the plan's */
	struct fst_causes unpatched; /* processes that refused patches; reads on from "because " */
	unsigned int tick_ns; /* of the clock that patches read, rounded; or 0 */
	bool walks_from_signals; /* a patched process may walk its stack in a signal handler */
};

/* Gives empty notes for a context that has none. */
const struct fst_context_notes *fst_attach_notes__find(const struct fst_attach_notes *notes,
						       size_t context);
/* The same, to write to until the next call. Returns NULL without memory. */
struct fst_context_notes *fst_attach_notes__edit(struct fst_attach_notes *notes, size_t context);
int fst_attach_notes__add_all(struct fst_attach_notes *notes, const struct fst_attach_notes *from);
void fst_attach_notes__exit(struct fst_attach_notes *notes);

#endif
