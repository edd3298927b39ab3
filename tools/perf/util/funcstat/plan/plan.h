/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The plan stage: from functions and pairs, to where they are probed. It first finds what the code
 * does, whatever the engine (shape.h, nonlocal-exits.h), and then places uprobes (uprobe/) and
 * patches (patch/) on that. A patched function has uprobes too, for processes that refuse patches.
 */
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

enum fst_user_probe {
	FST_USER_PROBE_AUTO,
	FST_USER_PROBE_PATCH,
	FST_USER_PROBE_UPROBE,
};

struct fst_plan_options {
	bool patches; /* wherever that is safe */
	const char *why_no_patches; /* otherwise; may be NULL */
	bool is_continuous; /* the probes go into a process once, so uprobes can be beside patches */
	bool counts_instructions; /* or branches, so the hooks must know of each that a patch adds */
	bool leaves_out_unpatched; /* a minority of functions that would cost the rest their patches */
	enum fst_exit_probe exit_probe;
	bool only_calls; /* nothing but their number is wanted, so auto may leave the exits out */
	bool holds_translators; /* see uprobe/translators.c */
	bool follows_files; /* with gates, for *:NAME */
	const char *by; /* these two: for each function, or NULL */
	const char *where;
	const pid_t *pids; /* running targets, whose seccomp filters matter */
	size_t nr_pids;
	enum fst_shadow_stacks shadow_stacks;
};

static inline bool fst_plan_options__have_keys(const struct fst_plan_options *options)
{
	return options->by || options->where;
}

/* Each call of a function, or each return from it, starts or stops a pair. */
struct fst_pair_trigger {
	size_t pair;
	bool stops;
	bool on_return;
};

/* Something that is counted: a pair, or a function. Sites and results refer to it by index. */
struct fst_context {
	const struct fst_function *function; /* exactly one of these two */
	const struct fst_pair *pair;
	bool hidden; /* a function that is followed only to start or stop pairs */
	bool is_patched;
	bool is_late; /* *:NAME has found it during the run */
	bool is_callee; /* of --callees, in the context `parent` */
	size_t parent;
	char *path; /* under --callees, the names from its root on; else NULL */
	enum fst_exit_probe exit_probe; /* user functions: the choice, never AUTO */
	struct fst_shape *shape; /* of a user function, in its first context; else NULL */
	struct fst_copies *copies; /* of one with inlined copies; else NULL */
	bool is_approximate; /* some of those may be miscounted, or are left out */
	const char *exit_reason;
	char *why_unpatched; /* of a user function; may be NULL */
	struct fst_pair_trigger *triggers;
	size_t nr_triggers;
	struct fst_triggers on_entry; /* the triggers, packed for the BPF code */
	struct fst_triggers on_return;
	/* See keys/keys.h. One for each body and one for all copies, or each point of a start; or NULL. */
	uint16_t *key_programs;
	struct fst_strings key_names; /* of their operands */
	const char *by; /* their --by, or NULL */
	struct fst_strings key_notes;
	struct fst_strings notes;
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

/* The first seven are the roles of bpf/site.h, which describes them. */
enum fst_action_role {
	FST_ACTION_RESUME,
	FST_ACTION_LAND,
	FST_ACTION_ENTER,
	FST_ACTION_EXIT,
	FST_ACTION_SUSPEND,
	FST_ACTION_TAIL,
	FST_ACTION_COUNT,
	FST_ACTION_START_PAIR,
	FST_ACTION_STOP_PAIR,
	FST_ACTION_LEAVE,
	FST_ACTION_HOLD_TRANSLATOR,
	FST_ACTION_GATE,
	FST_ACTION_STEP, /* into or out of an inlined copy */
	FST_NR_ACTION_ROLES,
};

/* In place of a context, for an action that serves them all. */
#define FST_ANY_CONTEXT UINT32_MAX

/* One reason to probe an instruction. From `flags` on, the fields are those of struct fst_site. */
struct fst_action {
	enum fst_action_role role;
	uint32_t context; /* the function or pair that it is for */
	uint32_t serial; /* numbers all of a plan's actions, in the order of planning */
	uint16_t flags;
	uint8_t instructions_before;
	uint8_t instructions_after;
	uint8_t branches_before;
	uint8_t branches_after;
	uint16_t condition;
	uint16_t group; /* before the groups that share a site are joined */
	uint16_t callee_group;
	uint16_t keys;
	bool lacks_result;
	int32_t frame_offset;
	struct fst_jump jump;
	const struct fst_crossing *crossing; /* STEP, in place of those fields */
};

/* A set of contexts has a bit for each. One that reaches beyond the first 64 is this. */
#define FST_ALL_CONTEXTS UINT64_MAX

/* One instruction with a uprobe. No two have the same object and address. */
struct fst_user_site {
	struct fst_object *object;
	uint64_t address;
	uint64_t file_offset;
	uint64_t semaphore_offset;
	struct fst_action *actions;
	size_t nr_actions;
	/* These three are derived from the actions. */
	bool is_fallback; /* only a process without patches needs it */
	uint64_t needed_by; /* a set of contexts */
	struct fst_site site;
};

/*
 * Kernel functions and tracepoints need no decoding, so they have contexts but no sites here: the
 * measure stage attaches to them as the contexts describe them.
 */
struct fst_plan {
	struct fst_context *contexts; /* pairs first, so that pair i is context i */
	size_t nr_contexts;
	size_t nr_pairs;
	struct fst_images *images; /* the decoded code, which shapes point into */
	struct fst_nonlocal_exit *nonlocal_exits;
	size_t nr_nonlocal_exits;
	bool has_fibers; /* some switch stacks, which the hooks would not notice */
	struct fst_user_site *sites;
	size_t nr_sites;
	size_t nr_actions; /* of all sites */
	size_t nr_tail_groups; /* one past the highest, or 0 if there are none */
	struct fst_patch_plan *patches; /* NULL unless some context is patched */
	struct fst_keys *keys; /* NULL unless a function or a marker has --by or --where */
	struct fst_tree_table *tree; /* NULL without --callees */
	struct fst_strings left_out; /* the selection's, and matches of globs that were refused */
	/* For late.h. The spare room shrinks as the plan grows. */
	bool is_growing;
	size_t spare_contexts;
	size_t spare_sites;
};

/* The plan points into the resolver's data, and must not outlive it. */
int fst_plan__new(struct fst_resolver *resolver, const struct fst_plan_options *options,
		  struct fst_plan **plan);
/* The same, for another selection than the resolver's. */
int fst_plan__of_selection(struct fst_resolver *resolver, const struct fst_selection *selection,
			   const struct fst_plan_options *options, struct fst_plan **plan);
void fst_plan__delete(struct fst_plan *plan);

/*
 * Whether a plan would take the function. Logs nothing. With -ENOEXEC, *reason is a new string that
 * reads on from "NAME: "; otherwise it is NULL.
 */
int fst_plan__check_function(struct fst_resolver *resolver, const struct fst_plan_options *options,
			     const struct fst_function *function, char **reason);

#endif
