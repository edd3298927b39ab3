/* SPDX-License-Identifier: GPL-2.0 */
/* What is counted about calls besides their cost, and the buckets of the histograms. */
#ifndef FST_TALLY_H
#define FST_TALLY_H

#include <linux/types.h>

/* Each entry is in FST_CALLS and, once it is over, in exactly one end. */
enum fst_tally {
	FST_CALLS,
	FST_CALLS_OUTERMOST,
	/* Ends. */
	FST_CALLS_RETURNED,
	FST_CALLS_UNWOUND,
	FST_CALLS_UNFINISHED,
	FST_LOST_NO_EXIT, /* its frame was gone, and no exit or landing had been seen */
	FST_LOST_RETURN_PROBE, /* the kernel had no return probe left for it */
	FST_LOST_NO_MEMORY, /* a BPF map was full, or an allocation failed */
	FST_LOST_MISSED_SWITCH, /* the switch hook missed the thread, so other tasks' counts mixed in */
	/* Not ends. */
	FST_CALLS_CUT, /* returned, by a tail call that was not followed */
	FST_CALLS_MIXED, /* returned after an unknown stack switch: their costs are mixed or missing */
	FST_CALLS_MAYBE_NESTED, /* counted at the entry alone, and perhaps not outermost */
	FST_STOPS_UNMATCHED, /* a pair's stops without a start */
	FST_NR_TALLIES,
};

#define FST_FIRST_LOSS FST_LOST_NO_EXIT
#define FST_LAST_LOSS FST_LOST_MISSED_SWITCH

/*
 * Values under 64 have a bucket each. Above that, each power of two has 32, so the middle of a
 * bucket is within 1.6% of all that it holds. The last bucket also takes whatever is larger.
 */
#define FST_BUCKET_BITS 5
#define FST_BUCKETS_PER_OCTAVE (1 << FST_BUCKET_BITS)
#define FST_NR_OCTAVES 46
#define FST_NR_BUCKETS (FST_NR_OCTAVES * FST_BUCKETS_PER_OCTAVE)

/* The least value of a bucket. */
static inline __u64 fst_bucket__low(__u32 bucket)
{
	__u32 octave = bucket >> FST_BUCKET_BITS;
	__u64 step = bucket & (FST_BUCKETS_PER_OCTAVE - 1);

	return octave ? (FST_BUCKETS_PER_OCTAVE + step) << (octave - 1) : step;
}

/* Without branches, each of which would double the verifier's work. */
static inline __u32 fst_bucket__of(__u64 value)
{
	__u64 rest = value >> FST_BUCKET_BITS;
	__u64 octave, bucket;

	rest |= rest >> 1;
	rest |= rest >> 2;
	rest |= rest >> 4;
	rest |= rest >> 8;
	rest |= rest >> 16;
	rest |= rest >> 32;
	octave = __builtin_popcountll(rest);
	bucket = (octave << FST_BUCKET_BITS) +
		 ((value >> (octave - (rest & 1))) & (FST_BUCKETS_PER_OCTAVE - 1));
	return bucket < FST_NR_BUCKETS ? bucket : FST_NR_BUCKETS - 1;
}

#endif
