// SPDX-License-Identifier: GPL-2.0
/* Places the uprobes of a function's inlined copies. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/uprobe/placer.h"

int fst_placer__check_copies(struct fst_placer *placer, struct fst_context *context)
{
	const struct fst_copies *copies = context->copies;
	int err;

	if (fst_copies__count(copies, FST_COPY_LEFT_OUT) == copies->nr &&
	    !context->shape->nr_bodies)
		return fst_refuse(&placer->refusal,
				  "it is only inlined, and no copy can be measured; in %s, %s",
				  copies->items->place, copies->items->why);
	if (placer->nr_crossings + copies->for_uprobes.nr > FST_MAX_INLINED_SITES)
		return fst_refuse(
			&placer->refusal,
			"its %zu inlined copies need %zu probes, and one run has at most %d for them",
			copies->nr, copies->for_uprobes.nr, FST_MAX_INLINED_SITES);
	placer->nr_crossings += copies->for_uprobes.nr;
	context->is_approximate |= fst_copies__count(copies, FST_COPY_EXACT) < copies->nr;
	err = fst_copies__describe(copies, &context->notes, &context->warnings);
	for (size_t i = 0; !err && i < copies->nr_tails; i++)
		err = fst_tail_groups__keep_armed(&placer->groups, copies->tails[i].entry.routine);
	return err;
}

static size_t count_steps(const struct fst_user_site *site)
{
	size_t nr = 0;

	for (size_t i = 0; site && i < site->nr_actions; i++)
		nr += site->actions[i].role == FST_ACTION_STEP;
	return nr;
}

static int place_crossing(struct fst_placer *placer, size_t context,
			  const struct fst_crossing *crossing)
{
	struct fst_cursor at = crossing->at;
	struct fst_action action = { FST_ACTION_STEP, context, .crossing = crossing,
				     .keys = crossing->keys };

	if (count_steps(fst_placer__find_site(placer, at)) == FST_MAX_STEPS)
		return fst_error(-E2BIG,
				 "Over %d inlined calls begin or end at 0x%" PRIx64
				 " in %s. Measure fewer functions at a time.",
				 FST_MAX_STEPS, at.insn->address, crossing->copy->holder);
	return fst_placer__add_action(placer, at, action) ?:
		       fst_images__note_calls(placer->plan->images, at.code->image, false);
}

int fst_placer__place_copies(struct fst_placer *placer, size_t context)
{
	const struct fst_copies *copies = placer->plan->contexts[context].copies;
	int err = 0;

	for (size_t i = 0; !err && i < copies->for_uprobes.nr; i++)
		err = place_crossing(placer, context, &copies->for_uprobes.items[i]);
	for (size_t i = 0; !err && i < copies->nr_tails; i++)
		err = fst_placer__place_exits(placer, context, &copies->tails[i]);
	return err;
}
