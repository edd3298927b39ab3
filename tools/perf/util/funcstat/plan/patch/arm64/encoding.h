/* SPDX-License-Identifier: GPL-2.0 */
/* The few arm64 instructions that perf writes. Distances are in bytes. */
#ifndef FST_PLAN_PATCH_ARM64_ENCODING_H
#define FST_PLAN_PATCH_ARM64_ENCODING_H

#include <stdbool.h>
#include <stdint.h>

#define A64_SIZE 4
#define A64_LR 30
#define A64_SP 31 /* or the zero register */

#define A64_NOP 0xd503201fU
#define A64_SVC 0xd4000001U
#define A64_PUSH(reg) (0xf81f0fe0U | (reg)) /* str reg, [sp, #-16]! */
#define A64_POP(reg) (0xf84107e0U | (reg)) /* ldr reg, [sp], #16 */

static inline bool a64_is_b(uint32_t word)
{
	return (word & 0xfc000000) == 0x14000000;
}

static inline bool a64_b_reaches(int64_t distance)
{
	return distance >= -(128 << 20) && distance < 128 << 20;
}

static inline uint32_t a64_b(int64_t distance)
{
	return 0x14000000 | (distance >> 2 & 0x3ffffff);
}

static inline uint32_t a64_adr(uint32_t reg, int64_t distance)
{
	return 0x10000000 | (distance & 3) << 29 | (distance >> 2 & 0x7ffff) << 5 | reg;
}

static inline bool a64_adrp_reaches(int64_t pages)
{
	return pages >= -(1 << 20) && pages < 1 << 20;
}

static inline uint32_t a64_adrp(uint32_t reg, int64_t pages)
{
	return 0x80000000 | a64_adr(reg, pages);
}

/* What an adrp of the address has left out. */
static inline uint32_t a64_add_low_bits(uint32_t reg, uint64_t address)
{
	return 0x91000000 | (address & 0xfff) << 10 | reg << 5 | reg;
}

static inline uint32_t a64_movz(uint32_t reg, uint16_t value)
{
	return 0xd2800000 | (uint32_t)value << 5 | reg;
}

static inline uint32_t a64_ldr_literal(uint32_t reg, int64_t distance)
{
	return 0x58000000 | (distance >> 2 & 0x7ffff) << 5 | reg;
}

/* A b.cond, cbz, cbnz, tbz or tbnz, with the same test and another distance. */
static inline uint32_t a64_with_distance(uint32_t branch, int64_t distance)
{
	uint32_t mask = (branch & 0x7e000000) == 0x36000000 ? 0x3fff : 0x7ffff;

	return (branch & ~(mask << 5)) | (distance >> 2 & mask) << 5;
}

#endif
