// SPDX-License-Identifier: GPL-2.0
/* Packs lists of actions and triggers into what the BPF code reads. */
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/uprobe/placer.h"

#define ENTRY_ROLES (FST_ROLE_ENTER | FST_ROLE_COUNT)
#define EXIT_FLAGS (FST_SITE_CUTS_TAIL | FST_SITE_MAYBE_LOCAL | FST_SITE_OWN_EXIT)

/* The other actions need only the hit. */
static const uint8_t role_bits[FST_NR_ACTION_ROLES] = {
	[FST_ACTION_RESUME] = FST_ROLE_RESUME,	 [FST_ACTION_LAND] = FST_ROLE_LAND,
	[FST_ACTION_ENTER] = FST_ROLE_ENTER,	 [FST_ACTION_EXIT] = FST_ROLE_EXIT,
	[FST_ACTION_SUSPEND] = FST_ROLE_SUSPEND, [FST_ACTION_TAIL] = FST_ROLE_TAIL,
	[FST_ACTION_COUNT] = FST_ROLE_COUNT,
};

static void lower_trigger(struct fst_triggers *triggers, size_t pair, bool stops)
{
	*(stops ? &triggers->stops : &triggers->starts) |= 1 << pair;
}

static void lower_exit(struct fst_site *site, const struct fst_action *action)
{
	if (!(site->roles & FST_ROLE_EXIT) || (action->flags & FST_SITE_MAYBE_LOCAL))
		site->jump = action->jump;
	site->instructions_after = action->instructions_after;
	site->branches_after = action->branches_after;
	site->lacks_result |= action->lacks_result;
	if ((action->flags & FST_SITE_OWN_EXIT) && !(site->roles & ENTRY_ROLES))
		site->context = action->context;
}

/* Landings are placed after all exits, and correct what those took the instruction for. */
static void lower_landing(struct fst_site *site)
{
	/* The jump that ends longjmp() looks like a tail call, and is none. */
	if (site->flags & FST_SITE_CUTS_TAIL) {
		site->roles &= ~FST_ROLE_EXIT;
		site->flags &= ~EXIT_FLAGS;
	}
	/* After a switch of stacks, the calls that return may be any function's. */
	site->flags &= ~FST_SITE_OWN_EXIT;
}

static void lower_action(struct fst_site *site, const struct fst_action *action)
{
	switch (action->role) {
	case FST_ACTION_ENTER:
	case FST_ACTION_COUNT:
		site->context = action->context;
		site->instructions_before = action->instructions_before;
		site->branches_before = action->branches_before;
		site->keys = action->keys;
		break;
	case FST_ACTION_EXIT:
		lower_exit(site, action);
		break;
	case FST_ACTION_TAIL:
		/* A last conditional jump may lead to one callee, and run off into another. */
		if (!(site->roles & FST_ROLE_TAIL))
			site->condition = action->condition;
		else if (site->condition != action->condition)
			site->condition = 0;
		break;
	case FST_ACTION_LAND:
	case FST_ACTION_RESUME:
		lower_landing(site);
		break;
	case FST_ACTION_GATE:
		site->roles |= FST_ROLE_GATE;
		break;
	case FST_ACTION_START_PAIR:
	case FST_ACTION_STOP_PAIR:
		lower_trigger(&site->triggers, action->context,
			      action->role == FST_ACTION_STOP_PAIR);
		if (action->keys) {
			site->pair_keys = action->keys;
			site->keyed_pair = action->context;
		}
		break;
	default:
		break;
	}
	site->roles |= role_bits[action->role];
	site->flags |= action->flags;
	if (role_bits[action->role])
		site->frame_offset = action->frame_offset;
}

static void lower_steps(struct fst_user_site *user)
{
	static const uint8_t conditions[] = {
		[FST_IF_TAKEN] = FST_STEP_IF_TAKEN, [FST_IF_NOT_TAKEN] = FST_STEP_IF_NOT_TAKEN
	};
	struct fst_site_steps *steps = &user->site.steps;
	uint64_t ranks[FST_MAX_STEPS];

	for (size_t i = 0; i < user->nr_actions; i++) {
		const struct fst_action *action = &user->actions[i];
		const struct fst_crossing *crossing = action->crossing;
		size_t at = steps->nr;

		if (action->role != FST_ACTION_STEP)
			continue;
		for (; at && ranks[at - 1] > fst_crossing__rank(crossing); at--) {
			ranks[at] = ranks[at - 1];
			steps->items[at] = steps->items[at - 1];
		}
		ranks[at] = fst_crossing__rank(crossing);
		steps->condition = crossing->at.insn->condition;
		steps->items[at] = (struct fst_site_step){
			action->context, crossing->step,
			(steps->condition ? conditions[crossing->when] : 0) |
				(action->flags & FST_SITE_PATCHED ? FST_STEP_PATCHED : 0),
			action->keys
		};
		steps->frame_offset = crossing->frame_offset;
		steps->from_frame_pointer = crossing->from_frame_pointer;
		steps->nr++;
	}
}

void fst_user_site__lower(struct fst_user_site *user)
{
	for (size_t i = 0; i < user->nr_actions; i++) {
		const struct fst_action *action = &user->actions[i];
		bool is_for_one_function =
			(role_bits[action->role] || action->crossing) && action->context < 64;

		if (action->role != FST_ACTION_STEP)
			lower_action(&user->site, action);
		user->needed_by |= is_for_one_function ? 1ULL << action->context : FST_ALL_CONTEXTS;
	}
	lower_steps(user);
}

void fst_context__lower(struct fst_context *context)
{
	for (size_t i = 0; i < context->nr_triggers; i++) {
		const struct fst_pair_trigger *trigger = &context->triggers[i];

		lower_trigger(trigger->on_return ? &context->on_return : &context->on_entry,
			      trigger->pair, trigger->stops);
	}
}
