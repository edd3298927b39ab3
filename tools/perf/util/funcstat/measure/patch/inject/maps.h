/* SPDX-License-Identifier: GPL-2.0 */
/* A process's address space. Nothing here logs. */
#ifndef FST_MEASURE_PATCH_MAPS_H
#define FST_MEASURE_PATCH_MAPS_H

#include "funcstat/plan/patch/patch.h"

static inline uint64_t fst_page__round_up(uint64_t size)
{
	return (size + FST_PAGE_SIZE - 1) & -(uint64_t)FST_PAGE_SIZE;
}

/* By address. */
struct fst_maps {
	struct fst_mapping *items;
	size_t nr;
};

/* Replaces what it held. */
int fst_maps__read(struct fst_maps *maps, pid_t tid);
/* Notes a new anonymous mapping, which is faster than reading them all again. */
int fst_maps__add(struct fst_maps *maps, uint64_t start, uint64_t size);
void fst_maps__exit(struct fst_maps *maps);
const struct fst_mapping *fst_maps__find(const struct fst_maps *maps, uint64_t address);
/* The highest free place of that size below an address, or 0. Above it, the heap may want to grow. */
uint64_t fst_maps__room_below(const struct fst_maps *maps, uint64_t address, uint64_t size);
/* The lowest above it, or 0. */
uint64_t fst_maps__room_above(const struct fst_maps *maps, uint64_t address, uint64_t size);
/* Whether it is private, executable and of that file. */
bool fst_mapping__is_code_of(const struct fst_mapping *mapping, pid_t tid,
			     const struct fst_object *object);

#endif
