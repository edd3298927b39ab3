// SPDX-License-Identifier: GPL-2.0
/* Collects an object's function symbols from wherever they are, and indexes them. */
#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"

static bool is_in_code_section(Elf *elf, const GElf_Sym *symbol)
{
	Elf_Scn *section =
		symbol->st_shndx < SHN_LORESERVE ? elf_getscn(elf, symbol->st_shndx) : NULL;
	GElf_Shdr header;

	return section && gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
	       symbol->st_value - header.sh_addr < header.sh_size;
}

/* Undefined symbols go, although one may have the address of its PLT stub. */
static bool is_wanted(struct fst_object *object, Elf *elf, const GElf_Sym *symbol, const char *name)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (!name || symbol->st_shndx == SHN_UNDEF ||
	    !fst_object__is_code(object, symbol->st_value))
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return symbol->st_name;
	/* arm64 marks code with $x and data with $d. */
	return (type == STT_NOTYPE || type == STT_OBJECT) && *name && *name != '$' &&
	       strncmp(name, ".L", 2) && is_in_code_section(elf, symbol);
}

static struct fst_symbol *add_symbol(struct fst_symbols *symbols, const GElf_Sym *from,
				     const char *name)
{
	struct fst_symbol *symbol = fst_array__push(symbols->items, symbols->nr);
	int type = GELF_ST_TYPE(from->st_info);

	if (!symbol)
		return NULL;
	symbol->name = name;
	symbol->address = from->st_value;
	symbol->size = from->st_size;
	/* The linker makes hidden symbols local, but the source had them global. */
	symbol->global = GELF_ST_BIND(from->st_info) != STB_LOCAL ||
			 GELF_ST_VISIBILITY(from->st_other) != STV_DEFAULT;
	symbol->ifunc = type == STT_GNU_IFUNC;
	symbol->untyped = type == STT_NOTYPE;
	symbol->data = type == STT_OBJECT;
	return symbol;
}

static void read_exports(struct fst_object *object, struct fst_symbols *symbols)
{
	size_t nr = fst_dynamic__nr_symbols(object);

	for (size_t i = 1; i < nr; i++) {
		GElf_Sym raw;
		const char *name = fst_dynamic__symbol(object, i, &raw);
		struct fst_symbol *symbol;
		bool is_old;

		if (!is_wanted(object, object->elf, &raw, name))
			continue;
		symbol = add_symbol(symbols, &raw, name);
		if (!symbol)
			return;
		symbol->exported = true;
		symbol->version = fst_dynamic__version(object, i, &is_old);
		symbol->old_version = is_old;
	}
}

/* .symtab spells a version into the name: memcpy@@GLIBC_2.14. */
static void split_version(struct fst_object_index *index, struct fst_symbol *symbol)
{
	const char *at = index->is_go ? NULL : strchr(symbol->name, '@');
	char *copy = at ? strndup(symbol->name, at - symbol->name) : NULL;

	if (!at || fst_strings__append(&index->copied_names, copy))
		return;
	symbol->name = copy;
	symbol->old_version = at[1] != '@';
	symbol->version = at + (symbol->old_version ? 1 : 2);
}

/* Returns whether the file has a symbol table. */
static bool read_symtab(struct fst_object *object, Elf *elf, struct fst_symbols *symbols)
{
	GElf_Shdr header;
	Elf_Data *table = fst_elf__section_data(elf, ".symtab", &header);
	Elf_Data *text = table ? elf_getdata(elf_getscn(elf, header.sh_link), NULL) : NULL;
	struct fst_string_table names;
	const char *source = NULL;
	uint32_t unit = 0;
	GElf_Sym raw;

	if (!text)
		return false;
	names = fst_string_table__of(text->d_buf, text->d_size);
	for (int i = 1; gelf_getsym(table, i, &raw); i++) {
		const char *name = fst_string_table__at(&names, raw.st_name);
		struct fst_symbol *symbol;

		if (GELF_ST_TYPE(raw.st_info) == STT_FILE) {
			/* Link-time optimisation, and the linker itself, name no real file. */
			source = name && *name && *name != '<' && strcmp(name, "ld-temp.o") ? name :
											      NULL;
			unit = i;
		}
		if (!is_wanted(object, elf, &raw, name))
			continue;
		symbol = add_symbol(symbols, &raw, name);
		if (!symbol)
			break;
		if (!symbol->global && source) {
			symbol->source = source;
			symbol->unit = unit;
		}
		split_version(object->index, symbol);
	}
	return true;
}

static int compare_by_address(const void *left, const void *right)
{
	const struct fst_symbol *a = left, *b = right;
	int order = fst_compare(a->address, b->address) ?: strcmp(a->name, b->name);

	return order ?: b->exported - a->exported;
}

/* Most exported symbols are in .symtab too. */
static void sort_and_drop_repeats(struct fst_symbols *symbols)
{
	size_t kept = 1;

	if (!symbols->nr)
		return;
	qsort(symbols->items, symbols->nr, sizeof(*symbols->items), compare_by_address);
	for (size_t i = 1; i < symbols->nr; i++) {
		const struct fst_symbol *last = &symbols->items[kept - 1],
					*next = &symbols->items[i];

		if (next->exported || next->address != last->address ||
		    strcmp(next->name, last->name))
			symbols->items[kept++] = *next;
	}
	symbols->nr = kept;
}

struct fst_symbols *fst_object__exports(struct fst_object *object)
{
	struct fst_symbols *exports = &object->index->exports;

	if (!exports->loaded)
		read_exports(object, exports);
	exports->loaded = true;
	return exports;
}

struct fst_symbols *fst_object__symbols(struct fst_object *object)
{
	struct fst_object_index *index = object->index;
	struct fst_symbols *symbols = &index->symbols;

	if (symbols->loaded)
		return symbols;
	symbols->loaded = true;
	read_exports(object, symbols);
	index->has_all_symbols = read_symtab(object, object->elf, symbols);
	/* `strip -x` leaves a table without the statics, so a debug file may know more. */
	if (!fst_elf__section(object->elf, ".debug_info", NULL))
		index->has_all_symbols |=
			read_symtab(object, fst_object__debug_file(object), symbols);
	if (!index->has_all_symbols)
		index->has_all_symbols =
			read_symtab(object, fst_object__mini_debug_file(object), symbols);
	if (!index->has_all_symbols && index->is_go)
		index->has_all_symbols = !fst_go_table__read(object, symbols);
	sort_and_drop_repeats(symbols);
	return symbols;
}

void fst_symbols__exit(struct fst_symbols *symbols)
{
	free(symbols->items);
	free(symbols->slots);
	*symbols = (struct fst_symbols){};
}

/* A word at a time: C++ names are long, and there can be 100,000 of them. */
static size_t hash_name(const char *name)
{
	size_t length = strlen(name);
	uint64_t hash = length;

	for (size_t i = 0; i < length; i += 8) {
		uint64_t word = 0;

		if (length - i >= 8)
			memcpy(&word, name + i, 8);
		else
			memcpy(&word, name + i, length - i);
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return hash;
}

static bool index_names(struct fst_symbols *symbols)
{
	symbols->nr_slots = 2 * symbols->nr + 1;
	symbols->slots = calloc(symbols->nr_slots, sizeof(*symbols->slots));
	for (size_t i = 0; symbols->slots && i < symbols->nr; i++) {
		size_t slot = hash_name(symbols->items[i].name) % symbols->nr_slots;

		while (symbols->slots[slot])
			slot = (slot + 1) % symbols->nr_slots;
		symbols->slots[slot] = i + 1;
	}
	return symbols->slots;
}

const struct fst_symbol *fst_symbols__next_named(struct fst_symbols *symbols, const char *name,
						 size_t *cursor)
{
	size_t first;

	if (!symbols->slots && !index_names(symbols))
		return NULL;
	first = hash_name(name) % symbols->nr_slots;
	for (;;) {
		uint32_t entry = symbols->slots[(first + *cursor) % symbols->nr_slots];

		if (!entry)
			return NULL;
		++*cursor;
		if (!symbols->items[entry - 1].data &&
		    !strcmp(symbols->items[entry - 1].name, name))
			return &symbols->items[entry - 1];
	}
}

size_t fst_symbols__lower_bound(const struct fst_symbols *symbols, uint64_t address)
{
	return fst_array__bisect(symbol, symbols->items, symbols->nr, symbol->address < address);
}

int fst_symbol__compare_preference(const struct fst_symbol *a, const struct fst_symbol *b)
{
	int order = a->untyped - b->untyped;

	order = order ?: b->exported - a->exported;
	order = order ?: a->old_version - b->old_version;
	order = order ?: b->global - a->global;
	order = order ?: (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
	order = order ?: (int)strlen(a->name) - (int)strlen(b->name);
	return order ?: strcmp(a->name, b->name);
}
