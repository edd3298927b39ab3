// SPDX-License-Identifier: GPL-2.0
/*
 * A program is mapped by its loader's first instruction, or by its own if it is static, and a library
 * once the loader's mmap returns. Gates there come before any of that code can run, IFUNC resolvers
 * included. The loader's _dl_debug_state would come too late for those, and belongs to debuggers.
 */
#include "funcstat/plan/patch/gates.h"

#include <sys/syscall.h>

#include "funcstat/base/array.h"

#define LONGEST_INSN 16
#define RAX 0
#define MOST_INSNS_TO_SYSCALL 8

static int add_gate(struct fst_gate_sites *gates, struct fst_cursor at, uint16_t flags)
{
	for (size_t i = 0; i < gates->nr; i++) {
		struct fst_cursor old = gates->items[i].at;

		if (old.code->image == at.code->image && old.insn->address == at.insn->address)
			return 0;
	}
	return fst_array__add(gates->items, gates->nr, ((struct fst_gate_site){ at, flags }));
}

/* On the first or second instruction there, since the first may be endbr64. Else -ENOEXEC. */
static int add_at_start(struct fst_gate_sites *gates, struct fst_image *image, uint64_t address,
			uint16_t flags)
{
	const struct fst_code *code;

	if (!address || !fst_object__is_code(image->object, address))
		return -ENOEXEC;
	code = fst_code__get(image, (struct fst_range){ address, address + LONGEST_INSN });
	if (!code)
		return -ENOMEM;
	for (size_t i = 0; i < 2 && i < code->nr_insns; i++) {
		if (fst_insn__is_probeable(&code->insns[i]))
			return add_gate(gates, (struct fst_cursor){ code, &code->insns[i] }, flags);
		if (code->insns[i].flow != FST_FLOW_NEXT)
			break;
	}
	return -ENOEXEC;
}

static uint64_t entry_point(struct fst_object *object)
{
	GElf_Ehdr header;

	return gelf_getehdr(object->elf, &header) ? header.e_entry : 0;
}

/* The instruction after the system call whose number is loaded at this address, or none. */
static struct fst_cursor after_syscall(struct fst_image *image, uint64_t address)
{
	const struct fst_code *code = fst_code__around(image, address);
	struct fst_routine *routine = code ? fst_routine__get(code, code->range.start) : NULL;
	const struct fst_insn *insn = routine ? fst_code__insn_at(code, address) : NULL;

	if (!insn || routine->flaw.reason ||
	    !fst_routine__visit(routine, (struct fst_cursor){ code, insn })->reached)
		return (struct fst_cursor){};
	for (int i = 0; i < MOST_INSNS_TO_SYSCALL && (insn = fst_code__next(code, insn)); i++) {
		if (insn->traits & FST_ENTERS_KERNEL) {
			insn = fst_code__next(code, insn);
			return (struct fst_cursor){ insn && fst_insn__is_probeable(insn) ? code :
											   NULL,
						    insn };
		}
		if (insn->flow != FST_FLOW_NEXT || insn->dest == RAX)
			break;
	}
	return (struct fst_cursor){};
}

static int add_after_mmaps(struct fst_gate_sites *gates, struct fst_image *image)
{
	static const uint8_t load_number[] = { 0xb8, SYS_mmap, 0, 0, 0 }; /* mov $SYS_mmap, %eax */
	const struct fst_object_index *index = image->object->index;
	int err = -ENOEXEC;

	for (const struct fst_segment *segment = index->segments;
	     segment < index->segments + index->nr_segments; segment++) {
		const uint8_t *bytes =
			fst_object__bytes(image->object, segment->address, segment->size);

		for (const uint8_t *at = bytes; at && segment->executable && err != -ENOMEM &&
						(at = memmem(at, bytes + segment->size - at,
							     load_number, sizeof(load_number)));
		     at++) {
			struct fst_cursor after =
				after_syscall(image, segment->address + (at - bytes));

			if (after.code)
				err = add_gate(gates, after, FST_SITE_AFTER_MMAP);
		}
	}
	return err;
}

static int add_loader_of(struct fst_gate_sites *gates, struct fst_placer *placer,
			 struct fst_object *object)
{
	const char *path = object->index->dynamic.interpreter;
	struct fst_images *images = placer->plan->images;
	struct fst_object *loader;
	struct fst_image *image;
	int err;

	if (!path || fst_resolver__open(images->resolver, path, &loader))
		return 0;
	image = fst_images__get(images, loader);
	if (!image)
		return -ENOMEM;
	err = add_at_start(gates, image, entry_point(loader), 0) ?: add_after_mmaps(gates, image);
	if (err == -ENOEXEC)
		return fst_refuse(&placer->refusal, "it is not clear where %s maps libraries",
				  path);
	return err;
}

static int add_stack_switches(struct fst_gate_sites *gates, struct fst_placer *placer,
			      struct fst_object *object)
{
	static const char *const names[] = { "makecontext", "setcontext", "swapcontext" };
	int err = 0;

	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(names); i++) {
		size_t cursor = 0;
		const struct fst_symbol *symbol =
			fst_symbols__next_named(fst_object__exports(object), names[i], &cursor);
		struct fst_image *image =
			symbol ? fst_images__get(placer->plan->images, object) : NULL;

		if (symbol)
			err = image ? add_at_start(gates, image, symbol->address,
						   FST_SITE_SWITCHES) :
				      -ENOMEM;
	}
	if (err == -ENOEXEC)
		return fst_refuse(&placer->refusal, "a stack switch in %s cannot be seen",
				  object->name);
	return err;
}

/* Whatever maps the file runs this, so a loader that we do not know cannot hide it for long. */
static int add_own_start(struct fst_gate_sites *gates, struct fst_placer *placer,
			 struct fst_image *image)
{
	struct fst_object *object = image->object;
	uint64_t start = fst_dynamic__value(object, DT_INIT);
	uint64_t constructors = fst_dynamic__value(object, DT_INIT_ARRAY);
	int err;

	if (fst_object__is_executable(object))
		start = entry_point(object);
	else if (!start && constructors && !fst_image__read_pointer(image, constructors, &start))
		start = 0;
	err = add_at_start(gates, image, start, image->is_static ? 0 : FST_SITE_LATE);
	if (err == -ENOEXEC)
		return fst_refuse(&placer->refusal, "%s has no start at which to hold a process",
				  object->name);
	return err;
}

int fst_gate_sites__find(struct fst_gate_sites *gates, struct fst_placer *placer)
{
	const struct fst_plan *plan = placer->plan;
	struct fst_object *object, *last = NULL;
	int err = 0;

	for (size_t i = 0; !err && (object = fst_resolver__object(plan->images->resolver, i)); i++)
		err = add_loader_of(gates, placer, object) ?:
			      add_stack_switches(gates, placer, object);
	for (size_t i = 0; !err && i < plan->nr_contexts; i++) {
		const struct fst_context *context = &plan->contexts[i];

		if (!context->shape || context->function->object == last)
			continue;
		last = context->function->object;
		err = add_own_start(gates, placer, fst_images__get(plan->images, last));
	}
	return err;
}
