/* SPDX-License-Identifier: GPL-2.0 */
/* Where the BPF code gets an event's count. */
#ifndef FST_SOURCE_H
#define FST_SOURCE_H

/* All but counters come from one clock read and the switch hook, at almost no cost. */
enum fst_source {
	FST_SOURCE_NONE,
	FST_SOURCE_WALL_TIME,
	FST_SOURCE_CPU_TIME,
	FST_SOURCE_SWITCHES,
	FST_SOURCE_MIGRATIONS,
	FST_SOURCE_SLEEP_TIME,
	FST_SOURCE_RUNQUEUE_TIME,
	FST_SOURCE_COUNTER,
};

static inline int fst_source__is_time(enum fst_source source)
{
	return source == FST_SOURCE_WALL_TIME || source == FST_SOURCE_CPU_TIME;
}

/* These count nanoseconds too, but the probes add none, so they lack FST_TRAIT_TIME. */
static inline int fst_source__is_wait(enum fst_source source)
{
	return source == FST_SOURCE_SLEEP_TIME || source == FST_SOURCE_RUNQUEUE_TIME;
}

/* What the correction for the probes must know about an event. */
enum fst_trait {
	FST_TRAIT_TIME = 1 << 0, /* counts nanoseconds */
	FST_TRAIT_USER_INSTRUCTIONS = 1 << 1, /* counts instructions, those of user mode included */
	FST_TRAIT_USER_BRANCHES = 1 << 2, /* the same for branches */
	FST_TRAIT_USER_FAULTS = 1 << 3, /* counts minor faults, those of user mode included */
	FST_TRAIT_MULTIPLEXED = 1 << 4, /* needs a hardware counter, so may not always run */
	/* The probes add more of these when they run cold. */
	FST_TRAIT_CYCLES = 1 << 5, /* in step with their time */
	FST_TRAIT_MISSES = 1 << 6, /* by an amount that only cold calibration shows */
	FST_TRAIT_CACHES = 1 << 7, /* with that: the data caches matter, not just the predictors */
};

#endif
