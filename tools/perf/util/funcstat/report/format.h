/* SPDX-License-Identifier: GPL-2.0 */
/* Numbers, and text from targets, as each kind of output needs them. */
#ifndef FST_FORMAT_H
#define FST_FORMAT_H

#include <stdio.h>

#include "funcstat/analyse/results.h"

/* Returned by value, so that `.text` can go straight into a printf. */
struct fst_number_text {
	char text[64];
};

/* For programs: the same in every locale. */
struct fst_number_text fst_format__fixed(double value, int decimals);
/* A JSON number with no needless digits, or null if there is none. */
struct fst_number_text fst_format__json(double value);

/* For people: in their locale. */
struct fst_number_text fst_format__count(double value, int decimals, bool big_num);
/* Three digits and a unit: 4.31 us. */
struct fst_number_text fst_format__time(double ns);
/* Counts of a quantity: as a time, or with the decimals that a small mean needs. */
struct fst_number_text fst_format__amount(const struct fst_quantity *quantity, double counts,
					  bool big_num);
/* The error of such an amount, in the amount's own unit and without naming it. */
struct fst_number_text fst_format__error(const struct fst_quantity *quantity, double counts,
					 double error, bool big_num);

/* Text, broken at spaces to fit a terminal, with a label before it and a newline after. */
void fst_put__paragraph(FILE *out, const char *label, const char *text);
/* The same for a terminal of this width, or of an unknown one with 0. */
void fst_put__wrapped(FILE *out, int width, const char *label, const char *text);
/* The width of the terminal that a file is, or that COLUMNS gives; else 0. */
int fst_terminal__width(FILE *file);
/* One field: as text, quoted where needed, and never a spreadsheet's formula. NULL is empty. */
void fst_put__csv(FILE *out, const char *text, const char *separator);
/* A string with its quotes. */
void fst_put__json(FILE *out, const char *text);
/* `, "key" : value`, to follow an object's first member. Nothing for NULL. */
void fst_put__json_text(FILE *out, const char *key, const char *text);
void fst_put__json_number(FILE *out, const char *key, double value);
void fst_put__json_list(FILE *out, const char *key, const struct fst_strings *strings);
/* One word for a shell, quoted if it needs that. */
void fst_put__shell_word(FILE *out, const char *text);
/* Fit for an element's content and for a quoted attribute. */
void fst_put__html(FILE *out, const char *text);

/* Like fprintf(), but the format has only %s, and each argument is spelt as by fst_put__KIND(). */
__attribute__((format(printf, 3, 4))) void
fst_put__escaped(FILE *out, void (*put)(FILE *, const char *), const char *fmt, ...);
void fst_put__plain(FILE *out, const char *text);
#define fst_put__textf(out, ...) fst_put__escaped(out, fst_put__plain, __VA_ARGS__)
#define fst_put__jsonf(out, ...) fst_put__escaped(out, fst_put__json, __VA_ARGS__)
#define fst_put__htmlf(out, ...) fst_put__escaped(out, fst_put__html, __VA_ARGS__)

/*
 * Gathers output and writes it at once, so that a command that shares the descriptor cannot come
 * between the parts of a line.
 */
struct fst_buffer {
	FILE *out;
	char *text;
	size_t size;
	const char *name; /* for errors, unless it is the report */
};

int fst_buffer__open(struct fst_buffer *buffer);
/* Frees the buffer. Unless `err` is set, writes and flushes it first. Logs and returns a failure. */
int fst_buffer__send(struct fst_buffer *buffer, FILE *to, int err);

#endif
