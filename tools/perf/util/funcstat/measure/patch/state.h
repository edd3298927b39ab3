/* SPDX-License-Identifier: GPL-2.0 */
/* The state of the patch engine, which engine.c, inspect.c and warnings.c share. */
#ifndef FST_MEASURE_PATCH_STATE_H
#define FST_MEASURE_PATCH_STATE_H

#include "funcstat/measure/engine.h"
#include "funcstat/measure/bpf/gates.h"
#include "funcstat/measure/patch/calibrate.h"
#include "funcstat/measure/patch/inject/helper.h"
#include "funcstat/measure/patch/publisher.h"
#include "funcstat/measure/patch/results.h"

struct patch_engine {
	struct fst_engine base; /* first */
	const struct fst_session_options *options;
	struct fst_gates *gates;
	struct fst_hook_memory memory;
	struct fst_publisher publisher;
	struct fst_hook_counters counters;
	struct fst_tsc_time opened; /* the clock's rate is measured from here */
	struct fst_hook_costs costs;
	struct fst_helper helper;
	struct ring_buffer *ended;
	pthread_t reaper;
	int reaper_fd; /* ends that thread; 0 if there is none */

	/* The rest is under the lock, as is `ended`. */
	pthread_mutex_t lock;
	struct fst_hook_results results;
	uint64_t draining;
	bool is_resting; /* stopped, but with the gates in */
	uint64_t nr_missed; /* processes */
	uint64_t held_in_calls_ns;
	uint64_t gate_time_ns;
	struct fst_strings warnings;
	struct fst_attach_notes notes;
};

static inline void lock(struct patch_engine *engine)
{
	pthread_mutex_lock(&engine->lock);
}

static inline void unlock(struct patch_engine *engine)
{
	pthread_mutex_unlock(&engine->lock);
}

static inline uint64_t open_calls(const struct patch_engine *engine, __u32 slot, uint64_t contexts)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < engine->options->plan->nr_contexts; i++) {
		if (contexts == FST_ALL_CONTEXTS || (i < 64 && contexts >> i & 1))
			calls += fst_hook_results__calls(&engine->results, slot, i, true);
	}
	return calls;
}

/* inspect.c: an fst_inspector, whose data is the engine. */
bool fst_patch_engine__inspect(void *data, const struct fst_gate *gate);
/* warnings.c: adds the misses and the warnings to the totals. Needs the lock. */
int fst_patch_engine__warn(const struct patch_engine *engine, uint64_t nr_damaged,
			   struct fst_totals *totals);

#endif
