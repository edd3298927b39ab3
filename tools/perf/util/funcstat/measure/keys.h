/* SPDX-License-Identifier: GPL-2.0 */
/* From the numbers that an engine keeps for --by, to the keys of an identity. */
#ifndef FST_MEASURE_KEYS_H
#define FST_MEASURE_KEYS_H

#include "funcstat/measure/session.h"

/* A key, as a program of plan/keys/ makes it. */
struct fst_raw_keys {
	__u64 values[FST_MAX_KEYS];
	uint32_t missing; /* a bit for each value that could not be read */
	/* A thread that had these values, and a moment at which it ran the same program. */
	pid_t tid;
	uint64_t time;
};

/* The identity has its context. A string's key is left as FST_KEY_VALUES, with the engine's number. */
void fst_identity__set_keys(struct fst_identity *id, const struct fst_session_options *options,
			    const struct fst_raw_keys *raw);

#endif
