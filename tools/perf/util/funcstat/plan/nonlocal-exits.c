// SPDX-License-Identifier: GPL-2.0
/* Finds longjmp, the unwinder, and the switches of coroutine and goroutine in the target's files. */
#include "funcstat/plan/nonlocal-exits.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/shape.h"

#define MAX_CALL_NESTING 2
#define FIBER_SWITCH "jump_fcontext" /* boost.context's */

static const struct known_function {
	const char *name;
	enum fst_nonlocal_kind landing;
	bool delegates; /* the landing is in a function that it calls, which may have no symbol */
	bool suspends; /* it saves the stack that it leaves */
} known_functions[] = {
	{ "longjmp", FST_NONLOCAL_UNWIND, .delegates = true },
	{ "_longjmp", FST_NONLOCAL_UNWIND, .delegates = true },
	{ "siglongjmp", FST_NONLOCAL_UNWIND, .delegates = true },
	{ "__longjmp_chk", FST_NONLOCAL_UNWIND, .delegates = true },
	{ "__longjmp", .landing = FST_NONLOCAL_UNWIND },
	{ "__longjmp_cancel", .landing = FST_NONLOCAL_UNWIND },
	{ "_Unwind_RaiseException", .landing = FST_NONLOCAL_UNWIND },
	{ "_Unwind_Resume", .landing = FST_NONLOCAL_UNWIND },
	{ "_Unwind_Resume_or_Rethrow", .landing = FST_NONLOCAL_UNWIND },
	{ "_Unwind_ForcedUnwind", .landing = FST_NONLOCAL_UNWIND },
	{ "__libunwind_Registers_x86_64_jumpto", .landing = FST_NONLOCAL_UNWIND },
	{ "__libunwind_Registers_arm64_jumpto", .landing = FST_NONLOCAL_UNWIND },
	{ "_Ux86_64_setcontext", .landing = FST_NONLOCAL_UNWIND },
	{ "swapcontext", FST_NONLOCAL_RESUME, .suspends = true },
	{ "setcontext", .landing = FST_NONLOCAL_RESUME_AND_RETURN },
	{ FIBER_SWITCH, FST_NONLOCAL_RESUME_AND_RETURN, .suspends = true },
	{ "ontop_fcontext", FST_NONLOCAL_RESUME_IN_CALL, .suspends = true },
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

static int add_exit(struct fst_plan *plan, enum fst_nonlocal_kind kind, struct fst_routine *routine,
		    struct fst_cursor at)
{
	struct fst_nonlocal_exit exit = { kind, routine, at };

	return fst_array__add(plan->nonlocal_exits, plan->nr_nonlocal_exits, exit);
}

/* Adds the routine's entry, if there is a routine. */
static int add_entry(struct fst_plan *plan, enum fst_nonlocal_kind kind,
		     struct fst_routine *routine)
{
	struct fst_entry entry;

	if (!routine)
		return 0;
	fst_entry__init(&entry, routine);
	if (!entry.at.code || entry.go_hazard)
		return 0;
	return add_exit(plan, kind, routine, entry.at);
}

/* Adds each of the routine's landings. Returns how many it has, or -ENOMEM. */
static int add_landings(struct fst_plan *plan, enum fst_nonlocal_kind kind,
			struct fst_routine *routine)
{
	int nr = 0;

	for (size_t i = 0; !routine->flaw.reason && i < routine->nr_departures; i++) {
		struct fst_cursor at = routine->departures[i].at;

		if (routine->departures[i].target ||
		    fst_routine__depth(routine, at) != FST_DEPTH_UNKNOWN)
			continue;
		if (add_exit(plan, kind, routine, at))
			return -ENOMEM;
		nr++;
	}
	return nr;
}

static bool has_symbol(struct fst_object *object, const char *name)
{
	struct fst_range range;

	return object->index->symbols.loaded && !fst_object__find_symbol(object, name, &range);
}

static bool uses(struct fst_object *object, const char *name)
{
	if (!object->index->dynamic.nr_needed && fst_object__is_executable(object))
		return has_symbol(object, name);
	return fst_dynamic__find(object, name, false);
}

/* The two ways in which coroutines that switch by longjmp get their stacks. */
static bool makes_stacks(struct fst_object *object)
{
	return uses(object, "makecontext") || uses(object, "sigaltstack");
}

/* As GNU Pth and QEMU do. No gate sees that, as one sees makecontext. */
static bool waits_for_signal_stack(struct fst_object *object)
{
	return uses(object, "sigaltstack") && uses(object, "sigsuspend") &&
	       fst_array__find_in(it, known_functions, it->delegates && uses(object, it->name));
}

static bool any_file(const struct fst_images *images, bool (*test)(struct fst_object *object))
{
	struct fst_object *object;

	for (size_t i = 0; (object = fst_resolver__object(images->resolver, i)); i++) {
		if (test(object))
			return true;
	}
	return fst_array__find(it, images->with_native_calls.items, images->with_native_calls.nr,
			       test((*it)->object));
}

static int search_callees(struct fst_plan *plan, struct fst_routine *routine, int nesting)
{
	int found = add_landings(plan, FST_NONLOCAL_UNWIND, routine);

	if (found > 0 && any_file(plan->images, makes_stacks))
		return add_entry(plan, FST_NONLOCAL_LEAP, routine) ?: found;
	if (found || nesting == MAX_CALL_NESTING)
		return found;
	fst_routine__for_each(routine, at) {
		struct fst_location target = { at.code->image, at.insn->target };
		struct fst_routine *callee;

		if ((at.insn->flow != FST_FLOW_CALL && at.insn->flow != FST_FLOW_JUMP) ||
		    fst_range__holds(&at.code->range, target.address))
			continue;
		callee = fst_routine__at(target);
		found = callee ? search_callees(plan, callee, nesting + 1) : 0;
		if (found)
			break;
	}
	return found;
}

/* Returns how many landings it found. */
static int search_by_name(struct fst_plan *plan, struct fst_image *image,
			  const struct known_function *known)
{
	struct fst_routine *routine = fst_routine__named(image, known->name);
	int found;

	if (!routine)
		return 0;
	if (known->delegates)
		found = search_callees(plan, routine, 0);
	else
		found = add_landings(plan, known->landing, routine);
	if (found < 0)
		return found;
	fst_debug("%s in %s: %d landing probes", known->name, image->object->name, found);
	plan->has_fibers |= found && !strcmp(known->name, FIBER_SWITCH);
	/* arm64's swapcontext has no landing of its own: it calls setcontext. */
	if (known->suspends && (found || known->landing == FST_NONLOCAL_RESUME))
		return add_entry(plan, FST_NONLOCAL_SUSPEND, routine) ?: found;
	return found;
}

static int search_by_signature(struct fst_plan *plan, struct fst_image *image,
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
		found = routine ? add_landings(plan, FST_NONLOCAL_UNWIND, routine) : -ENOMEM;
		if (found < 0)
			return found;
	}
	return 0;
}

static bool exports(struct fst_object *object, const char *name)
{
	size_t cursor = 0;

	return fst_symbols__next_named(fst_object__exports(object), name, &cursor);
}

/* Reading the symbols or the code of every library would make a large program slow to start. */
static bool may_have_landings(struct fst_image *image)
{
	struct fst_object *object = image->object;

	if (image->is_static || fst_array__find_in(it, known_functions, exports(object, it->name)))
		return true;
	if (has_symbol(object, FIBER_SWITCH))
		return true;
	return fst_elf__section(object->elf, ".gcc_except_table", NULL) &&
	       !fst_dynamic__find(object, "_Unwind_Resume", false);
}

static int search_by_signatures(struct fst_plan *plan, struct fst_image *image)
{
	const struct fst_object_index *index = image->object->index;
	int err = 0;

	for (size_t i = 0; i < index->nr_segments; i++) {
		for (size_t j = 0; !err && j < FST_ARRAY_SIZE(signatures); j++) {
			if (index->segments[i].executable &&
			    signatures[j].arch == image->object->arch)
				err = search_by_signature(plan, image, &index->segments[i],
							  &signatures[j]);
		}
	}
	return err;
}

static bool is_listed(const struct fst_image_list *list, const struct fst_image *image)
{
	return fst_array__contains(list->items, list->nr, image);
}

static int search_object(struct fst_plan *plan, struct fst_image_list *searched,
			 struct fst_object *object)
{
	struct fst_image *image = object ? fst_images__get(plan->images, object) : NULL;
	bool has_names = false;

	if (!image)
		return object ? -ENOMEM : 0;
	if (is_listed(searched, image) || !image->isa)
		return 0;
	if (fst_array__add(searched->items, searched->nr, image))
		return -ENOMEM;
	if (!may_have_landings(image))
		return 0;
	for (size_t i = 0; i < FST_ARRAY_SIZE(known_functions); i++) {
		int found = search_by_name(plan, image, &known_functions[i]);

		if (found < 0)
			return found;
		has_names |= found;
	}
	return has_names && object->index->has_all_symbols ? 0 : search_by_signatures(plan, image);
}

/* glibc loads libgcc_s by itself to cancel a thread, and the command may only start the program. */
static int search_libraries(struct fst_plan *plan, struct fst_image_list *searched,
			    const struct fst_object *measured)
{
	static const char *const runtimes[] = { "libc.so.6", "libgcc_s.so.1" };
	const struct fst_dynamic *dynamic = &measured->index->dynamic;
	struct fst_resolver *resolver = plan->images->resolver;
	struct fst_object *object;
	int err = 0;

	for (size_t i = 0; !err && (object = fst_resolver__object(resolver, i)); i++)
		err = search_object(plan, searched, object);
	for (size_t i = 0; !err && i < dynamic->nr_needed; i++)
		err = search_object(plan, searched,
				    fst_resolver__library(resolver, dynamic->needed[i]));
	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(runtimes); i++)
		err = search_object(plan, searched, fst_resolver__library(resolver, runtimes[i]));
	return err;
}

/* The exported gogo only checks its argument, and jumps to the one that does the work. */
static int find_resumption(struct fst_plan *plan, struct fst_image *image)
{
	struct fst_routine *gogo = fst_routine__named(image, "runtime.gogo.abi0");
	int found;

	if (!gogo)
		gogo = fst_routine__named(image, "runtime.gogo");
	if (gogo && gogo->nr_departures == 1 && gogo->departures->target)
		gogo = fst_routine__at((struct fst_location){ image, gogo->departures->target });
	found = gogo ? add_landings(plan, FST_NONLOCAL_GO_RESUME, gogo) : 0;
	return found < 0 ? found : 0;
}

static int find_yield(struct fst_plan *plan, struct fst_image *image)
{
	struct fst_routine *mcall = fst_image__go_mcall(image);

	if (!mcall)
		return 0;
	fst_routine__for_each(mcall, at) {
		if (fst_routine__depth(mcall, at) == FST_DEPTH_UNKNOWN)
			return add_exit(plan, FST_NONLOCAL_GO_YIELD, mcall, at);
	}
	return 0;
}

/* Goexit runs the deferred calls, and then ends the goroutine without returning to anything. */
static int find_goexit(struct fst_plan *plan, struct fst_image *image)
{
	struct fst_routine *goexit = fst_routine__named(image, "runtime.Goexit");
	struct fst_range last;

	if (!goexit || fst_object__find_symbol(image->object, "runtime.goexit1", &last))
		return 0;
	fst_routine__for_each(goexit, at) {
		if (at.insn->flow == FST_FLOW_CALL && at.insn->target == last.start)
			return add_exit(plan, FST_NONLOCAL_GO_EXIT, goexit, at);
	}
	return 0;
}

/* A thread must be seen to leave a goroutine before another thread can take it up. */
static int find_go_switches(struct fst_plan *plan, struct fst_image *image)
{
	/* Preemption reaches these through morestack, not through mcall. */
	static const char *const preempts[] = { "runtime.goschedImpl", "runtime.preemptPark" };
	int err = find_resumption(plan, image);

	err = err ?: find_yield(plan, image);
	err = err ?: find_goexit(plan, image);
	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(preempts); i++)
		err = add_entry(plan, FST_NONLOCAL_GO_PREEMPT,
				fst_routine__named(image, preempts[i]));
	return err;
}

int fst_plan__find_nonlocal_exits(struct fst_plan *plan)
{
	const struct fst_images *images = plan->images;
	struct fst_image_list searched = {};
	int err = 0;

	/* Backwards, since the images that the search adds hold no measured calls. */
	for (size_t i = images->all.nr; !err && i--;) {
		struct fst_image *image = images->all.items[i];

		if (is_listed(&images->with_go_calls, image))
			err = find_go_switches(plan, image);
		if (err || !is_listed(&images->with_native_calls, image))
			continue;
		err = search_object(plan, &searched, image->object);
		if (!err && !image->is_static)
			err = search_libraries(plan, &searched, image->object);
	}
	plan->has_fibers |= searched.nr && any_file(images, waits_for_signal_stack);
	free(searched.items);
	return err;
}
