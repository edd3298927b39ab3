/* SPDX-License-Identifier: GPL-2.0 */
/* One ELF file, with the code that has been decoded from it so far. */
#ifndef FST_CODE_IMAGE_H
#define FST_CODE_IMAGE_H

#include "funcstat/code/insn.h"

struct fst_ranges {
	struct fst_range *items;
	size_t nr;
};

struct fst_image {
	struct fst_object *object;
	const struct fst_isa *isa; /* NULL if this build cannot decode it */
	bool is_position_independent;
	bool is_static;
	bool supports_shadow_stack; /* by its GNU property note */

	/* How the target runs the file. The owner sets these before anything is decoded. */
	bool uses_shadow_stack; /* or may; then no call can be probed */
	const char *godebug; /* the value of GODEBUG; NULL if it is not known */

	/* The rest is read when it is first needed. */
	void *codes; /* tsearch() trees */
	void *routines;
	Elf64_Rela *relocations; /* by address */
	size_t nr_relocations;
	bool relocations_loaded;
	struct fst_ranges relocated; /* these four: see off-limits.h */
	struct fst_ranges restartable;
	struct fst_ranges checked;
	bool has_unknown_check;
	bool off_limits_loaded;
};

/* An address in one file. */
struct fst_location {
	struct fst_image *image;
	uint64_t address;
};

/* NULL without memory. */
struct fst_image *fst_image__new(struct fst_object *object);
void fst_image__delete(struct fst_image *image);

/* The symbol that a slot of the global offset table is for, or NULL. */
const char *fst_image__slot_name(struct fst_image *image, uint64_t slot);
/* The IFUNC resolver that fills a slot, or 0. */
uint64_t fst_image__slot_resolver(struct fst_image *image, uint64_t slot);
/* A pointer in the file's data, as the loader would leave it at load address 0. */
bool fst_image__read_pointer(struct fst_image *image, uint64_t address, uint64_t *pointer);

#endif
