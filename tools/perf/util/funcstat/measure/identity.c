// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/identity.h"

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Identities are copied freely, and outlive the session that made them. */
static const char *intern(const char *text)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static void *texts;
	char **found, *copy;

	pthread_mutex_lock(&lock);
	found = tfind(text, &texts, compare_texts);
	copy = found ? *found : strdup(text);
	/* If this fails, the copy is merely not shared. */
	if (!found && copy)
		tsearch(copy, &texts, compare_texts);
	pthread_mutex_unlock(&lock);
	return copy ?: "(out of memory)";
}

struct fst_key fst_key__of_text(const char *text, size_t length)
{
	bool is_cut = length > FST_MAX_KEY_LENGTH;
	char shown[FST_KEY_TEXT_SIZE];

	snprintf(shown, sizeof(shown), "%.*s%s", is_cut ? FST_MAX_KEY_LENGTH : (int)length, text,
		 is_cut ? FST_KEY_CUT_MARK : "");
	return (struct fst_key){ .kind = FST_KEY_TEXT, .text = intern(shown) };
}

bool fst_key__is_cut(const struct fst_key *key)
{
	return key->kind == FST_KEY_TEXT && strlen(key->text) > FST_MAX_KEY_LENGTH;
}

static bool is_negative(const struct fst_key *key)
{
	return (key->kind == FST_KEY_SIGNED || key->kind == FST_KEY_SIGNED_LOG2) &&
	       (int64_t)key->number < 0;
}

const char *fst_key__text(const struct fst_key *key, struct fst_key_buffer *buffer)
{
	uint64_t least = is_negative(key) ? -key->number : key->number;
	bool is_range =
		(key->kind == FST_KEY_LOG2 || key->kind == FST_KEY_SIGNED_LOG2) && least > 1;
	char *text = buffer->text;

	if (key->kind == FST_KEY_TEXT)
		return key->text;
	if (key->kind == FST_KEY_HEX)
		snprintf(text, sizeof(buffer->text), "0x%" PRIx64, key->number);
	else if (is_range && !is_negative(key))
		snprintf(text, sizeof(buffer->text), "%" PRIu64 "..%" PRIu64, least, 2 * least - 1);
	else if (is_range && least <= INT64_MAX)
		snprintf(text, sizeof(buffer->text), "-%" PRIu64 "..-%" PRIu64, 2 * least - 1,
			 least);
	else
		snprintf(text, sizeof(buffer->text), "%s%" PRIu64, is_negative(key) ? "-" : "",
			 least);
	return text;
}

/* Negative numbers are mostly error codes, so they run -1, -2, ... before 0, 1, ... */
static int compare_keys(const struct fst_key *a, const struct fst_key *b)
{
	if (a->kind != b->kind)
		return fst_compare(a->kind, b->kind);
	if (a->kind == FST_KEY_TEXT)
		return strverscmp(a->text, b->text);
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
