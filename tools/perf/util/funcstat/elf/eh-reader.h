/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the DW_EH_PE values of .eh_frame and of exception tables. */
#ifndef FST_ELF_EH_READER_H
#define FST_ELF_EH_READER_H

#include <dwarf.h>
#include <stdbool.h>
#include <stdint.h>

#define FST_EH_FORMAT_MASK 0x0f

struct fst_eh_reader {
	const uint8_t *at;
	const uint8_t *end;
	uint64_t address; /* of `at`; only DW_EH_PE_pcrel needs it */
	bool failed; /* stays set, and every later read gives 0 */
};

uint8_t fst_eh_reader__byte(struct fst_eh_reader *reader);
/* Knows what linkers emit: ULEB128 and the fixed sizes, absolute or DW_EH_PE_pcrel. */
uint64_t fst_eh_reader__value(struct fst_eh_reader *reader, uint8_t encoding);

#endif
