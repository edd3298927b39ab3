/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory that the hooks write and perf reads. Any target can write anything to it, so it holds
 * no pointers, only offsets, and whoever follows one masks it first.
 */
#ifndef FST_HOOKS_ARENA_H
#define FST_HOOKS_ARENA_H

#include "keys/program.h"
#include "runtime.h"
#include "tally.h"

/* Everything is allocated in units, and is never freed. An offset of 0 is nothing. */
#define FST_ARENA_UNIT 256
/* The arena is a power of two, and then this much, which holds the largest thing. */
#define FST_ARENA_SLACK (64 << 10)

struct fst_arena {
	__u64 used;
	__u64 admitted; /* under --max-calls */
	__u64 no_memory; /* entries that were missed for that reason */
	__u64 no_thread;
	__u64 questions; /* to the doorbell, on arm64 */
	__u32 states[FST_HOOK_MAX_SLOTS] __attribute__((aligned(64)));
} __attribute__((aligned(FST_ARENA_UNIT)));

/* One quantity of a function's timed calls. */
struct fst_series {
	__u64 calls;
	__u64 raw;
	__u64 cost; /* see FST_HOOK_COST_SHIFT */
	__u64 inverted_min;
	__u64 max;
	__u64 unbucketed;
	__u32 pages[FST_NR_OCTAVES]; /* of FST_BUCKETS_PER_OCTAVE counts each */
} __attribute__((aligned(FST_ARENA_UNIT)));

/* A record's other series are in the order of enum fst_total, but for these. */
#define FST_SERIES_WALL FST_TOTAL_UNSEEN
#define FST_SERIES_CPU FST_TOTAL_OFF_CPU
/* These two have only the calls that left the CPU. */
#define FST_SERIES_RUNQUEUE FST_TOTAL_RUNQUEUE
#define FST_SERIES_SLEEP(nr_totals) (nr_totals)
#define FST_NR_SERIES(nr_totals) ((nr_totals) + 1)

/* A thread's clocks at one moment. */
struct fst_stamp {
	__u64 ticks;
	__u64 overhead;
	__u64 word;
	__u64 totals[FST_NR_TOTALS];
};

/* The first cache can lose the hooks in a short gap, and all caches in a long one. */
#define FST_SHORT_GAP_NS 8000
#define FST_SHORT_GAP_WEIGHT 4
#define FST_LONG_GAP_NS 200000
#define FST_COLD_GAP_NS (FST_SHORT_GAP_WEIGHT * FST_SHORT_GAP_NS + FST_LONG_GAP_NS)

/* One function in one thread. */
struct fst_record {
	__u32 depth;
	__u32 weight; /* how many calls the open one stands for; 0 if it is not timed */
	__u32 countdown; /* to the next timed call */
	__u32 next_weight;
	__u32 series; /* of calls that met an event; allocated by the first */
	__u32 is_paused; /* by --self */
	__u64 timed;
	__u64 last_end; /* of a timed call, in ticks */
	__u64 gaps_ns; /* between timed calls, weighted; each up to FST_COLD_GAP_NS */
	__u64 highest_entry; /* a frame address, under FST_HOOK_COUNTS */
	__u64 tallies[FST_NR_TALLIES];
	struct fst_stamp start;
	struct fst_stamp spent; /* before `start`, under --self */
	__u32 counts; /* a struct fst_call_counts for each counter of counters.h */
	__u32 is_counting; /* they have a start */
	__u64 uncounted; /* the weights of calls that found no memory for them */
	__u16 node; /* --callees: its context */
	__u16 last_callee; /* the only one of its children that can be open, or 0 */
	/* Calls that met no event: their CPU time is their wall time, and every count is 0. */
	struct fst_series quiet;
};

enum fst_record_kind {
	FST_RECORD_PENDING = 1 << 0, /* its calls are handed over to another as they end */
	FST_RECORD_UNDECIDED = 1 << 1, /* with that: --where needs their return values */
	FST_RECORD_SETTLED = 1 << 2, /* they are handed over to it */
	FST_RECORD_NO_RESULT = 1 << 3, /* with that: they had no return value */
	FST_RECORD_LEFT_OUT = 1 << 4, /* by --where */
	FST_RECORD_OVERFLOW = 1 << 5, /* of all values for which there was no room */
};

struct fst_record_key {
	__u64 values[FST_MAX_KEYS];
	__u32 held; /* FST_RECORD_UNDECIDED: a bit for each of the filter's tests */
	__u16 context;
	__u16 kind;
};

/* One function in one thread, under one key. In a run with keys, every record is one of these. */
struct fst_keyed_record {
	struct fst_record record;
	struct fst_record_key key;
	__u32 next_in_bucket;
	__u32 function; /* the context's own record; 0 in that one */
	__u32 outermost; /* in that one: the record that had the last outermost call */
	__u32 has_outermost; /* the first of its open calls is one */
	__u32 program;
	__u32 next; /* in the table's list */
};

#define FST_KEY_TABLE_BITS 11

/* A state's keyed records. The first `nr` of the list are in use, and the rest are spare. */
struct fst_key_table {
	__u32 nr;
	__u32 first;
	__u32 last; /* of those in use */
	__u32 buckets[1 << FST_KEY_TABLE_BITS];
};

struct fst_reading {
	struct fst_count count;
	__u64 cost; /* how much of the count was the hooks' doing; see FST_HOOK_COST_SHIFT */
};

/* One counter of counters.h, in one record. The sums are of weighted calls. */
struct fst_call_counts {
	struct fst_series values; /* scaled and corrected, for the histogram */
	struct fst_reading start;
	struct fst_reading spent;
	__u64 raw;
	__u64 cost;
	__u64 enabled;
	__u64 running;
	__u64 never_ran;
	__u64 failed;
};

struct fst_hook_frame {
	__u64 address;
	__u32 record;
	__u16 flags; /* the entry's, of enum fst_hook_flag */
	__u16 repeats; /* further calls that tail calls have made in it */
};

/* Frames are stacked in chunks of one unit. The first place holds this. */
struct fst_chunk_link {
	__u32 below; /* the last frame of the chunk before */
	__u32 above; /* the next chunk, if there has been one */
};

/* A call that ended without its exit, as struct dropped_call in bpf/state.h. */
struct fst_dropped_call {
	__u64 address;
	__u32 record;
	__u8 is_unwound;
	__u8 is_outermost;
};

#define FST_DROPPED_BITS 10
#define FST_DROPPED_SIZE (sizeof(struct fst_dropped_call) << FST_DROPPED_BITS)

/* A signal can interrupt a hook. The hooks in its handler use the next level's state. */
#define FST_HOOK_LEVELS 4

/* One thread, at one level. */
struct fst_hook_state {
	__u64 busy; /* the frame address of the hook that is running, or 0 */
	__u32 top; /* the innermost frame; the first chunk begins with one that never ends */
	__u32 next_level;
	__u32 dropped; /* calls, by a hash of their address; allocated by the first */
	__u32 key_table; /* likewise */
	__u64 random;
	__u64 signal_stack;
	__u64 signal_stack_size;
	__u64 hits;
	__u32 until_gauge; /* timed calls; see gauge.h */
	__u16 gauge_gap;
	__u16 gauge_has_period;
	struct fst_gauge gauge; /* its latest readings, smoothed */
	__s32 drift[FST_NR_HOOK_COSTS]; /* to add to the control's costs */
	struct fst_stamp now; /* `overhead` is all that this thread's hooks have cost */
	__u64 ledger[FST_NR_WORKS]; /* see own-work.h */
	__u64 result; /* of the calls that are returning, in a run with keys */
	__u32 records[]; /* one for each context */
};

#define FST_BASE_FRAME (~0ULL)

static inline void *fst_arena__at(struct fst_arena *arena, __u32 mask, __u32 offset)
{
	return (char *)arena + (offset & mask & ~15U);
}

static inline __u32 fst_arena__frame_below(struct fst_arena *arena, __u32 mask, __u32 frame)
{
	frame -= sizeof(struct fst_hook_frame);
	if (__builtin_expect(!!(frame % FST_ARENA_UNIT), 1))
		return frame;
	return ((struct fst_chunk_link *)fst_arena__at(arena, mask, frame))->below;
}

static inline __u64 fst_ticks_to_ns(__s64 ticks, __u64 ns_per_tick)
{
	/* Two CPUs' counters can be a few ticks apart. */
	return ticks > 0 ? (unsigned __int128)ticks * ns_per_tick >> 32 : 0;
}

static inline __u64 fst_hook_cost__take_off(__u64 raw, __u64 cost)
{
	__u64 whole = (cost + (1 << (FST_HOOK_COST_SHIFT - 1))) >> FST_HOOK_COST_SHIFT;

	return raw > whole ? raw - whole : 0;
}

/* `inside` is as in struct fst_counter_costs. */
static inline void fst_call_counts__spend(struct fst_call_counts *counts,
					  const struct fst_reading *now, __s64 inside)
{
	struct fst_count *spent = &counts->spent.count;
	const struct fst_count *start = &counts->start.count;

	spent->count += now->count.count - start->count;
	spent->enabled += now->count.enabled - start->enabled;
	spent->stopped += now->count.stopped - start->stopped;
	spent->failures |= now->count.failures - start->failures;
	counts->spent.cost += now->cost - counts->start.cost + inside;
}

struct fst_counted_call {
	__u64 raw;
	__u64 cost;
	__u64 enabled;
	__u64 running;
	__u64 value;
	__u8 has_failed;
	__u8 has_value; /* the counter ran */
};

/* As value_of() and counted_cost() in bpf/blocks.bpf.h. */
static inline struct fst_counted_call fst_reading__as_call(struct fst_reading spent)
{
	const int scale_bits = 16;
	__u64 enabled = (__s64)spent.count.enabled > 0 ? spent.count.enabled : 0;
	struct fst_counted_call call = {
		.raw = spent.count.count,
		.cost = (__s64)spent.cost > 0 ? spent.cost : 0,
		.enabled = enabled,
		.running = enabled > spent.count.stopped ? enabled - spent.count.stopped : 0,
		.has_failed = !!spent.count.failures,
	};
	__u64 scaled = call.raw;

	call.has_value = !spent.count.stopped || call.running;
	if (spent.count.stopped && call.running)
		scaled = call.raw * ((enabled << scale_bits) / call.running) >> scale_bits;
	call.value = fst_hook_cost__take_off(scaled, call.cost);
	/* The hooks add nothing to an event while it waits for its turn. */
	if (spent.count.stopped)
		call.cost = enabled ? call.cost * ((call.running << scale_bits) / enabled) >>
					      scale_bits :
				      0;
	return call;
}

_Static_assert(sizeof(struct fst_series) == FST_ARENA_UNIT, "a series is one unit");
_Static_assert(FST_BUCKETS_PER_OCTAVE * sizeof(__u64) == FST_ARENA_UNIT, "and so is a page");

#endif
