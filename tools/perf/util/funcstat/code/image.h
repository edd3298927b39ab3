/* SPDX-License-Identifier: GPL-2.0 */
/* What the planner has learnt about the target's files. */
#ifndef FST_CODE_IMAGE_H
#define FST_CODE_IMAGE_H

#include <elfutils/libdw.h>

#include "funcstat/code/insn.h"
#include "funcstat/plan/shadow-stacks.h"

struct fst_ranges {
	struct fst_range *items;
	size_t nr;
};

struct fst_image {
	struct fst_resolver *resolver;
	struct fst_object *object;
	const struct fst_isa *isa; /* NULL if this build cannot decode it */
	bool is_position_independent;
	bool is_static;
	bool is_library;
	/* Older kernels push nothing on a shadow stack for a probed call, so its return faults. */
	bool avoids_calls;
	bool calls_are_unsafe; /* then no probe may go on one at all */
	bool needs_hooks; /* a call of a measured function in it may be unwound or suspended */
	bool needs_go_hooks;
	bool is_hooked;

	/* The rest is read when it is first needed. */
	void *codes; /* tsearch() trees */
	void *routines;
	Dwarf_CFI *cfi;
	bool cfi_loaded;
	Elf64_Rela *relocations; /* by address */
	size_t nr_relocations;
	bool relocations_loaded;
	struct fst_ranges relocated; /* these three: see off-limits.h */
	struct fst_ranges checked;
	bool has_unknown_check;
	bool off_limits_loaded;
	struct fst_image *next;
};

struct fst_images {
	struct fst_resolver *resolver;
	enum fst_shadow_stacks shadow_stacks;
	struct fst_image *first;
};

/* An address in one file. */
struct fst_location {
	struct fst_image *image;
	uint64_t address;
};

enum fst_cfi_frame {
	FST_CFI_UNKNOWN,
	FST_CFI_EMPTY, /* the stack is as the call left it */
	FST_CFI_LIVE,
	FST_CFI_SIGNAL, /* the trampoline that a signal handler returns to */
};

/* NULL without memory. */
struct fst_image *fst_images__get(struct fst_images *images, struct fst_object *object);
void fst_images__exit(struct fst_images *images);
/* Where the loader points a slot of the global offset table. */
int fst_images__bind_slot(struct fst_images *images, struct fst_location slot,
			  struct fst_location *bound);

/* The symbol that a slot of the global offset table is for, or NULL. */
const char *fst_image__slot_name(struct fst_image *image, uint64_t slot);
/* A pointer in the file's data, as the loader would leave it at load address 0. */
bool fst_image__read_pointer(struct fst_image *image, uint64_t address, uint64_t *pointer);
enum fst_cfi_frame fst_image__cfi_frame(struct fst_image *image, uint64_t address);

static inline bool fst_range__holds(const struct fst_range *range, uint64_t address)
{
	return address >= range->start && address < range->end;
}

#endif
