/* SPDX-License-Identifier: GPL-2.0 */
/* Reads strings a piece at a time, to match them or make keys of them; see struct fst_block_key. */
#ifndef FST_KEYS_STRINGS_BPF_H
#define FST_KEYS_STRINGS_BPF_H

#include "../maps.bpf.h"
#include "filter.h"

#define PIECE FST_KEY_PIECE_SIZE
/* One more than a key shows, which tells the reader that it was cut. */
#define MAX_STRING (FST_MAX_KEY_LENGTH + 1)
#define MAX_PIECES (MAX_STRING / (PIECE - 1) + 1)
#define UNREADABLE_KEY "(unreadable)"
/* On both architectures, whatever tag a pointer has. */
#define KERNEL_ADDRESS_BIT (1ULL << 55)

DEFINE_SHARED_ARRAY(prefixes, struct fst_block_key); /* entry 0 is never used */
DEFINE_HASH(prefix_ids, struct fst_block_key, sizeof(__u32), 1);
DEFINE_SHARED_ARRAY(patterns, struct fst_pattern);

struct string {
	__u64 address;
	__u32 size; /* at most, without the NUL */
	__u16 in_user_memory;
	__u16 is_unreadable;
};

/* Reads up to PIECE - 1 characters and a NUL. Returns how many characters, or -1. */
static __always_inline long read_piece(struct string *string, char *piece)
{
	__u64 size = string->size + 1ULL;
	long length;

	/* A NULL pointer is an empty string, as many system calls take it. */
	if (!string->address)
		return 0;
	barrier_var(size);
	if (size > PIECE)
		size = PIECE;
	if (string->in_user_memory)
		length = bpf_probe_read_user_str(piece, size, (void *)string->address);
	else
		length = bpf_probe_read_kernel_str(piece, size, (void *)string->address);
	if (length <= 0) {
		string->is_unreadable = true;
		return -1;
	}
	string->address += length - 1;
	string->size -= length - 1;
	return length - 1;
}

/* The number of the text that a key holds so far, or 0 if it is new and there is no room. */
static __always_inline __u32 prefix_number(const struct fst_block_key *key)
{
	__u32 number, *known = bpf_map_lookup_elem(&prefix_ids, key);
	struct fst_block_key *prefix;

	if (known)
		return *known;
	if (counts.last_prefix >= FST_MAX_KEY_PREFIXES)
		return 0;
	number = __sync_fetch_and_add(&counts.last_prefix, 1) + 1;
	prefix = array_entry(prefixes, number);
	if (!prefix)
		return 0;
	*prefix = *key;
	/* If another CPU was first, the text has two numbers, and the reader adds their blocks up. */
	bpf_map_update_elem(&prefix_ids, key, &number, BPF_NOEXIST);
	return number;
}

/* Returns 1 while the string may go on. */
VERIFIED_ONCE add_piece_to_key(struct string *string, struct fst_block_key *key)
{
	struct fst_block_key next = { .kind = FST_KEY_TEXT };
	long length;

	if (!config.reads_strings || !string || !key)
		return 0;
	next.prefix = key->prefix;
	length = read_piece(string, next.text);
	if (length < 0) {
		next = (struct fst_block_key){ .kind = FST_KEY_TEXT, .text = UNREADABLE_KEY };
	} else if (length == PIECE - 1) {
		__u32 prefix = prefix_number(&next);

		next = (struct fst_block_key){ .kind = prefix ? FST_KEY_TEXT : FST_KEY_NO_ROOM,
					       .prefix = prefix };
	}
	*key = next;
	return length == PIECE - 1 && next.prefix;
}

struct key_reading {
	struct string string;
	struct fst_block_key key;
};

static long add_next_piece(__u32 nth, struct key_reading *reading)
{
	return !add_piece_to_key(&reading->string, &reading->key);
}

/* Returns 0 if the string could not be read; the key then says so. */
VERIFIED_ONCE read_text_key(const struct string *string, struct fst_block_key *key)
{
	struct key_reading reading = {};

	if (!config.reads_strings || !string || !key)
		return 0;
	reading.string = *string;
	bpf_loop(MAX_PIECES, add_next_piece, &reading, 0);
	*key = reading.key;
	return !reading.string.is_unreadable;
}

VERIFIED_ONCE find_string(const struct fst_field *field, __u64 record, struct string *string)
{
	__u64 place;
	__u32 locator = 0;

	if (!config.reads_strings || !field || !string)
		return 0;
	place = record + field->offset;
	string->in_user_memory = field->kind == FST_FIELD_USER_POINTER;
	string->size = MAX_STRING;

	if (field->kind == FST_FIELD_CHARS) {
		string->address = place;
		string->size = field->size ?: MAX_STRING;
	} else if (field->kind == FST_FIELD_DATA_LOC || field->kind == FST_FIELD_REL_LOC) {
		bpf_probe_read_kernel(&locator, sizeof(locator), (void *)place);
		string->address =
			field->kind == FST_FIELD_REL_LOC ? place + sizeof(locator) : record;
		string->address += locator & 0xffff;
		string->size = locator >> 16;
	} else if (field->kind == FST_FIELD_COMM) {
		string->address =
			bpf_get_current_task() + bpf_core_field_offset(struct task_struct, comm);
	} else {
		bpf_probe_read_kernel(&string->address, sizeof(string->address), (void *)place);
	}
	if (field->kind == FST_FIELD_ANY_POINTER)
		string->in_user_memory = !(string->address & KERNEL_ADDRESS_BIT);
	return 0;
}

struct matching {
	struct string string;
	struct fst_positions positions;
	__u32 pattern;
	char piece[PIECE];
};

VERIFIED_ONCE match_character(struct matching *matching, __u32 index)
{
	struct fst_pattern *pattern = matching ? array_entry(patterns, matching->pattern) : NULL;

	return pattern && fst_pattern__step(pattern, &matching->positions,
					    matching->piece[index % PIECE]) != 0;
}

/* Returns 1 while the string goes on and may still match. */
VERIFIED_ONCE match_piece(struct matching *matching)
{
	long length;

	if (!config.reads_strings || !matching)
		return 0;
	length = read_piece(&matching->string, matching->piece);
	if (length < 0) {
		atomic_add(counts.unreadable_strings, 1);
		matching->positions = (struct fst_positions){};
	}
	for (long i = 0; i < PIECE - 1; i++) {
		if (i >= length || !match_character(matching, i))
			return 0;
	}
	return 1;
}

static long match_next_piece(__u32 nth, struct matching *matching)
{
	return !match_piece(matching);
}

VERIFIED_ONCE string_matches(const struct fst_test *test, __u64 record)
{
	struct matching matching = { .positions.words[0] = 1 };
	struct fst_pattern *pattern;

	if (!config.reads_strings || !test)
		return 0;
	matching.pattern = test->value;
	find_string(&test->field, record, &matching.string);
	bpf_loop(MAX_PIECES, match_next_piece, &matching, 0);
	pattern = array_entry(patterns, test->value);
	return pattern && fst_pattern__is_final(pattern, &matching.positions);
}

#endif
