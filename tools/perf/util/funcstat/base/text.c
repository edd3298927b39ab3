// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/text.h"

bool fst_text__cut(char *text, const char *suffix)
{
	size_t length = strlen(text);

	if (length < strlen(suffix) || strcmp(text + length - strlen(suffix), suffix))
		return false;
	text[length - strlen(suffix)] = '\0';
	return true;
}

int fst_text__set(char **text, const char *fmt, ...)
{
	va_list args;

	free(*text);
	va_start(args, fmt);
	if (vasprintf(text, fmt, args) < 0)
		*text = NULL;
	va_end(args);
	return *text ? 0 : -ENOMEM;
}

bool fst_strings__has(const struct fst_strings *strings, const char *text)
{
	return fst_array__find(item, strings->items, strings->nr, !strcmp(*item, text));
}

bool fst_strings__has_like(const struct fst_strings *strings, const char *text)
{
	for (size_t i = 0; i < strings->nr; i++) {
		for (const char *a = strings->items[i], *b = text;; a++, b++) {
			a += strspn(a, "0123456789");
			b += strspn(b, "0123456789");
			if (*a != *b)
				break;
			if (!*a)
				return true;
		}
	}
	return false;
}

int fst_strings__append(struct fst_strings *strings, char *text)
{
	if (text && !fst_array__add(strings->items, strings->nr, text))
		return 0;
	free(text);
	return -ENOMEM;
}

int fst_strings__add(struct fst_strings *strings, const char *fmt, ...)
{
	char *text;
	va_list args;
	int length;

	va_start(args, fmt);
	length = vasprintf(&text, fmt, args);
	va_end(args);
	if (length < 0)
		return -ENOMEM;

	if (!fst_strings__has(strings, text))
		return fst_strings__append(strings, text);
	free(text);
	return 0;
}

int fst_strings__add_all(struct fst_strings *strings, const struct fst_strings *from)
{
	int err = 0;

	for (size_t i = 0; !err && i < from->nr; i++)
		err = fst_strings__add(strings, "%s", from->items[i]);
	return err;
}

char *fst_strings__join(const struct fst_strings *strings, const char *separator)
{
	size_t size = 1;
	char *joined, *end;

	for (size_t i = 0; i < strings->nr; i++)
		size += strlen(strings->items[i]) + strlen(separator);
	end = joined = calloc(1, size);
	for (size_t i = 0; joined && i < strings->nr; i++)
		end = stpcpy(stpcpy(end, i ? separator : ""), strings->items[i]);
	return joined;
}

char *fst_strings__abridge(const struct fst_strings *strings, size_t most)
{
	const struct fst_strings head = { strings->items, strings->nr < most ? strings->nr : most };
	char *joined = fst_strings__join(&head, ", "), *text = NULL;

	if (!joined || head.nr == strings->nr)
		return joined;
	fst_text__set(&text, "%s and %zu more", joined, strings->nr - head.nr);
	free(joined);
	return text;
}

void fst_strings__exit(struct fst_strings *strings)
{
	for (size_t i = 0; i < strings->nr; i++)
		free(strings->items[i]);
	free(strings->items);
	*strings = (struct fst_strings){};
}

size_t fst_text__printable_length(const char *at)
{
	const unsigned char *text = (const unsigned char *)at;
	/* 0xa0 also rules out the C1 controls, which terminals obey. */
	static const unsigned int least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
	unsigned int code = *text & (0x7f >> length);

	if (*text < 0x80)
		return *text >= ' ' && *text != 0x7f;
	if (*text < 0xc0 || *text > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

char *fst_text__printable(const char *text, bool keep_layout)
{
	char *copy = malloc(4 * strlen(text) + 1);
	char *end = copy;

	if (!copy)
		return NULL;
	while (*text) {
		size_t length = fst_text__printable_length(text);

		if (keep_layout && (*text == '\n' || *text == '\t'))
			length = 1;
		if (length) {
			end = mempcpy(end, text, length);
			text += length;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		}
	}
	*end = '\0';
	return copy;
}

size_t fst_put__character(FILE *out, const char *text, int *width)
{
	size_t length = fst_text__printable_length(text);

	if (out && length)
		fwrite(text, 1, length, out);
	else if (out)
		fprintf(out, "\\x%02x", (unsigned char)*text);
	if (width)
		*width += length ? 1 : strlen("\\xNN");
	return length ?: 1;
}

int fst_put__text(FILE *out, const char *text)
{
	int width = 0;

	while (*text)
		text += fst_put__character(out, text, &width);
	return width;
}

int fst_text__width(const char *text)
{
	return fst_put__text(NULL, text);
}
