/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where processes had their code at a moment that has passed. /proc cannot say once they have
 * exited or executed, so the kernel's records of mmap, fork, exec and exit are played back.
 */
#ifndef FST_CALLS_MAPPINGS_H
#define FST_CALLS_MAPPINGS_H

#include "funcstat/target/target.h"

struct fst_mappings;

/* Follows these tasks and their children; without any, every task. */
int fst_mappings__new(const pid_t *tids, size_t nr_tids, struct fst_mappings **mappings);
void fst_mappings__delete(struct fst_mappings *mappings);

/* Takes the kernel's records. Call it a few times a second. */
void fst_mappings__fetch(struct fst_mappings *mappings);
/* Plays the fetched records up to a time of CLOCK_MONOTONIC. There is no going back. */
void fst_mappings__advance(struct fst_mappings *mappings, uint64_t time);
union perf_event;
typedef void (*fst_record_visitor)(const union perf_event *event, uint64_t time, void *data);
/* Hands those records over instead, in their order, to one who keeps another account of them. */
void fst_mappings__take(struct fst_mappings *mappings, uint64_t time, fst_record_visitor visit,
			void *data);
/* A process's executable mappings, oldest first. They last until the next call of any of these. */
size_t fst_mappings__of(struct fst_mappings *mappings, pid_t pid, pid_t tid,
			const struct fst_mapping **items);

#endif
