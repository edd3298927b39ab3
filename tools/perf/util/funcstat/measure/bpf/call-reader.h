/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the single calls of a session that has struct fst_single_options. */
#ifndef FST_MEASURE_BPF_CALL_READER_H
#define FST_MEASURE_BPF_CALL_READER_H

#include "funcstat/measure/session.h"
#include "single.h"

struct fst_call_reader;

/* Before the session starts. Delete it before the session. */
int fst_call_reader__new(struct fst_session *session, struct fst_call_reader **reader);
void fst_call_reader__delete(struct fst_call_reader *reader);

/* Readable when the ring buffer is filling up; -1 without a stream. */
int fst_call_reader__fd(const struct fst_call_reader *reader);

/* The identity gives the call's context, cgroup and keys. Neither outlasts the visit. */
typedef void (*fst_call_visitor)(const struct fst_call *call, const struct fst_identity *id,
				 void *data);

/* Visits a batch of the stream's calls, in the order of their ends. Returns how many. */
int fst_call_reader__read(struct fst_call_reader *reader, fst_call_visitor visit, void *data);
/* Those of this run that the stream lacks. */
uint64_t fst_call_reader__dropped(const struct fst_call_reader *reader);

/* The slowest calls, of all runs, are among those in the slots. */
size_t fst_call_reader__nr_slots(const struct fst_call_reader *reader);
/*
 * Returns true if a slot holds a call of a higher rank than *rank, and then copies it and sets
 * *rank and *id.
 */
bool fst_call_reader__copy_slot(struct fst_call_reader *reader, size_t slot, uint64_t *rank,
				struct fst_slow_call *copy, struct fst_identity *id);
/* No call of a higher rank than this is missing from the slots. */
uint64_t fst_call_reader__highest_left_out(const struct fst_call_reader *reader);

#endif
