/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Places patches on a plan's shapes and nonlocal exits.
 *
 * A window is a few adjacent instructions, or on arm64 just one, which a jump replaces. It leads to a
 * trampoline, which calls the hooks, runs a copy of those instructions and jumps back. No call is ever
 * moved, so return addresses stay the program's own.
 */
#ifndef FST_PLAN_PATCH_H
#define FST_PLAN_PATCH_H

#include <sys/stat.h>

#include "funcstat/plan/patch/choice.h"
#include "funcstat/plan/patch/gates.h"
#include "runtime.h"

#define FST_PAGE_SIZE 4096
#define FST_JUMP_SIZE (FST_ARCH_NATIVE == FST_ARCH_ARM64 ? 4 : 5)
#define FST_SHORT_JUMP_SIZE 2
/*
 * No jump may have this byte where an instruction began. The kernel would take it for the breakpoint
 * of a uprobe that is being removed, and write the file's byte there, even in a writable page.
 */
#define FST_BREAKPOINT 0xcc

struct fst_window {
	uint64_t start;
	uint64_t end; /* of its instructions; the jump may reach into padding beyond */
	uint64_t hop; /* where the jump is, if the window only holds a short one to it; else 0 */
	uint32_t trampoline; /* an offset in the block */
	uint32_t original; /* where `originals` has the instructions */
	uint8_t under_start[FST_JUMP_SIZE]; /* the file's bytes there */
	uint8_t under_hop[FST_JUMP_SIZE];
};

/* Where a thread that is about to run an instruction inside a window must go instead. */
struct fst_moved_insn {
	uint64_t address;
	uint32_t copy;
};

/* A displacement in the block that leads to the file. */
struct fst_fixup {
	uint32_t offset;
	int64_t value; /* with the block and the file both at address 0; on arm64, the target */
};

/* A block begins with the hooks' addresses, in this order. */
#define FST_BLOCK_HOOKS                                                     \
	{                                                                   \
		FST_HOOK_ENTER, FST_HOOK_EXIT, FST_HOOK_JUMP, FST_HOOK_LAND \
	}
#define FST_NR_BLOCK_HOOKS 4

/* One file's patches, and the block that holds their trampolines. All arrays are by address. */
struct fst_patched_file {
	struct fst_object *object;
	struct stat planned; /* it may be rewritten, so nothing is read from it after planning */
	bool has_entries; /* without, it is patched only beside a file that has */
	bool may_go_above; /* its block, on arm64, since no heap grows there */
	bool may_be_guarded; /* by arm64's BTI */
	struct fst_window *windows;
	size_t nr_windows;
	struct fst_moved_insn *moved;
	size_t nr_moved;
	struct fst_fixup *fixups;
	size_t nr_fixups;
	uint8_t *block;
	size_t block_size;
	uint8_t *originals;
	size_t originals_size;
};

struct fst_patch_plan {
	struct fst_patched_file *files;
	size_t nr_files;
	struct fst_hook_site *sites;
	size_t nr_sites;
	const struct fst_keys *keys; /* the plan's, or NULL */
	const struct fst_tree_table *tree; /* likewise */
	unsigned int hazards; /* of the files that are known beforehand; see hazards.h */
	bool moves_faults; /* a moved instruction may fault; see hazards.h */
	bool counts_instructions; /* as in struct fst_plan_options */
	char **refusals; /* for each context, why it is not patched, or NULL */
	size_t nr_contexts;
	size_t nr_refused;
};

struct fst_patch_options {
	const struct fst_gate_sites *gates;
	bool is_continuous; /* as in struct fst_plan_options */
	bool may_move_faults; /* a window may hold a load or a store where there is no other */
	bool counts_instructions; /* as in struct fst_plan_options */
};

/* Patches each function that can be, clear of the uprobes that the others need. Logs nothing. */
int fst_patch_plan__new(const struct fst_plan *plan, const struct fst_patch_options *options,
			struct fst_patch_plan **patches);
/* Whether a uprobe must be in a process that has the patches. */
bool fst_patch_plan__needs_site(const struct fst_patch_plan *patches,
				const struct fst_user_site *site);

/* operands.c */
struct fst_operand;
/* Whether a hook can read it, and at what offset from the stack pointer at the entry. */
bool fst_operand__hook_offset(const struct fst_operand *operand, __s64 *offset);
struct fst_key_program;
const char *fst_key_program__why_needs_uprobes(const struct fst_key_program *program);
/* NULL if the hooks can read all that the function's --by and --where need. */
const char *fst_context__why_keys_need_uprobes(const struct fst_context *context,
					       const struct fst_keys *keys);

/* The block for a file with that load bias, at an address. False if they are too far apart. */
bool fst_patched_file__link(const struct fst_patched_file *file, uint64_t bias, uint64_t block,
			    uint64_t runtime, uint8_t *bytes);

/* Bytes of the file that a patch replaces. */
struct fst_edit {
	uint64_t address;
	uint8_t size;
	uint8_t bytes[FST_JUMP_SIZE];
	const uint8_t *original;
};

/* In the order in which to write them. Returns how many. `block` is relative to the bias. */
size_t fst_window__edits(const struct fst_window *window, uint64_t block,
			 struct fst_edit edits[static 2]);

#endif
