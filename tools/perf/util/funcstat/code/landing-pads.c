// SPDX-License-Identifier: GPL-2.0
/* Finds the code that only an exception or a recovered panic leads to. */
#include "funcstat/base/array.h"
#include "funcstat/code/walk.h"
#include "funcstat/elf/eh-reader.h"

/* Leaves the reader on the call-site table of the function's language-specific data area. */
static bool open_call_sites(const struct fst_code *code, struct fst_eh_reader *reader,
			    uint8_t *encoding)
{
	const struct fst_frame *frame = fst_object__frame(code->image->object, code->range.start);
	uint64_t area = frame && frame->range.start == code->range.start ? frame->lsda : 0, size;
	const uint8_t *bytes =
		area ? fst_object__bytes_from(code->image->object, area, &size) : NULL;

	if (!bytes)
		return false;
	*reader = (struct fst_eh_reader){ .at = bytes, .end = bytes + size, .address = area };
	if (fst_eh_reader__byte(reader) != DW_EH_PE_omit)
		return false;
	if (fst_eh_reader__byte(reader) != DW_EH_PE_omit)
		fst_eh_reader__value(reader, DW_EH_PE_uleb128);
	*encoding = fst_eh_reader__byte(reader);
	size = fst_eh_reader__value(reader, DW_EH_PE_uleb128);
	if (reader->failed || size > (uint64_t)(reader->end - reader->at))
		return false;
	reader->end = reader->at + size;
	return true;
}

/* The last instruction of the range that is reached, since the first may precede a push. */
static const struct fst_visit *find_thrower(const struct fst_piece *piece, uint64_t start,
					    uint64_t size)
{
	const struct fst_insn *insn = fst_code__insn_over(piece->code, start + size - 1);

	for (ptrdiff_t i = insn ? insn - piece->code->insns : -1; i >= 0; i--) {
		if (fst_insn__end(&piece->code->insns[i]) <= start)
			break;
		if (piece->visits[i].reached)
			return &piece->visits[i];
	}
	return NULL;
}

static void follow_call_sites(struct fst_walk *walk, const struct fst_piece *piece)
{
	uint64_t base = piece->code->range.start;
	struct fst_eh_reader reader;
	uint8_t encoding;

	if (!open_call_sites(piece->code, &reader, &encoding))
		return;
	while (reader.at < reader.end) {
		uint64_t start = fst_eh_reader__value(&reader, encoding);
		uint64_t size = fst_eh_reader__value(&reader, encoding);
		uint64_t pad = fst_eh_reader__value(&reader, encoding);
		struct fst_cursor to = { piece->code, fst_code__insn_at(piece->code, base + pad) };
		const struct fst_visit *thrower = find_thrower(piece, base + start, size);

		fst_eh_reader__value(&reader, DW_EH_PE_uleb128);
		if (reader.failed)
			break;
		if (pad && to.insn && thrower)
			fst_walk__add_target(walk, to, thrower->stack);
	}
}

uint64_t fst_code__landing_pad(const struct fst_code *code, const struct fst_insn *insn)
{
	uint64_t offset = fst_insn__end(insn) - 1 - code->range.start;
	struct fst_eh_reader reader;
	uint8_t encoding;

	if (!open_call_sites(code, &reader, &encoding))
		return 0;
	while (reader.at < reader.end && !reader.failed) {
		uint64_t start = fst_eh_reader__value(&reader, encoding);
		uint64_t size = fst_eh_reader__value(&reader, encoding);
		uint64_t pad = fst_eh_reader__value(&reader, encoding);

		fst_eh_reader__value(&reader, DW_EH_PE_uleb128);
		if (!reader.failed && offset - start < size)
			return pad ? code->range.start + pad : 0;
	}
	return 0;
}

/* Go resumes a function that has recovered from a panic at a call that nothing branches to. */
static void follow_recovery(struct fst_walk *walk, const struct fst_piece *piece)
{
	struct fst_stack inside = { FST_DEPTH_DYNAMIC, FST_DEPTH_DYNAMIC };

	for (size_t i = 0; i < piece->code->nr_insns; i++) {
		struct fst_cursor to = { piece->code, &piece->code->insns[i] };

		if (!piece->visits[i].reached && !(to.insn->traits & FST_LITERAL) &&
		    !strcmp(fst_code__callee_name(to.code, to.insn), "runtime.deferreturn"))
			fst_walk__add_target(walk, to, inside);
	}
}

static bool has_unreached_code(const struct fst_piece *piece)
{
	return fst_array__find(insn, piece->code->insns, piece->code->nr_insns,
			       !piece->visits[insn - piece->code->insns].reached &&
				       !(insn->traits & FST_PADDING));
}

void fst_walk__follow_landing_pads(struct fst_walk *walk)
{
	fst_array__for_each(piece, walk->routine->pieces, walk->routine->nr_pieces) {
		/* Even if all is reached: no patch may cover a pad that other code runs into. */
		follow_call_sites(walk, piece);
		if (fst_object__is_go(piece->code->image->object) && has_unreached_code(piece))
			follow_recovery(walk, piece);
	}
}
