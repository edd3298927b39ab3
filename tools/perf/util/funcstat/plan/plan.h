/* SPDX-License-Identifier: GPL-2.0 */
/* The plan stage: from functions and pairs, to probe sites with their roles. */
#ifndef FST_PLAN_H
#define FST_PLAN_H

#include "funcstat/plan/shadow-stacks.h"
#include "funcstat/resolve/resolve.h"
#include "site.h"

enum fst_exit_probe {
	FST_EXIT_AUTO,
	FST_EXIT_SITES,
	FST_EXIT_RETURN,
	FST_EXIT_NONE, /* never asked for; see only_calls */
};

struct fst_plan_options {
	enum fst_exit_probe exit_probe;
	bool only_calls; /* nothing but their number is wanted, so auto may leave the exits out */
	bool holds_translators; /* see translators.c */
	const pid_t *pids; /* running targets, whose seccomp filters matter */
	size_t nr_pids;
	enum fst_shadow_stacks shadow_stacks;
};

/* A site, as one function needs it. */
struct fst_site_use {
	size_t site;
	uint8_t roles;
};

/* Something that is counted: a pair, or a function. Sites and results refer to it by index. */
struct fst_context {
	const struct fst_function *function; /* exactly one of these two */
	const struct fst_pair *pair;
	bool hidden; /* a function that is followed only to start or stop pairs */
	enum fst_exit_probe exit_probe; /* user functions: the choice, never AUTO */
	const char *exit_reason;
	struct fst_site_use *uses;
	size_t nr_uses;
	struct fst_triggers on_entry; /* pairs that each call starts or stops */
	struct fst_triggers on_return;
	struct fst_strings warnings;
};

static inline const char *fst_context__name(const struct fst_context *context)
{
	return context->function ? context->function->name : context->pair->name;
}

/* For a pair, the file or kernel that holds its start. */
static inline const char *fst_context__object_name(const struct fst_context *context)
{
	const struct fst_endpoint *start;

	if (context->function)
		return context->function->object_name;
	start = &context->pair->start;
	if (start->nr_functions)
		return start->functions[0]->object_name;
	return start->nr_points ? start->points[0].object->name : "kernel";
}

/* One probed instruction. No two have the same object and address. */
/* A set of contexts has a bit for each. One that reaches beyond the first 64 is this. */
#define FST_ALL_CONTEXTS UINT64_MAX

struct fst_user_site {
	struct fst_object *object;
	uint64_t address;
	uint64_t file_offset;
	uint64_t semaphore_offset;
	uint64_t needed_by; /* a set of contexts */
	struct fst_site site;
};

/*
 * Kernel functions and tracepoints need no decoding, so they have contexts but no sites here: the
 * measure stage attaches to them as the contexts describe them.
 */
struct fst_plan {
	struct fst_context
		*contexts; /* pairs first, so that pair i is context i and trigger bit i */
	size_t nr_contexts;
	size_t nr_pairs;
	struct fst_user_site *sites;
	size_t nr_sites;
	size_t nr_tail_groups; /* one past the highest, or 0 if there are none */
	struct fst_strings left_out; /* the selection's, and matches of globs that were refused */
};

/* The plan points into the resolver's data, and must not outlive it. */
int fst_plan__new(struct fst_resolver *resolver, const struct fst_plan_options *options,
		  struct fst_plan **plan);
void fst_plan__delete(struct fst_plan *plan);

#endif
