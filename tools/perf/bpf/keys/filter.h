/* SPDX-License-Identifier: GPL-2.0 */
/* --by and --where, compiled into tables that a probe walks. */
#ifndef FST_FILTER_H
#define FST_FILTER_H

#include <linux/types.h>

enum fst_field_kind {
	FST_FIELD_NONE,
	/* Numbers. */
	FST_FIELD_NUMBER,
	FST_FIELD_CPU,
	FST_FIELD_PID,
	/* Strings. */
	FST_FIELD_CHARS, /* in the record, which ends it if it fills its size */
	FST_FIELD_DATA_LOC, /* the record has its offset and its size */
	FST_FIELD_REL_LOC, /* the same, with the offset counted from the field's end */
	FST_FIELD_KERNEL_POINTER,
	FST_FIELD_USER_POINTER,
	FST_FIELD_COMM,
	FST_FIELD_ANY_POINTER, /* the address says whose it is */
};

#define FST_FIELD_FIRST_STRING FST_FIELD_CHARS

struct fst_field {
	__u16 offset;
	__u16 size;
	__u8 kind;
	__u8 is_signed;
};

enum fst_operator {
	FST_EQUAL,
	FST_LESS,
	FST_GREATER,
	FST_SHARES_BITS,
	FST_MATCHES,
};

#define FST_MAX_TESTS 32
#define FST_ACCEPT FST_MAX_TESTS
#define FST_REJECT (FST_MAX_TESTS + 1)

struct fst_test {
	__u64 value; /* FST_MATCHES: the index of a pattern */
	struct fst_field field;
	__u8 comparison;
	__u8 is_negated; /* it was written as its opposite, as >= is for < */
	__u8 next[2]; /* if it fails and if it holds: a later test, FST_ACCEPT or FST_REJECT */
};

struct fst_filter {
	struct fst_field key;
	__u16 nr_tests;
	struct fst_test tests[FST_MAX_TESTS];
};

#define FST_PATTERN_WORDS 4
#define FST_MAX_PATTERN (64 * FST_PATTERN_WORDS - 1)

/* Bit i says that what has been read so far can match the first i characters of a pattern. */
struct fst_positions {
	__u64 words[FST_PATTERN_WORDS];
};

/* A glob as an automaton, which takes the same few steps for any character and never backtracks. */
struct fst_pattern {
	struct fst_positions advancing[256]; /* the positions from which a character moves on */
	struct fst_positions staying; /* those with a star */
	struct fst_positions final;
};

/* Returns 0 once no match is possible. */
static inline __u64 fst_pattern__step(const struct fst_pattern *pattern,
				      struct fst_positions *positions, __u8 character)
{
	__u64 carry = 0, any = 0;

	for (int i = 0; i < FST_PATTERN_WORDS; i++) {
		__u64 moving = positions->words[i] & pattern->advancing[character].words[i];

		positions->words[i] &= pattern->staying.words[i];
		positions->words[i] |= moving << 1 | carry;
		carry = moving >> 63;
		any |= positions->words[i];
	}
	return any;
}

static inline int fst_pattern__is_final(const struct fst_pattern *pattern,
					const struct fst_positions *positions)
{
	__u64 any = 0;

	for (int i = 0; i < FST_PATTERN_WORDS; i++)
		any |= positions->words[i] & pattern->final.words[i];
	return any != 0;
}

/* Widens the low bytes of a value as its field's type would. */
static inline __u64 fst_field__extend(const struct fst_field *field, __u64 value)
{
	__u32 spare = (64 - 8 * field->size) & 63;

	return field->is_signed ? (__u64)((__s64)(value << spare) >> spare) :
				  value << spare >> spare;
}

static inline int fst_test__holds(const struct fst_test *test, __u64 value)
{
	__u64 bias = (__u64)test->field.is_signed << 63;

	switch (test->comparison) {
	case FST_EQUAL:
		return value == test->value;
	case FST_LESS:
		return (value ^ bias) < (test->value ^ bias);
	case FST_GREATER:
		return (value ^ bias) > (test->value ^ bias);
	default:
		return (value & test->value) != 0;
	}
}

#endif
