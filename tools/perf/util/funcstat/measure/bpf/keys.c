// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/keys.h"

#include <string.h>

struct fst_key fst_bpf__key(const struct fst_bpf *bpf, const struct fst_block_key *key)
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
