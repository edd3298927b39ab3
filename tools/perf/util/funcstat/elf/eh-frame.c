// SPDX-License-Identifier: GPL-2.0
/* Functions' address ranges from .eh_frame, which stripping leaves in place. */
#include <elfutils/libdw.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/eh-reader.h"
#include "funcstat/elf/object.h"

/* How the FDEs of a CIE encode their two pointers; DW_EH_PE_omit for one that cannot be read. */
struct encodings {
	uint8_t code;
	uint8_t lsda;
};

static const struct encodings unreadable = { DW_EH_PE_omit, DW_EH_PE_omit };

static struct encodings read_encodings(const Dwarf_CIE *cie)
{
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };
	struct fst_eh_reader reader = { .at = cie->augmentation_data };

	if (cie->augmentation[0] != 'z' || !reader.at)
		return cie->augmentation[0] ? unreadable : encodings;
	reader.end = reader.at + cie->augmentation_data_size;
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			encodings.code = fst_eh_reader__byte(&reader);
		else if (*letter == 'L')
			encodings.lsda = fst_eh_reader__byte(&reader);
		else if (*letter == 'P') /* the personality routine, which is skipped */
			fst_eh_reader__value(&reader,
					     fst_eh_reader__byte(&reader) & FST_EH_FORMAT_MASK);
	}
	return reader.failed ? unreadable : encodings;
}

static bool find_eh_frame(struct fst_object *object, Elf_Data *data, uint64_t *address)
{
	uint64_t header_address = object->index->eh_frame_header, size;
	const uint8_t *header = fst_object__bytes(object, header_address, 12);
	GElf_Shdr section;

	if (fst_elf__section(object->elf, ".eh_frame", &section)) {
		*address = section.sh_addr;
		size = section.sh_size;
	} else if (header_address && header) {
		struct fst_eh_reader reader = { header + 4, header + 12, header_address + 4,
						false };

		*address = fst_eh_reader__value(&reader, header[1]);
		if (reader.failed)
			return false;
		fst_object__bytes_from(object, *address, &size);
	} else {
		return false;
	}
	*data = (Elf_Data){ .d_buf = (void *)fst_object__bytes(object, *address, size),
			    .d_size = size };
	return data->d_buf;
}

static uint64_t read_lsda(struct fst_eh_reader *reader, uint8_t encoding)
{
	struct fst_eh_reader stored;

	/* The length of the augmentation data comes first. */
	if (encoding == DW_EH_PE_omit || !fst_eh_reader__value(reader, DW_EH_PE_uleb128))
		return 0;
	/* A stored zero means none, even where pointers are relative. */
	stored = *reader;
	if (!fst_eh_reader__value(&stored, encoding & FST_EH_FORMAT_MASK))
		return 0;
	return fst_eh_reader__value(reader, encoding);
}

static void add_frame(struct fst_object *object, struct fst_eh_reader *reader,
		      struct encodings encodings)
{
	struct fst_object_index *index = object->index;
	uint64_t start = fst_eh_reader__value(reader, encodings.code);
	uint64_t size = fst_eh_reader__value(reader, encodings.code & FST_EH_FORMAT_MASK);
	struct fst_frame frame = { .range = { start, start + size } };

	if (!size || !fst_object__is_code(object, start) || !fst_object__bytes(object, start, size))
		return;
	frame.previous = index->nr_frames ? index->frames[index->nr_frames - 1].range.start : 0;
	frame.lsda = read_lsda(reader, encodings.lsda);
	(void)fst_array__add(index->frames, index->nr_frames, frame);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct fst_frame *a = left, *b = right;

	return fst_compare(a->range.start, b->range.start);
}

static void read_frames(struct fst_object *object)
{
	const unsigned char *ident = object->index->image;
	Dwarf_Off offset = 0, next, ignored, last_cie = -1;
	struct encodings encodings = unreadable;
	Dwarf_CFI_Entry entry, cie;
	uint64_t address;
	Elf_Data data;

	if (!find_eh_frame(object, &data, &address))
		return;
	for (; !dwarf_next_cfi(ident, &data, true, offset, &next, &entry); offset = next) {
		struct fst_eh_reader reader;

		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != last_cie) {
			last_cie = entry.fde.CIE_pointer;
			encodings = unreadable;
			if (last_cie < data.d_size &&
			    !dwarf_next_cfi(ident, &data, true, last_cie, &ignored, &cie) &&
			    dwarf_cfi_cie_p(&cie))
				encodings = read_encodings(&cie.cie);
		}
		reader = (struct fst_eh_reader){
			.at = entry.fde.start,
			.end = entry.fde.end,
			.address = address + (entry.fde.start - (const uint8_t *)data.d_buf),
		};
		add_frame(object, &reader, encodings);
	}
	fst_array__sort(object->index->frames, object->index->nr_frames, compare_ranges);
}

const struct fst_frame *fst_object__frame(struct fst_object *object, uint64_t address)
{
	struct fst_object_index *index = object->index;
	size_t low;

	if (!index->frames_loaded)
		read_frames(object);
	index->frames_loaded = true;
	low = fst_array__bisect(frame, index->frames, index->nr_frames,
				frame->range.start <= address);
	if (low && address < index->frames[low - 1].range.end)
		low--;
	return low < index->nr_frames ? &index->frames[low] : NULL;
}

const struct fst_range *fst_object__frame_from(struct fst_object *object, uint64_t address)
{
	const struct fst_frame *frame = fst_object__frame(object, address);

	return frame ? &frame->range : NULL;
}

enum fst_cfa fst_object__cfa_at(struct fst_object *object, uint64_t address)
{
	/* The stack pointer's DWARF number, and what a call pushes. */
	Dwarf_Word sp = object->arch == FST_ARCH_ARM64 ? 31 : 7;
	Dwarf_Word pushed = object->arch == FST_ARCH_ARM64 ? 0 : 8;
	struct fst_object_index *index = object->index;
	enum fst_cfa cfa = FST_CFA_UNKNOWN;
	Dwarf_Frame *frame;
	Dwarf_Op *rule;
	bool is_signal;
	size_t nr;

	if (!index->cfi_loaded)
		index->cfi = dwarf_getcfi_elf(object->elf);
	index->cfi_loaded = true;
	if (!index->cfi || dwarf_cfi_addrframe(index->cfi, address, &frame))
		return FST_CFA_UNKNOWN;
	if (dwarf_frame_info(frame, NULL, NULL, &is_signal) >= 0 && is_signal)
		cfa = FST_CFA_SIGNAL;
	else if (!dwarf_frame_cfa(frame, &rule, &nr) && nr == 1 && rule->atom == DW_OP_bregx)
		cfa = rule->number == sp && rule->number2 == pushed ? FST_CFA_ENTRY :
								      FST_CFA_IN_FRAME;
	free(frame);
	return cfa;
}
