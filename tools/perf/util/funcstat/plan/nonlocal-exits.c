// SPDX-License-Identifier: GPL-2.0
/* Probes longjmp, the unwinder and swapcontext, by which calls end or pause without returning. */
#include <errno.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/elf/object.h"
#include "funcstat/plan/planner.h"

#define MAX_CALL_NESTING 2

static const struct hook {
	const char *name;
	uint8_t role; /* of its last jump */
	bool suspends;
	bool delegates; /* the jump is in a function that it calls, which may have no symbol */
} hooks[] = {
	{ "longjmp", FST_ROLE_LAND, false, true },
	{ "_longjmp", FST_ROLE_LAND, false, true },
	{ "siglongjmp", FST_ROLE_LAND, false, true },
	{ "__longjmp_chk", FST_ROLE_LAND, false, true },
	{ "__longjmp", FST_ROLE_LAND, false, false },
	{ "__longjmp_cancel", FST_ROLE_LAND, false, false },
	{ "_Unwind_RaiseException", FST_ROLE_LAND, false, false },
	{ "_Unwind_Resume", FST_ROLE_LAND, false, false },
	{ "_Unwind_Resume_or_Rethrow", FST_ROLE_LAND, false, false },
	{ "_Unwind_ForcedUnwind", FST_ROLE_LAND, false, false },
	{ "__libunwind_Registers_x86_64_jumpto", FST_ROLE_LAND, false, false },
	{ "__libunwind_Registers_arm64_jumpto", FST_ROLE_LAND, false, false },
	{ "_Ux86_64_setcontext", FST_ROLE_LAND, false, false },
	{ "swapcontext", FST_ROLE_RESUME, true, false },
	/* It returns from the call of swapcontext that saved the context. */
	{ "setcontext", FST_ROLE_RESUME | FST_ROLE_EXIT, false, false },
};

/*
 * How the same functions load the stack pointer, to find copies that have lost their symbols. A
 * match is only a hint: the function around it is decoded and proven like any other.
 */
static const struct signature {
	enum fst_arch arch;
	const char *bytes;
	size_t size;
} signatures[] = {
#define SIGNATURE(arch, bytes)                 \
	{                                      \
		arch, bytes, sizeof(bytes) - 1 \
	}
	/* glibc: mov %r8,%rsp; mov %r9,%rbp */
	SIGNATURE(FST_ARCH_X86_64, "\x4c\x89\xc4\x4c\x89\xcd"),
	/* libgcc: mov %rcx,%rsp; then pop %rcx; jmp *%rcx, or ret */
	SIGNATURE(FST_ARCH_X86_64, "\x48\x89\xcc\x59\xff\xe1"),
	SIGNATURE(FST_ARCH_X86_64, "\x48\x89\xcc\xc3"),
	/* LLVM's libunwind: mov 56(%rdi),%rsp; pop %rdi */
	SIGNATURE(FST_ARCH_X86_64, "\x48\x8b\x67\x38\x5f"),
	/* glibc: mov sp, x5; cmp x1, #0 */
	SIGNATURE(FST_ARCH_ARM64, "\xbf\x00\x00\x91\x3f\x00\x00\xf1"),
	/* libgcc: add sp, sp, x4 */
	SIGNATURE(FST_ARCH_ARM64, "\xff\x63\x24\x8b"),
	/* LLVM's libunwind: ldp x0, x1, [x0]; mov sp, x16 */
	SIGNATURE(FST_ARCH_ARM64, "\x00\x04\x40\xa9\x1f\x02\x00\x91"),
#undef SIGNATURE
};

/* Once the stack pointer is loaded, any instruction on the way to the jump will do. */
static int hook_landing(struct fst_planner *planner, struct fst_routine *routine,
			struct fst_cursor jump, struct fst_site site)
{
	struct fst_cursor best = fst_insn__is_probeable(jump.insn) ? jump : (struct fst_cursor){};
	int32_t offset = jump.insn->flow == FST_FLOW_RETURN ? jump.code->image->isa->call_push : 0;

	site.frame_offset = offset;
	for (struct fst_cursor at = jump; !best.insn || !fst_insn__is_emulated(best.insn);) {
		if (at.insn == at.code->insns || fst_routine__visit(routine, at)->jumped_to ||
		    fst_planner__find_site(planner, at))
			break;
		at.insn--;
		if (at.insn->flow != FST_FLOW_NEXT || !fst_insn__has_fixed_sp(at.insn) ||
		    (at.insn->traits & FST_WRITES_G && site.flags & FST_SITE_GO))
			break;
		offset += at.insn->sp_delta;
		if (best.code ? fst_insn__is_emulated(at.insn) : fst_insn__is_probeable(at.insn)) {
			best = at;
			site.frame_offset = offset;
		}
	}
	return best.code ? fst_planner__add_site(planner, best, site) : 0;
}

int fst_planner__hook_landings(struct fst_planner *planner, struct fst_routine *routine,
			       struct fst_site site)
{
	int nr = 0;

	for (size_t i = 0; !routine->flaw.reason && i < routine->nr_departures; i++) {
		struct fst_cursor at = routine->departures[i].at;
		int err;

		if (routine->departures[i].target ||
		    fst_routine__visit(routine, at)->stack.depth != FST_DEPTH_UNKNOWN)
			continue;
		err = hook_landing(planner, routine, at, site);
		if (err)
			return err;
		nr++;
	}
	return nr;
}

static int hook_delegates(struct fst_planner *planner, struct fst_routine *routine, int nesting)
{
	int found = fst_planner__hook_landings(planner, routine,
					       (struct fst_site){ .roles = FST_ROLE_LAND });

	if (found || nesting == MAX_CALL_NESTING)
		return found;
	fst_routine__for_each(routine, at)
	{
		struct fst_location target = { at.code->image, at.insn->target };
		struct fst_routine *callee;

		if ((at.insn->flow != FST_FLOW_CALL && at.insn->flow != FST_FLOW_JUMP) ||
		    fst_range__holds(&at.code->range, target.address))
			continue;
		callee = fst_routine__at(target);
		found = callee ? hook_delegates(planner, callee, nesting + 1) : 0;
		if (found)
			break;
	}
	return found;
}

/* At or after the function's own entry probe, so that a call of it is suspended too. */
static int hook_suspension(struct fst_planner *planner, struct fst_routine *routine)
{
	struct fst_entry entry;
	struct fst_site site;
	int err = fst_entry__init(&entry, planner, routine) ?:
			  fst_entry__place(&entry, planner, FST_ENTRY_CHEAPEST);

	if (err)
		return err == -ENOEXEC ? 0 : err;
	site = fst_entry__site(&entry);
	site.roles = FST_ROLE_SUSPEND;
	return fst_planner__add_site(planner, entry.at, site);
}

/* Returns how many landings it found. */
static int add_hook(struct fst_planner *planner, struct fst_image *image, const struct hook *hook)
{
	struct fst_routine *routine;
	struct fst_range range;
	int found;

	if (fst_object__find_symbol(image->object, hook->name, &range))
		return 0;
	routine = fst_routine__at((struct fst_location){ image, range.start });
	if (!routine || routine->flaw.reason)
		return 0;
	if (hook->delegates)
		found = hook_delegates(planner, routine, 0);
	else
		found = fst_planner__hook_landings(planner, routine,
						   (struct fst_site){ .roles = hook->role });
	if (found < 0)
		return found;
	fst_debug("%s in %s: %d landing probes", hook->name, image->object->name, found);
	return (hook->suspends ? hook_suspension(planner, routine) : 0) ?: found;
}

static int hook_signature(struct fst_planner *planner, struct fst_image *image,
			  const struct fst_segment *segment, const struct signature *signature)
{
	const uint8_t *bytes = fst_object__bytes(image->object, segment->address, segment->size);

	for (const uint8_t *at = bytes; at; at++) {
		struct fst_routine *routine;
		const struct fst_code *code;
		int found;

		at = memmem(at, bytes + segment->size - at, signature->bytes, signature->size);
		if (!at)
			break;
		code = fst_code__around(image, segment->address + (at - bytes));
		if (!code || code->symbol ||
		    !fst_code__insn_at(code, segment->address + (at - bytes)))
			continue;
		routine = fst_routine__get(code, code->range.start);
		found = routine ? hook_delegates(planner, routine, MAX_CALL_NESTING) : -ENOMEM;
		if (found < 0)
			return found;
	}
	return 0;
}

static bool imports(struct fst_object *object, const char *name)
{
	const char *version;

	return fst_dynamic__imports(object, name, &version);
}

static bool exports(struct fst_object *object, const char *name)
{
	size_t cursor = 0;

	return fst_symbols__next_named(fst_object__exports(object), name, &cursor);
}

/* Reading the symbols or the code of every library would make a large program slow to start. */
static bool may_have_hooks(struct fst_image *image)
{
	struct fst_object *object = image->object;
	GElf_Shdr header;

	if (image->is_static)
		return true;
	for (size_t i = 0; i < FST_ARRAY_SIZE(hooks); i++) {
		if (exports(object, hooks[i].name))
			return true;
	}
	return fst_elf__section(object->elf, ".gcc_except_table", &header) &&
	       !imports(object, "_Unwind_Resume");
}

static int hook_signatures(struct fst_planner *planner, struct fst_image *image)
{
	const struct fst_object_index *index = image->object->index;
	int err = 0;

	for (size_t i = 0; i < index->nr_segments; i++) {
		for (size_t j = 0; !err && j < FST_ARRAY_SIZE(signatures); j++) {
			if (index->segments[i].executable &&
			    signatures[j].arch == image->object->arch)
				err = hook_signature(planner, image, &index->segments[i],
						     &signatures[j]);
		}
	}
	return err;
}

static int hook_object(struct fst_planner *planner, struct fst_object *object)
{
	struct fst_image *image = object ? fst_images__get(&planner->images, object) : NULL;
	bool has_names = false;

	if (!image)
		return object ? -ENOMEM : 0;
	if (image->is_hooked || !image->isa)
		return 0;
	image->is_hooked = true;
	if (!may_have_hooks(image))
		return 0;
	for (size_t i = 0; i < FST_ARRAY_SIZE(hooks); i++) {
		int found = add_hook(planner, image, &hooks[i]);

		if (found < 0)
			return found;
		has_names |= found;
	}
	return has_names && object->index->has_all_symbols ? 0 : hook_signatures(planner, image);
}

/* glibc loads libgcc_s by itself to cancel a thread, and the command may only start the program. */
static int hook_libraries(struct fst_planner *planner, const struct fst_object *measured)
{
	static const char *const runtimes[] = { "libc.so.6", "libgcc_s.so.1" };
	const struct fst_dynamic *dynamic = &measured->index->dynamic;
	struct fst_resolver *resolver = planner->images.resolver;
	struct fst_object *object;
	int err = 0;

	for (size_t i = 0; !err && (object = fst_resolver__object(resolver, i)); i++)
		err = hook_object(planner, object);
	for (size_t i = 0; !err && i < dynamic->nr_needed; i++)
		err = hook_object(planner, fst_resolver__library(resolver, dynamic->needed[i]));
	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(runtimes); i++)
		err = hook_object(planner, fst_resolver__library(resolver, runtimes[i]));
	return err;
}

int fst_planner__add_hooks(struct fst_planner *planner)
{
	int err = 0;

	/* Images that this adds go to the front of the list, and need nothing themselves. */
	for (struct fst_image *image = planner->images.first; !err && image; image = image->next) {
		if (image->needs_go_hooks)
			err = fst_planner__hook_go(planner, image);
		if (err || !image->needs_hooks)
			continue;
		err = hook_object(planner, image->object);
		if (!err && !image->is_static)
			err = hook_libraries(planner, image->object);
	}
	return err;
}
