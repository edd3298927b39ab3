/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the arena, which is untrusted, and keeps what threads that have ended left in it. */
#ifndef FST_MEASURE_PATCH_RESULTS_H
#define FST_MEASURE_PATCH_RESULTS_H

#include "funcstat/measure/fold.h"
#include "funcstat/measure/patch/calibrate.h"
#include "funcstat/measure/session.h"

/* Accumulators, by identity. All zeros is none. */
struct fst_hook_book {
	void *entries; /* a tsearch() tree */
	struct fst_shard *shards;
	size_t nr_shards;
	struct fst_bucket_page *pages;
	size_t nr_pages;
	uint64_t nr_damaged; /* records that cannot be what the hooks wrote */
	uint64_t untested_calls; /* as in struct fst_totals */
};

/* What the hooks have done, without the details. */
struct fst_hook_usage {
	uint64_t hits;
	uint64_t overhead; /* see FST_HOOK_COST_SHIFT */
	uint64_t outermost;
	uint64_t timed;
};

struct fst_hook_results {
	const struct fst_session_options *options;
	const struct fst_hook_memory *memory;
	const struct fst_hook_counters *counters;
	struct fst_hook_book book;
	struct fst_hook_usage *lanes; /* these two: of the book */
	uint64_t *calls; /* for each context */
	int nr_lanes;
	uint32_t longest_period; /* of this run */
	struct fst_tsc_time stopped; /* when the hooks were; all zeros while they run */
	int err;
};

int fst_hook_results__init(struct fst_hook_results *results,
			   const struct fst_session_options *options,
			   const struct fst_hook_memory *memory,
			   const struct fst_hook_counters *counters);
void fst_hook_results__exit(struct fst_hook_results *results);

/* Ends a slot's open calls, and moves all of its results to the book. No hook may be using it. */
void fst_hook_results__retire(struct fst_hook_results *results, __u32 slot);
/* Empties the book. */
void fst_hook_results__reset(struct fst_hook_results *results);
/* The book's blocks and the live slots'. Returns the number of damaged records, or -ENOMEM. */
int64_t fst_hook_results__read(struct fst_hook_results *results, struct fst_totals *totals);

/* Of the book and the live slots. Makes no system call. */
struct fst_hook_usage fst_hook_results__usage(const struct fst_hook_results *results);
/*
 * That of the threads whose slots are in one lane. The hooks do not tell CPUs
 * apart, so there is a lane for each: threads that call at once then pass for as many CPUs.
 */
struct fst_hook_usage fst_hook_results__lane(const struct fst_hook_results *results, int lane);

/* These look at one slot, and make no system call. */
bool fst_hook_results__is_busy(const struct fst_hook_results *results, __u32 slot);
/* One context's calls, or those of them that are open. */
uint64_t fst_hook_results__calls(const struct fst_hook_results *results, __u32 slot, size_t context,
				 bool only_open);

static inline __u32 fst_hook_results__last_slot(const struct fst_hook_results *results)
{
	__u32 last = results->memory->published->last_slot;

	return last < FST_HOOK_MAX_SLOTS ? last : FST_HOOK_MAX_SLOTS - 1;
}

#define fst_hook_results__for_each_slot(results, slot) \
	for (__u32 slot = 1; slot <= fst_hook_results__last_slot(results); slot++)

#endif
