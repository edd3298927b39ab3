// SPDX-License-Identifier: GPL-2.0
/*
 * A program is mapped by its loader's first instruction, or by its own if it is static, and a library
 * once the loader's mmap returns. Gates there come before any of that code can run, IFUNC resolvers
 * included. The loader's _dl_debug_state would come too late for those, and belongs to debuggers.
 */
#include "funcstat/plan/gates.h"

#include "funcstat/base/array.h"

#define LONGEST_INSN 16
#define MOST_INSNS_TO_SYSCALL 8

/* How a loader asks for mmap. */
static const struct mmap_call {
	const char *load_number;
	size_t size;
	uint8_t number_register;
} mmap_calls[] = {
	[FST_ARCH_X86_64] = { "\xb8\x09\x00\x00\x00", 5, 0 }, /* mov $9, %eax */
	[FST_ARCH_ARM64] = { "\xc8\x1b\x80\xd2", 4, 8 }, /* mov x8, #222 */
};

static int add_gate(struct fst_gate_sites *gates, struct fst_cursor at, uint16_t flags)
{
	for (size_t i = 0; i < gates->nr; i++) {
		struct fst_cursor old = gates->items[i].at;

		if (old.code->image == at.code->image && old.insn->address == at.insn->address)
			return 0;
	}
	return fst_array__add(gates->items, gates->nr, ((struct fst_gate_site){ at, flags }));
}

int fst_gate_sites__add_start(struct fst_gate_sites *gates, struct fst_image *image,
			      uint64_t address, uint16_t flags)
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

uint64_t fst_object__entry_point(struct fst_object *object)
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
		if (insn->flow != FST_FLOW_NEXT ||
		    insn->dest == mmap_calls[image->object->arch].number_register)
			break;
	}
	return (struct fst_cursor){};
}

static int add_after_mmaps(struct fst_gate_sites *gates, struct fst_image *image)
{
	const struct mmap_call *call = &mmap_calls[image->object->arch];
	const struct fst_object_index *index = image->object->index;
	int err = -ENOEXEC;

	for (const struct fst_segment *segment = index->segments;
	     segment < index->segments + index->nr_segments; segment++) {
		const uint8_t *bytes =
			fst_object__bytes(image->object, segment->address, segment->size);

		for (const uint8_t *at = bytes;
		     at && segment->executable && err != -ENOMEM &&
		     (at = memmem(at, bytes + segment->size - at, call->load_number, call->size));
		     at++) {
			struct fst_cursor after =
				after_syscall(image, segment->address + (at - bytes));

			if (after.code)
				err = add_gate(gates, after, FST_SITE_AFTER_MMAP);
		}
	}
	return err;
}

static int add_loader(struct fst_gate_sites *gates, struct fst_placer *placer,
		      struct fst_object *loader)
{
	struct fst_image *image = fst_images__get(placer->plan->images, loader);

	if (!image)
		return -ENOMEM;
	return fst_gate_sites__add_start(gates, image, fst_object__entry_point(loader), 0) ?:
		       add_after_mmaps(gates, image);
}

int fst_gate_sites__add_loader_of(struct fst_gate_sites *gates, struct fst_placer *placer,
				  struct fst_object *object)
{
	const char *path = object->index->dynamic.interpreter;
	struct fst_object *loader;
	int err;

	if (!path || fst_resolver__open(placer->plan->images->resolver, path, &loader))
		return 0;
	err = add_loader(gates, placer, loader);
	if (err == -ENOEXEC)
		return fst_refuse(&placer->refusal, "it is not clear where %s maps libraries",
				  path);
	return err;
}

int fst_gate_sites__place(const struct fst_gate_sites *gates, struct fst_placer *placer)
{
	int err = 0;

	for (size_t i = 0; !err && i < gates->nr; i++)
		err = fst_placer__add_action(placer, gates->items[i].at,
					     (struct fst_action){ FST_ACTION_GATE, FST_ANY_CONTEXT,
								  .flags = gates->items[i].flags });
	return err;
}

/* The function through which the file starts programs, or NULL. Go makes its own system calls. */
static const struct fst_symbol *find_execve(struct fst_object *object)
{
	size_t cursor = 0;

	if (fst_object__is_go(object))
		return fst_symbols__next_named(fst_object__symbols(object),
					       "syscall.forkAndExecInChild", &cursor);
	if (!fst_dynamic__find(object, "execve", true))
		return NULL;
	return fst_symbols__next_named(fst_object__exports(object), "execve", &cursor);
}

bool fst_object__needs_file_gates(struct fst_object *object)
{
	return fst_object__is_loader(object) || find_execve(object);
}

/*
 * A static program, or one with a loader of its own, would meet no gate, so it is looked at before
 * it is executed. What has no place for a gate is passed over: a file that is mapped without one is
 * still noticed, and reported as late.
 */
static int add_file_gates(struct fst_gate_sites *gates, struct fst_placer *placer,
			  struct fst_object *object)
{
	const struct fst_symbol *execve = object ? find_execve(object) : NULL;
	struct fst_image *image = execve ? fst_images__get(placer->plan->images, object) : NULL;
	int err = 0;

	if (execve)
		err = image ? fst_gate_sites__add_start(
				      gates, image, execve->address,
				      FST_SITE_BEFORE_EXEC |
					      (fst_object__is_go(object) ? FST_SITE_GO_EXEC : 0)) :
			      -ENOMEM;
	if (err != -ENOMEM && object && fst_object__is_loader(object))
		err = add_loader(gates, placer, object);
	return err == -ENOEXEC ? 0 : err;
}

int fst_placer__place_file_gates(struct fst_placer *placer)
{
	const char *usual = FST_ARCH_NATIVE == FST_ARCH_X86_64 ? "/lib64/ld-linux-x86-64.so.2" :
								 "/lib/ld-linux-aarch64.so.1";
	struct fst_resolver *resolver = placer->plan->images->resolver;
	struct fst_gate_sites gates = {};
	struct fst_object *object;
	/* A command that is static, as busybox and go are, may start programs that are not. */
	int err = add_file_gates(&gates, placer, fst_resolver__library(resolver, "libc.so.6"));

	if (!err && !fst_resolver__open(resolver, usual, &object))
		err = add_file_gates(&gates, placer, object);
	for (size_t i = 0; !err && (object = fst_resolver__object(resolver, i)); i++)
		err = add_file_gates(&gates, placer, object);
	err = err ?: fst_gate_sites__place(&gates, placer);
	free(gates.items);
	return err;
}
