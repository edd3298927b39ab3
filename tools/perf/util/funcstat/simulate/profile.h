/* SPDX-License-Identifier: GPL-2.0 */
/* One of callgrind's dumps: who called whom, and what that cost. */
#ifndef FST_SIMULATE_PROFILE_H
#define FST_SIMULATE_PROFILE_H

#include <stdio.h>

#include "funcstat/elf/object.h"

/* callgrind's events, under its names. */
enum fst_simulated {
	FST_SIM_IR,
	FST_SIM_DR,
	FST_SIM_DW,
	FST_SIM_I1MR,
	FST_SIM_D1MR,
	FST_SIM_D1MW,
	FST_SIM_ILMR,
	FST_SIM_DLMR,
	FST_SIM_DLMW,
	FST_SIM_BC,
	FST_SIM_BCM,
	FST_SIM_BI,
	FST_SIM_BIM,
	FST_NR_SIMULATED,
};

/* For sets of them. */
#define FST_SIM(name) (1u << FST_SIM_##name)
#define FST_SIM_BRANCHES (FST_SIM(BC) | FST_SIM(BCM) | FST_SIM(BI) | FST_SIM(BIM))

/* callgrind has a node for a function's outermost calls, and another for those inside them. */
struct fst_arc_end {
	size_t node;
	struct fst_object *object; /* NULL if it is not known */
	uint64_t address;
};

/* To callgrind, a jump to a symbol or into another file is a call too. */
struct fst_arc {
	struct fst_arc_end from;
	struct fst_arc_end to;
	bool is_nested; /* in another call of the callee */
	uint64_t calls; /* 0 if there is only one that began before this dump */
	uint64_t costs[FST_NR_SIMULATED]; /* with those of all that the callee calls */
};

struct fst_profile {
	struct fst_arc *arcs;
	size_t nr_arcs;
	size_t nr_nodes;
};

struct fst_profile_client {
	/* Returns NULL for a file that it cannot open. */
	struct fst_object *(*open)(const char *path, void *data);
	/* How often an instruction ran. One may come several times. May be NULL. */
	void (*ran)(struct fst_object *object, uint64_t address, uint64_t times, void *data);
	void *data;
};

/* Logs nothing. -ENODATA if the dump is not whole. The caller frees `arcs`, after a failure too. */
int fst_profile__read(struct fst_profile *profile, FILE *in,
		      const struct fst_profile_client *client);

#endif
