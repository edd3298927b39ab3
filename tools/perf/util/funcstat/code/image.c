// SPDX-License-Identifier: GPL-2.0
/* Reads pointers and slots of the global offset table through the file's relocations. */
#include "funcstat/code/image.h"

#include "funcstat/base/array.h"

static bool is_relative(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE;
}

static int keep_relocation(struct fst_object *object, const Elf64_Rela *relocation, void *context)
{
	struct fst_image *image = context;
	int64_t in_place;

	/* Most are relative, and most linkers store the result too. */
	if (is_relative(relocation) &&
	    fst_object__read(object, relocation->r_offset, &in_place, sizeof(in_place)) &&
	    in_place == relocation->r_addend)
		return 0;
	return fst_array__add(image->relocations, image->nr_relocations, *relocation);
}

static int compare_relocations(const void *left, const void *right)
{
	const Elf64_Rela *a = left, *b = right;

	return (a->r_offset > b->r_offset) - (a->r_offset < b->r_offset);
}

static const Elf64_Rela *relocation_at(struct fst_image *image, uint64_t address)
{
	Elf64_Rela key = { .r_offset = address };

	if (!image->relocations_loaded) {
		image->relocations_loaded = true;
		fst_dynamic__visit_relocations(image->object, keep_relocation, image);
		if (image->nr_relocations)
			qsort(image->relocations, image->nr_relocations, sizeof(key),
			      compare_relocations);
	}
	if (!image->nr_relocations)
		return NULL;
	return bsearch(&key, image->relocations, image->nr_relocations, sizeof(key),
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
	if (relocation && is_relative(relocation))
		*pointer = relocation->r_addend;
	return true;
}

const char *fst_image__slot_name(struct fst_image *image, uint64_t slot)
{
	const Elf64_Rela *relocation = relocation_at(image, slot);
	Elf64_Sym symbol;

	/* Any other kind fills a variable, which the program may change. */
	switch (relocation ? ELF64_R_TYPE(relocation->r_info) : 0) {
	case R_X86_64_JUMP_SLOT:
	case R_X86_64_GLOB_DAT:
	case R_AARCH64_JUMP_SLOT:
	case R_AARCH64_GLOB_DAT:
		return fst_dynamic__symbol(image->object, ELF64_R_SYM(relocation->r_info), &symbol);
	default:
		return NULL;
	}
}

uint64_t fst_image__slot_resolver(struct fst_image *image, uint64_t slot)
{
	const Elf64_Rela *relocation = relocation_at(image, slot);
	uint32_t type = relocation ? ELF64_R_TYPE(relocation->r_info) : 0;

	return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE ? relocation->r_addend : 0;
}
