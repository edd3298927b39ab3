// SPDX-License-Identifier: GPL-2.0
/* The function table that Go's runtime keeps for tracebacks, as of Go 1.16. */
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_SIZE 72
#define TEXT_START_FIELD 24
#define MODULE_TEXT_FIELD 176 /* in runtime.moduledata */
/* In a function's record, from the end of its entry. Go 1.20 put a line number before it. */
#define KIND_FIELD 32

struct go_table {
	struct fst_object *object;
	uint64_t nr_functions;
	uint64_t text_start; /* what entries are relative to */
	uint64_t functions; /* pairs of an entry and the offset of its record */
	size_t field_size;
	size_t kind_offset;
	struct fst_string_table names;
};

static uint64_t read_field(const struct go_table *table, uint64_t address, size_t size)
{
	uint64_t value = 0;

	fst_object__read(table->object, address, &value, size);
	return value;
}

static int take_addend(struct fst_object *object, const Elf64_Rela *relocation, void *context)
{
	uint64_t *address = context;

	(void)object;
	if (relocation->r_offset != *address)
		return 0;
	*address = relocation->r_addend;
	return 1;
}

/* In a PIE it may be left to a relocation. */
static uint64_t read_pointer(const struct go_table *table, uint64_t field)
{
	uint64_t pointer = read_field(table, field, 8);

	if (pointer)
		return pointer;
	return fst_dynamic__visit_relocations(table->object, take_addend, &field) ? field : 0;
}

static uint64_t find_text_start(const struct go_table *table, uint64_t header)
{
	uint64_t start = read_pointer(table, header + TEXT_START_FIELD);
	GElf_Shdr text, module;

	/* Since Go 1.26 only the module's data has it, which begins with the table's address. */
	if (!start && fst_elf__section(table->object->elf, ".go.module", &module) &&
	    read_pointer(table, module.sh_addr) == header)
		start = read_pointer(table, module.sh_addr + MODULE_TEXT_FIELD);
	if (start)
		return start;
	/* Go's own linker puts it first in .text. C start-up code, which comes with .init, would be. */
	if (fst_elf__section(table->object->elf, ".init", NULL))
		return 0;
	return fst_elf__section(table->object->elf, ".text", &text) ? text.sh_addr : 0;
}

static bool read_header(struct go_table *table, uint64_t address)
{
	const uint8_t *bytes = fst_object__bytes(table->object, address, HEADER_SIZE), *names;
	uint32_t magic = read_field(table, address, 4);
	uint64_t offsets = address + TEXT_START_FIELD, size;

	if (!bytes || (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    bytes[4] || bytes[5] || bytes[7] != 8)
		return false;
	table->nr_functions = read_field(table, address + 8, 8);
	table->field_size = magic == MAGIC_1_16 ? 8 : 4;
	table->kind_offset = table->field_size + KIND_FIELD + (magic == MAGIC_1_20 ? 4 : 0);
	table->text_start = 0;
	if (magic != MAGIC_1_16) {
		table->text_start = find_text_start(table, address);
		if (!table->text_start)
			return false;
		offsets += 8;
	}
	names = fst_object__bytes_from(table->object, address + read_field(table, offsets, 8),
				       &size);
	table->names = fst_string_table__of(names, size);
	table->functions = address + read_field(table, offsets + 32, 8);
	return table->nr_functions && table->nr_functions < UINT32_MAX &&
	       fst_object__bytes(table->object, table->functions,
				 (2 * table->nr_functions + 1) * table->field_size);
}

/* An external linker merges the table into the last of these sections. */
static bool find_table(struct go_table *table)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	GElf_Shdr header;

	for (size_t i = 0; i < FST_ARRAY_SIZE(sections); i++) {
		if (!fst_elf__section(table->object->elf, sections[i], &header) ||
		    !fst_object__bytes(table->object, header.sh_addr, header.sh_size))
			continue;
		for (uint64_t offset = 0; offset < header.sh_size; offset += 8) {
			if (read_header(table, header.sh_addr + offset))
				return true;
		}
	}
	return false;
}

static uint64_t record_of(const struct go_table *table, uint64_t index)
{
	size_t size = table->field_size;

	return table->functions +
	       read_field(table, table->functions + (2 * index + 1) * size, size);
}

/* The kinds of special function are numbered anew in each release, but a wrapper's is the last. */
static uint64_t find_wrapper_kind(const struct go_table *table)
{
	uint64_t last = 0;

	for (uint64_t i = 0; i < table->nr_functions; i++)
		last = MAX(last, read_field(table, record_of(table, i) + table->kind_offset, 1));
	return last;
}

int fst_go_table__read(struct fst_object *object, struct fst_symbols *symbols)
{
	struct go_table table = { .object = object };
	uint64_t wrapper_kind;

	if (!find_table(&table))
		return -ENOENT;
	wrapper_kind = find_wrapper_kind(&table);
	for (uint64_t i = 0; i < table.nr_functions; i++) {
		size_t size = table.field_size;
		uint64_t pair = table.functions + 2 * i * size;
		uint64_t entry = read_field(&table, pair, size);
		uint64_t record = record_of(&table, i);
		uint64_t next = read_field(&table, pair + 2 * size, size);
		const char *name =
			fst_string_table__at(&table.names, read_field(&table, record + size, 4));
		struct fst_symbol symbol = { .name = name,
					     .address = table.text_start + entry,
					     .size = next - entry,
					     .global = true };

		if (!name || !*name || next <= entry || read_field(&table, record, size) != entry ||
		    !fst_object__is_code(object, symbol.address))
			continue;
		symbol.go_wrapper =
			read_field(&table, record + table.kind_offset, 1) == wrapper_kind;
		if (fst_array__add(symbols->items, symbols->nr, symbol))
			return -ENOMEM;
	}
	return 0;
}
