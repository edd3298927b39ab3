/* SPDX-License-Identifier: GPL-2.0 */
/* Which calls a block holds. Every stage from the engines to the report tells blocks apart by this. */
#ifndef FST_MEASURE_IDENTITY_H
#define FST_MEASURE_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "accumulators.h"
#include "funcstat/limits.h"

#define FST_KEY_CUT_MARK "..."
#define FST_KEY_TEXT_SIZE (FST_MAX_KEY_LENGTH + sizeof(FST_KEY_CUT_MARK))

/* A value of --by. */
struct fst_key {
	enum fst_key_kind kind;
	union {
		uint64_t number;
		const char *text; /* lasts as long as perf does */
	};
};

/* Keeps one copy of each text. One past FST_MAX_KEY_LENGTH is cut, and marked. */
struct fst_key fst_key__of_text(const char *text, size_t length);
bool fst_key__is_cut(const struct fst_key *key);

/* Copy it by assignment: it owns nothing. */
struct fst_identity {
	size_t context; /* in the plan */
	const char *cgroup; /* the name in the session's options, or NULL */
	struct fst_key keys[FST_MAX_KEYS]; /* the values of --by; unused ones are FST_KEY_NONE */
	int cpu; /* where the calls began, when split by CPU; else -1 */
	int tid; /* when split by thread; else -1 */
	char comm[16]; /* that thread's name, which is not compared */
	bool overflow; /* holds all keys, cgroups or threads that came after the last free block */
};

/*
 * The order of the report: by context, with its overflow last, then by cgroup, keys, CPU and thread.
 * For qsort(), bsearch() and tsearch(), on identities or on structures that begin with one.
 */
int fst_identity__compare(const void *left, const void *right);

static inline bool fst_identity__has_keys(const struct fst_identity *id)
{
	return id->keys[0].kind != FST_KEY_NONE;
}

/* Whether it names a context and nothing narrower. */
static inline bool fst_identity__is_whole(const struct fst_identity *id)
{
	return !id->cgroup && !fst_identity__has_keys(id) && id->cpu < 0 && id->tid < 0 &&
	       !id->overflow;
}

struct fst_key_buffer {
	char text[64];
};

/* A number is written in the buffer. */
const char *fst_key__text(const struct fst_key *key, struct fst_key_buffer *buffer);

#endif
