// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/keys.h"

#include <inttypes.h>
#include <string.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/keys.h"

static struct fst_key read_key(const struct fst_bpf *bpf, const struct fst_block_key *key)
{
	char text[FST_MAX_KEY_LENGTH + 2 * FST_KEY_PIECE_SIZE];
	char *end = text + sizeof(text), *start = end;

	if (key->kind != FST_KEY_TEXT)
		return (struct fst_key){ .kind = key->kind, .number = key->number };
	/* From the last piece to the first. */
	for (;; key = &bpf->prefixes[key->prefix]) {
		size_t length = strnlen(key->text, sizeof(key->text) - 1);

		start = memcpy(start - length, key->text, length);
		if (!key->prefix || start - text < FST_KEY_PIECE_SIZE)
			return fst_key__of_text(start, end - start);
	}
}

void fst_bpf__set_keys(const struct fst_bpf *bpf, const struct fst_accumulator *block,
		       struct fst_identity *id)
{
	const struct fst_block_key *key = &block->id.key;
	struct fst_raw_keys raw = { .missing = key->missing, (pid_t)block->maker, block->made_at };

	if (key->kind != FST_KEY_VALUES) {
		id->keys[0] = read_key(bpf, key);
		return;
	}
	memcpy(raw.values, key->values, sizeof(raw.values));
	fst_identity__set_keys(id, bpf->options, &raw);
	fst_array__for_each(string, id->keys, FST_ARRAY_SIZE(id->keys)) {
		if (string->kind == FST_KEY_VALUES)
			*string = read_key(bpf, &bpf->prefixes[string->number]);
	}
}

int fst_bpf__warn_of_keys(const struct fst_bpf *bpf, struct fst_totals *totals)
{
	uint64_t unreadable = bpf->counts->unreadable_strings;

	totals->untested_calls = bpf->counts->untested;
	if (!unreadable)
		return 0;
	return fst_strings__add(
		&totals->warnings,
		"%" PRIu64
		" strings for --by or --where were not in memory when the probe fired: they match nothing, and their key is (unreadable)",
		unreadable);
}
