/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the lines of a JSON report in a file that may hold other output, or be re-encoded. */
#ifndef FST_DIFF_JSON_LINES_H
#define FST_DIFF_JSON_LINES_H

#include <jansson.h>
#include <stdbool.h>

struct fst_json_lines {
	const char *path;
	char *text;
	size_t size;
	size_t offset;
	bool in_line; /* the offset is not at the start of one */
	size_t line; /* of the object that was returned last, from 1 */
};

/* "-" is standard input. The caller frees lines->text, after a failure too. */
int fst_json_lines__open(struct fst_json_lines *lines, const char *path);
/* The next header or row, to be released with json_decref; NULL at the end. */
int fst_json_lines__next(struct fst_json_lines *lines, json_t **object);
void fst_json_lines__rewind(struct fst_json_lines *lines);

#endif
