/* SPDX-License-Identifier: GPL-2.0 */
/* The state that the parts of the plan stage share while a plan is made. */
#ifndef FST_PLANNER_H
#define FST_PLANNER_H

#include "funcstat/code/routine.h"
#include "funcstat/plan/plan.h"

struct fst_planner {
	const struct fst_plan_options *options;
	struct fst_plan *plan;
	struct fst_images images;
	void *site_index; /* a tsearch() tree over plan->sites */
	uint64_t adding_for; /* the contexts that need the sites being added; 0 for all */
	uint16_t *group_parents; /* a union-find forest over the tail groups */
	size_t nr_groups;
	unsigned int last_mark; /* of fst_routine */
	char *refusal; /* the reason for the last -ENOEXEC */
};

/* plan.c */

void fst_planner__exit(struct fst_planner *planner);
struct fst_context *fst_planner__find_context(struct fst_planner *planner,
					      const struct fst_function *function);
/* Adds nothing if the function is refused. */
int fst_planner__add_context(struct fst_planner *planner, const struct fst_function *function,
			     struct fst_context **context);
/* Records why something cannot be measured. Returns -ENOEXEC, or -ENOMEM. */
__attribute__((format(printf, 2, 3))) int fst_planner__refuse(struct fst_planner *planner,
							      const char *fmt, ...);

/* sites.c */

/* Adds a site, or merges it into the one that the instruction has. It supplies insn_kind. */
int fst_planner__add_site(struct fst_planner *planner, struct fst_cursor at, struct fst_site site);
/* The site on an instruction, or NULL. Adding another invalidates it. */
struct fst_user_site *fst_planner__find_site(struct fst_planner *planner, struct fst_cursor at);

/* entry.c */

struct fst_entry {
	struct fst_routine *routine;
	struct fst_cursor at;
	uint8_t instructions_before;
	int32_t stack_growth; /* by those instructions */
	bool loops;
	bool is_go;
	bool skips_work; /* one of those instructions may take long */
	bool keeps_return_address; /* a return probe would find it where the call left it */
	uint64_t side_door; /* the lowest address at which other code jumps in, or UINT64_MAX */
};

enum fst_entry_goal {
	FST_ENTRY_EARLIEST,
	FST_ENTRY_CHEAPEST,
	FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE,
};

/* Prepares an entry for fst_entry__place(). */
int fst_entry__init(struct fst_entry *entry, struct fst_planner *planner,
		    struct fst_routine *routine);
int fst_entry__place(struct fst_entry *entry, struct fst_planner *planner,
		     enum fst_entry_goal goal);
/* A site with the entry's frame offset, and no role yet. */
struct fst_site fst_entry__site(const struct fst_entry *entry);

/* exits.c */

struct fst_exit {
	struct fst_cursor at;
	struct fst_site site;
	struct fst_routine *routine; /* that holds it */
	struct fst_routine *callee; /* if it is a tail call that is followed, and so no exit yet */
};

/* Every way in which a call can end, through its tail calls too. */
struct fst_exits {
	struct fst_exit *items;
	size_t nr;
	uint16_t entry_flags;
	struct fst_strings warnings;
};

/* Lowers entry->side_door if a tail callee jumps back into the function. */
int fst_exits__find(struct fst_exits *exits, struct fst_planner *planner, struct fst_entry *entry);
void fst_exits__exit(struct fst_exits *exits);

/* function.c */

int fst_planner__routine_of(struct fst_planner *planner, const struct fst_function *function,
			    const struct fst_body *body, struct fst_routine **routine);
/* Checks that a user function can be measured, and chooses its exit probe. Adds no site. */
int fst_planner__check_function(struct fst_planner *planner, struct fst_context *context);
int fst_planner__add_function(struct fst_planner *planner, size_t context);

/* tails.c */

/* Gives an exit's site its tail groups. Returns 1 if it is needed, 0 if not, or -ENOMEM. */
int fst_planner__group_exit(struct fst_planner *planner, const struct fst_exit *exit,
			    struct fst_site *site);
/* Makes two groups one, and returns that. If either is 0, the other's sites are always in. */
uint16_t fst_planner__join_groups(struct fst_planner *planner, uint16_t a, uint16_t b);
/* After the last site is added, settles the groups' numbers. */
void fst_planner__close_groups(struct fst_planner *planner);

/* recursion.c */

/* Whether direct calls and jumps can be seen to lead from the routine back to it. */
bool fst_planner__sees_recursion(struct fst_planner *planner, struct fst_routine *routine);

/* seccomp.c */

/* Whether a target has a seccomp filter now that would kill a return probe's system call. */
bool fst_planner__is_return_filtered(struct fst_planner *planner, struct fst_image *image);

/* translators.c */

/* Probes the first instruction of each installed translator, so that it can be held there. */
int fst_planner__add_translators(struct fst_planner *planner);

/* golang.c */

/* Why the engine could not tell which goroutine runs the routine, or NULL. */
const char *fst_routine__go_hazard(struct fst_routine *routine);
/* The first instruction that does not run again when the stack has to grow. */
const struct fst_insn *fst_routine__go_start(struct fst_routine *routine);
int fst_planner__hook_go(struct fst_planner *planner, struct fst_image *image);

/* hooks.c */

/* Probes the target's ways of leaving a call other than by returning. */
int fst_planner__add_hooks(struct fst_planner *planner);
/* Puts the site wherever the routine goes on with another stack pointer. Returns how often. */
int fst_planner__hook_landings(struct fst_planner *planner, struct fst_routine *routine,
			       struct fst_site site);

/* pairs.c */

int fst_planner__add_pair(struct fst_planner *planner, size_t pair);

#endif
