// SPDX-License-Identifier: GPL-2.0
/* From an address or a file offset, to the function around it. */
#include <inttypes.h>

#include "funcstat/resolve/lookup.h"

struct located {
	bool found;
	struct fst_range range;
	const struct fst_symbol *symbol;
};

static struct located locate(struct fst_object *object, uint64_t address)
{
	struct located located = {};

	located.found = !fst_object__symbol_at(object, address, &located.range, &located.symbol);
	return located;
}

/* f.cold belongs to the f of the same file, or else to the global one. */
static void move_to_warm_symbol(struct fst_object *object, struct located *located)
{
	const struct fst_symbol *cold = located->symbol, *symbol, *best = NULL;
	struct fst_name name = fst_name__parse(cold->name, object->index->is_go);
	char *warm = name.is_cold ? strndup(cold->name, name.warm_length) : NULL;
	size_t cursor = 0;

	if (!warm)
		return;
	while ((symbol = fst_symbols__next_named(fst_object__symbols(object), warm, &cursor))) {
		if (symbol->unit == cold->unit || (!best && !symbol->unit))
			best = symbol;
	}
	free(warm);
	located->symbol = best;
	located->found = best && !fst_object__symbol_range(object, best, &located->range);
}

/* Where the bytes at an address would lead if they were a far jump, or 0; for x86-64 and arm64. */
static uint64_t jump_target(enum fst_arch arch, const uint8_t *bytes, uint64_t address,
			    bool *conditional)
{
	int32_t word;

	if (arch == FST_ARCH_ARM64) {
		memcpy(&word, bytes, sizeof(word));
		*conditional = false;
		return address % 4 || (uint32_t)word >> 26 != 0x05 ?
			       0 :
			       address + 4 * (int64_t)((int32_t)((uint32_t)word << 6) >> 6);
	}
	*conditional = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80;
	if (!*conditional && bytes[0] != 0xe9)
		return 0;
	memcpy(&word, bytes + 1 + *conditional, sizeof(word));
	return address + 5 + *conditional + word;
}

static bool jumps_into(struct fst_object *object, const struct fst_range *from,
		       const struct fst_range *into, bool only_conditional)
{
	uint64_t size;
	const uint8_t *bytes = fst_object__bytes_from(object, from->start, &size);

	for (uint64_t i = 0; i < from->end - from->start && i + 6 <= size; i++) {
		bool conditional;
		uint64_t target =
			jump_target(object->arch, bytes + i, from->start + i, &conditional);

		if (target >= into->start && target < into->end &&
		    (conditional || !only_conditional))
			return true;
	}
	return false;
}

/*
 * Without symbols, a cold part shows by the frame that it starts in. GCC emits its unwind entry
 * right after its function's; a jump from there confirms it.
 */
static void move_to_warm_frame(struct fst_object *object, struct located *located)
{
	bool has_frame = fst_object__cfa_at(object, located->range.start) == FST_CFA_IN_FRAME;
	const struct fst_frame *own = fst_object__frame(object, located->range.start);
	const struct fst_frame *before =
		own && own->previous ? fst_object__frame(object, own->previous) : NULL;

	if (before && before->range.start > located->range.start &&
	    jumps_into(object, &before->range, &located->range, !has_frame))
		*located = locate(object, before->range.start);
	else if (has_frame)
		located->found = false;
}

static void move_to_warm_part(struct fst_object *object, struct located *located)
{
	if (located->symbol)
		move_to_warm_symbol(object, located);
	else
		move_to_warm_frame(object, located);
}

int fst_object__entry_for(struct fst_object *object, uint64_t offset, uint64_t *start,
			  bool *has_symbol)
{
	struct located part = {}, whole;
	uint64_t address;

	if (!fst_object__address(object, offset, &address))
		part = locate(object, address);
	if (!part.found)
		return -ENOENT;
	whole = part;
	move_to_warm_part(object, &whole);
	*start = whole.found ? whole.range.start : part.range.start;
	*has_symbol = part.symbol;
	return 0;
}

static int refuse_ambiguous(char **refusal, const struct fst_object *object, uint64_t value,
			    const struct located *by_address, const struct located *by_offset)
{
	return fst_refuse(refusal, -EINVAL,
			  "0x%" PRIx64 " names two functions of %s. Say which you mean:\n"
			  "  addr=0x%" PRIx64 ", as nm prints it, is in %s at 0x%" PRIx64 "\n"
			  "  offset=0x%" PRIx64
			  ", as perf report prints it, is in %s at 0x%" PRIx64,
			  value, object->name, value,
			  by_address->symbol ? by_address->symbol->name : "the function",
			  by_address->range.start, value,
			  by_offset->symbol ? by_offset->symbol->name : "the function",
			  by_offset->range.start);
}

static int take_located(struct fst_lookup *lookup, struct fst_object *object,
			struct located *located)
{
	struct fst_candidate candidate = {};

	if (fst_object__is_plt(object, located->range.start))
		return fst_refuse(&lookup->resolver->refusal, -EINVAL,
				  "%s is in a PLT stub of %s; name the function that it leads to",
				  lookup->spec->name, object->name);
	move_to_warm_part(object, located);
	if (!located->found)
		return fst_refuse(
			&lookup->resolver->refusal, -EINVAL,
			"%s is in a fragment of %s that is jumped to, never called, and its "
			"function is not known; give an address in the function itself",
			lookup->spec->name, object->name);
	if (!located->symbol)
		return fst_lookup__add_range(lookup, object, &located->range);

	candidate.symbol = located->symbol;
	candidate.name = fst_name__parse(located->symbol->name, object->index->is_go);
	candidate.source = (char *)located->symbol->source;
	return fst_lookup__add_symbols(lookup, object, &candidate, 1);
}

int fst_lookup__take_address(struct fst_lookup *lookup, struct fst_object *object,
			     enum fst_address_kind kind, uint64_t value)
{
	struct located by_address = {}, by_offset = {};
	char **refusal = &lookup->resolver->refusal;
	const char *text = lookup->spec->name;
	bool is_code = false;
	uint64_t address;

	if (kind != FST_ADDRESS_OFFSET) {
		by_address = locate(object, value);
		is_code = fst_object__is_code(object, value);
	}
	if (kind != FST_ADDRESS_VIRTUAL && !fst_object__address(object, value, &address)) {
		by_offset = locate(object, address);
		is_code |= fst_object__is_code(object, address);
	}
	if (!by_address.found && !by_offset.found && is_code)
		return fst_refuse(
			refusal, -ENOENT,
			"neither a symbol nor .eh_frame says which function of %s holds %s",
			object->name, text);
	if (!by_address.found && !by_offset.found)
		return fst_refuse(
			refusal, -ENOENT,
			"%s is not in the code of %s. Give an address as nm or perf report prints it, "
			"after the file: FILE:%s.\n"
			"JIT-compiled code is in no file, and cannot be probed.",
			text, object->name, text);
	if (by_address.found && by_offset.found && by_address.range.start != by_offset.range.start)
		return refuse_ambiguous(refusal, object, value, &by_address, &by_offset);
	return take_located(lookup, object, by_address.found ? &by_address : &by_offset);
}
