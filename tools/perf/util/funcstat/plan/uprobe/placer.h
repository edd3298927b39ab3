/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Places uprobes on a plan's shapes and nonlocal exits. A site is moved off the true instruction if
 * the kernel cannot probe that safely, or if one nearby costs less.
 */
#ifndef FST_PLAN_UPROBE_PLACER_H
#define FST_PLAN_UPROBE_PLACER_H

#include "funcstat/plan/plan.h"
#include "funcstat/plan/refusal.h"
#include "funcstat/plan/shape.h"

/* See fst_site.group. */
struct fst_tail_groups {
	void *by_routine; /* a tsearch() tree */
	uint16_t *parents; /* a union-find forest */
	size_t nr;
};

struct fst_placer {
	const struct fst_plan_options *options;
	struct fst_plan *plan;
	void *site_index; /* a tsearch() tree over plan->sites */
	struct fst_tail_groups groups;
	size_t nr_crossings; /* of inlined copies */
	char *refusal; /* the reason for the last -ENOEXEC */
};

/* sites.c */

/* Adds the action to the instruction's site, which is made if need be. */
int fst_placer__add_action(struct fst_placer *placer, struct fst_cursor at,
			   struct fst_action action);
/* The site on an instruction, or NULL. Adding another invalidates it. */
struct fst_user_site *fst_placer__find_site(struct fst_placer *placer, struct fst_cursor at);
/* After the last action, packs the sites and contexts for the BPF code. */
void fst_placer__close(struct fst_placer *placer);
void fst_placer__exit(struct fst_placer *placer);

/* lower.c */

/* Derives `needed_by` and `site` from the actions, but for the instruction's kind and groups. */
void fst_user_site__lower(struct fst_user_site *user);
/* Derives `on_entry` and `on_return` from the triggers. */
void fst_context__lower(struct fst_context *context);

/* entry.c */

/* The instruction that stands for an entry. */
struct fst_entry_probe {
	struct fst_cursor at;
	uint8_t instructions_before;
	uint8_t branches_before;
	int32_t frame_offset;
	bool loops; /* the function jumps back to it, or to one of those instructions */
	bool skips_work; /* one of them may take long */
	bool keeps_return_address; /* a return probe would find it where the call left it */
	bool keeps_arguments; /* none of those instructions changes a register that may hold one */
};

enum fst_entry_goal {
	FST_ENTRY_EARLIEST,
	FST_ENTRY_CHEAPEST,
	FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE,
};

/* Adds no site. Refuses what fst_entry__check() does, and an entry with nowhere to probe. */
int fst_placer__choose_entry(struct fst_placer *placer, const struct fst_entry *entry,
			     enum fst_entry_goal goal, struct fst_entry_probe *probe);

/* exits.c */

/* The flags that a body's exits give to its entry's site. */
uint16_t fst_body_shape__tail_flags(const struct fst_body_shape *body);
int fst_placer__place_exits(struct fst_placer *placer, size_t context,
			    const struct fst_body_shape *body);

/* inlined.c */

/* Says what is in doubt about a context's copies, or refuses it. Adds no site. */
int fst_placer__check_copies(struct fst_placer *placer, struct fst_context *context);
int fst_placer__place_copies(struct fst_placer *placer, size_t context);

/* function.c */

/* Adds a context and chooses its exit probe, unless the function is refused. Adds no site. */
int fst_placer__add_context(struct fst_placer *placer, const struct fst_function *function,
			    struct fst_context **context);
int fst_placer__place_function(struct fst_placer *placer, size_t context);

/* nonlocal-exits.c, pairs.c and translators.c */

int fst_placer__place_nonlocal_exits(struct fst_placer *placer);
int fst_placer__place_pair(struct fst_placer *placer, size_t pair);
int fst_placer__place_translators(struct fst_placer *placer);

/* seccomp.c */

/* Whether a target has a seccomp filter now that would kill a return probe's system call. */
bool fst_placer__is_return_filtered(struct fst_placer *placer, struct fst_image *image);

/* tail-groups.c */

/* Puts a measured routine in group 0, whose sites are always in. Comes before any other use. */
int fst_tail_groups__keep_armed(struct fst_tail_groups *groups, const struct fst_routine *routine);
/* The routine's group, which may be a new one; or -ENOMEM. */
int fst_tail_groups__of(struct fst_tail_groups *groups, const struct fst_routine *routine);
/* Makes two groups one, and returns that. If either is 0, the other's sites are always in. */
uint16_t fst_tail_groups__join(struct fst_tail_groups *groups, uint16_t a, uint16_t b);
/* The group that this one has become a part of. */
uint16_t fst_tail_groups__root(const struct fst_tail_groups *groups, uint16_t group);
void fst_tail_groups__exit(struct fst_tail_groups *groups);

#endif
