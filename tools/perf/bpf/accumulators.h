/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that an engine adds calls to: blocks, their sums, and histogram pages. */
#ifndef FST_BPF_ACCUMULATORS_H
#define FST_BPF_ACCUMULATORS_H

#include "funcstat/limits.h"
#include "tally.h"
#include "waits/waits.h"

#define FST_CACHE_LINE 64
#define FST_KEY_PIECE_SIZE 32

enum fst_key_kind {
	FST_KEY_NONE,
	FST_KEY_UNSIGNED,
	FST_KEY_SIGNED,
	FST_KEY_TEXT,
	FST_KEY_NO_ROOM, /* a text that could not be kept: its calls go to the overflow block */
	FST_KEY_VALUES, /* of a struct fst_key_program, which says what they are */
	/* Only in an identity. */
	FST_KEY_HEX,
	FST_KEY_LOG2,
	FST_KEY_SIGNED_LOG2,
};

/*
 * A value of --by. Every unused byte must be zero. A long text has only its last piece here. All
 * that comes before is a key too, which is kept once in the prefixes map and known by its number.
 */
struct fst_block_key {
	__u32 kind;
	union {
		__u32 prefix; /* or 0 */
		__u32 missing; /* a bit for each of the values */
	};
	union {
		__u64 number;
		__u64 values[FST_MAX_KEYS]; /* a string is the number of a prefix, or 0 for NULL */
		char text[FST_KEY_PIECE_SIZE];
	};
};

struct fst_block_id {
	__u16 context;
	__u16 cgroup; /* its index plus 1, or 0 */
	__u32 cpu;
	__u32 tid;
	__u32 layout; /* of the process, where a key is an address in its code */
	struct fst_block_key key;
};

/* How long a program needs to displace the probes from the first caches and predictors, and from all. */
#define FST_NEAR_GAP_NS 8000
#define FST_FAR_GAP_NS 200000

/* What can make the probes in some calls cost more than they did in calibration. */
struct fst_doubt {
	__u64 cold_ns; /* see doubt.bpf.h; under patches, the gaps of note_gap() */
	__u64 tasks; /* that the kernel may have searched through, to find that a hit is a target's */
	__u64 hits; /* inside calls; in a block, without each call's own entry */
	/* With hardware events: the program's own time before each hit, up to these two limits. */
	__u64 near_gaps_ns;
	__u64 far_gaps_ns;
};

/* Context c has blocks c * nr_shards and up. Those with a key, thread or cgroup come after all. */
struct fst_accumulator {
	__u64 tallies[FST_NR_TALLIES];
	struct fst_doubt doubt;
	struct fst_waits waits; /* whether or not they are among the events */
	struct fst_block_id id; /* of a keyed block */
	char comm[16];
	__u64 made_at; /* with a layout: when, and by which thread */
	__u32 maker;
} __attribute__((aligned(FST_CACHE_LINE)));

/* Event e of block b is at b * nr_events + e. */
struct fst_accumulator_sums {
	__u64 raw;
	__s64 cost; /* in the engine's own unit; only what was counted, as for `raw` */
	__u64 zeros; /* the first bucket, kept here because most events are mostly 0 */
	__u64 inverted_min; /* of values above 0 */
	__u64 max;
	__u64 enabled;
	__u64 running;
	__u64 failed;
	__u64 unbucketed;
	__u32 pages[FST_NR_OCTAVES]; /* page 0 is never used, and means none yet */
};

/* The buckets of one octave. Pages are handed out on first use, since most octaves stay empty. */
struct fst_bucket_page {
	__u64 buckets[FST_BUCKETS_PER_OCTAVE];
};

_Static_assert(sizeof(struct fst_accumulator_sums) % FST_CACHE_LINE == 0, "CPUs would share lines");
_Static_assert(sizeof(struct fst_block_id) == 56, "a hash key must have no padding");

static inline int fst_accumulator__is_empty(const volatile struct fst_accumulator *block)
{
	return !block->tallies[FST_CALLS] && !block->tallies[FST_STOPS_UNMATCHED];
}

/* Entries that have no end yet. */
static inline __u64 fst_accumulator__open_calls(const volatile struct fst_accumulator *block)
{
	__u64 ended = 0;

	/* The ends are read first, so that a call that comes and goes meanwhile cannot make it -1. */
	for (int end = FST_CALLS_RETURNED; end <= FST_LAST_LOSS; end++)
		ended += block->tallies[end];
	return block->tallies[FST_CALLS] - ended;
}

#endif
