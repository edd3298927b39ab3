/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the uprobes at which a thread is held while perf looks at code that is new to its process. */
#ifndef FST_PLAN_GATES_H
#define FST_PLAN_GATES_H

#include "funcstat/plan/uprobe/placer.h"

struct fst_gate_site {
	struct fst_cursor at;
	uint16_t flags; /* enum fst_site_flag */
};

struct fst_gate_sites {
	struct fst_gate_site *items;
	size_t nr;
};

/* On the first or second instruction there, since the first may be endbr64. Else -ENOEXEC. */
int fst_gate_sites__add_start(struct fst_gate_sites *gates, struct fst_image *image,
			      uint64_t address, uint16_t flags);
/* In the object's loader, if it has one. -ENOEXEC, with the placer's refusal, if there is no place. */
int fst_gate_sites__add_loader_of(struct fst_gate_sites *gates, struct fst_placer *placer,
				  struct fst_object *object);
int fst_gate_sites__place(const struct fst_gate_sites *gates, struct fst_placer *placer);
uint64_t fst_object__entry_point(struct fst_object *object);

/* For *:NAME: in every loader and C library that the resolver knows, and in the system's own. */
int fst_placer__place_file_gates(struct fst_placer *placer);
/* Whether the file is one of those. */
bool fst_object__needs_file_gates(struct fst_object *object);

#endif
