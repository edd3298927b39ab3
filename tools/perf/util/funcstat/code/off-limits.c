// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/off-limits.h"

#include <linux/rseq.h>

#include "funcstat/base/array.h"

/* Where the first range is in Go's .go.fipsinfo: after a magic, the sum and its own address. */
#define GO_FIPS_TEXT_OFFSET (16 + 32 + 8)

/* Builds may put a prefix before any of these names. */
static const struct module {
	const char *family; /* is in all the others */
	const char *start;
	const char *end;
	const char *signs[2]; /* functions that are left when those two are stripped */
} modules[] = {
	/* Also AWS-LC, and Go's BoringCrypto. */
	{ "BORINGSSL_",
	  "BORINGSSL_bcm_text_start",
	  "BORINGSSL_bcm_text_end",
	  { "BORINGSSL_integrity_test", "BORINGSSL_bcm_power_on_self_test" } },
	/* OpenSSL's FIPS Object Module. Its later provider hashes the file, not the memory. */
	{ "FIPS_", "FIPS_text_start", "FIPS_text_end", { "FIPS_incore_fingerprint" } },
	{ "wolfCrypt_",
	  "wolfCrypt_FIPS_first",
	  "wolfCrypt_FIPS_last",
	  { "wolfCrypt_GetCoreHash_fips" } },
};

static int add_range(struct fst_ranges *ranges, uint64_t start, uint64_t end)
{
	return fst_array__add(ranges->items, ranges->nr, ((struct fst_range){ start, end }));
}

static int add_relocated(struct fst_image *image, uint64_t address, size_t size)
{
	if (!fst_object__is_code(image->object, address))
		return 0;
	return add_range(&image->relocated, address, address + size);
}

static int add_relocation(struct fst_object *object, const Elf64_Rela *relocation, void *image)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	bool is_short = object->arch == FST_ARCH_X86_64 &&
			(type == R_X86_64_PC32 || type == R_X86_64_32 || type == R_X86_64_32S);

	return type ? add_relocated(image, relocation->r_offset, is_short ? 4 : 8) : 0;
}

/* An even entry is an address. An odd one is a bitmap of the 63 words that come next. */
static int add_packed_relocations(struct fst_image *image)
{
	uint64_t at = fst_dynamic__value(image->object, DT_RELR);
	uint64_t size = fst_dynamic__value(image->object, DT_RELRSZ), next = 0, entry;
	int err = 0;

	for (uint64_t i = 0; !err && i < size / 8 &&
			     fst_object__read(image->object, at + 8 * i, &entry, sizeof(entry));
	     i++) {
		uint64_t first = entry & 1 ? next : entry, bits = entry & 1 ? entry >> 1 : 1;

		next = first + (entry & 1 ? 63 * 8 : 8);
		for (; !err && bits; bits >>= 1, first += 8)
			err = bits & 1 ? add_relocated(image, first, 8) : 0;
	}
	return err;
}

static int compare_starts(const void *left, const void *right)
{
	const struct fst_range *a = left, *b = right;

	return fst_compare(a->start, b->start);
}

static int find_text_relocations(struct fst_image *image)
{
	int err;

	if (!fst_dynamic__has(image->object, DT_TEXTREL) &&
	    !(fst_dynamic__value(image->object, DT_FLAGS) & DF_TEXTREL))
		return 0;
	err = fst_dynamic__visit_relocations(image->object, add_relocation, image);
	err = err ?: add_packed_relocations(image);
	fst_array__sort(image->relocated.items, image->relocated.nr, compare_starts);
	return err;
}

static int compare_overlap(const void *left, const void *right)
{
	const struct fst_range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

bool fst_image__is_relocated(const struct fst_image *image, uint64_t address, size_t size)
{
	struct fst_range key = { address, address + size };

	return fst_array__search(&key, image->relocated.items, image->relocated.nr,
				 compare_overlap);
}

static int find_restartable_sequences(struct fst_image *image)
{
	uint64_t start, size;
	GElf_Shdr header;
	int err = 0;

	if (!fst_elf__section(image->object->elf, "__rseq_cs", &header))
		return 0;
	for (uint64_t at = header.sh_addr;
	     !err && at - header.sh_addr < header.sh_size &&
	     fst_image__read_pointer(image, at + offsetof(struct rseq_cs, start_ip), &start) &&
	     fst_object__read(image->object, at + offsetof(struct rseq_cs, post_commit_offset),
			      &size, sizeof(size));
	     at += sizeof(struct rseq_cs))
		err = size ? add_range(&image->restartable, start, start + size) : 0;
	fst_array__sort(image->restartable.items, image->restartable.nr, compare_starts);
	return err;
}

bool fst_image__is_restartable(const struct fst_image *image, uint64_t address)
{
	struct fst_range key = { address, address + 1 };

	return fst_array__search(&key, image->restartable.items, image->restartable.nr,
				 compare_overlap);
}

static int add_module(struct fst_image *image, const struct module *module)
{
	const struct fst_symbols *symbols = fst_object__symbols(image->object);
	uint64_t start = UINT64_MAX, end = 0;
	bool has_sign = false;

	fst_array__for_each(symbol, symbols->items, symbols->nr) {
		if (!strstr(symbol->name, module->family))
			continue;
		if (strstr(symbol->name, module->start) && symbol->address < start)
			start = symbol->address;
		if (strstr(symbol->name, module->end))
			end = symbol->address + symbol->size;
		for (size_t j = 0; j < FST_ARRAY_SIZE(module->signs) && module->signs[j]; j++)
			has_sign = has_sign || strstr(symbol->name, module->signs[j]);
	}
	if (start == UINT64_MAX) {
		image->has_unknown_check |= has_sign;
		return 0;
	}
	return add_range(&image->checked, start, end > start ? end : UINT64_MAX);
}

static bool turns_go_fips_on(const char *text, size_t size)
{
	static const char setting[] = "fips140=";

	for (const char *at = text;
	     (at = memmem(at, text + size - at, setting, strlen(setting)));) {
		at += strlen(setting);
		if (text + size - at < 2 || memcmp(at, "of", 2))
			return true;
	}
	return false;
}

/* Go has the module since 1.24, but checks it only if the build or GODEBUG asks. */
static int add_go_module(struct fst_image *image)
{
	GElf_Shdr header;
	Elf_Data *build = fst_elf__section_data(image->object->elf, ".go.buildinfo", NULL);
	const char *godebug = image->godebug;
	uint64_t start, end;

	if (!fst_elf__section(image->object->elf, ".go.fipsinfo", &header))
		return 0;
	if (build && !turns_go_fips_on(build->d_buf, build->d_size) && godebug &&
	    !turns_go_fips_on(godebug, strlen(godebug)))
		return 0;
	if (!fst_image__read_pointer(image, header.sh_addr + GO_FIPS_TEXT_OFFSET, &start) ||
	    !fst_image__read_pointer(image, header.sh_addr + GO_FIPS_TEXT_OFFSET + 8, &end))
		return add_range(&image->checked, 0, UINT64_MAX);
	return add_range(&image->checked, start, end);
}

int fst_image__find_off_limits(struct fst_image *image)
{
	int err;

	if (image->off_limits_loaded)
		return 0;
	err = find_text_relocations(image)		?:
		      find_restartable_sequences(image) ?:
							  add_go_module(image);
	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(modules); i++)
		err = add_module(image, &modules[i]);
	image->off_limits_loaded = !err;
	return err;
}

bool fst_image__is_checked(const struct fst_image *image, struct fst_range range, bool is_go)
{
	if (fst_array__find(it, image->checked.items, image->checked.nr,
			    !compare_overlap(&range, it)))
		return true;
	/* Such a module is C, so Go's own code is outside it. */
	return image->has_unknown_check && !is_go;
}
