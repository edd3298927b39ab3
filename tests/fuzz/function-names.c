// SPDX-License-Identifier: GPL-2.0
/* The first line is an argument of -f, and the second a symbol to match it with. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/names/name.h"
#include "funcstat/names/pattern.h"
#include "funcstat/names/spec.h"
#include "funcstat/names/suggest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_file(const char *path, void *context)
{
	(void)context;
	return *path == '.' && strlen(path) % 2 == 0;
}

static void match(const char *name, const char *symbol, bool is_go)
{
	struct fst_suggestions suggestions;
	struct fst_name_pattern pattern;

	if (!fst_name_pattern__init(&pattern, name)) {
		fst_name_pattern__match(&pattern, symbol, is_go);
		/* Whatever a symbol is called, that spelling finds it. */
		assert(fst_name__parse(pattern.name, is_go).is_cold ||
		       fst_name_pattern__match(&pattern, pattern.name, is_go) == FST_MATCH_FULLY);
		pattern.as_glob = pattern.glob;
		fst_name_pattern__match(&pattern, symbol, is_go);
	}
	fst_name_pattern__exit(&pattern);
	fst_suggestions__init(&suggestions, name);
	fst_suggestions__offer(&suggestions, symbol, is_go);
	free(fst_suggestions__finish(&suggestions));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *newline = size ? memchr(data, '\n', size) : NULL;
	size_t length = newline ? (size_t)(newline - (const char *)data) : size;
	char *text = strndup(size ? (const char *)data : "", length);
	char *symbol = newline ? strndup(newline + 1, size - length - 1) : strdup(text);
	struct fst_spec_reader reader = { text, is_file, NULL };
	uint64_t address;

	while (reader.rest) {
		const char *before = reader.rest;
		struct fst_spec spec;

		if (!fst_spec__read(&reader, &spec)) {
			assert(*spec.name && strstr(spec.text, spec.name));
			fst_spec__address(spec.name, &address);
			fst_spec__names_file(spec.source ?: "", symbol);
			match(spec.name, symbol, false);
			match(spec.name, symbol, true);
		}
		assert(!reader.rest || reader.rest > before);
		fst_spec__exit(&spec);
	}
	fst_name__is_one_everywhere(symbol);
	free(symbol);
	free(text);
	return 0;
}
