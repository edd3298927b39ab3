// SPDX-License-Identifier: GPL-2.0
/* Writes the trampolines, and the jumps that lead to them. Nothing here changes a flag. */
#include "funcstat/base/array.h"
#include "funcstat/plan/patch/points.h"

#define TRAMPOLINE_ALIGNMENT 16
#define LONGEST_INSN 15
#define INT3 0xcc
#define RSP 4

static const enum fst_hook block_hooks[FST_NR_BLOCK_HOOKS] = FST_BLOCK_HOOKS;

/* A place in the block that stands for an entry: just after its hook, or a jump to there. */
struct label {
	uint64_t entry;
	uint32_t offset;
};

struct assembler {
	struct fst_patched_file *file;
	struct fst_patch_plan *patches;
	const struct fst_patch_point *next, *end; /* the points that are still to come */
	struct label *entries;
	size_t nr_entries;
	struct label *loops;
	size_t nr_loops;
	int err;
};

static void emit(struct assembler *as, const void *bytes, size_t size)
{
	struct fst_patched_file *file = as->file;

	for (size_t i = 0; !as->err && i < size; i++)
		as->err =
			fst_array__add(file->block, file->block_size, ((const uint8_t *)bytes)[i]);
}

#define EMIT(as, string) emit(as, string, sizeof(string) - 1)

static void emit_byte(struct assembler *as, uint8_t byte)
{
	emit(as, &byte, 1);
}

static void emit_32(struct assembler *as, int32_t value)
{
	emit(as, &value, sizeof(value));
}

static void emit_copy(struct assembler *as, const struct fst_insn_copy *copy)
{
	struct fst_patched_file *file = as->file;
	struct fst_fixup fixup = { file->block_size + copy->displacement,
				   copy->target - (file->block_size + copy->size) };

	emit(as, copy->bytes, copy->size);
	if (!as->err && copy->displacement)
		as->err = fst_array__add(file->fixups, file->nr_fixups, fixup);
}

static void emit_jump(struct assembler *as, uint64_t target)
{
	emit_copy(as, &(struct fst_insn_copy){ { 0xe9 }, FST_JUMP_SIZE, 1, target });
}

/* rsi = the jump's target - its address. Both rsi and rdi are still the program's, and saved. */
static void emit_distance(struct assembler *as, const struct fst_insn *jump)
{
	bool has_base = jump->base != FST_NO_REGISTER, has_index = jump->index != FST_NO_REGISTER;
	uint8_t base = has_base ? jump->base : 5, index = has_index ? jump->index : RSP;
	int32_t offset = jump->offset + (jump->base == RSP ? FST_HOOK_STACK_GAP + 8 : 0);

	/* mov or lea offset(base, index, scale), %rsi */
	emit_byte(as, 0x48 | index >> 3 << 1 | base >> 3);
	emit_byte(as, jump->traits & FST_ACCESSES ? 0x8b : 0x8d);
	emit_byte(as, has_base ? 0xb4 : 0x34);
	emit_byte(as, (has_index ? __builtin_ctz(jump->scale) : 0) << 6 | (index & 7) << 3 |
			      (base & 7));
	emit_32(as, offset);
	/* lea jump(%rip), %rdi; not %rdi; lea 1(%rsi, %rdi), %rsi */
	emit_copy(as, &(struct fst_insn_copy){ { 0x48, 0x8d, 0x3d }, 7, 3, jump->address });
	EMIT(as, "\x48\xf7\xd7\x48\x8d\x74\x3e\x01");
}

static void emit_hook(struct assembler *as, enum fst_hook hook, struct fst_hook_site site,
		      const struct fst_insn *insn)
{
	struct fst_patch_plan *patches = as->patches;
	size_t slot = 0;

	while (block_hooks[slot] != hook)
		slot++;
	EMIT(as, "\x48\x8d\x64\x24\x80\x57"); /* lea -128(%rsp), %rsp; push %rdi */
	if (hook == FST_HOOK_JUMP) {
		emit_byte(as, 0x56); /* push %rsi */
		emit_distance(as, insn);
	}
	emit_byte(as, 0xbf); /* mov $site, %edi */
	emit_32(as, patches->nr_sites);
	EMIT(as, "\xff\x15"); /* call *hook(%rip) */
	emit_32(as, slot * sizeof(uint64_t) - (as->file->block_size + sizeof(int32_t)));
	if (hook == FST_HOOK_JUMP)
		emit_byte(as, 0x5e); /* pop %rsi */
	EMIT(as, "\x5f\x48\x8d\xa4\x24\x80\x00\x00\x00"); /* pop %rdi; lea 128(%rsp), %rsp */
	as->err = as->err ?: fst_array__add(patches->sites, patches->nr_sites, site);
}

/* Takes the next point, and all that ask for the same hook. Returns NULL past the instruction. */
static const struct fst_patch_point *take_point(struct assembler *as, uint64_t address,
						struct fst_hook_site *site)
{
	const struct fst_patch_point *point;

	while (as->next < as->end && as->next->at.insn->address < address)
		as->next++;
	if (as->next == as->end || as->next->at.insn->address != address)
		return NULL;
	point = as->next++;
	*site = point->site;
	for (; as->next < as->end && as->next->at.insn->address == address &&
	       as->next->role == point->role && as->next->is_after == point->is_after &&
	       point->role != FST_PATCH_ENTER;
	     as->next++) {
		if (site->flags & FST_HOOK_SHARED_EXIT)
			site->context = as->next->site.context;
		site->flags &= as->next->site.flags | ~FST_HOOK_SHARED_EXIT;
		site->flags |= as->next->site.flags & FST_HOOK_CUTS_TAIL;
	}
	return point;
}

/* j!cc over; hook; jmp target; over: */
static void emit_exit_if_taken(struct assembler *as, const struct fst_insn_copy *branch,
			       struct fst_hook_site site)
{
	size_t from;

	emit_byte(as, 0x70 | ((branch->bytes[1] & 0xf) ^ 1));
	emit_byte(as, 0);
	from = as->file->block_size;
	emit_hook(as, FST_HOOK_EXIT, site, NULL);
	emit_jump(as, branch->target);
	if (!as->err)
		as->file->block[from - 1] = as->file->block_size - from;
}

static void emit_insn(struct assembler *as, uint64_t address, const struct fst_insn_copy *copy)
{
	const struct fst_patch_point *point;
	struct fst_hook_site site;
	bool is_emitted = false;

	while (!as->err && (point = take_point(as, address, &site))) {
		struct label label = { address, 0 };

		if (point->is_after && !is_emitted) {
			emit_copy(as, copy);
			is_emitted = true;
		}
		switch (point->role) {
		case FST_PATCH_LAND:
			emit_hook(as, FST_HOOK_LAND, site, NULL);
			break;
		case FST_PATCH_ENTER:
			emit_hook(as, FST_HOOK_ENTER, site, NULL);
			label.offset = as->file->block_size;
			as->err = as->err ?: fst_array__add(as->entries, as->nr_entries, label);
			break;
		case FST_PATCH_EXIT:
			emit_hook(as, FST_HOOK_EXIT, site, NULL);
			break;
		case FST_PATCH_EXIT_IF_FAR:
			emit_hook(as, FST_HOOK_JUMP, site, point->at.insn);
			break;
		case FST_PATCH_EXIT_IF_TAKEN:
			emit_exit_if_taken(as, copy, site);
			is_emitted = true;
			break;
		case FST_PATCH_LOOP:
			if (is_emitted)
				break;
			emit(as, copy->bytes, copy->size);
			label = (struct label){ point->loop_entry, as->file->block_size };
			as->err = as->err ?: fst_array__add(as->loops, as->nr_loops, label);
			is_emitted = true;
			break;
		}
	}
	if (!is_emitted)
		emit_copy(as, copy);
}

static void keep_originals(struct assembler *as, struct fst_window *window)
{
	struct fst_patched_file *file = as->file;
	const uint8_t *bytes =
		fst_object__bytes(file->object, window->start, window->end - window->start);

	window->original = file->originals_size;
	for (size_t i = 0; !as->err && i < window->end - window->start; i++)
		as->err = fst_array__add(file->originals, file->originals_size, bytes[i]);
	fst_object__read(file->object, window->start, window->under_start,
			 window->hop ? FST_SHORT_JUMP_SIZE : FST_JUMP_SIZE);
	if (window->hop)
		fst_object__read(file->object, window->hop, window->under_hop, FST_JUMP_SIZE);
}

/* A distance's low 12 bits are the same wherever the block is mapped. The rest are checked then. */
static bool suits(const struct fst_window *window, uint64_t trampoline)
{
	uint32_t distance = trampoline - ((window->hop ?: window->start) + FST_JUMP_SIZE);

	return !(trampoline % TRAMPOLINE_ALIGNMENT) && (uint8_t)distance != FST_BREAKPOINT &&
	       (distance >> 8 & 0xf) != (FST_BREAKPOINT & 0xf);
}

static void emit_window(struct assembler *as, struct fst_window *window)
{
	struct fst_patched_file *file = as->file;
	const struct fst_isa *isa = &fst_isa_x86_64;
	struct fst_insn insn = {};

	while (!as->err && !suits(window, file->block_size))
		emit_byte(as, INT3);
	window->trampoline = file->block_size;
	keep_originals(as, window);
	for (uint64_t at = window->start; !as->err && at < window->end; at += insn.length) {
		const uint8_t *bytes = fst_object__bytes(file->object, at, window->end - at);
		struct fst_moved_insn moved = { at, file->block_size };
		struct fst_insn_copy copy;

		insn = (struct fst_insn){ .address = at };
		isa->decode(bytes, window->end - at, &insn);
		fst_insn__copy(bytes, insn.length, at, &copy);
		if (at != window->start)
			as->err = fst_array__add(file->moved, file->nr_moved, moved);
		emit_insn(as, at, &copy);
	}
	if (fst_insn__falls_through(&insn))
		emit_jump(as, window->end);
}

static int compare_labels(const void *left, const void *right)
{
	const struct label *a = left, *b = right;

	return fst_compare(a->entry, b->entry);
}

static void link_loops(struct assembler *as)
{
	for (size_t i = 0; !as->err && i < as->nr_loops; i++) {
		const struct label *loop = &as->loops[i];
		const struct label *entry =
			bsearch(loop, as->entries, as->nr_entries, sizeof(*loop), compare_labels);
		int32_t distance = entry->offset - loop->offset;

		memcpy(as->file->block + loop->offset - sizeof(distance), &distance,
		       sizeof(distance));
	}
}

int fst_patched_file__assemble(struct fst_patched_file *file, struct fst_patch_plan *patches,
			       const struct fst_patch_point *points, size_t nr)
{
	struct assembler as = { file, patches, points, .end = points + nr };
	const uint64_t addresses[FST_NR_BLOCK_HOOKS] = {};

	emit(&as, addresses, sizeof(addresses));
	for (size_t i = 0; i < file->nr_windows; i++)
		emit_window(&as, &file->windows[i]);
	link_loops(&as);
	free(as.entries);
	free(as.loops);
	return as.err;
}

static bool fits(int64_t distance)
{
	return distance == (int32_t)distance;
}

bool fst_patched_file__link(const struct fst_patched_file *file, uint64_t bias, uint64_t block,
			    uint64_t runtime, uint8_t *bytes)
{
	uint64_t first = bias + file->windows[0].start;
	uint64_t last = bias + file->windows[file->nr_windows - 1].end + INT8_MAX;

	memcpy(bytes, file->block, file->block_size);
	for (size_t i = 0; i < FST_NR_BLOCK_HOOKS; i++) {
		uint64_t address = runtime + block_hooks[i];

		memcpy(bytes + i * sizeof(address), &address, sizeof(address));
	}
	for (size_t i = 0; i < file->nr_fixups; i++) {
		int64_t distance = file->fixups[i].value + (bias - block);
		int32_t field = distance;

		if (!fits(distance))
			return false;
		memcpy(bytes + file->fixups[i].offset, &field, sizeof(field));
	}
	return fits(block - last) && fits(block + file->block_size - first + INT8_MAX);
}

size_t fst_window__edits(const struct fst_window *window, uint64_t block,
			 struct fst_edit edits[static 2])
{
	uint64_t jump = window->hop ?: window->start;
	int32_t distance = block + window->trampoline - (jump + FST_JUMP_SIZE);

	edits[0] = (struct fst_edit){
		jump, FST_JUMP_SIZE, { 0xe9 }, window->hop ? window->under_hop : window->under_start
	};
	memcpy(edits[0].bytes + 1, &distance, sizeof(distance));
	edits[1] = (struct fst_edit){ window->start,
				      FST_SHORT_JUMP_SIZE,
				      { 0xeb, jump - (window->start + FST_SHORT_JUMP_SIZE) },
				      window->under_start };
	return window->hop ? 2 : 1;
}
