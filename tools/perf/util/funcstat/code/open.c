// SPDX-License-Identifier: GPL-2.0
/* Makes an image, and frees it with all the code that was decoded from it. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/code/routine.h"

static const struct fst_isa *isa_of(enum fst_arch arch)
{
#ifdef HAVE_ZYDIS
	if (arch == FST_ARCH_X86_64)
		return &fst_isa_x86_64;
#endif
	return arch == FST_ARCH_ARM64 ? &fst_isa_arm64 : NULL;
}

static bool supports_shadow_stack(struct fst_object *object)
{
	enum {
		NOTE_HEADER_WORDS = 4
	};
	Elf_Data *data = fst_elf__section_data(object->elf, ".note.gnu.property", NULL);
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

struct fst_image *fst_image__new(struct fst_object *object)
{
	struct fst_image *image = calloc(1, sizeof(*image));
	GElf_Ehdr header;

	if (!image)
		return NULL;
	image->object = object;
	image->isa = isa_of(object->arch);
	image->is_position_independent =
		gelf_getehdr(object->elf, &header) && header.e_type == ET_DYN;
	image->is_static = fst_object__is_executable(object) && !object->index->dynamic.interpreter;
	image->supports_shadow_stack = supports_shadow_stack(object);
	return image;
}

void fst_image__delete(struct fst_image *image)
{
	if (!image)
		return;
	tdestroy(image->routines, fst_routine__delete);
	tdestroy(image->codes, fst_code__delete);
	free(image->relocations);
	free(image->relocated.items);
	free(image->restartable.items);
	free(image->checked.items);
	free(image);
}
