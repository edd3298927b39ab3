// SPDX-License-Identifier: GPL-2.0
/* Finds the instruction at which a function begins, or that a pair's point names. */
#include <errno.h>
#include <inttypes.h>

#include "funcstat/plan/refusal.h"
#include "funcstat/plan/shape.h"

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
	uint64_t door = FST_NO_SIDE_DOOR, before = NEIGHBOURHOOD;

	for (size_t i = fst_symbols__lower_bound(symbols, routine->entry + 1);
	     i < symbols->nr && symbols->items[i].address < range->end && door == FST_NO_SIDE_DOOR;
	     i++) {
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

void fst_entry__init(struct fst_entry *entry, struct fst_routine *routine)
{
	const struct fst_code *code = routine->code;

	*entry = (struct fst_entry){ .routine = routine,
				     .side_door = FST_NO_SIDE_DOOR,
				     .is_fragment = fst_code__is_fragment(code) };
	if (entry->is_fragment || !code->nr_insns)
		return;
	entry->at = (struct fst_cursor){ code, code->insns };
	entry->is_go = fst_code__is_go(code);
	if (entry->is_go) {
		entry->go_hazard = fst_routine__go_hazard(routine);
		entry->at.insn = fst_routine__go_start(routine);
	} else {
		entry->side_door = find_side_door(routine);
	}
	entry->loops = fst_routine__is_jumped_to(routine, entry->at);
}

int fst_entry__of_body(struct fst_entry *entry, struct fst_images *images,
		       struct fst_object *object, const struct fst_body *body)
{
	struct fst_image *image = fst_images__get(images, object);
	const struct fst_code *code = image ? fst_code__get(image, body->range) : NULL;
	struct fst_routine *routine = code ? fst_routine__get(code, body->range.start) : NULL;

	if (!routine)
		return -ENOMEM;
	fst_entry__init(entry, routine);
	return 0;
}

static int refuse_flaw(const struct fst_routine *routine, char **refusal)
{
	return fst_refuse(refusal, "%s at 0x%" PRIx64, routine->flaw.reason, routine->flaw.address);
}

int fst_entry__check(const struct fst_entry *entry, bool whole, char **refusal)
{
	if (entry->is_fragment)
		return fst_refuse(refusal, "it is a part of a function, and is never called");
	if (entry->routine->flaw.reason && (whole || !entry->at.code))
		return refuse_flaw(entry->routine, refusal);
	return entry->go_hazard ? fst_refuse(refusal, "%s", entry->go_hazard) : 0;
}

/* A line table or a marker's note names the address; decoding has to agree with it. */
int fst_point__find(const struct fst_point *point, struct fst_images *images,
		    struct fst_routine **routine, struct fst_cursor *at, char **refusal)
{
	struct fst_image *image = fst_images__get(images, point->object);
	const char *hazard;

	if (!image)
		return -ENOMEM;
	at->code = fst_code__around(image, point->address);
	at->insn = at->code ? fst_code__insn_at(at->code, point->address) : NULL;
	if (!at->insn || (at->insn->traits & FST_LITERAL))
		return fst_refuse(refusal, "no instruction is proven to begin at 0x%" PRIx64,
				  point->address);
	*routine = fst_routine__get(at->code, at->code->range.start);
	if (!*routine)
		return -ENOMEM;
	if ((*routine)->flaw.reason && !(at->insn->traits & FST_PADDING))
		return refuse_flaw(*routine, refusal);
	if (!fst_code__is_go(at->code))
		return 0;
	hazard = fst_routine__go_hazard(*routine);
	if (hazard)
		return fst_refuse(refusal, "%s", hazard);
	if (at->insn < fst_routine__go_start(*routine))
		at->insn = fst_routine__go_start(*routine);
	return 0;
}
