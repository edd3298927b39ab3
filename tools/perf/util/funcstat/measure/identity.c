// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/identity.h"

struct fst_key_text fst_key__text(const struct fst_key *key)
{
	struct fst_key_text value = {};

	if (key->kind == FST_KEY_TEXT)
		memcpy(value.text, key->text, sizeof(key->text));
	else if (key->kind == FST_KEY_SIGNED)
		snprintf(value.text, sizeof(value.text), "%" PRId64, (int64_t)key->number);
	else if (key->kind == FST_KEY_UNSIGNED)
		snprintf(value.text, sizeof(value.text), "%" PRIu64, (uint64_t)key->number);
	return value;
}

static bool is_negative(const struct fst_key *key)
{
	return key->kind == FST_KEY_SIGNED && (int64_t)key->number < 0;
}

/* Negative numbers are mostly error codes, so they run -1, -2, ... before 0, 1, ... */
static int compare_keys(const struct fst_key *a, const struct fst_key *b)
{
	if (a->kind != b->kind)
		return fst_compare(a->kind, b->kind);
	if (a->kind == FST_KEY_TEXT)
		return strverscmp(fst_key__text(a).text, fst_key__text(b).text);
	if (is_negative(a) != is_negative(b))
		return is_negative(a) ? -1 : 1;
	return is_negative(a) ? fst_compare(b->number, a->number) :
				fst_compare(a->number, b->number);
}

int fst_identity__compare(const void *left, const void *right)
{
	const struct fst_identity *a = left, *b = right;
	int order = fst_compare(a->context, b->context) ?: fst_compare(a->overflow, b->overflow);

	if (!order && a->cgroup != b->cgroup)
		order = strverscmp(a->cgroup ?: "", b->cgroup ?: "");
	for (size_t i = 0; !order && i < FST_MAX_KEYS; i++)
		order = compare_keys(&a->keys[i], &b->keys[i]);
	return order ?: fst_compare(a->cpu, b->cpu) ?: fst_compare(a->tid, b->tid);
}
