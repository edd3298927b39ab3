// SPDX-License-Identifier: GPL-2.0
/*
 * Lays out the trampolines. Each architecture's emit.c writes their instructions.
 *
 * A site tells its hook what else the patch executes, for hooks/own-work.h: the jumps into the
 * trampoline, and in advance the one back. If instructions are counted, every way out of a window
 * must have executed just that much. A branch then leaves by a jump of its own, and a way that
 * would meet no hook gets one that does nothing.
 */
#include "funcstat/base/array.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/patch/emit.h"

static const enum fst_hook block_hooks[FST_NR_BLOCK_HOOKS] = FST_BLOCK_HOOKS;

/* A place in the block that stands for an entry: just after its hook, or a jump to there. */
struct label {
	uint64_t entry;
	uint32_t offset;
};

struct assembler {
	struct fst_emitter out;
	const struct fst_isa *isa;
	struct fst_patch_plan *patches;
	const struct fst_patch_point *next, *end; /* the points that are still to come */
	struct label *entries;
	size_t nr_entries;
	struct label *loops;
	size_t nr_loops;
	/* What has run of the window, and no hook has counted. */
	int jumps; /* -1 once the jump back has been */
	unsigned int others;
	bool jumps_back;
};

/* Its frame address is in the trampoline's own stack, and so below that of any call. */
static const struct fst_hook_site idle_site = { .flags = FST_HOOK_SHARED_EXIT,
						.frame_offset = -FST_HOOK_STACK_GAP };

static void emit_hook(struct assembler *as, enum fst_hook hook, struct fst_hook_site site,
		      const struct fst_insn *jump, bool jump_follows)
{
	struct fst_patch_plan *patches = as->patches;
	size_t slot = 0;

	while (block_hooks[slot] != hook)
		slot++;
	site.added = (struct fst_added_insns){
		.jumps_before = (__s8)as->jumps,
		.jumps_after = jump_follows,
		.others_before =
			as->others + fst_emit__hook(&as->out, slot, patches->nr_sites, jump),
		.others_after = !!jump,
	};
	as->jumps = -jump_follows;
	as->others = 0;
	as->out.err = as->out.err ?: fst_array__add(patches->sites, patches->nr_sites, site);
}

/* Before a way out of the window, which is by a jump of ours or by the program's own. */
static void settle(struct assembler *as, bool jump_follows)
{
	struct fst_patch_plan *patches = as->patches;

	if (!patches->counts_instructions || as->out.err)
		return;
	if (as->jumps != -jump_follows)
		emit_hook(as, FST_HOOK_EXIT, idle_site, NULL, jump_follows);
	else
		patches->sites[patches->nr_sites - 1].added.others_after += as->others;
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
	       point->role != FST_PATCH_ENTER && !point->crossing;
	     as->next++) {
		if (site->flags & FST_HOOK_SHARED_EXIT)
			site->context = as->next->site.context;
		site->flags &= as->next->site.flags | ~FST_HOOK_SHARED_EXIT;
		site->flags |= as->next->site.flags & FST_HOOK_CUTS_TAIL;
	}
	return point;
}

/* A call that only passes begins and ends here. */
static void emit_step(struct assembler *as, const struct fst_patch_point *point, bool jump_follows)
{
	enum fst_step_kind step = point->crossing->step;

	if (step >= FST_STEP_BEGIN)
		emit_hook(as, FST_HOOK_ENTER, point->site, NULL, jump_follows);
	if (step < FST_STEP_BEGIN || step == FST_STEP_PASS)
		emit_hook(as, FST_HOOK_EXIT, point->site, NULL, jump_follows);
}

static bool is_if_taken(const struct fst_patch_point *point)
{
	return point->role == FST_PATCH_STEP_IF_TAKEN || point->role == FST_PATCH_EXIT_IF_TAKEN;
}

/* Emits the branch, with the hooks of the point, which may be NULL, and of those like it that follow. */
static void emit_if_taken(struct assembler *as, const struct fst_insn_copy *branch,
			  const struct fst_patch_point *point, struct fst_hook_site site)
{
	size_t skip = fst_emit__skip_unless_taken(&as->out, branch);
	int jumps = as->jumps;

	while (point) {
		if (point->crossing)
			emit_step(as, point, true);
		else
			emit_hook(as, FST_HOOK_EXIT, site, NULL, true);
		point = as->next < as->end && is_if_taken(as->next) ?
				take_point(as, point->at.insn->address, &site) :
				NULL;
	}
	settle(as, true);
	fst_emit__jump(&as->out, branch->target);
	fst_emit__end_skip(&as->out, skip);
	as->jumps = jumps;
}

static void emit_copy(struct assembler *as, const struct fst_insn *insn,
		      const struct fst_insn_copy *copy)
{
	if (insn->flow == FST_FLOW_BRANCH && as->patches->counts_instructions)
		return emit_if_taken(as, copy, NULL, idle_site);
	if (!fst_insn__falls_through(insn))
		settle(as, false);
	fst_emit__copy(&as->out, copy);
	as->others += insn->flow == FST_FLOW_NEXT ? fst_insn_copy__added(copy) : 0;
}

static void emit_insn(struct assembler *as, const struct fst_insn *insn,
		      const struct fst_insn_copy *copy)
{
	uint64_t address = insn->address;
	const struct fst_patch_point *point;
	struct fst_hook_site site;
	bool is_emitted = false;

	while (!as->out.err && (point = take_point(as, address, &site))) {
		struct label label = { address, 0 };

		if (point->is_after && !is_emitted) {
			emit_copy(as, insn, copy);
			is_emitted = true;
		}
		switch (point->role) {
		case FST_PATCH_LAND:
			emit_hook(as, FST_HOOK_LAND, site, NULL, as->jumps_back);
			break;
		case FST_PATCH_ENTER:
			emit_hook(as, FST_HOOK_ENTER, site, NULL, as->jumps_back);
			label.offset = as->out.file->block_size;
			as->out.err =
				as->out.err ?: fst_array__add(as->entries, as->nr_entries, label);
			break;
		case FST_PATCH_EXIT:
			emit_hook(as, FST_HOOK_EXIT, site, NULL, as->jumps_back);
			break;
		case FST_PATCH_EXIT_IF_FAR:
			emit_hook(as, FST_HOOK_JUMP, site, point->at.insn, as->jumps_back);
			break;
		case FST_PATCH_STEP:
			emit_step(as, point, as->jumps_back);
			break;
		case FST_PATCH_STEP_IF_TAKEN:
		case FST_PATCH_EXIT_IF_TAKEN:
			emit_if_taken(as, copy, point, site);
			is_emitted = true;
			break;
		case FST_PATCH_LOOP:
			if (is_emitted)
				break;
			fst_emit__bytes(&as->out, copy->bytes, copy->size);
			label = (struct label){ point->loop_entry, as->out.file->block_size };
			as->out.err = as->out.err ?: fst_array__add(as->loops, as->nr_loops, label);
			is_emitted = true;
			break;
		}
	}
	if (!is_emitted)
		emit_copy(as, insn, copy);
}

static void keep_originals(struct assembler *as, struct fst_window *window)
{
	struct fst_patched_file *file = as->out.file;
	const uint8_t *bytes =
		fst_object__bytes(file->object, window->start, window->end - window->start);

	window->original = file->originals_size;
	for (size_t i = 0; !as->out.err && i < window->end - window->start; i++)
		as->out.err = fst_array__add(file->originals, file->originals_size, bytes[i]);
	fst_object__read(file->object, window->start, window->under_start,
			 window->hop ? FST_SHORT_JUMP_SIZE : FST_JUMP_SIZE);
	if (window->hop)
		fst_object__read(file->object, window->hop, window->under_hop, FST_JUMP_SIZE);
}

static struct fst_insn decode_at(const struct assembler *as, uint64_t address, uint64_t end)
{
	struct fst_insn insn = { .address = address };

	as->isa->decode(fst_object__bytes(as->out.file->object, address, end - address),
			end - address, &insn);
	return insn;
}

static void emit_window(struct assembler *as, struct fst_window *window)
{
	struct fst_patched_file *file = as->out.file;
	struct fst_insn insn = {};

	fst_emit__align(&as->out, window);
	window->trampoline = file->block_size;
	keep_originals(as, window);
	for (uint64_t at = window->start; at < window->end; at += insn.length)
		insn = decode_at(as, at, window->end);
	as->jumps_back = fst_insn__falls_through(&insn);
	as->jumps = 1 + !!window->hop;
	as->others = 0;
	for (uint64_t at = window->start; !as->out.err && at < window->end; at += insn.length) {
		const uint8_t *bytes = fst_object__bytes(file->object, at, window->end - at);
		struct fst_moved_insn moved = { at, file->block_size };
		struct fst_insn_copy copy;

		insn = decode_at(as, at, window->end);
		fst_insn__copy(bytes, insn.length, at, &copy);
		if (at != window->start)
			as->out.err = fst_array__add(file->moved, file->nr_moved, moved);
		emit_insn(as, &insn, &copy);
	}
	if (!as->jumps_back)
		return;
	settle(as, true);
	fst_emit__jump(&as->out, window->end);
}

static int compare_labels(const void *left, const void *right)
{
	const struct label *a = left, *b = right;

	return fst_compare(a->entry, b->entry);
}

static void link_loops(struct assembler *as)
{
	for (size_t i = 0; !as->out.err && i < as->nr_loops; i++) {
		const struct label *loop = &as->loops[i];
		const struct label *entry =
			bsearch(loop, as->entries, as->nr_entries, sizeof(*loop), compare_labels);

		fst_emit__aim(&as->out, loop->offset, entry->offset);
	}
}

int fst_patched_file__assemble(struct fst_patched_file *file, struct fst_patch_plan *patches,
			       const struct fst_patch_point *points, size_t nr)
{
	struct assembler as = {
		{ file, 0 }, points->at.code->image->isa, patches, points, .end = points + nr
	};
	const uint64_t addresses[FST_NR_BLOCK_HOOKS] = {};

	fst_emit__bytes(&as.out, addresses, sizeof(addresses));
	for (size_t i = 0; i < file->nr_windows; i++)
		emit_window(&as, &file->windows[i]);
	link_loops(&as);
	free(as.entries);
	free(as.loops);
	return as.out.err;
}

bool fst_patched_file__link(const struct fst_patched_file *file, uint64_t bias, uint64_t block,
			    uint64_t runtime, uint8_t *bytes)
{
	memcpy(bytes, file->block, file->block_size);
	for (size_t i = 0; i < FST_NR_BLOCK_HOOKS; i++) {
		uint64_t address = runtime + block_hooks[i];

		memcpy(bytes + i * sizeof(address), &address, sizeof(address));
	}
	return fst_patched_file__fix_up(file, bias, block, bytes);
}
