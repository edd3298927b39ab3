// SPDX-License-Identifier: GPL-2.0
/* Functions' address ranges from .eh_frame, which stripping leaves in place. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"

#define FORMAT_MASK 0x0f
#define BASE_MASK 0x70

struct reader {
	const uint8_t *at;
	const uint8_t *end;
	uint64_t address; /* of `at` */
};

/* Reads a DW_EH_PE value. Linkers leave only fixed sizes, absolute or relative to themselves. */
static bool read_encoded(struct reader *reader, uint8_t encoding, uint64_t *value)
{
	static const uint8_t sizes[FORMAT_MASK + 1] = {
		[DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4,
		[DW_EH_PE_udata8] = 8, [DW_EH_PE_sdata2] = 2, [DW_EH_PE_sdata4] = 4,
		[DW_EH_PE_sdata8] = 8,
	};
	int size = sizes[encoding & FORMAT_MASK], base = encoding & BASE_MASK;

	if (!size || reader->end - reader->at < size || (base && base != DW_EH_PE_pcrel))
		return false;
	*value = 0;
	memcpy(value, reader->at, size);
	if ((encoding & DW_EH_PE_signed) && size < 8 && *value >> (8 * size - 1))
		*value |= ~0ULL << 8 * size;
	if (base)
		*value += reader->address;
	reader->at += size;
	reader->address += size;
	return true;
}

/* How the FDEs of a CIE encode their two pointers; DW_EH_PE_omit for one that cannot be read. */
struct encodings {
	uint8_t code;
	uint8_t lsda;
};

static const struct encodings unreadable = { DW_EH_PE_omit, DW_EH_PE_omit };

static struct encodings read_encodings(const Dwarf_CIE *cie)
{
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };
	struct reader reader = { .at = cie->augmentation_data };
	uint64_t personality;

	if (cie->augmentation[0] != 'z' || !reader.at)
		return cie->augmentation[0] ? unreadable : encodings;
	reader.end = reader.at + cie->augmentation_data_size;
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		uint8_t encoding;

		if (!strchr("RLP", *letter))
			continue;
		if (reader.at >= reader.end)
			return unreadable;
		encoding = *reader.at++;
		if (*letter == 'R')
			encodings.code = encoding;
		else if (*letter == 'L')
			encodings.lsda = encoding;
		else if (!read_encoded(&reader, encoding & FORMAT_MASK, &personality))
			return unreadable;
	}
	return encodings;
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
		struct reader reader = { header + 4, header + 12, header_address + 4 };

		if (!read_encoded(&reader, header[1], address))
			return false;
		fst_object__bytes_from(object, *address, &size);
	} else {
		return false;
	}
	*data = (Elf_Data){ .d_buf = (void *)fst_object__bytes(object, *address, size),
			    .d_size = size };
	return data->d_buf;
}

/* It follows the length of the augmentation data, which for one pointer takes one byte. */
static uint64_t read_lsda(struct reader reader, uint8_t encoding)
{
	uint64_t address;

	if (encoding == DW_EH_PE_omit || reader.at >= reader.end || !*reader.at ||
	    *reader.at > 0x7f)
		return 0;
	reader.at++;
	reader.address++;
	/* A stored zero means none, even where pointers are relative. */
	if (!read_encoded(&(struct reader){ reader.at, reader.end, 0 }, encoding, &address) ||
	    !address)
		return 0;
	return read_encoded(&reader, encoding, &address) ? address : 0;
}

static void add_frame(struct fst_object *object, struct reader *reader, struct encodings encodings)
{
	struct fst_object_index *index = object->index;
	struct fst_frame *frame;
	uint64_t start, size;

	if (!read_encoded(reader, encodings.code, &start) ||
	    !read_encoded(reader, encodings.code & FORMAT_MASK, &size) || !size ||
	    !fst_object__is_code(object, start) || !fst_object__bytes(object, start, size))
		return;
	frame = fst_array__push(index->frames, index->nr_frames);
	if (!frame)
		return;
	frame->range = (struct fst_range){ start, start + size };
	frame->previous = index->nr_frames > 1 ? frame[-1].range.start : 0;
	frame->lsda = read_lsda(*reader, encodings.lsda);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct fst_frame *a = left, *b = right;

	return (a->range.start > b->range.start) - (a->range.start < b->range.start);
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
		struct reader reader;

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
		reader = (struct reader){ entry.fde.start, entry.fde.end,
					  address +
						  (entry.fde.start - (const uint8_t *)data.d_buf) };
		add_frame(object, &reader, encodings);
	}
	if (object->index->nr_frames)
		qsort(object->index->frames, object->index->nr_frames, sizeof(struct fst_frame),
		      compare_ranges);
}

static const struct fst_frame *frame_from(struct fst_object *object, uint64_t address)
{
	struct fst_object_index *index = object->index;
	size_t low = 0, high;

	if (!index->frames_loaded)
		read_frames(object);
	index->frames_loaded = true;
	for (high = index->nr_frames; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (index->frames[middle].range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && address < index->frames[low - 1].range.end)
		low--;
	return low < index->nr_frames ? &index->frames[low] : NULL;
}

const struct fst_range *fst_object__frame_from(struct fst_object *object, uint64_t address)
{
	const struct fst_frame *frame = frame_from(object, address);

	return frame ? &frame->range : NULL;
}

bool fst_object__frame_before(struct fst_object *object, uint64_t address, struct fst_range *range)
{
	const struct fst_frame *frame = frame_from(object, address);

	frame = frame && frame->previous ? frame_from(object, frame->previous) : NULL;
	if (frame)
		*range = frame->range;
	return frame;
}

uint64_t fst_object__lsda(struct fst_object *object, uint64_t address)
{
	const struct fst_frame *frame = frame_from(object, address);

	return frame && frame->range.start == address ? frame->lsda : 0;
}
