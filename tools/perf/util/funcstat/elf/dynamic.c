// SPDX-License-Identifier: GPL-2.0
/* The dynamic section, read as the loader reads it: a file needs no section headers to run. */
#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"

#define VERSION_IS_OLD 0x8000
#define MAX_VERSIONS 4096

/* Elf64_Dyn, which a damaged file may not have aligned. */
struct fst_dynamic_entry {
	int64_t tag;
	uint64_t value;
} __attribute__((packed));

static const struct fst_dynamic_entry *find_entry(const struct fst_object *object, int64_t tag)
{
	return fst_array__find(entry, object->index->dynamic.entries,
			       object->index->dynamic.nr_entries, entry->tag == tag);
}

uint64_t fst_dynamic__value(const struct fst_object *object, int64_t tag)
{
	const struct fst_dynamic_entry *entry = find_entry(object, tag);

	return entry ? entry->value : 0;
}

bool fst_dynamic__has(const struct fst_object *object, int64_t tag)
{
	return find_entry(object, tag);
}

static int read_names(struct fst_dynamic *dynamic)
{
	fst_array__for_each(entry, dynamic->entries, dynamic->nr_entries) {
		const char *text = fst_string_table__at(&dynamic->strings, entry->value);

		if (entry->tag == DT_SONAME) {
			dynamic->soname = text;
		} else if (entry->tag == DT_RPATH) {
			dynamic->rpath = text;
		} else if (entry->tag == DT_RUNPATH) {
			dynamic->runpath = text;
		} else if (entry->tag == DT_NEEDED) {
			if (!text)
				return -EBADMSG;
			if (fst_array__add(dynamic->needed, dynamic->nr_needed, text))
				return -ENOMEM;
		}
	}
	return 0;
}

int fst_dynamic__read(struct fst_object *object, const GElf_Phdr *header)
{
	struct fst_dynamic *dynamic = &object->index->dynamic;
	uint64_t size;

	if (!header->p_filesz)
		return 0;
	dynamic->entries =
		(const void *)fst_object__bytes(object, header->p_vaddr, header->p_filesz);
	if (!dynamic->entries)
		return -EBADMSG;
	while (dynamic->nr_entries < header->p_filesz / sizeof(Elf64_Dyn) &&
	       dynamic->entries[dynamic->nr_entries].tag != DT_NULL)
		dynamic->nr_entries++;

	size = fst_dynamic__value(object, DT_STRSZ);
	dynamic->strings = fst_string_table__of(
		fst_object__bytes(object, fst_dynamic__value(object, DT_STRTAB), size), size);
	dynamic->symbols = fst_dynamic__value(object, DT_SYMTAB);
	dynamic->symbol_versions = fst_dynamic__value(object, DT_VERSYM);
	dynamic->defined_versions = fst_dynamic__value(object, DT_VERDEF);
	dynamic->needed_versions = fst_dynamic__value(object, DT_VERNEED);
	return read_names(dynamic);
}

/* The last symbol ends the chain of the highest bucket. */
static size_t count_by_gnu_hash(struct fst_object *object, uint64_t table)
{
	struct {
		uint32_t nr_buckets, first_symbol, nr_bloom_words, bloom_shift;
	} header;
	uint64_t buckets, chains, last = 0;
	uint32_t word;

	if (!fst_object__read(object, table, &header, sizeof(header)))
		return 0;
	buckets = table + sizeof(header) + 8ULL * header.nr_bloom_words;
	chains = buckets + 4ULL * header.nr_buckets;
	for (uint64_t at = buckets; at < chains && fst_object__read(object, at, &word, 4); at += 4)
		last = word > last ? word : last;
	if (last < header.first_symbol)
		return header.first_symbol;
	while (fst_object__read(object, chains + 4 * (last - header.first_symbol), &word, 4) &&
	       !(word & 1))
		last++;
	return last + 1;
}

size_t fst_dynamic__nr_symbols(struct fst_object *object)
{
	uint64_t hash = fst_dynamic__value(object, DT_HASH);
	uint64_t gnu_hash = fst_dynamic__value(object, DT_GNU_HASH);
	uint64_t available, nr = 0;
	GElf_Shdr header;
	uint32_t nr_chains;

	if (!object->index->dynamic.symbols)
		return 0;
	if (fst_elf__section(object->elf, ".dynsym", &header))
		nr = header.sh_size / sizeof(Elf64_Sym);
	else if (hash && fst_object__read(object, hash + 4, &nr_chains, sizeof(nr_chains)))
		nr = nr_chains;
	else if (gnu_hash)
		nr = count_by_gnu_hash(object, gnu_hash);
	fst_object__bytes_from(object, object->index->dynamic.symbols, &available);
	available /= sizeof(Elf64_Sym);
	return nr < available ? nr : available;
}

const char *fst_dynamic__symbol(struct fst_object *object, size_t index, Elf64_Sym *symbol)
{
	const struct fst_dynamic *dynamic = &object->index->dynamic;

	if (!fst_object__read(object, dynamic->symbols + index * sizeof(*symbol), symbol,
			      sizeof(*symbol)))
		return NULL;
	return fst_string_table__at(&dynamic->strings, symbol->st_name);
}

static const char *defined_version(struct fst_object *object, uint16_t number)
{
	uint64_t at = object->index->dynamic.defined_versions;
	Elf64_Verdef version;
	Elf64_Verdaux name;

	for (int i = 0; at && i < MAX_VERSIONS; i++) {
		if (!fst_object__read(object, at, &version, sizeof(version)))
			break;
		if (version.vd_ndx == number &&
		    fst_object__read(object, at + version.vd_aux, &name, sizeof(name)))
			return fst_string_table__at(&object->index->dynamic.strings, name.vda_name);
		at = version.vd_next ? at + version.vd_next : 0;
	}
	return NULL;
}

static const char *needed_version(struct fst_object *object, uint16_t number)
{
	uint64_t file_at = object->index->dynamic.needed_versions;
	Elf64_Vernaux version;
	Elf64_Verneed file;
	int budget = MAX_VERSIONS;

	while (file_at && budget-- > 0 && fst_object__read(object, file_at, &file, sizeof(file))) {
		uint64_t at = file_at + file.vn_aux;

		while (at && budget-- > 0 &&
		       fst_object__read(object, at, &version, sizeof(version))) {
			if (version.vna_other == number)
				return fst_string_table__at(&object->index->dynamic.strings,
							    version.vna_name);
			at = version.vna_next ? at + version.vna_next : 0;
		}
		file_at = file.vn_next ? file_at + file.vn_next : 0;
	}
	return NULL;
}

const char *fst_dynamic__version(struct fst_object *object, size_t index, bool *is_old)
{
	uint64_t table = object->index->dynamic.symbol_versions;
	uint16_t number;

	*is_old = false;
	if (!table || !fst_object__read(object, table + 2 * index, &number, sizeof(number)))
		return NULL;
	*is_old = number & VERSION_IS_OLD;
	number &= ~VERSION_IS_OLD;
	if (number <= VER_NDX_GLOBAL)
		return NULL;
	return defined_version(object, number) ?: needed_version(object, number);
}

size_t fst_dynamic__find(struct fst_object *object, const char *name, bool defined)
{
	size_t nr = fst_dynamic__nr_symbols(object);
	Elf64_Sym symbol;

	for (size_t i = 1; i < nr; i++) {
		const char *found = fst_dynamic__symbol(object, i, &symbol);

		if (found && (symbol.st_shndx != SHN_UNDEF) == defined && !strcmp(found, name))
			return i;
	}
	return 0;
}

static int visit_table(struct fst_object *object, uint64_t address, uint64_t size,
		       fst_relocation_visitor visit, void *context)
{
	const uint8_t *bytes = address ? fst_object__bytes(object, address, size) : NULL;
	Elf64_Rela relocation;
	int err = 0;

	for (size_t i = 0; bytes && !err && i < size / sizeof(relocation); i++) {
		memcpy(&relocation, bytes + i * sizeof(relocation), sizeof(relocation));
		err = visit(object, &relocation, context);
	}
	return err;
}

int fst_dynamic__visit_relocations(struct fst_object *object, fst_relocation_visitor visit,
				   void *context)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	int err = 0;

	if (object->index->dynamic.nr_entries) {
		err = visit_table(object, fst_dynamic__value(object, DT_RELA),
				  fst_dynamic__value(object, DT_RELASZ), visit, context);
		return err   ?:
			       visit_table(object, fst_dynamic__value(object, DT_JMPREL),
					   fst_dynamic__value(object, DT_PLTRELSZ), visit, context);
	}
	while (!err && (section = elf_nextscn(object->elf, section))) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC))
			err = visit_table(object, header.sh_addr, header.sh_size, visit, context);
	}
	return err;
}

bool fst_object__is_executable(struct fst_object *object)
{
	const struct fst_dynamic *dynamic = &object->index->dynamic;
	GElf_Ehdr header;

	return (gelf_getehdr(object->elf, &header) && header.e_type == ET_EXEC) ||
	       (fst_dynamic__value(object, DT_FLAGS_1) & DF_1_PIE) ||
	       (dynamic->interpreter && !dynamic->soname);
}
