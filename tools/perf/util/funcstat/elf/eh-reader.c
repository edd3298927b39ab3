// SPDX-License-Identifier: GPL-2.0
#include "funcstat/elf/eh-reader.h"

#define BASE_MASK 0x70

uint8_t fst_eh_reader__byte(struct fst_eh_reader *reader)
{
	reader->failed |= reader->at >= reader->end;
	if (reader->failed)
		return 0;
	reader->address++;
	return *reader->at++;
}

static uint64_t read_uleb128(struct fst_eh_reader *reader)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = fst_eh_reader__byte(reader);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	reader->failed = true;
	return 0;
}

static uint64_t read_fixed(struct fst_eh_reader *reader, uint8_t format)
{
	static const uint8_t widths[FST_EH_FORMAT_MASK + 1] = {
		[DW_EH_PE_absptr] = 64, [DW_EH_PE_udata2] = 16, [DW_EH_PE_udata4] = 32,
		[DW_EH_PE_udata8] = 64, [DW_EH_PE_sdata2] = 16, [DW_EH_PE_sdata4] = 32,
		[DW_EH_PE_sdata8] = 64,
	};
	int bits = widths[format];
	uint64_t value = 0;

	reader->failed |= !bits;
	for (int shift = 0; shift < bits; shift += 8)
		value |= (uint64_t)fst_eh_reader__byte(reader) << shift;
	if ((format & DW_EH_PE_signed) && bits && bits < 64 && value >> (bits - 1))
		value |= ~0ULL << bits;
	return value;
}

uint64_t fst_eh_reader__value(struct fst_eh_reader *reader, uint8_t encoding)
{
	uint8_t format = encoding & FST_EH_FORMAT_MASK, base = encoding & BASE_MASK;
	uint64_t value = base ? reader->address : 0;

	reader->failed |= base && base != DW_EH_PE_pcrel;
	value += format == DW_EH_PE_uleb128 ? read_uleb128(reader) : read_fixed(reader, format);
	return reader->failed ? 0 : value;
}
