// SPDX-License-Identifier: GPL-2.0
/* The notes and warnings of the text report. Each is said once, however many blocks have it. */
#include <errno.h>

#include "funcstat/report/printers.h"

#define MOST_NAMED 3
#define MOST_EXAMPLES 3

void fst_remarks__put(struct fst_remarks *remarks, const char *kind, const char *about,
		      const char *text)
{
	fst_auto_text *line = NULL;

	if (!about || fst_text__set(&line, "%s%s%s", about, *about ? ": " : "", text)) {
		remarks->err = -ENOMEM;
		return;
	}
	if (!remarks->started)
		fputc('\n', remarks->printer->out);
	remarks->started = true;
	fst_put__wrapped(remarks->printer->out, remarks->printer->width, kind, line);
}

void fst_remarks__put_all(struct fst_remarks *remarks, const char *kind,
			  const struct fst_strings *texts)
{
	for (size_t i = 0; i < texts->nr; i++)
		fst_remarks__put(remarks, kind, "", texts->items[i]);
}

static bool has_remark(const struct fst_block *block, const char *text)
{
	return fst_strings__has(&block->notes, text) || fst_strings__has(&block->warnings, text);
}

static bool is_in_other_function(const struct fst_results *results, const struct fst_block *block,
				 const char *text)
{
	return fst_array__find(other, results->blocks, results->nr_blocks,
			       other->id.context != block->id.context &&
				       fst_block__is_listed(results, other) &&
				       has_remark(other, text));
}

/* The function alone, if all of its blocks have the remark. */
static char *name_bearer(const struct fst_results *results, const struct fst_block *block,
			 const char *text, bool is_under_title)
{
	struct fst_block whole = { .function = block->function,
				   .object = block->object,
				   .function_key = block->parent ? NULL : block->function_key };
	struct fst_number_text place = fst_block__place(results, block);
	struct fst_name_buffer buffer;

	if (!fst_array__find(other, results->blocks, results->nr_blocks,
			     other->id.context == block->id.context && !has_remark(other, text)))
		return is_under_title ? strdup("") : fst_block__label(results, &whole);
	if (!is_under_title)
		return fst_block__label(results, block);
	return strdup(block->key_name ? fst_block__detail(results, block, &buffer) ?: "" :
					place.text);
}

static void put_with_bearers(struct fst_remarks *remarks, const char *kind, const char *text,
			     const struct fst_block *const *blocks, bool is_under_title)
{
	fst_auto_strings names = {};
	fst_auto_text *about = NULL;

	for (; *blocks && !remarks->err; blocks++) {
		fst_auto_text *name = NULL;

		if (!has_remark(*blocks, text))
			continue;
		name = name_bearer(remarks->printer->results, *blocks, text, is_under_title);
		remarks->err = name ? fst_strings__add(&names, "%s", name) : -ENOMEM;
	}
	about = fst_strings__abridge(&names, MOST_NAMED);
	fst_remarks__put(remarks, kind, about, text);
}

void fst_remarks__put_blocks(struct fst_remarks *remarks, const struct fst_block *const *blocks,
			     bool is_under_title)
{
	const struct fst_results *results = remarks->printer->results;
	fst_auto_strings said = {};

	for (const struct fst_block *const *at = blocks; *at && !remarks->err; at++) {
		const struct fst_block *block = *at;

		for (size_t i = 0; i < block->notes.nr + block->warnings.nr; i++) {
			bool is_note = i < block->notes.nr;
			const char *text = is_note ? block->notes.items[i] :
						     block->warnings.items[i - block->notes.nr];

			if (fst_strings__has(&said, text) ||
			    is_under_title == (block->from_glob || block->parent ||
					       is_in_other_function(results, block, text)))
				continue;
			remarks->err = remarks->err ?: fst_strings__add(&said, "%s", text);
			put_with_bearers(remarks, is_note ? "   note: " : "   warning: ", text,
					 blocks, is_under_title);
		}
	}
}

static const char *reason_in(const char *entry)
{
	const char *colon = strstr(entry, ": ");

	return colon ? colon + 2 : NULL;
}

int fst_results__left_out(const struct fst_results *results, bool shows_all,
			  struct fst_strings *lines)
{
	const struct fst_strings *entries = &results->left_out;
	fst_auto_strings reasons = {};
	int err;

	if (shows_all || entries->nr <= MOST_EXAMPLES)
		return fst_strings__add_all(lines, entries);
	err = fst_strings__add(lines, "%zu functions, which -v lists; for example:", entries->nr);
	/* Other reasons first, then whatever there is room for. */
	for (size_t i = 0; !err && i < 2 * entries->nr && lines->nr <= MOST_EXAMPLES; i++) {
		const char *entry = entries->items[i % entries->nr];
		const char *reason = reason_in(entry) ?: entry;

		if (i >= entries->nr || !fst_strings__has_like(&reasons, reason))
			err = fst_strings__add(&reasons, "%s", reason) ?:
				      fst_strings__add(lines, "%s", entry);
	}
	return err;
}
