// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/text.h"
#include "funcstat/diff/json-lines.h"

#define LARGEST_FILE (1L << 30)
#define PARSE_FLAGS (JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL)

static const char *const starts[] = { "{\"funcstat-format\"", "{\"function\" : \"" };

/* Windows PowerShell saves output as UTF-16. Other characters than ASCII become JSON escapes. */
static void copy_utf16(FILE *in, FILE *out, bool big_endian)
{
	int first, second;

	while (ftell(out) <= LARGEST_FILE && (first = getc(in)) != EOF &&
	       (second = getc(in)) != EOF) {
		int unit = big_endian ? first << 8 | second : second << 8 | first;

		if (unit < 0x80)
			fputc(unit, out);
		else
			fprintf(out, "\\u%04x", unit);
	}
}

static int copy_text(FILE *in, FILE *out)
{
	unsigned char chunk[16384];
	size_t size = fread(chunk, 1, 2, in);

	if (size == 2 && (!memcmp(chunk, "\xff\xfe", 2) || !memcmp(chunk, "\xfe\xff", 2))) {
		copy_utf16(in, out, chunk[0] == 0xfe);
		size = 0;
	}
	while (size && ftell(out) <= LARGEST_FILE && fwrite(chunk, 1, size, out) == size)
		size = fread(chunk, 1, sizeof(chunk), in);
	if (ferror(in))
		return -errno;
	return ftell(out) > LARGEST_FILE ? -EFBIG : ferror(out) ? -ENOMEM : 0;
}

static int refuse_compressed(const struct fst_json_lines *lines)
{
	static const struct {
		const char *magic;
		const char *format;
		const char *reader;
	} formats[] = {
		{ "\x1f\x8b", "gzip", "zcat" },
		{ "\xfd\x37zXZ", "xz", "xzcat" },
		{ "\x28\xb5\x2f\xfd", "zstd", "zstdcat" },
		{ "BZh", "bzip2", "bzcat" },
		{ "\x04\x22\x4d\x18", "lz4", "lz4cat" },
		{ "PK\x03\x04", "zip", "unzip -p" },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(formats); i++) {
		if (fst_text__starts(lines->text, formats[i].magic))
			return fst_error(-EINVAL,
					 "%s is compressed with %s; unpack it, or give <(%s FILE)",
					 lines->path, formats[i].format, formats[i].reader);
	}
	return 0;
}

int fst_json_lines__open(struct fst_json_lines *lines, const char *path)
{
	FILE *in = strcmp(path, "-") ? fopen(path, "re") : stdin, *out;
	int err = in ? -ENOMEM : -errno;

	*lines = (struct fst_json_lines){ .path = path };
	out = in ? open_memstream(&lines->text, &lines->size) : NULL;
	if (out) {
		err = copy_text(in, out);
		if (fclose(out) || !lines->text)
			err = err ?: -ENOMEM;
	}
	if (in && in != stdin)
		fclose(in);
	return err ? fst_error(err, "cannot read %s: %s", path, strerror(-err)) :
		     refuse_compressed(lines);
}

void fst_json_lines__rewind(struct fst_json_lines *lines)
{
	lines->offset = lines->line = 0;
	lines->in_line = false;
}

/* A line ends in LF, CRLF or CR. */
static const char *next_line(struct fst_json_lines *lines, size_t *length)
{
	const char *start = lines->text + lines->offset, *end = lines->text + lines->size;
	const char *at = start;

	while (at < end && *at != '\n' && *at != '\r')
		at++;
	*length = at - start;
	if (end - at > 1 && at[0] == '\r' && at[1] == '\n')
		at++;
	lines->offset = at - lines->text + (at < end);
	lines->line += !lines->in_line;
	lines->in_line = false;
	return start;
}

static bool has(const char *text, size_t length, const char *part)
{
	return memmem(text, length, part, strlen(part));
}

/* Where we began to write, perhaps after a BOM or an unfinished line of the command's. */
static const char *our_start(const char *text, size_t length)
{
	const char *first = NULL;

	for (size_t i = 0; i < FST_ARRAY_SIZE(starts); i++) {
		const char *found = memmem(text, length, starts[i], strlen(starts[i]));

		if (found && (!first || found < first))
			first = found;
	}
	/* Another tool may have reordered the keys or changed the spaces. */
	if (!first &&
	    (has(text, length, "\"counter-value\"") || has(text, length, "\"funcstat-format\"")))
		first = memchr(text, '{', length);
	return first;
}

/*
 * Turns 12,5 into 12.5 outside strings. In a list that is safe only where items are parted by a
 * comma and a space, as we write them.
 */
static void mend_decimal_commas(char *text, size_t length)
{
	bool spaced = has(text, length, ", \""), in_string = false;
	int depth = 0;

	for (size_t i = 1; i + 1 < length; i++) {
		if (in_string && text[i] == '\\')
			i++;
		else if (text[i] == '"')
			in_string = !in_string;
		else if (in_string)
			continue;
		else if (text[i] == '[' || text[i] == ']')
			depth += text[i] == '[' ? 1 : -1;
		else if (text[i] == ',' && (spaced || !depth) &&
			 isdigit((unsigned char)text[i - 1]) && isdigit((unsigned char)text[i + 1]))
			text[i] = '.';
	}
}

static json_t *parse(const char *text, size_t length, json_error_t *error)
{
	json_t *object = json_loadb(text, length, PARSE_FLAGS, error);
	char *copy = object ? NULL : malloc(length);

	if (copy) {
		mend_decimal_commas(memcpy(copy, text, length), length);
		object = json_loadb(copy, length, PARSE_FLAGS, error);
		free(copy);
	}
	return object;
}

static bool is_ours(const json_t *object)
{
	return json_object_get(object, "funcstat-format") ||
	       (json_object_get(object, "function") && json_object_get(object, "counter-value"));
}

/* Whether the file ends in so little of a line of ours that our_start() cannot tell. */
static bool is_stump(const struct fst_json_lines *lines, const char *line, size_t length)
{
	return length && line + length == lines->text + lines->size &&
	       fst_array__find_in(start, starts,
				  length < strlen(*start) && !memcmp(line, *start, length));
}

/* Whether the line is left over from an object of ours that was spread out, and did not parse. */
static bool is_loose_key(const char *line)
{
	line += strspn(line, " \t");
	return fst_text__starts(line, "\"counter-value\"") ||
	       fst_text__starts(line, "\"funcstat-format\"");
}

/*
 * A sound object of ours that begins at the offset. jq spreads one over many lines, and with -s
 * makes it an item of a list.
 */
static json_t *take_whole_object(struct fst_json_lines *lines)
{
	const char *start = lines->text + lines->offset, *end;
	json_error_t error;
	json_t *object;

	start += strspn(start, " \t[,");
	if (*start != '{')
		return NULL;
	object = json_loadb(start, lines->text + lines->size - start, PARSE_FLAGS, &error);
	if (!is_ours(object)) {
		json_decref(object);
		return NULL;
	}
	end = start + error.position;
	lines->line += !lines->in_line;
	for (const char *at = start; (at = memchr(at, '\n', end - at)); at++)
		lines->line++;
	lines->offset = end - lines->text;
	lines->in_line = true;
	return object;
}

/* Takes a line, and gives the object of ours that is in it, or NULL. */
static int search_line(struct fst_json_lines *lines, json_t **object)
{
	size_t length;
	const char *line = next_line(lines, &length), *end = line + length;
	const char *start = is_stump(lines, line, length) ? line : our_start(line, length);
	json_error_t error;

	if (!start && is_loose_key(line))
		return fst_error(-EINVAL, "%s: the object around line %zu is truncated or damaged",
				 lines->path, lines->line);
	if (!start)
		return 0;
	*object = parse(start, end - start, &error);
	if (!*object && json_error_code(&error) == json_error_premature_end_of_input)
		return fst_error(-EINVAL, "%s: line %zu is truncated; measure again", lines->path,
				 lines->line);
	if (!*object)
		return fst_error(-EINVAL, "%s: line %zu is truncated or damaged: %s", lines->path,
				 lines->line, error.text);
	/* Where a file without a final newline was joined to another, the line goes on. */
	if (error.position > 0 && start + error.position < end) {
		lines->offset = start + error.position - lines->text;
		lines->in_line = true;
	}
	if (!is_ours(*object)) {
		json_decref(*object);
		*object = NULL;
	}
	return 0;
}

int fst_json_lines__next(struct fst_json_lines *lines, json_t **object)
{
	int err = 0;

	*object = NULL;
	while (!err && !*object && lines->offset < lines->size) {
		*object = take_whole_object(lines);
		if (!*object)
			err = search_line(lines, object);
	}
	return err;
}
