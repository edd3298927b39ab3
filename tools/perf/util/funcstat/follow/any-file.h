/* SPDX-License-Identifier: GPL-2.0 */
/*
 * *:NAME. A thread that has mapped code, or is about to execute a program, waits at a gate while the
 * file is looked at, planned and probed. The kernel's records of mappings are the check on that: a
 * file that they show to have come by no gate is probed late, and reported.
 */
#ifndef FST_FOLLOW_ANY_FILE_H
#define FST_FOLLOW_ANY_FILE_H

#include "funcstat/follow/maps.h"

struct fst_any_file;

/* Returns NULL without memory. */
struct fst_any_file *fst_any_file__new(struct fst_resolver *resolver, struct fst_plan *plan,
				       const struct fst_plan_options *options,
				       struct fst_session *session);
/* Only after the session and the plan, which point into this. */
void fst_any_file__delete(struct fst_any_file *any);

/* Takes the command's static program or its loader, which no gate comes before. */
int fst_any_file__look_ahead(struct fst_any_file *any);
int fst_any_file__look(struct fst_any_file *any, const struct fst_map_record *record);
/* Serves the threads that wait. `read_records` must pass all new records to the function above. */
int fst_any_file__serve(struct fst_any_file *any, int (*read_records)(void *data), void *data);

/* With `is_final`, also of names that no file had. */
int fst_any_file__warn(const struct fst_any_file *any, bool is_final, struct fst_strings *warnings);
/* The number of files in which calls may have gone uncounted. */
size_t fst_any_file__nr_missed(const struct fst_any_file *any);

#endif
