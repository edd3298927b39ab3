/* SPDX-License-Identifier: GPL-2.0 */
/* --simulate takes the place of the plan and measure stages: from callgrind's dumps, to totals. */
#ifndef FST_SIMULATE_SIMULATION_H
#define FST_SIMULATE_SIMULATION_H

#include "funcstat/measure/totals.h"
#include "funcstat/plan/plan.h"
#include "funcstat/simulate/profile.h"
#include "funcstat/simulate/valgrind.h"

/* Fill in the first three, and zero the rest. */
struct fst_simulation {
	struct fst_resolver *resolver;
	unsigned int events[FST_MAX_EVENTS]; /* each is the sum of a set of FST_SIM() */
	size_t nr_events;

	struct fst_plan plan; /* has only contexts, one for each function, and what was left out */
	struct fst_body_entry *entries; /* by object and address */
	size_t nr_entries;
	struct fst_image **images;
	size_t nr_images;
};

/* Where calls of a function begin. */
struct fst_body_entry {
	struct fst_object *object;
	struct fst_range range;
	size_t context;
	bool is_part;
};

/* Takes the resolver's selection, or reports why a function cannot be simulated. */
int fst_simulation__plan(struct fst_simulation *simulation);
/*
 * After fst_valgrind__finish(). `command` is the first process, whose dump must be whole. The caller
 * deletes the totals, after a failure too.
 */
int fst_simulation__count(struct fst_simulation *simulation, const struct fst_valgrind *valgrind,
			  pid_t command, struct fst_totals **totals);
void fst_simulation__exit(struct fst_simulation *simulation);

/* The rest is for this folder. */

/* NULL if there is none. */
const struct fst_body_entry *fst_simulation__entry(const struct fst_simulation *simulation,
						   struct fst_object *object, uint64_t address);
/* Whether the arc leaves by a jump, within the code that it enters. */
bool fst_simulation__is_loop(struct fst_simulation *simulation, const struct fst_body_entry *entry,
			     const struct fst_arc *arc);
/* Whether the first instruction can run more than once in a call. */
bool fst_simulation__loops_at_entry(struct fst_simulation *simulation,
				    const struct fst_body_entry *entry);
/* Whether any function is an IFUNC, whose resolver sees Valgrind's CPU and not this one. */
bool fst_simulation__has_ifuncs(const struct fst_simulation *simulation);
/* Adds the entries that calls of those were bound to. */
int fst_simulation__bind_ifuncs(struct fst_simulation *simulation,
				const struct fst_profile *profile, struct fst_attach_notes *notes);

#endif
