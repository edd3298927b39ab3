// SPDX-License-Identifier: GPL-2.0
/* Chooses the instruction that stands for a function's entry. */
#include <inttypes.h>

#include "funcstat/elf/object.h"
#include "funcstat/plan/planner.h"

/* What a moved probe skips is missing from the call's time, so it has to be next to nothing. */
#define MAX_CHEAP_MOVE 12
#define MAX_FORCED_MOVE 200
/* Assembly jumps into the middle of another function only within one source file. */
#define NEIGHBOURHOOD (16 << 10)

static bool is_foreign_branch(struct fst_routine *routine, uint64_t address, uint64_t target)
{
	const struct fst_code *code = fst_code__around(routine->code->image, address);
	const struct fst_insn *insn = code ? fst_code__insn_over(code, address) : NULL;

	return insn && !fst_routine__piece(routine, code) && insn->target == target &&
	       (fst_insn__is_direct_jump(insn) || insn->flow == FST_FLOW_CALL);
}

static uint64_t scan_for_side_doors(struct fst_routine *routine, uint64_t from, uint64_t to,
				    uint64_t door)
{
	const struct fst_code *code = routine->code;
	const struct fst_isa *isa = code->image->isa;
	uint64_t size;
	const uint8_t *bytes = fst_object__bytes_from(code->image->object, from, &size);

	for (uint64_t i = 0; bytes && i < to - from && i < size; i += isa->alignment) {
		uint64_t target = isa->peek_branch(bytes + i, size - i, from + i);

		if (target > routine->entry && target < code->range.end && target < door &&
		    is_foreign_branch(routine, from + i, target))
			door = target;
	}
	return door;
}

/* glibc's mempcpy, for one, jumps to the second instruction of memmove. */
static uint64_t find_side_door(struct fst_routine *routine)
{
	const struct fst_range *range = &routine->code->range;
	struct fst_object *object = routine->code->image->object;
	const struct fst_symbols *symbols = fst_object__symbols(object);
	uint64_t door = UINT64_MAX, before = NEIGHBOURHOOD;

	for (size_t i = fst_symbols__lower_bound(symbols, routine->entry + 1);
	     i < symbols->nr && symbols->items[i].address < range->end && door == UINT64_MAX; i++) {
		if (symbols->items[i].global || !symbols->items[i].untyped)
			door = symbols->items[i].address;
	}
	for (size_t i = 0; i < object->index->nr_segments; i++) {
		uint64_t offset = range->start - object->index->segments[i].address;

		if (offset < before)
			before = offset & ~3ull;
	}
	door = scan_for_side_doors(routine, range->start - before, range->start, door);
	return scan_for_side_doors(routine, range->end, range->end + NEIGHBOURHOOD, door);
}

int fst_entry__init(struct fst_entry *entry, struct fst_planner *planner,
		    struct fst_routine *routine)
{
	const struct fst_code *code = routine->code;
	const char *hazard;

	*entry = (struct fst_entry){ .routine = routine, .side_door = UINT64_MAX };
	if (!code->nr_insns)
		return fst_planner__refuse(planner, "%s at 0x%" PRIx64, code->flaw.reason,
					   code->flaw.address);
	entry->is_go = fst_code__is_go(code);
	hazard = entry->is_go ? fst_routine__go_hazard(routine) : NULL;
	if (hazard)
		return fst_planner__refuse(planner, "%s", hazard);
	if (!entry->is_go)
		entry->side_door = find_side_door(routine);
	return 0;
}

static bool is_jumped_to(const struct fst_entry *entry, const struct fst_insn *insn)
{
	struct fst_cursor at = { entry->at.code, insn };

	return entry->routine->nr_pieces && fst_routine__visit(entry->routine, at)->jumped_to;
}

static const struct fst_insn *successor(const struct fst_entry *entry)
{
	const struct fst_insn *insn = entry->at.insn, *next = fst_code__next(entry->at.code, insn);

	if (!next || insn->flow != FST_FLOW_NEXT || !fst_insn__has_fixed_sp(insn) ||
	    next->address >= entry->side_door || (next->traits & FST_LITERAL))
		return NULL;
	return next;
}

static void advance(struct fst_entry *entry)
{
	const struct fst_insn *insn = entry->at.insn++;

	entry->instructions_before++;
	entry->stack_growth -= insn->sp_delta;
	entry->skips_work |= !(insn->traits & FST_SKIPPABLE);
	if (insn->sp_effect != FST_SP_KEPT || (insn->traits & (FST_SIGNS_LINK | FST_USES_LINK)))
		entry->keeps_return_address = false;
}

static bool is_better_site(const struct fst_entry *entry)
{
	const struct fst_insn *insn = entry->at.insn;

	if (insn->flow == FST_FLOW_CALL && entry->at.code->image->avoids_calls)
		return false;
	/* A call that ends where it begins would have no time to show. */
	return fst_insn__is_emulated(insn) && insn->flow != FST_FLOW_RETURN;
}

static void move_to_emulated(struct fst_entry *entry, enum fst_entry_goal goal)
{
	struct fst_entry moved = *entry;

	if (entry->routine->flaw.reason || entry->routine->has_unlisted_targets)
		return;
	for (int i = 0; i < MAX_CHEAP_MOVE && !is_better_site(&moved); i++) {
		const struct fst_insn *next = successor(&moved);

		if (!next || !(moved.at.insn->traits & FST_SKIPPABLE) || is_jumped_to(entry, next))
			return;
		advance(&moved);
	}
	if (is_better_site(&moved) &&
	    (moved.keeps_return_address || goal != FST_ENTRY_CHEAPEST_FOR_RETURN_PROBE))
		*entry = moved;
}

int fst_entry__place(struct fst_entry *entry, struct fst_planner *planner, enum fst_entry_goal goal)
{
	const struct fst_code *code = entry->routine->code;

	entry->at.code = code;
	entry->at.insn = entry->is_go ? fst_routine__go_start(entry->routine) : code->insns;
	entry->instructions_before = entry->at.insn - code->insns;
	entry->stack_growth = 0;
	entry->skips_work = false;
	entry->keeps_return_address = true;
	entry->loops = is_jumped_to(entry, entry->at.insn);

	while (!fst_insn__is_probeable(entry->at.insn)) {
		if (!successor(entry) || entry->instructions_before >= MAX_FORCED_MOVE)
			return fst_planner__refuse(
				planner,
				"no instruction that every call begins with is safe to probe, up to 0x%" PRIx64
				"%s",
				entry->at.insn->address,
				fst_code__why_unsafe((struct fst_cursor){ code, code->insns }));
		advance(entry);
		entry->loops |= is_jumped_to(entry, entry->at.insn);
	}
	if (goal != FST_ENTRY_EARLIEST)
		move_to_emulated(entry, goal);
	return 0;
}

struct fst_site fst_entry__site(const struct fst_entry *entry)
{
	return (struct fst_site){
		.flags = entry->is_go ? FST_SITE_GO : 0,
		.frame_offset = entry->at.code->image->isa->call_push + entry->stack_growth,
	};
}
