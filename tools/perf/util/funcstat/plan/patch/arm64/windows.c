// SPDX-License-Identifier: GPL-2.0
/* A window is the point's own instruction, so nothing can jump into its middle. */
#include "funcstat/base/array.h"
#include "funcstat/code/off-limits.h"
#include "funcstat/plan/patch/arm64/encoding.h"
#include "funcstat/plan/patch/points.h"

#define LONGEST_EXCLUSIVE_SEQUENCE 32
/* It makes the next instruction mix an address into the return address's signature. */
#define PACM 0xd50324ffU

struct fst_targets {
	struct fst_range *reserved;
	size_t nr_reserved;
	int err;
};

struct fst_targets *fst_targets__new(struct fst_image *image __attribute__((unused)))
{
	return calloc(1, sizeof(struct fst_targets));
}

void fst_targets__delete(struct fst_targets *targets)
{
	if (targets)
		free(targets->reserved);
	free(targets);
}

void fst_targets__reserve(struct fst_targets *targets, uint64_t start, uint64_t end)
{
	struct fst_range range = { start, end };

	targets->err =
		targets->err ?: fst_array__add(targets->reserved, targets->nr_reserved, range);
}

bool fst_targets__is_reserved(const struct fst_targets *targets, uint64_t address)
{
	return fst_array__find(range, targets->reserved, targets->nr_reserved,
			       fst_range__holds(range, address));
}

/* A store or a long way between an exclusive load and its store can make that fail for ever. */
static bool is_in_exclusive_sequence(struct fst_cursor at)
{
	if (at.insn->traits & FST_BEFORE_EXCLUSIVE_STORE)
		return true;
	for (int i = 0; i < LONGEST_EXCLUSIVE_SEQUENCE && at.insn > at.code->insns; i++) {
		at.insn--;
		if (at.insn->traits & FST_OPENS_EXCLUSIVE)
			return true;
		if ((at.insn->traits & FST_CLOSES_EXCLUSIVE) || at.insn->flow == FST_FLOW_RETURN)
			break;
	}
	return false;
}

static enum fst_mobility mobility_of(const struct fst_targets *targets, struct fst_cursor at)
{
	struct fst_image *image = at.code->image;
	uint64_t address = at.insn->address;
	struct fst_insn_copy copy;
	uint32_t before = 0;

	fst_object__read(image->object, address - A64_SIZE, &before, sizeof(before));
	if (before == PACM || (at.insn->traits & FST_LITERAL) || is_in_exclusive_sequence(at) ||
	    fst_targets__is_reserved(targets, address) ||
	    fst_image__is_relocated(image, address, A64_SIZE))
		return FST_CANNOT_MOVE;
	return fst_insn__copy(fst_object__bytes(image->object, address, A64_SIZE), A64_SIZE,
			      address, &copy);
}

/* Both engines may need one exit or landing. The hook then follows the instruction before it. */
static void step_aside(const struct fst_targets *targets, struct fst_patch_point *point)
{
	struct fst_cursor at = point->at;

	if ((point->role != FST_PATCH_EXIT && point->role != FST_PATCH_LAND) || point->is_after ||
	    !fst_targets__is_reserved(targets, at.insn->address) || at.insn == at.code->insns ||
	    at.insn->address == point->routine->entry || !fst_insn__falls_through(at.insn - 1) ||
	    fst_routine__is_jumped_to(point->routine, at) || point->routine->has_unlisted_targets)
		return;
	point->at.insn--;
	point->is_after = true;
}

/* A trampoline pushes, which faults unless the stack pointer is a multiple of 16. */
static bool has_aligned_stack(const struct fst_patch_point *point)
{
	int32_t depth = fst_routine__depth(point->routine, point->at);

	if (point->is_after && point->at.insn->sp_delta % 16)
		return false;
	return !fst_depth__is_exact(depth) || !(depth % 16);
}

static bool has_properties(struct fst_object *object)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(object->elf, i, &header); i++) {
		if (header.p_type == PT_GNU_PROPERTY)
			return true;
	}
	return false;
}

int fst_patched_file__find_windows(struct fst_patched_file *file, struct fst_targets *targets,
				   struct fst_patch_point *points, size_t nr, bool may_move_faults,
				   bool *moves_faults)
{
	int err = targets->err;

	file->may_go_above = !fst_object__is_executable(file->object);
	file->may_be_guarded = has_properties(file->object);
	for (size_t i = 0; i < nr; i++)
		step_aside(targets, &points[i]);
	fst_patch_points__sort(&(struct fst_patch_points){ .items = points, .nr = nr });
	for (struct fst_patch_point *point = points; !err && point < points + nr; point++) {
		enum fst_mobility mobility = mobility_of(targets, point->at);
		struct fst_window window = { point->at.insn->address,
					     .end = fst_insn__end(point->at.insn) };

		point->is_placed = has_aligned_stack(point) &&
				   (mobility == FST_MOVES_SAFELY ||
				    (mobility == FST_MOVES_BUT_MAY_FAULT && may_move_faults));
		if (!point->is_placed ||
		    (file->nr_windows && file->windows[file->nr_windows - 1].start == window.start))
			continue;
		*moves_faults |= mobility == FST_MOVES_BUT_MAY_FAULT;
		err = fst_array__add(file->windows, file->nr_windows, window);
	}
	return err;
}
