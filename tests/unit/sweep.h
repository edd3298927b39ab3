/* SPDX-License-Identifier: GPL-2.0 */
/* For the tests that plan all functions of a real file, and check the plan against objdump. */
#ifndef FST_TESTS_SWEEP_H
#define FST_TESTS_SWEEP_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"
#include "funcstat/plan/plan.h"

#define MAX_LISTINGS 32

struct line {
	uint64_t address;
	char text[55];
	bool is_target; /* patch-sweep.c sets this */
};

struct listing {
	char *path;
	struct line *lines;
	size_t nr_lines;
	bool has_targets;
};

static struct listing listings[MAX_LISTINGS];

static const char *triplet(enum fst_arch arch)
{
	return arch == FST_ARCH_ARM64 ? "aarch64-linux-gnu" : "x86_64-linux-gnu";
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void read_listing(struct listing *listing, const struct fst_object *object)
{
	char *command, *text = NULL, *end;
	size_t size = 0;
	FILE *pipe;

	listing->path = strdup(object->path);
	assert_true(asprintf(&command, "%s-objdump -dz --no-show-raw-insn '%s'",
			     triplet(object->arch), object->path) > 0);
	pipe = popen(command, "r");
	while (getline(&text, &size, pipe) > 0) {
		uint64_t address = strtoull(text, &end, 16);
		struct line *line;

		if (strncmp(end, ":\t", 2))
			continue;
		line = fst_array__push(listing->lines, listing->nr_lines);
		line->address = address;
		snprintf(line->text, sizeof(line->text), "%.*s", (int)strcspn(end + 2, "\n"),
			 end + 2);
	}
	assert_int_equal(pclose(pipe), 0);
	qsort(listing->lines, listing->nr_lines, sizeof(struct line), compare_lines);
	free(command);
	free(text);
}

static struct listing *listing_of(const struct fst_object *object)
{
	struct listing *listing = listings;

	while (listing->path && strcmp(listing->path, object->path))
		assert_true(++listing < listings + MAX_LISTINGS);
	if (!listing->path)
		read_listing(listing, object);
	return listing;
}

/* What objdump reads at an address, or NULL if no instruction begins there. */
static struct line *line_at(const struct listing *listing, uint64_t address)
{
	struct line key = { .address = address };

	return bsearch(&key, listing->lines, listing->nr_lines, sizeof(key), compare_lines);
}

static bool begins_with_one_of(const char *text, const char *const *words)
{
	if (!text)
		return false;
	while (*words && strncmp(text, *words, strlen(*words)))
		words++;
	return *words;
}

static int free_listings(void **state __attribute__((unused)))
{
	for (size_t i = 0; i < MAX_LISTINGS; i++) {
		free(listings[i].path);
		free(listings[i].lines);
	}
	return 0;
}

static void select_function(struct fst_selection *selection, struct fst_object *object,
			    struct fst_range range, const char *symbol)
{
	struct fst_function *function = calloc(1, sizeof(*function));

	assert_true(asprintf(&function->name, "0x%" PRIx64 " %s", range.start, symbol ?: "") > 0);
	function->object_name = object->name;
	function->object = object;
	function->from_glob = true;
	fst_array__push(function->bodies, function->nr_bodies)->range = range;
	assert_int_equal(fst_array__add(selection->functions, selection->nr_functions, function),
			 0);
}

static void free_selection(struct fst_selection *selection)
{
	for (size_t i = 0; i < selection->nr_functions; i++) {
		free(selection->functions[i]->name);
		free(selection->functions[i]->bodies);
		free(selection->functions[i]);
	}
	free(selection->functions);
}

static void select_all_functions(struct fst_selection *selection, struct fst_object *object)
{
	const struct fst_symbols *symbols = fst_object__symbols(object);
	uint64_t address = 0;

	for (;;) {
		const struct fst_range *frame = fst_object__frame_from(object, address);
		size_t next = fst_symbols__lower_bound(symbols, address);
		uint64_t start = frame && frame->start >= address ? frame->start : UINT64_MAX;
		struct fst_range range;
		const char *symbol;

		if (next < symbols->nr && symbols->items[next].address < start)
			start = symbols->items[next].address;
		if (frame && frame->start < address && frame->end < start)
			start = frame->end;
		if (start == UINT64_MAX)
			return;
		address = start + 1;
		if (!fst_object__is_plt(object, start) &&
		    !fst_object__function_at(object, start, &range, &symbol) &&
		    range.start == start)
			select_function(selection, object, range, symbol);
	}
}

static void find_library(enum fst_arch arch, const char *name, char path[static PATH_MAX])
{
	char command[128];
	FILE *pipe;

	snprintf(command, sizeof(command), "%s-gcc -print-file-name=%s", triplet(arch), name);
	pipe = popen(command, "r");
	assert_non_null(fgets(path, PATH_MAX, pipe));
	assert_int_equal(pclose(pipe), 0);
	path[strcspn(path, "\n")] = '\0';
}

#endif
