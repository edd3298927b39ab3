// SPDX-License-Identifier: GPL-2.0
/* Where functions start and end. */
#include <errno.h>

#include "funcstat/elf/object.h"

/* How many labels and aliases may lie between an address and its function's symbol. */
#define MAX_INNER_SYMBOLS 256

static uint64_t section_end(struct fst_object *object, uint64_t address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(object->elf, section))) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    address - header.sh_addr < header.sh_size)
			return header.sh_addr + header.sh_size;
	}
	return 0;
}

/* The end of assembly code that has no .size: its CFI's end, else whatever comes next. */
static uint64_t infer_end(struct fst_object *object, uint64_t start)
{
	const struct fst_symbols *symbols = fst_object__symbols(object);
	const struct fst_range *frame = fst_object__frame_from(object, start);
	uint64_t end;

	if (frame && frame->start <= start)
		return frame->end;
	/* In a stripped file, anything may lie before the next symbol. */
	if (!object->index->has_all_symbols)
		return 0;
	end = section_end(object, start);
	if (frame && frame->start < end)
		end = frame->start;
	for (size_t i = fst_symbols__lower_bound(symbols, start); i < symbols->nr; i++) {
		const struct fst_symbol *next = &symbols->items[i];

		if (next->address >= end)
			break;
		if (next->address == start && next->size)
			return start + next->size;
		if (next->address > start && (next->global || !next->untyped))
			return next->address;
	}
	return end;
}

int fst_object__symbol_range(struct fst_object *object, const struct fst_symbol *symbol,
			     struct fst_range *range)
{
	uint64_t start = symbol->address;
	uint64_t end = symbol->size ? start + symbol->size : infer_end(object, start);

	if (end <= start || !fst_object__bytes(object, start, end - start))
		return -ERANGE;
	*range = (struct fst_range){ start, end };
	return 0;
}

/* Of the symbols at one address, the one to show. An IFUNC's name is not its resolver's. */
static const struct fst_symbol *best_alias(const struct fst_symbols *symbols, uint64_t address)
{
	const struct fst_symbol *best = NULL;

	for (size_t i = fst_symbols__lower_bound(symbols, address);
	     i < symbols->nr && symbols->items[i].address == address; i++) {
		const struct fst_symbol *symbol = &symbols->items[i];

		if (symbol->data)
			continue;
		if (!best || (symbol->ifunc - best->ifunc ?:
				      fst_symbol__compare_preference(symbol, best)) < 0)
			best = symbol;
	}
	return best;
}

/* The nearest symbol whose size covers the address, and the nearest function that has no size. */
static void look_below(const struct fst_symbols *symbols, uint64_t address,
		       const struct fst_symbol **sized, const struct fst_symbol **unsized)
{
	size_t above = fst_symbols__lower_bound(symbols, address + 1);

	*sized = *unsized = NULL;
	for (size_t i = above; i > 0 && above - i < MAX_INNER_SYMBOLS; i--) {
		const struct fst_symbol *symbol = &symbols->items[i - 1];

		if (symbol->data)
			continue;
		if (address - symbol->address < symbol->size) {
			*sized = symbol;
			return;
		}
		if (!*unsized && !symbol->size && (symbol->global || !symbol->untyped))
			*unsized = symbol;
	}
}

int fst_object__symbol_at(struct fst_object *object, uint64_t address, struct fst_range *range,
			  const struct fst_symbol **symbol)
{
	const struct fst_symbol *sized, *unsized;
	const struct fst_symbols *symbols;
	const struct fst_range *frame;

	*symbol = NULL;
	if (!fst_object__is_code(object, address))
		return -ENOENT;
	symbols = fst_object__symbols(object);
	look_below(symbols, address, &sized, &unsized);
	if (!sized || fst_object__symbol_range(object, sized, range)) {
		frame = fst_object__frame_from(object, address);
		if (frame && frame->start <= address)
			*range = *frame;
		else if (!unsized || fst_object__symbol_range(object, unsized, range) ||
			 address >= range->end)
			return -ENOENT;
	}
	*symbol = best_alias(symbols, range->start);
	return 0;
}

int fst_object__function_at(struct fst_object *object, uint64_t address, struct fst_range *range,
			    const char **name)
{
	const struct fst_symbol *symbol;
	int err = fst_object__symbol_at(object, address, range, &symbol);

	if (name)
		*name = symbol ? symbol->name : NULL;
	return err;
}

int fst_object__find_symbol(struct fst_object *object, const char *name, struct fst_range *range)
{
	struct fst_symbols *symbols = fst_object__symbols(object);
	const struct fst_symbol *symbol, *best = NULL;
	size_t cursor = 0;

	while ((symbol = fst_symbols__next_named(symbols, name, &cursor))) {
		if (!symbol->ifunc && (!best || fst_symbol__compare_preference(symbol, best) < 0))
			best = symbol;
	}
	return best ? fst_object__symbol_range(object, best, range) : -ENOENT;
}
