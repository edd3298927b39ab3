/* SPDX-License-Identifier: GPL-2.0 */
/* The grammar of -f: [WHERE:][SOURCE:]NAME, with commas between. */
#ifndef FST_NAMES_SPEC_H
#define FST_NAMES_SPEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fst_spec {
	char *text; /* as it was typed */
	char *where; /* or NULL */
	char *source; /* or NULL */
	char *name;
};

/* A path may hold any character, so only the files that exist can tell where one ends. */
struct fst_spec_reader {
	const char *rest; /* NULL after the last item */
	bool (*is_file)(const char *path, void *context);
	void *context;
};

/* Reads the next item. Fails with -EINVAL if it has no name. */
int fst_spec__read(struct fst_spec_reader *reader, struct fst_spec *spec);
void fst_spec__exit(struct fst_spec *spec);

enum fst_address_kind {
	FST_ADDRESS_NONE,
	FST_ADDRESS_MALFORMED,
	FST_ADDRESS_EITHER, /* 0x... */
	FST_ADDRESS_VIRTUAL, /* addr=0x... */
	FST_ADDRESS_OFFSET, /* offset=0x... */
};

enum fst_address_kind fst_spec__address(const char *name, uint64_t *value);
/* Whether a path ends with the given file, in whole components. */
bool fst_spec__names_file(const char *given, const char *path);

#endif
