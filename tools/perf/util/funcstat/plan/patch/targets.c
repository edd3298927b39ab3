// SPDX-License-Identifier: GPL-2.0
/*
 * Finds every address in a file's code that something may jump to. It errs on the side of too many:
 * any bytes that would be a long branch or form an address count, whether they are code or not.
 */
#include <limits.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/patch/points.h"

/* A short jump, and the farthest that a hop's own padding can lie. */
#define NEIGHBOURHOOD 256
#define FUNCTION_ALIGNMENT 16
#define LONGEST_PADDING 64

struct fst_targets {
	struct fst_image *image;
	struct fst_range text;
	uint8_t *is_target; /* these three have a bit for each byte of the text */
	uint8_t *is_reserved;
	uint8_t *is_decoded; /* a code that starts here has been looked at */
};

static bool test_bit(const struct fst_targets *targets, const uint8_t *bits, uint64_t address)
{
	uint64_t i = address - targets->text.start;

	return !fst_range__holds(&targets->text, address) || bits[i / CHAR_BIT] >> i % CHAR_BIT & 1;
}

static void set_bit(const struct fst_targets *targets, uint8_t *bits, uint64_t address)
{
	uint64_t i = address - targets->text.start;

	if (fst_range__holds(&targets->text, address))
		bits[i / CHAR_BIT] |= 1 << i % CHAR_BIT;
}

static void add(struct fst_targets *targets, uint64_t address)
{
	set_bit(targets, targets->is_target, address);
}

void fst_targets__reserve(struct fst_targets *targets, uint64_t start, uint64_t end)
{
	while (start < end)
		set_bit(targets, targets->is_reserved, start++);
}

bool fst_targets__is_reserved(const struct fst_targets *targets, uint64_t address)
{
	return test_bit(targets, targets->is_reserved, address);
}

bool fst_targets__has(const struct fst_targets *targets, uint64_t address)
{
	return test_bit(targets, targets->is_target, address);
}

static void scan_code(struct fst_targets *targets, const uint8_t *bytes, uint64_t size,
		      uint64_t address)
{
	for (uint64_t i = 2; i + sizeof(int32_t) <= size; i++) {
		uint8_t opcode = bytes[i - 2], last = bytes[i - 1];
		int32_t distance;

		/* call and jmp; jcc; a rip-relative lea; xbegin */
		if ((last & 0xfe) != 0xe8 && (opcode != 0x0f || (last & 0xf0) != 0x80) &&
		    (opcode != 0x8d || (last & 0xc7) != 0x05) && (opcode != 0xc7 || last != 0xf8))
			continue;
		memcpy(&distance, bytes + i, sizeof(distance));
		add(targets, address + i + sizeof(distance) + distance);
	}
}

/* Pointers as the linker left them, which covers packed relocations too. */
static void scan_data(struct fst_targets *targets, const uint8_t *bytes, uint64_t size,
		      uint64_t address)
{
	for (uint64_t i = -address % sizeof(uint64_t); i + sizeof(uint64_t) <= size;
	     i += sizeof(uint64_t)) {
		uint64_t pointer;

		memcpy(&pointer, bytes + i, sizeof(pointer));
		add(targets, pointer);
	}
}

static int add_addend(struct fst_object *object __attribute__((unused)),
		      const Elf64_Rela *relocation, void *targets)
{
	if (!ELF64_R_SYM(relocation->r_info))
		add(targets, relocation->r_addend);
	return 0;
}

static void scan_file(struct fst_targets *targets)
{
	struct fst_object *object = targets->image->object;
	const struct fst_symbols *symbols = fst_object__symbols(object);
	const struct fst_range *frame;
	bool has_pointers =
		!targets->image->is_position_independent || fst_dynamic__has(object, DT_RELR);

	for (size_t i = 0; i < object->index->nr_segments; i++) {
		const struct fst_segment *segment = &object->index->segments[i];
		const uint8_t *bytes = fst_object__bytes(object, segment->address, segment->size);

		if (bytes && segment->executable)
			scan_code(targets, bytes, segment->size, segment->address);
		else if (bytes && has_pointers)
			scan_data(targets, bytes, segment->size, segment->address);
	}
	for (size_t i = 0; i < symbols->nr; i++)
		add(targets, symbols->items[i].address);
	for (uint64_t at = 0; (frame = fst_object__frame_from(object, at)); at = frame->end)
		add(targets, frame->start);
	fst_dynamic__visit_relocations(object, add_addend, targets);
}

struct fst_targets *fst_targets__new(struct fst_image *image)
{
	const struct fst_object_index *index = image->object->index;
	struct fst_range text = { UINT64_MAX, 0 };
	struct fst_targets *targets;
	size_t size;

	for (size_t i = 0; i < index->nr_segments; i++) {
		const struct fst_segment *segment = &index->segments[i];

		if (segment->executable && segment->address < text.start)
			text.start = segment->address;
		if (segment->executable && segment->address + segment->size > text.end)
			text.end = segment->address + segment->size;
	}
	/* Code that is spread wider than a jump reaches is all targets, and so gets no window. */
	if (text.end <= text.start || text.end - text.start > INT32_MAX / 2)
		text = (struct fst_range){};
	size = (text.end - text.start) / CHAR_BIT + 1;
	targets = calloc(1, sizeof(*targets) + 3 * size);
	if (!targets)
		return NULL;
	*targets = (struct fst_targets){ image, text, (uint8_t *)(targets + 1),
					 (uint8_t *)(targets + 1) + size,
					 (uint8_t *)(targets + 1) + 2 * size };
	scan_file(targets);
	return targets;
}

void fst_targets__delete(struct fst_targets *targets)
{
	free(targets);
}

static void add_routine(struct fst_targets *targets, struct fst_routine *routine)
{
	for (size_t i = 0; routine && i < routine->nr_pieces; i++) {
		const struct fst_piece *piece = &routine->pieces[i];

		for (size_t j = 0; j < piece->code->nr_insns; j++) {
			if (piece->visits[j].jumped_to)
				add(targets, piece->code->insns[j].address);
		}
	}
}

static void add_code(struct fst_targets *targets, const struct fst_code *code)
{
	if (test_bit(targets, targets->is_decoded, code->range.start))
		return;
	set_bit(targets, targets->is_decoded, code->range.start);
	add(targets, code->range.start);
	for (size_t i = 0; i < code->nr_insns; i++) {
		add(targets, code->insns[i].target);
		/* A signal handler may step over a trap, and a call or a system call returns. */
		if (code->insns[i].flow == FST_FLOW_STOP || fst_insn__is_call(&code->insns[i]) ||
		    (code->insns[i].traits & FST_ENTERS_KERNEL))
			add(targets, fst_insn__end(&code->insns[i]));
	}
	add_routine(targets, fst_routine__get(code, code->range.start));
}

/* Where nothing was decoded, any byte may begin a short jump. */
static void add_between(struct fst_targets *targets, uint64_t address, uint64_t end)
{
	struct fst_image *image = targets->image;

	while (address < end) {
		const struct fst_code *code = fst_code__around(image, address);
		const uint8_t *bytes =
			fst_object__bytes(image->object, address, FST_SHORT_JUMP_SIZE);

		if (code)
			add_code(targets, code);
		if (code && !code->flaw.reason) {
			address = code->range.end;
			continue;
		}
		/* jcc, loop and jrcxz, jmp */
		if (bytes &&
		    ((bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0 || bytes[0] == 0xeb))
			add(targets, address + FST_SHORT_JUMP_SIZE + (int8_t)bytes[1]);
		address++;
	}
}

void fst_targets__look_around(struct fst_targets *targets, struct fst_routine *routine,
			      const struct fst_code *code)
{
	uint64_t start = code->range.start;

	add_code(targets, code);
	add(targets, routine->entry);
	if (routine->entry != start)
		add_routine(targets, routine);
	add_between(targets, start > NEIGHBOURHOOD ? start - NEIGHBOURHOOD : 0, start);
	add_between(targets, code->range.end, code->range.end + NEIGHBOURHOOD);
}

/* A jump cannot lead to code that expects another amount on the stack. */
static bool may_be_computed_target(struct fst_routine *routine, struct fst_cursor at)
{
	int32_t depth;

	if (!routine || routine->flaw.reason)
		return true;
	if (!routine->has_unlisted_targets)
		return false;
	depth = fst_routine__depth(routine, at);
	if (!fst_routine__visit(routine, at)->reached || !fst_depth__is_exact(depth))
		return true;
	fst_routine__for_each(routine, jump) {
		int32_t there = fst_routine__depth(routine, jump);

		if (jump.insn->flow == FST_FLOW_INDIRECT_JUMP &&
		    (there == depth || there == FST_DEPTH_UNKNOWN ||
		     (there == FST_DEPTH_DYNAMIC && depth > 0)))
			return true;
	}
	return false;
}

bool fst_targets__has_insn(const struct fst_targets *targets, struct fst_routine *routine,
			   struct fst_cursor at)
{
	/* A tail call can enter a function in the middle, and see only a part of it. */
	bool is_partial = at.code == routine->code && routine->entry != at.code->range.start;

	return fst_targets__has(targets, at.insn->address) || may_be_computed_target(routine, at) ||
	       (is_partial &&
		may_be_computed_target(fst_routine__get(at.code, at.code->range.start), at));
}

static size_t filler_at(const struct fst_targets *targets, uint64_t address)
{
	struct fst_insn insn = { .address = address };
	uint64_t size;
	const uint8_t *bytes = fst_object__bytes_from(targets->image->object, address, &size);

	if (!bytes || !size || !targets->image->isa->decode(bytes, size, &insn) ||
	    !(insn.traits & FST_PADDING))
		return 0;
	for (size_t i = 0; i < insn.length; i++) {
		if (fst_targets__has(targets, address + i) ||
		    fst_targets__is_reserved(targets, address + i))
			return 0;
	}
	return insn.length;
}

size_t fst_targets__padding_after(const struct fst_targets *targets, struct fst_routine *routine,
				  struct fst_cursor at)
{
	uint64_t start = fst_insn__end(at.insn), end = start;
	uint64_t aligned = (start + FUNCTION_ALIGNMENT - 1) & -FUNCTION_ALIGNMENT;
	size_t length;

	if ((at.insn->flow != FST_FLOW_JUMP && at.insn->flow != FST_FLOW_INDIRECT_JUMP &&
	     at.insn->flow != FST_FLOW_RETURN) ||
	    (start < at.code->range.end && routine->has_unlisted_targets))
		return 0;
	while (end - start < LONGEST_PADDING && (length = filler_at(targets, end)))
		end += length;
	/* An unknown function that begins with nops would begin on a boundary. */
	return (end > aligned && !fst_targets__has(targets, end) ? aligned : end) - start;
}
