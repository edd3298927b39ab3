/* SPDX-License-Identifier: GPL-2.0 */
/* Which files the targets map as code, from perf's side-band records. No target waits for this. */
#ifndef FST_FOLLOW_MAPS_H
#define FST_FOLLOW_MAPS_H

#include "funcstat/measure/session.h"
#include "funcstat/target/target.h"

struct fst_map_record {
	pid_t tid;
	struct fst_mapping mapping;
	uint64_t generation; /* tells the files that have had one inode number apart; or 0 */
	pid_t pid;
	bool is_data; /* private and read-only */
};

typedef int (*fst_map_visitor)(const struct fst_map_record *record, void *data);

struct fst_map_watch;

/*
 * Where records cannot be had, or would take too many events, it reads /proc instead, and so misses
 * what is mapped only briefly. Returns NULL without memory. The tasks must outlive it.
 */
struct fst_map_watch *fst_map_watch__new(const struct fst_tasks *tasks, bool inherit,
					 bool with_data);
void fst_map_watch__delete(struct fst_map_watch *watch);
/* Readable when the records must be read soon; or -1. */
int fst_map_watch__fd(const struct fst_map_watch *watch);
/* Visits what has been mapped since the last call, and perhaps more. */
int fst_map_watch__read(struct fst_map_watch *watch, fst_map_visitor visit, void *data);
/* Visits what the tasks have mapped now. */
int fst_map_watch__scan(struct fst_map_watch *watch, fst_map_visitor visit, void *data);
bool fst_map_watch__has_lost(const struct fst_map_watch *watch);

/* Returns a descriptor, or a negative errno if the file has gone. */
int fst_map_record__open(const struct fst_map_record *record);

#endif
