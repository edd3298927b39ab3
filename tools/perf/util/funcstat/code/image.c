// SPDX-License-Identifier: GPL-2.0
/* Reads pointers and slots of the global offset table through the file's relocations. */
#include "funcstat/code/image.h"

#include "funcstat/base/array.h"

static int keep_relocation(struct fst_object *object, const Elf64_Rela *relocation, void *context)
{
	struct fst_image *image = context;
	int64_t in_place;

	/* Most are relative, and most linkers store the result too. */
	if (fst_relocation__is(relocation, RELATIVE) &&
	    fst_object__read(object, relocation->r_offset, &in_place, sizeof(in_place)) &&
	    in_place == relocation->r_addend)
		return 0;
	return fst_array__add(image->relocations, image->nr_relocations, *relocation);
}

static int compare_relocations(const void *left, const void *right)
{
	const Elf64_Rela *a = left, *b = right;

	return fst_compare(a->r_offset, b->r_offset);
}

static const Elf64_Rela *relocation_at(struct fst_image *image, uint64_t address)
{
	Elf64_Rela key = { .r_offset = address };

	if (!image->relocations_loaded) {
		image->relocations_loaded = true;
		fst_dynamic__visit_relocations(image->object, keep_relocation, image);
		fst_array__sort(image->relocations, image->nr_relocations, compare_relocations);
	}
	return fst_array__search(&key, image->relocations, image->nr_relocations,
				 compare_relocations);
}

bool fst_image__read_pointer(struct fst_image *image, uint64_t address, uint64_t *pointer)
{
	const Elf64_Rela *relocation;

	if (!fst_object__read(image->object, address, pointer, sizeof(*pointer)))
		return false;
	if (*pointer || !image->is_position_independent)
		return true;
	relocation = relocation_at(image, address);
	if (relocation && fst_relocation__is(relocation, RELATIVE))
		*pointer = relocation->r_addend;
	return true;
}

const char *fst_image__slot_name(struct fst_image *image, uint64_t slot)
{
	const Elf64_Rela *relocation = relocation_at(image, slot);
	Elf64_Sym symbol;

	if (!relocation || !fst_relocation__is_import(relocation))
		return NULL;
	return fst_dynamic__symbol(image->object, ELF64_R_SYM(relocation->r_info), &symbol);
}

uint64_t fst_image__slot_resolver(struct fst_image *image, uint64_t slot)
{
	const Elf64_Rela *relocation = relocation_at(image, slot);

	return relocation && fst_relocation__is(relocation, IRELATIVE) ? relocation->r_addend : 0;
}
