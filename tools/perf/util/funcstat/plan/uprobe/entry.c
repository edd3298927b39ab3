// SPDX-License-Identifier: GPL-2.0
/* Chooses the instruction whose uprobe stands for a function's entry. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/uprobe/placer.h"

/* What a moved probe skips is missing from the call's time, so it has to be next to nothing. */
#define MAX_CHEAP_MOVE 12
#define MAX_FORCED_MOVE 200

/* A jump that is not known to leave may go through a table that was not read, to any instruction. */
static bool has_unknown_targets(const struct fst_routine *routine)
{
	return routine->has_unlisted_targets ||
	       fst_array__find(it, routine->departures, routine->nr_departures,
			       it->at.insn->flow == FST_FLOW_INDIRECT_JUMP &&
				       !fst_insn__has_slot(it->at.insn));
}

/* Steps to the next instruction, if every call gets there, and from nowhere outside. */
static bool advance(struct fst_entry_probe *probe, const struct fst_entry *entry)
{
	const struct fst_insn *insn = probe->at.insn, *next = fst_code__next(probe->at.code, insn);

	if (!next || insn->flow != FST_FLOW_NEXT || !fst_insn__has_fixed_sp(insn) ||
	    next->address >= entry->side_door || (next->traits & FST_LITERAL))
		return false;
	probe->at.insn = next;
	probe->instructions_before++;
	probe->frame_offset -= insn->sp_delta;
	probe->loops |= fst_routine__is_jumped_to(entry->routine, probe->at);
	probe->skips_work |= !(insn->traits & FST_SKIPPABLE);
	if (insn->sp_effect != FST_SP_KEPT || (insn->traits & (FST_SIGNS_LINK | FST_USES_LINK)))
		probe->keeps_return_address = false;
	if ((insn->dest != FST_NO_REGISTER && !(insn->traits & FST_SETS_FRAME)) ||
	    (insn->traits & (FST_ENTERS_KERNEL | FST_USES_LINK)))
		probe->keeps_arguments = false;
	return true;
}

static bool is_cheap(const struct fst_placer *placer, struct fst_cursor at)
{
	/* A probed call can break a shadow stack, which is not worth the saving. */
	if (at.insn->flow == FST_FLOW_CALL &&
	    (at.code->image->supports_shadow_stack || placer->options->shadow_stacks))
		return false;
	/* A call that ends where it begins would have no time to show. */
	return fst_insn__is_emulated(at.insn) && at.insn->flow != FST_FLOW_RETURN;
}

static void move_to_cheap(const struct fst_placer *placer, const struct fst_entry *entry,
			  enum fst_entry_goal goal, struct fst_entry_probe *probe)
{
	struct fst_entry_probe moved = *probe;

	if (entry->routine->flaw.reason || has_unknown_targets(entry->routine))
		return;
	for (int i = 0; i < MAX_CHEAP_MOVE && !is_cheap(placer, moved.at); i++) {
		if (!(moved.at.insn->traits & FST_SKIPPABLE) || !advance(&moved, entry) ||
		    fst_routine__is_jumped_to(entry->routine, moved.at))
			return;
	}
	if (is_cheap(placer, moved.at) &&
	    (moved.keeps_arguments || !fst_plan_options__have_keys(placer->options)) &&
	    (moved.keeps_return_address || goal != FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE))
		*probe = moved;
}

int fst_placer__choose_entry(struct fst_placer *placer, const struct fst_entry *entry,
			     enum fst_entry_goal goal, struct fst_entry_probe *probe)
{
	const struct fst_code *code = entry->routine->code;
	/* With a return probe, nothing but the entry has to be proven. */
	int err = fst_entry__check(entry, goal != FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE,
				   &placer->refusal);

	if (err)
		return err;
	*probe = (struct fst_entry_probe){
		.at = entry->at,
		.instructions_before = entry->at.insn - code->insns,
		.frame_offset = code->image->isa->call_push,
		.loops = entry->loops,
		.keeps_return_address = true,
		.keeps_arguments = true,
	};
	/* Go's stack check comes before the entry. */
	for (const struct fst_insn *insn = code->insns; insn < entry->at.insn; insn++)
		probe->branches_before += insn->flow == FST_FLOW_BRANCH;
	while (!fst_insn__is_probeable(probe->at.insn)) {
		if (probe->instructions_before >= MAX_FORCED_MOVE || !advance(probe, entry))
			return fst_refuse(
				&placer->refusal,
				"no instruction that every call begins with is safe to probe, up to 0x%" PRIx64
				"%s",
				probe->at.insn->address,
				fst_code__why_unsafe((struct fst_cursor){ code, code->insns }));
	}
	if (!probe->keeps_arguments && fst_plan_options__have_keys(placer->options))
		return fst_refuse(
			&placer->refusal,
			"its registers change before the first instruction that is safe to probe, so --by and --where cannot read them");
	probe->loops |= probe->at.insn != entry->at.insn && has_unknown_targets(entry->routine);
	if (goal != FST_ENTRY_EARLIEST)
		move_to_cheap(placer, entry, goal, probe);
	return 0;
}
