// SPDX-License-Identifier: GPL-2.0
/* Keeps the plan to one site for each instruction, with a list of actions. */
#include <errno.h>
#include <inttypes.h>
#include <search.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/uprobe/placer.h"

struct key {
	uintptr_t object;
	uint64_t address;
	size_t site;
};

static int compare_keys(const void *left, const void *right)
{
	const struct key *a = left, *b = right;

	if (a->address != b->address)
		return a->address > b->address ? 1 : -1;
	return (a->object > b->object) - (a->object < b->object);
}

struct fst_user_site *fst_placer__find_site(struct fst_placer *placer, struct fst_cursor at)
{
	struct key key = { (uintptr_t)at.code->image->object, at.insn->address, 0 };
	struct key **found = tfind(&key, &placer->site_index, compare_keys);

	return found ? &placer->plan->sites[(*found)->site] : NULL;
}

static struct fst_user_site *new_site(struct fst_placer *placer, struct fst_cursor at)
{
	struct fst_object *object = at.code->image->object;
	struct fst_plan *plan = placer->plan;
	struct fst_user_site *site = fst_array__push(plan->sites, plan->nr_sites);
	struct key *key = site ? malloc(sizeof(*key)) : NULL;

	if (!key)
		return NULL;
	*key = (struct key){ (uintptr_t)object, at.insn->address, plan->nr_sites - 1 };
	if (!tsearch(key, &placer->site_index, compare_keys)) {
		free(key);
		return NULL;
	}
	site->object = object;
	site->address = at.insn->address;
	site->site.insn_kind = at.insn->kind;
	return site;
}

static bool has_role(const struct fst_user_site *user, enum fst_action_role role)
{
	for (size_t i = 0; i < user->nr_actions; i++) {
		if (user->actions[i].role == role)
			return true;
	}
	return false;
}

static bool is_second_entry(const struct fst_user_site *user, const struct fst_action *action)
{
	return (action->role == FST_ACTION_ENTER || action->role == FST_ACTION_COUNT) &&
	       (has_role(user, FST_ACTION_ENTER) || has_role(user, FST_ACTION_COUNT));
}

/* A site is in whenever any of its actions needs it, and arms the callees of them all. */
static void join_groups(struct fst_tail_groups *groups, struct fst_user_site *user,
			const struct fst_action *action)
{
	struct fst_site *site = &user->site;

	if (!user->nr_actions)
		site->group = action->group;
	site->group = site->group && action->group ?
			      fst_tail_groups__join(groups, site->group, action->group) :
			      0;
	if (action->role != FST_ACTION_TAIL)
		return;
	if (!has_role(user, FST_ACTION_TAIL))
		site->callee_group = action->callee_group;
	site->callee_group =
		fst_tail_groups__join(groups, site->callee_group, action->callee_group);
}

int fst_placer__add_action(struct fst_placer *placer, struct fst_cursor at,
			   struct fst_action action)
{
	struct fst_user_site *user = fst_placer__find_site(placer, at);
	struct fst_object *object = at.code->image->object;

	if (!fst_insn__is_probeable(at.insn))
		return fst_error(-EINVAL,
				 "Internal error: 0x%" PRIx64 " in %s is not safe to probe.",
				 at.insn->address, object->path);
	if (user && is_second_entry(user, &action))
		return fst_error(-EINVAL,
				 "Two of the functions begin at 0x%" PRIx64
				 " in %s. Measure them one at a time.",
				 at.insn->address, object->path);
	if (!user) {
		user = new_site(placer, at);
		if (!user)
			return -ENOMEM;
		if (fst_object__file_offset(object, user->address, &user->file_offset))
			return fst_error(-EINVAL, "0x%" PRIx64 " is not in the file %s.",
					 user->address, object->path);
	}
	join_groups(&placer->groups, user, &action);
	action.serial = placer->plan->nr_actions++;
	return fst_array__add(user->actions, user->nr_actions, action);
}

void fst_placer__close(struct fst_placer *placer)
{
	struct fst_plan *plan = placer->plan;

	for (size_t i = 0; i < plan->nr_contexts; i++)
		fst_context__lower(&plan->contexts[i]);
	for (size_t i = 0; i < plan->nr_sites; i++) {
		struct fst_site *site = &plan->sites[i].site;

		fst_user_site__lower(&plan->sites[i]);
		site->group = fst_tail_groups__root(&placer->groups, site->group);
		site->callee_group = fst_tail_groups__root(&placer->groups, site->callee_group);
		if (site->callee_group)
			plan->nr_tail_groups = placer->groups.nr;
	}
}

void fst_placer__exit(struct fst_placer *placer)
{
	tdestroy(placer->site_index, free);
	fst_tail_groups__exit(&placer->groups);
	free(placer->refusal);
}
