// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <locale.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/report/format.h"

#define PARAGRAPH_WIDTH 100

static struct fst_number_text in_c_locale(double value, int precision, bool fixed)
{
	/* glibc has this one ready, so nothing is allocated and nothing can fail. */
	locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	locale_t users = uselocale(c);
	struct fst_number_text number;

	snprintf(number.text, sizeof(number.text), fixed ? "%.*f" : "%.*g", precision, value);
	uselocale(users);
	freelocale(c);
	return number;
}

struct fst_number_text fst_format__fixed(double value, int decimals)
{
	return in_c_locale(value, decimals, true);
}

struct fst_number_text fst_format__json(double value)
{
	if (!isfinite(value))
		return (struct fst_number_text){ "null" };
	return in_c_locale(value, 15, false);
}

struct fst_number_text fst_format__count(double value, int decimals, bool big_num)
{
	struct fst_number_text number;

	snprintf(number.text, sizeof(number.text), big_num ? "%'.*f" : "%.*f", decimals, value);
	return number;
}

/* How an amount is written: what it is divided by, and what follows. */
struct notation {
	double divisor;
	int decimals;
	const char *unit;
};

static int decimals_for_three_digits(double value)
{
	return value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
}

static struct notation time_notation(double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct notation notation = { .divisor = 1 };
	size_t step = 0;

	for (; step + 1 < FST_ARRAY_SIZE(units) && fabs(ns) / notation.divisor >= 999.5; step++)
		notation.divisor *= 1000;
	notation.decimals = step ? decimals_for_three_digits(fabs(ns) / notation.divisor) : 0;
	notation.unit = units[step];
	return notation;
}

static struct notation notation_of(const struct fst_quantity *quantity, double counts)
{
	struct notation notation = { .divisor = 1 / quantity->scale, .unit = quantity->unit };
	double value = fabs(counts * quantity->scale);

	if (quantity->is_time)
		return time_notation(counts);
	if (value != floor(value))
		notation.decimals = value < 0.1 ? fmin(1 - floor(log10(value)), 9) :
						  decimals_for_three_digits(value);
	return notation;
}

static struct fst_number_text in_notation(struct notation notation, double counts, bool big_num)
{
	struct fst_number_text number =
		fst_format__count(counts / notation.divisor, notation.decimals, big_num);
	size_t length = strlen(number.text);

	if (*notation.unit)
		snprintf(number.text + length, sizeof(number.text) - length, " %s", notation.unit);
	return number;
}

struct fst_number_text fst_format__time(double ns)
{
	return in_notation(time_notation(ns), ns, false);
}

struct fst_number_text fst_format__amount(const struct fst_quantity *quantity, double counts,
					  bool big_num)
{
	return in_notation(notation_of(quantity, counts), counts, big_num);
}

struct fst_number_text fst_format__error(const struct fst_quantity *quantity, double counts,
					 double error, bool big_num)
{
	struct notation notation = notation_of(quantity, counts);
	double value = error / notation.divisor;

	if (!error)
		notation.decimals = 0;
	/* An error that is not zero must not read as zero. */
	while (value > 0 && value * pow(10, notation.decimals) < 0.5 && notation.decimals < 6)
		notation.decimals++;
	return fst_format__count(value, notation.decimals, big_num);
}

void fst_put__escaped(FILE *out, void (*put)(FILE *, const char *), const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	for (const char *next; (next = strstr(fmt, "%s")); fmt = next + strlen("%s")) {
		fwrite(fmt, 1, next - fmt, out);
		put(out, va_arg(args, const char *));
	}
	fputs(fmt, out);
	va_end(args);
}

void fst_put__plain(FILE *out, const char *text)
{
	fst_put__text(out, text);
}

int fst_terminal__width(FILE *file)
{
	long columns = strtol(getenv("COLUMNS") ?: "", NULL, 10);
	struct winsize size = {};

	if (columns > 0 && columns <= USHRT_MAX)
		return (int)columns;
	return ioctl(fileno(file), TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

void fst_put__paragraph(FILE *out, const char *label, const char *text)
{
	fst_put__wrapped(out, 0, label, text);
}

void fst_put__wrapped(FILE *out, int terminal, const char *label, const char *text)
{
	size_t most = terminal && terminal < PARAGRAPH_WIDTH ? terminal : PARAGRAPH_WIDTH;
	int indent = fst_put__text(out, label), width = indent;

	while (*text) {
		if (*text == ' ' && width + 1 + strcspn(text + 1, " ") > most) {
			/* The lines of a comment stay comments. */
			fprintf(out, "\n%-*s", indent, *label == '#' ? "#" : "");
			width = indent;
			text++;
		} else {
			text += fst_put__character(out, text, &width);
		}
	}
	fputc('\n', out);
}

static bool looks_like_formula(const char *text)
{
	if (*text == '+' || *text == '-')
		return text[1 + strspn(text + 1, "0123456789.")];
	return *text == '=' || *text == '@';
}

void fst_put__csv(FILE *out, const char *text, const char *separator)
{
	bool quoted;

	if (!text)
		return;
	quoted = strchr(text, '"') || *text == '#' || (*separator && strstr(text, separator));
	if (quoted)
		fputc('"', out);
	if (looks_like_formula(text))
		fprintf(out, "\\x%02x", *text++);
	while (*text) {
		if (*text == '"')
			fputc('"', out);
		text += fst_put__character(out, text, NULL);
	}
	if (quoted)
		fputc('"', out);
}

void fst_put__json(FILE *out, const char *text)
{
	fputc('"', out);
	while (*text) {
		bool printable = fst_text__printable_length(text);

		if (!printable && !(*text & 0x80)) {
			fprintf(out, "\\u%04x", *text++);
			continue;
		}
		/* JSON cannot hold a stray byte, so it holds the spelling \xNN. */
		if (!printable || *text == '"' || *text == '\\')
			fputc('\\', out);
		text += fst_put__character(out, text, NULL);
	}
	fputc('"', out);
}

void fst_put__json_text(FILE *out, const char *key, const char *text)
{
	if (text)
		fst_put__jsonf(out, ", %s : %s", key, text);
}

void fst_put__json_number(FILE *out, const char *key, double value)
{
	fprintf(out, ", \"%s\" : %s", key, fst_format__json(value).text);
}

void fst_put__json_list(FILE *out, const char *key, const struct fst_strings *strings)
{
	fprintf(out, ", \"%s\" : [", key);
	for (size_t i = 0; i < strings->nr; i++)
		fst_put__jsonf(out, i ? ", %s" : "%s", strings->items[i]);
	fputc(']', out);
}

void fst_put__html(FILE *out, const char *text)
{
	while (*text) {
		if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text++);
		else
			text += fst_put__character(out, text, NULL);
	}
}

int fst_buffer__open(struct fst_buffer *buffer)
{
	*buffer = (struct fst_buffer){};
	buffer->out = open_memstream(&buffer->text, &buffer->size);
	return buffer->out ? 0 : fst_error(-ENOMEM, "out of memory for the report");
}

int fst_buffer__send(struct fst_buffer *buffer, FILE *to, int err)
{
	bool incomplete = ferror(buffer->out);

	if (fclose(buffer->out) || incomplete || !buffer->text)
		err = err ?: -ENOMEM;
	if (!err && (fwrite(buffer->text, 1, buffer->size, to) < buffer->size || fflush(to)))
		err = -errno ?: -EIO;
	free(buffer->text);
	return err ? fst_error(err, "cannot write %s: %s", buffer->name ?: "the report",
			       strerror(-err)) :
		     0;
}

void fst_put__shell_word(FILE *out, const char *text)
{
	bool is_plain = *text, is_printable = true;

	for (const char *at = text; *at; at += fst_text__printable_length(at) ?: 1) {
		is_plain &= isascii(*at) && (isalnum(*at) || strchr("%+,-./:=@_", *at));
		is_printable &= fst_text__printable_length(at) > 0;
	}
	if (is_plain) {
		fputs(text, out);
		return;
	}
	/* Only inside $'...' can a control character be spelt out. */
	fputs(is_printable ? "'" : "$'", out);
	for (size_t length; *text; text += length ?: 1) {
		length = fst_text__printable_length(text);
		if (!is_printable && (!length || *text == '\'' || *text == '\\'))
			fprintf(out, "\\%03o", (unsigned char)*text);
		else if (*text == '\'')
			fputs("'\\''", out);
		else
			fwrite(text, 1, length, out);
	}
	fputc('\'', out);
}
