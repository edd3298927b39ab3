// SPDX-License-Identifier: GPL-2.0
/* Finds the code that only an exception or a recovered panic leads to. */
#include <dwarf.h>
#include <string.h>

#include "funcstat/code/walk.h"
#include "funcstat/elf/object.h"

struct reader {
	const uint8_t *at;
	uint64_t left;
	bool failed;
};

static uint8_t read_byte(struct reader *reader)
{
	reader->failed |= !reader->left;
	if (reader->failed)
		return 0;
	reader->left--;
	return *reader->at++;
}

static uint64_t read_number(struct reader *reader, uint8_t encoding)
{
	uint64_t value = 0;

	if (encoding == DW_EH_PE_udata4 || encoding == DW_EH_PE_sdata4) {
		for (int shift = 0; shift < 32; shift += 8)
			value |= (uint64_t)read_byte(reader) << shift;
		return value;
	}
	for (int shift = 0; encoding == DW_EH_PE_uleb128 && shift < 64; shift += 7) {
		uint8_t byte = read_byte(reader);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	reader->failed = true;
	return 0;
}

/* Leaves the reader on the call-site table of the function's language-specific data area. */
static bool open_call_sites(const struct fst_code *code, struct reader *reader, uint8_t *encoding)
{
	uint64_t area = fst_object__lsda(code->image->object, code->range.start), size;

	*reader = (struct reader){};
	reader->at = area ? fst_object__bytes_from(code->image->object, area, &reader->left) : NULL;
	if (!reader->at || read_byte(reader) != DW_EH_PE_omit)
		return false;
	if (read_byte(reader) != DW_EH_PE_omit)
		read_number(reader, DW_EH_PE_uleb128);
	*encoding = read_byte(reader);
	size = read_number(reader, DW_EH_PE_uleb128);
	reader->failed |= size > reader->left;
	reader->left = size;
	return !reader->failed;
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

static bool follow_call_sites(struct fst_walk *walk, const struct fst_piece *piece)
{
	uint64_t base = piece->code->range.start;
	struct reader reader;
	bool found = false;
	uint8_t encoding;

	if (!open_call_sites(piece->code, &reader, &encoding))
		return false;
	while (reader.left) {
		uint64_t start = read_number(&reader, encoding);
		uint64_t size = read_number(&reader, encoding);
		uint64_t pad = read_number(&reader, encoding);
		struct fst_cursor to = { piece->code, fst_code__insn_at(piece->code, base + pad) };
		const struct fst_visit *thrower = find_thrower(piece, base + start, size);

		read_number(&reader, DW_EH_PE_uleb128);
		if (reader.failed)
			break;
		if (pad && to.insn && thrower)
			found |= fst_walk__add_target(walk, to, thrower->stack);
	}
	return found;
}

static bool calls_deferreturn(const struct fst_code *code, const struct fst_insn *insn)
{
	struct fst_range range;
	const char *symbol;

	return insn->flow == FST_FLOW_CALL &&
	       !fst_object__function_at(code->image->object, insn->target, &range, &symbol) &&
	       symbol && !strcmp(symbol, "runtime.deferreturn");
}

/* Go resumes a function that has recovered from a panic at a call that nothing branches to. */
static bool follow_recovery(struct fst_walk *walk, const struct fst_piece *piece)
{
	struct fst_stack inside = { FST_DEPTH_DYNAMIC, FST_DEPTH_DYNAMIC };
	bool found = false;

	for (size_t i = 0; i < piece->code->nr_insns; i++) {
		struct fst_cursor to = { piece->code, &piece->code->insns[i] };

		if (!piece->visits[i].reached && !(to.insn->traits & FST_LITERAL) &&
		    calls_deferreturn(to.code, to.insn))
			found |= fst_walk__add_target(walk, to, inside);
	}
	return found;
}

static bool has_unreached_code(const struct fst_piece *piece)
{
	for (size_t i = 0; i < piece->code->nr_insns; i++) {
		if (!piece->visits[i].reached && !(piece->code->insns[i].traits & FST_PADDING))
			return true;
	}
	return false;
}

bool fst_walk__follow_landing_pads(struct fst_walk *walk)
{
	bool found = false;

	for (size_t i = 0; i < walk->routine->nr_pieces; i++) {
		const struct fst_piece *piece = &walk->routine->pieces[i];

		if (!has_unreached_code(piece))
			continue;
		found |= follow_call_sites(walk, piece);
		if (fst_object__is_go(piece->code->image->object))
			found |= follow_recovery(walk, piece);
	}
	return found;
}
