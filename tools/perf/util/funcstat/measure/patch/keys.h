/* SPDX-License-Identifier: GPL-2.0 */
/* --by and --where: the programs that the hooks are given, and the records that they make. */
#ifndef FST_MEASURE_PATCH_KEYS_H
#define FST_MEASURE_PATCH_KEYS_H

#include "funcstat/measure/patch/memory.h"
#include "funcstat/measure/session.h"

/* The plan's, and then one for calibration. None without keys. */
size_t fst_hook_keys__nr_programs(const struct fst_patch_plan *plan);
void fst_hook_keys__write_programs(struct fst_key_program *to, const struct fst_patch_plan *plan);

/* A walk over one state's keyed records. It ends whatever the arena holds. */
struct fst_keyed_walk {
	const struct fst_hook_memory *memory;
	__u32 next;
	__u32 nr_left;
};

struct fst_keyed_walk fst_keyed_walk__begin(const struct fst_hook_memory *memory,
					    const struct fst_hook_state *state);
struct fst_keyed_record *fst_keyed_walk__next(struct fst_keyed_walk *walk);

#define fst_hook_keys__for_each(record, memory, state)                            \
	for (struct fst_keyed_walk walk__ = fst_keyed_walk__begin(memory, state); \
	     (record = fst_keyed_walk__next(&walk__));)

/* Leaves the records, which must have been cleared, to the slot's next thread. */
void fst_hook_keys__forget(const struct fst_hook_memory *memory,
			   const struct fst_hook_state *state);

/* Once no hook can use it, makes a pending record that of the calls which never returned. */
void fst_keyed_record__settle(struct fst_keyed_record *record,
			      const struct fst_session_options *options);
/* Gives the keys to an identity that has the record's context. */
void fst_keyed_record__identify(const struct fst_keyed_record *record,
				const struct fst_session_options *options,
				const volatile struct fst_thread_totals *thread,
				struct fst_identity *id);

#endif
