/* SPDX-License-Identifier: GPL-2.0 */
/*
 * --by and --where for one entry of a function, or one SDT marker. Both engines run this: they read
 * the operands, put them through the filter, and make the call's key of them.
 */
#ifndef FST_KEYS_PROGRAM_H
#define FST_KEYS_PROGRAM_H

#include "filter.h"
#include "funcstat/limits.h"

/* Registers are numbered by their places in struct pt_regs. The frame address comes last. */
#define FST_KEY_REGISTERS 36
#define FST_FRAME_REGISTER (FST_KEY_REGISTERS - 1)

enum fst_operand_kind {
	FST_OPERAND_REGISTER, /* plus `value` */
	FST_OPERAND_CONSTANT,
	FST_OPERAND_MEMORY, /* `size` bytes at base + index * scale + value */
	FST_OPERAND_UNKNOWN, /* a parameter that this clone of the function does not have */
	/* These two are known only when the call returns. */
	FST_OPERAND_RESULT,
	FST_OPERAND_RETURN_IP, /* in the kernel, whose return probes hide it at the entry */
};

struct fst_operand {
	__s64 value;
	__u8 kind;
	__u8 base;
	__u8 index;
	__u8 scale; /* 0 without an index */
	__u32 size;
};

enum fst_key_format {
	FST_FORMAT_PLAIN,
	FST_FORMAT_HEX,
	FST_FORMAT_LOG2,
	FST_FORMAT_CALLER, /* a return address, or for an inlined copy ~ its holder's number */
};

/* A field's offset is eight times its operand's index. Programs are compared with memcmp(). */
struct fst_key_program {
	__u8 nr_keys;
	__u8 nr_operands;
	__u8 exit_keys; /* a bit for each that needs the call's return */
	__u8 has_user_caller;
	__u32 exit_tests;
	__u8 formats[FST_MAX_KEYS];
	struct fst_field keys[FST_MAX_KEYS];
	__u32 is_stub; /* calibration's, whose calls are looked up but not split */
	struct fst_operand operands[FST_MAX_OPERANDS];
	struct fst_filter filter;
};

static inline __u64 fst_field__operand(const struct fst_field *field)
{
	return field->offset / sizeof(__u64) % FST_MAX_OPERANDS;
}

static inline __u64 fst_highest_bit(__u64 value)
{
#ifdef __bpf__
	for (int shift = 1; shift < 64; shift *= 2)
		value |= value >> shift;
	return value - (value >> 1);
#else
	return (1ULL << (63 - __builtin_clzll(value | 1))) & value;
#endif
}

/* What a number adds to a key. A bucket is known by its end that is nearer to 0. */
static inline __u64 fst_field__key(const struct fst_field *field, __u32 format, __u64 value)
{
	__u64 sign;

	value = fst_field__extend(field, value);
	if (format != FST_FORMAT_LOG2)
		return value;
	sign = -(value >> 63 & field->is_signed);
	return (fst_highest_bit((value ^ sign) - sign) ^ sign) - sign;
}

#define FST_UNDECIDED (FST_REJECT + 1)

/* Bit i of `held` is test i's outcome. Stops with FST_UNDECIDED at any test in `unknown`. */
static inline __u64 fst_filter__walk(const struct fst_filter *filter, __u32 held, __u32 unknown)
{
	__u64 next = filter->nr_tests ? 0 : FST_ACCEPT;

	/* A test leads only to later ones. An index that the loop counts is easy on the verifier. */
	for (__u64 i = 0; i < FST_MAX_TESTS && next < FST_MAX_TESTS; i++) {
		if (next != i)
			continue;
		if (unknown >> i & 1)
			return FST_UNDECIDED;
		next = filter->tests[i].next[held >> i & 1];
	}
	return next;
}

#endif
