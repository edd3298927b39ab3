/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel puts breakpoints in every private mapping of a probed file, also one that is only for
 * reading. *:NAME is meant for builds, whose tools copy the programs, so it notices such readers.
 */
#ifndef FST_FOLLOW_READERS_H
#define FST_FOLLOW_READERS_H

#include "funcstat/follow/maps.h"
#include "funcstat/plan/plan.h"

struct fst_readers {
	const struct fst_plan *plan;
	bool has_probes;
	struct fst_sighting *items;
	size_t nr;
};

/* The watch must have the records of data. Call this before more files get probes. */
int fst_readers__read(struct fst_readers *readers, struct fst_map_watch *watch, bool has_probes);
int fst_readers__warn(const struct fst_readers *readers, struct fst_strings *warnings);
void fst_readers__exit(struct fst_readers *readers);

#endif
