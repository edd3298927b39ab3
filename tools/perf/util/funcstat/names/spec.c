// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <limits.h>

#include "funcstat/base/array.h"
#include "funcstat/names/name.h"
#include "funcstat/names/spec.h"

static bool is_source_file(const char *path, size_t length)
{
	static const char *const endings[] = {
		".c",	".h",	".cc",	".cpp", ".cxx", ".c++", ".C",	".hh", ".hpp", ".hxx",
		".tcc", ".inl", ".inc", ".ipp", ".rs",	".go",	".S",	".s",  ".asm", ".m",
		".mm",	".f",	".f90", ".F90", ".zig", ".cu",	".adb", ".y",  ".l",
	};
	const char *dot = memrchr(path, '.', length);
	size_t size = dot ? path + length - dot : 0;

	return size < length &&
	       fst_array__find_in(ending, endings,
				  strlen(*ending) == size &&
					  !strncmp(path + length - size, *ending, size));
}

/* The length of the longest existing file that text starts with and a colon ends, or 0. */
static size_t file_length(const struct fst_spec_reader *reader, const char *text)
{
	char path[PATH_MAX];

	for (size_t length = strnlen(text, sizeof(path) - 1); length > 0; length--) {
		/* With ns::f, a file that happens to be called ns is not meant. */
		if (text[length] != ':' || text[length + 1] == ':' ||
		    (text[length - 1] == ':' && !memchr(text, '/', length)))
			continue;
		memcpy(path, text, length);
		path[length] = '\0';
		if (reader->is_file(path, reader->context))
			return length;
	}
	return 0;
}

/* Finds the item's end, and its first colon that is neither in brackets nor half of "::". */
static const char *scan_item(const char *text, const char **colon)
{
	const char *at = text;

	*colon = NULL;
	while (*at && *at != ',') {
		if (at[0] == ':' && at[1] == ':') {
			at += 2;
			continue;
		}
		if (*at == ':' && !*colon)
			*colon = at;
		at = fst_name__skip_token(text, at);
	}
	return at;
}

static char *copy_trimmed(const char *start, const char *end)
{
	while (start < end && *start == ' ')
		start++;
	while (end > start && end[-1] == ' ')
		end--;
	return strndup(start, end - start);
}

/* Takes the text before a colon as the WHERE or the source file. Returns 1 if it could. */
static int take_prefix(struct fst_spec *spec, const char *text, size_t length)
{
	char **field = is_source_file(text, length) ? &spec->source : &spec->where;

	if (*field || spec->source)
		return 0;
	*field = strndup(text, length);
	return *field ? 1 : -ENOMEM;
}

int fst_spec__read(struct fst_spec_reader *reader, struct fst_spec *spec)
{
	const char *start = reader->rest + strspn(reader->rest, " "), *name = start, *colon, *end;
	int taken;

	*spec = (struct fst_spec){};
	do {
		size_t length = name == start ? file_length(reader, name) : 0;

		end = scan_item(name, &colon);
		if (!length && colon)
			length = colon - name;
		taken = length ? take_prefix(spec, name, length) : 0;
		if (taken > 0)
			name += length + 1;
	} while (taken > 0);

	reader->rest = *end ? end + 1 : NULL;
	spec->text = copy_trimmed(start, end);
	spec->name = copy_trimmed(name, end);
	if (taken < 0 || !spec->text || !spec->name)
		return -ENOMEM;
	return *spec->name ? 0 : -EINVAL;
}

void fst_spec__exit(struct fst_spec *spec)
{
	free(spec->text);
	free(spec->where);
	free(spec->source);
	free(spec->name);
}

enum fst_address_kind fst_spec__address(const char *name, uint64_t *value)
{
	enum fst_address_kind kind = FST_ADDRESS_EITHER;
	char *end;

	if (!strncmp(name, "addr=", 5) || !strncmp(name, "offset=", 7)) {
		kind = *name == 'a' ? FST_ADDRESS_VIRTUAL : FST_ADDRESS_OFFSET;
		name = strchr(name, '=') + 1;
	} else if (strncasecmp(name, "0x", 2)) {
		/* nm pads to 16 digits, and no name starts with a digit. */
		if (*name != '0' || strlen(name) != 16 || name[strspn(name, "0123456789abcdef")])
			return FST_ADDRESS_NONE;
		*value = strtoull(name, NULL, 16);
		return FST_ADDRESS_VIRTUAL;
	}
	if (strncasecmp(name, "0x", 2) || !isxdigit((unsigned char)name[2]))
		return FST_ADDRESS_MALFORMED;
	errno = 0;
	*value = strtoull(name, &end, 16);
	return *end || errno ? FST_ADDRESS_MALFORMED : kind;
}

static const char *skip_dots(const char *path)
{
	while (!strncmp(path, "./", 2) || !strncmp(path, "../", 3))
		path = strchr(path, '/') + 1;
	return path;
}

bool fst_spec__names_file(const char *given, const char *path)
{
	size_t given_length, length;

	given = skip_dots(given);
	given_length = strlen(given);
	length = strlen(path);
	return given_length <= length && !strcmp(path + length - given_length, given) &&
	       (given_length == length || path[length - given_length - 1] == '/');
}
