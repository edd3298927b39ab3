// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/image.h"

#include <dwarf.h>
#include <errno.h>
#include <search.h>

#include "funcstat/base/array.h"
#include "funcstat/code/routine.h"
#include "funcstat/elf/object.h"

static const struct fst_isa *isa_of(enum fst_arch arch)
{
#ifdef HAVE_ZYDIS
	if (arch == FST_ARCH_X86_64)
		return &fst_isa_x86_64;
#endif
	return arch == FST_ARCH_ARM64 ? &fst_isa_arm64 : NULL;
}

static bool is_fit_for_shadow_stack(struct fst_object *object)
{
	enum {
		NOTE_HEADER_WORDS = 4
	};
	GElf_Shdr header;
	Elf_Data *data = fst_elf__section_data(object->elf, ".note.gnu.property", &header);
	uint32_t property[3]; /* type, size, bits */

	if (!data || object->arch != FST_ARCH_X86_64)
		return false;
	for (size_t at = 4 * NOTE_HEADER_WORDS; at + sizeof(property) <= data->d_size;
	     at += 8 + (property[1] + 7ul) / 8 * 8) {
		memcpy(property, (char *)data->d_buf + at, sizeof(property));
		if (property[0] == GNU_PROPERTY_X86_FEATURE_1_AND)
			return property[2] & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
	}
	return false;
}

struct fst_image *fst_images__get(struct fst_images *images, struct fst_object *object)
{
	const struct fst_dynamic *dynamic = &object->index->dynamic;
	struct fst_image *image;
	GElf_Ehdr header;

	for (image = images->first; image; image = image->next) {
		if (image->object == object)
			return image;
	}
	image = calloc(1, sizeof(*image));
	if (!image)
		return NULL;
	image->resolver = images->resolver;
	image->object = object;
	image->isa = isa_of(object->arch);
	image->is_position_independent =
		gelf_getehdr(object->elf, &header) && header.e_type == ET_DYN;
	image->is_library = image->is_position_independent &&
			    !(fst_dynamic__value(object, DT_FLAGS_1) & DF_1_PIE) &&
			    (dynamic->soname || !dynamic->interpreter);
	image->is_static = !image->is_library && !dynamic->interpreter;
	image->avoids_calls = is_fit_for_shadow_stack(object) || images->shadow_stacks;
	image->calls_are_unsafe = images->shadow_stacks == FST_SHADOW_STACKS_IN_USE ||
				  (images->shadow_stacks && is_fit_for_shadow_stack(object));
	image->next = images->first;
	images->first = image;
	return image;
}

void fst_images__exit(struct fst_images *images)
{
	while (images->first) {
		struct fst_image *image = images->first;

		images->first = image->next;
		tdestroy(image->routines, fst_routine__delete);
		tdestroy(image->codes, fst_code__delete);
		dwarf_cfi_end(image->cfi);
		free(image->relocations);
		free(image->relocated.items);
		free(image->checked.items);
		free(image);
	}
}

static bool is_relative(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE;
}

static int keep_relocation(struct fst_object *object, const Elf64_Rela *relocation, void *context)
{
	struct fst_image *image = context;
	Elf64_Rela *kept;
	int64_t in_place;

	/* Most are relative, and most linkers store the result too. */
	if (is_relative(relocation) &&
	    fst_object__read(object, relocation->r_offset, &in_place, sizeof(in_place)) &&
	    in_place == relocation->r_addend)
		return 0;
	kept = fst_array__push(image->relocations, image->nr_relocations);
	if (!kept)
		return -ENOMEM;
	*kept = *relocation;
	return 0;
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

static bool is_in_got(struct fst_object *object, uint64_t address)
{
	GElf_Shdr header;

	return fst_elf__section(object->elf, ".got", &header) &&
	       address - header.sh_addr < header.sh_size;
}

int fst_images__bind_slot(struct fst_images *images, struct fst_location slot,
			  struct fst_location *bound)
{
	const Elf64_Rela *relocation = relocation_at(slot.image, slot.address);
	uint32_t type = relocation ? ELF64_R_TYPE(relocation->r_info) : 0;
	const char *name = fst_image__slot_name(slot.image, slot.address);
	struct fst_object *object = slot.image->object;
	struct fst_range range;
	int err = 0;

	if (name)
		err = fst_resolver__bind(images->resolver, object, name, &object, &range);
	else if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
		err = fst_resolver__ifunc(images->resolver, object, relocation->r_addend, &range);
	else if (!is_in_got(object, slot.address) ||
		 !fst_image__read_pointer(slot.image, slot.address, &range.start))
		err = -ENOENT;
	if (err)
		return err;
	*bound = (struct fst_location){ fst_images__get(images, object), range.start };
	return bound->image ? 0 : -ENOMEM;
}

enum fst_cfi_frame fst_image__cfi_frame(struct fst_image *image, uint64_t address)
{
	enum {
		DWARF_RSP = 7,
		DWARF_ARM64_SP = 31
	};
	Dwarf_Word sp = image->object->arch == FST_ARCH_ARM64 ? DWARF_ARM64_SP : DWARF_RSP;
	enum fst_cfi_frame verdict = FST_CFI_UNKNOWN;
	Dwarf_Frame *frame;
	Dwarf_Op *ops;
	size_t nr_ops;
	bool is_signal;

	if (!image->cfi_loaded)
		image->cfi = dwarf_getcfi_elf(image->object->elf);
	image->cfi_loaded = true;
	if (!image->cfi || dwarf_cfi_addrframe(image->cfi, address, &frame))
		return FST_CFI_UNKNOWN;
	if (dwarf_frame_info(frame, NULL, NULL, &is_signal) >= 0 && is_signal)
		verdict = FST_CFI_SIGNAL;
	else if (!dwarf_frame_cfa(frame, &ops, &nr_ops) && nr_ops == 1 && ops->atom == DW_OP_bregx)
		verdict = ops->number == sp && ops->number2 == image->isa->call_push ?
				  FST_CFI_EMPTY :
				  FST_CFI_LIVE;
	free(frame);
	return verdict;
}
