/* SPDX-License-Identifier: GPL-2.0 */
/* Reads strings a piece at a time, and makes keys of them; see struct fst_block_key. */
#ifndef FST_KEYS_BPF_H
#define FST_KEYS_BPF_H

#include "maps.bpf.h"

#define PIECE FST_KEY_PIECE_SIZE
/* One more than a key shows, which tells the reader that it was cut. */
#define MAX_STRING (FST_MAX_KEY_LENGTH + 1)
#define MAX_PIECES (MAX_STRING / (PIECE - 1) + 1)
#define UNREADABLE_KEY "(unreadable)"

DEFINE_SHARED_ARRAY(prefixes, struct fst_block_key); /* entry 0 is never used */
DEFINE_HASH(prefix_ids, struct fst_block_key, sizeof(__u32), 1);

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

	if (!string || !key)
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

	if (!string || !key)
		return 0;
	reading.string = *string;
	bpf_loop(MAX_PIECES, add_next_piece, &reading, 0);
	*key = reading.key;
	return !reading.string.is_unreadable;
}

#endif
