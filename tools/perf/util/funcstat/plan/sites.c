// SPDX-License-Identifier: GPL-2.0
/* Keeps the plan to one site for each instruction. */
#include <errno.h>
#include <inttypes.h>
#include <search.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/planner.h"

#define ENTRY_ROLES (FST_ROLE_ENTER | FST_ROLE_COUNT)
#define EXIT_FLAGS (FST_SITE_CUTS_TAIL | FST_SITE_MAYBE_LOCAL | FST_SITE_OWN_EXIT)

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

struct fst_user_site *fst_planner__find_site(struct fst_planner *planner, struct fst_cursor at)
{
	struct key key = { (uintptr_t)at.code->image->object, at.insn->address, 0 };
	struct key **found = tfind(&key, &planner->site_index, compare_keys);

	return found ? &planner->plan->sites[(*found)->site] : NULL;
}

static struct fst_user_site *new_site(struct fst_planner *planner, struct fst_cursor at)
{
	struct fst_object *object = at.code->image->object;
	struct fst_plan *plan = planner->plan;
	struct fst_user_site *site = fst_array__push(plan->sites, plan->nr_sites);
	struct key *key = site ? malloc(sizeof(*key)) : NULL;

	if (!key)
		return NULL;
	*key = (struct key){ (uintptr_t)object, at.insn->address, plan->nr_sites - 1 };
	if (!tsearch(key, &planner->site_index, compare_keys)) {
		free(key);
		return NULL;
	}
	site->object = object;
	site->address = at.insn->address;
	site->site.insn_kind = at.insn->kind;
	return site;
}

static void merge_exit(struct fst_site *site, const struct fst_site *other)
{
	if (!(site->roles & FST_ROLE_EXIT) || (other->flags & FST_SITE_MAYBE_LOCAL))
		site->jump = other->jump;
	site->instructions_after = other->instructions_after;
	site->branches_after = other->branches_after;
	if ((other->flags & FST_SITE_OWN_EXIT) && !(site->roles & ENTRY_ROLES))
		site->context = other->context;
}

/* A conditional jump that ends a function may lead to one callee, and run off into another. */
static void merge_tail(struct fst_planner *planner, struct fst_site *site,
		       const struct fst_site *other)
{
	bool is_first = !(site->roles & FST_ROLE_TAIL);

	site->condition = is_first || site->condition == other->condition ? other->condition : 0;
	site->callee_group = fst_planner__join_groups(
		planner, is_first ? other->callee_group : site->callee_group, other->callee_group);
}

static void merge(struct fst_planner *planner, struct fst_site *site, const struct fst_site *other)
{
	bool lands = other->roles & (FST_ROLE_LAND | FST_ROLE_RESUME);

	site->group = site->group && other->group ?
			      fst_planner__join_groups(planner, site->group, other->group) :
			      0;
	if (other->roles & FST_ROLE_TAIL)
		merge_tail(planner, site, other);
	if (other->roles & ENTRY_ROLES) {
		site->context = other->context;
		site->instructions_before = other->instructions_before;
	}
	if (other->roles & FST_ROLE_EXIT)
		merge_exit(site, other);
	site->roles |= other->roles;
	site->flags |= other->flags;
	site->triggers.starts |= other->triggers.starts;
	site->triggers.stops |= other->triggers.stops;
	if (other->roles)
		site->frame_offset = other->frame_offset;
	/* Hooks come last. The jump that ends longjmp() looked like a tail call, and is none. */
	if (lands && (site->flags & FST_SITE_CUTS_TAIL)) {
		site->roles &= other->roles | ~FST_ROLE_EXIT;
		site->flags &= ~EXIT_FLAGS;
	}
	/* Whose calls return from a switch of stacks is not for the switcher's code to say. */
	if (lands)
		site->flags &= ~FST_SITE_OWN_EXIT;
}

int fst_planner__add_site(struct fst_planner *planner, struct fst_cursor at, struct fst_site site)
{
	struct fst_user_site *user = fst_planner__find_site(planner, at);
	struct fst_object *object = at.code->image->object;

	if (!fst_insn__is_probeable(at.insn))
		return fst_error(-EINVAL,
				 "Internal error: 0x%" PRIx64 " in %s is not safe to probe.",
				 at.insn->address, object->path);
	if (user && (user->site.roles & ENTRY_ROLES) && (site.roles & ENTRY_ROLES))
		return fst_error(-EINVAL,
				 "Two of the functions begin at 0x%" PRIx64
				 " in %s. Measure them one at a time.",
				 at.insn->address, object->path);
	if (!user) {
		user = new_site(planner, at);
		if (!user)
			return -ENOMEM;
		user->site.group = site.group;
		if (fst_object__file_offset(object, user->address, &user->file_offset))
			return fst_error(-EINVAL, "0x%" PRIx64 " is not in the file %s.",
					 user->address, object->path);
	}
	user->needed_by |= planner->adding_for ?: FST_ALL_CONTEXTS;
	merge(planner, &user->site, &site);
	return 0;
}
