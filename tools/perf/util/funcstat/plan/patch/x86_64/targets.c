// SPDX-License-Identifier: GPL-2.0
/*
 * Finds every address in a file's code that something may jump to. It errs on the side of too many:
 * any bytes that would be a long branch or form an address count, whether they are code or not.
 */
#include <limits.h>

#include "funcstat/base/array.h"
#include "funcstat/code/off-limits.h"
#include "funcstat/plan/patch/x86_64/targets.h"

/* A short jump, and the farthest that a hop's own padding can lie. */
#define NEIGHBOURHOOD (2 * (INT8_MAX + 1) + FST_JUMP_SIZE)
#define FUNCTION_ALIGNMENT 16
#define LONGEST_PADDING 64

struct fst_targets {
	struct fst_image *image;
	struct fst_range text;
	uint8_t *is_target; /* these four have a bit for each byte of the text */
	uint8_t *is_reserved;
	uint8_t *is_decoded; /* a code that starts here has been looked at */
	uint8_t *has_neighbours; /* and so has all around it */
	uint8_t *mobilities; /* for each byte, 1 + that of the instruction there; 0 until asked */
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
		/* Older linkers put the read-only data, with its tables, in the code's segment. */
		if (bytes && has_pointers)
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
	targets = calloc(1, sizeof(*targets) + (4 + CHAR_BIT) * size);
	if (!targets)
		return NULL;
	*targets = (struct fst_targets){ image, text, .is_target = (uint8_t *)(targets + 1) };
	targets->is_reserved = targets->is_target + size;
	targets->is_decoded = targets->is_reserved + size;
	targets->has_neighbours = targets->is_decoded + size;
	targets->mobilities = targets->has_neighbours + size;
	scan_file(targets);
	return targets;
}

void fst_targets__delete(struct fst_targets *targets)
{
	free(targets);
}

static bool is_computed_jump(const struct fst_insn *insn)
{
	return insn->flow == FST_FLOW_INDIRECT_JUMP && !fst_insn__has_slot(insn);
}

/* Code that nothing is seen to reach shows that a computed jump has a table that was not read. */
static bool has_unlisted_targets(const struct fst_routine *routine)
{
	const struct fst_piece *own = routine->pieces;
	bool has_jump = false, has_unreached = false;

	for (size_t i = 0; i < own->code->nr_insns; i++) {
		const struct fst_insn *insn = &own->code->insns[i];

		has_jump |= own->visits[i].reached && is_computed_jump(insn);
		has_unreached |= !own->visits[i].reached && !(insn->traits & FST_PADDING) &&
				 insn->flow != FST_FLOW_STOP;
	}
	return routine->has_unlisted_targets ||
	       (has_jump && has_unreached && routine->entry == own->code->range.start);
}

/* A jump cannot lead to code that expects another amount on the stack. */
static bool may_lead_to(int32_t depth, const struct fst_visit *visit)
{
	return !visit->reached || !fst_depth__is_exact(visit->stack.depth) ||
	       depth == visit->stack.depth || depth == FST_DEPTH_UNKNOWN ||
	       (depth == FST_DEPTH_DYNAMIC && visit->stack.depth > 0);
}

/* With `depth`, also wherever a computed jump at that depth could lead. */
static void add_pieces(struct fst_targets *targets, const struct fst_routine *routine,
		       const int32_t *depth)
{
	fst_array__for_each(piece, routine->pieces, routine->nr_pieces) {
		for (size_t i = 0; i < piece->code->nr_insns; i++) {
			if (piece->visits[i].jumped_to ||
			    (depth && may_lead_to(*depth, &piece->visits[i])))
				add(targets, piece->code->insns[i].address);
		}
	}
}

static void add_routine(struct fst_targets *targets, struct fst_routine *routine)
{
	bool has_depth = false;
	int32_t depth = 0;

	add_pieces(targets, routine, NULL);
	if (routine->flaw.reason || !has_unlisted_targets(routine))
		return;
	fst_routine__for_each(routine, at) {
		if (!is_computed_jump(at.insn) ||
		    (has_depth && fst_routine__depth(routine, at) == depth))
			continue;
		has_depth = true;
		depth = fst_routine__depth(routine, at);
		add_pieces(targets, routine, &depth);
	}
}

/* What the function that begins with this code does, whichever routine has led us there. */
static void add_owner(struct fst_targets *targets, const struct fst_code *code)
{
	struct fst_routine *owner = fst_routine__get(code, code->range.start);

	/* A cold part makes no sense alone. The routine that it is a piece of speaks for it. */
	if (fst_code__is_fragment(code)) {
		if (owner)
			add_pieces(targets, owner, NULL);
	} else if (owner && !owner->flaw.reason) {
		add_routine(targets, owner);
	} else {
		fst_array__for_each(insn, code->insns, code->nr_insns)
			add(targets, insn->address);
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
	add_owner(targets, code);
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
	if (routine->code != code || routine->entry != start)
		add_routine(targets, routine);
	if (test_bit(targets, targets->has_neighbours, start))
		return;
	set_bit(targets, targets->has_neighbours, start);
	add_between(targets, start > NEIGHBOURHOOD ? start - NEIGHBOURHOOD : 0, start);
	add_between(targets, code->range.end, code->range.end + NEIGHBOURHOOD);
}

enum fst_mobility fst_targets__mobility(struct fst_targets *targets, const struct fst_insn *insn)
{
	struct fst_image *image = targets->image;
	struct fst_insn_copy copy;
	uint8_t *known;

	if (!fst_range__holds(&targets->text, insn->address))
		return FST_CANNOT_MOVE;
	known = &targets->mobilities[insn->address - targets->text.start];
	if (!*known && fst_image__is_relocated(image, insn->address, insn->length))
		*known = 1 + FST_CANNOT_MOVE;
	if (!*known)
		*known = 1 + fst_insn__copy(
				     fst_object__bytes(image->object, insn->address, insn->length),
				     insn->length, insn->address, &copy);
	return *known - 1;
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

size_t fst_targets__padding_after(const struct fst_targets *targets, const struct fst_insn *insn)
{
	uint64_t start = fst_insn__end(insn), end = start;
	uint64_t aligned = (start + FUNCTION_ALIGNMENT - 1) & -FUNCTION_ALIGNMENT;
	size_t length;

	if (fst_insn__falls_through(insn) || insn->flow == FST_FLOW_STOP)
		return 0;
	while (end - start < LONGEST_PADDING && (length = filler_at(targets, end)))
		end += length;
	/* An unknown function that begins with nops would begin on a boundary. */
	return (end > aligned && !fst_targets__has(targets, end) ? aligned : end) - start;
}
