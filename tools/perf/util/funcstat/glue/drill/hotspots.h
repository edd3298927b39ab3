/* SPDX-License-Identifier: GPL-2.0 */
/* From the samples of a perf.data file to the functions that they fell in. */
#ifndef FST_GLUE_DRILL_HOTSPOTS_H
#define FST_GLUE_DRILL_HOTSPOTS_H

#include "funcstat/resolve/hot-copies.h"
#include "funcstat/resolve/resolve.h"

struct fst_hotspot_options {
	const char *path;
	const char *name; /* for messages */
	/* These three are perf report's. */
	const char *dsos;
	const char *symbols;
	bool children;
	bool wants_callers; /* if the recording has call chains */
};

struct fst_hot_caller {
	struct fst_hotspot *hotspot;
	uint64_t period;
};

/* A function of the recording, or whatever else took samples. */
struct fst_hotspot {
	char *where; /* a path, "kernel" or a module; with the name, a FUNC of -f */
	char *name;
	char *label; /* "NAME (OBJECT)" */
	const char *obstacle; /* why it cannot be probed, or NULL */
	bool in_kernel;
	uint64_t period;
	uint64_t whole_period; /* with its callees', where there are call chains */
	uint64_t last_sample;
	struct fst_hot_caller *callers;
	size_t nr_callers;
	bool is_start_up; /* main(), or what calls that or a thread's first function */
	bool is_inlined;
	/* Of a function in a file that is still the recorded one; else NULL. */
	struct fst_object *object;
	uint64_t entry;
	struct fst_sampled_insn *insns;
	size_t nr_insns;
};

struct fst_hotspots {
	struct fst_hotspot **items; /* hottest first */
	size_t nr;
	void *by_name; /* a tree of tsearch(), which owns them */
	uint64_t nr_samples;
	uint64_t period; /* of all samples, filtered or not */
	struct fst_strings warnings;
};

/* Fails unless some sample passes the filters. Always needs __exit(). */
int fst_hotspots__read(struct fst_hotspots *hotspots, const struct fst_hotspot_options *options,
		       struct fst_resolver *resolver);
void fst_hotspots__exit(struct fst_hotspots *hotspots);

#endif
