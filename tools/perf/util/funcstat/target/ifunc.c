// SPDX-License-Identifier: GPL-2.0
/* Which implementation an IFUNC picks in the target. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/target/target.h"

/* Reads what a running process's loader has put in its GOT. */
struct got_reader {
	int memory_fd;
	struct fst_object *definer;
	uint64_t definer_bias;
	uint64_t bias; /* of the object whose relocations are visited */
};

static struct fst_ifunc_choice *find_choice(struct fst_object *object, uint64_t resolver)
{
	return fst_array__find(choice, object->index->ifuncs, object->index->nr_ifuncs,
			       choice->resolver == resolver);
}

static int add_choice(struct fst_object *object, uint64_t resolver, bool at_start)
{
	struct fst_ifunc_choice choice = { .resolver = resolver, .at_start = at_start };
	struct fst_ifunc_choice *known = find_choice(object, resolver);

	if (known)
		known->at_start |= at_start;
	if (known || !fst_object__is_code(object, resolver))
		return 0;
	return fst_array__add(object->index->ifuncs, object->index->nr_ifuncs, choice);
}

static int add_irelative(struct fst_object *object, const Elf64_Rela *relocation, void *context)
{
	(void)context;
	if (!fst_relocation__is(relocation, IRELATIVE))
		return 0;
	return add_choice(object, relocation->r_addend, true);
}

/* The resolver of the IFUNC that an import is bound to if it is bound into the definer, or 0. */
static uint64_t imported_resolver(const struct got_reader *reader, struct fst_object *importer,
				  size_t index)
{
	struct fst_symbols *exports = fst_object__exports(reader->definer);
	const struct fst_symbol *symbol;
	const char *name, *version;
	size_t cursor = 0;
	Elf64_Sym raw;
	bool is_old;

	name = fst_dynamic__symbol(importer, index, &raw);
	while (name && (symbol = fst_symbols__next_named(exports, name, &cursor))) {
		version = symbol->ifunc ? fst_dynamic__version(importer, index, &is_old) : NULL;
		if (version && symbol->version && !strcmp(version, symbol->version))
			return symbol->address;
		if (symbol->ifunc && !symbol->version)
			return symbol->address;
	}
	return 0;
}

static int read_slot(struct fst_object *object, const Elf64_Rela *relocation, void *context)
{
	const struct got_reader *reader = context;
	struct fst_ifunc_choice *choice = NULL;
	uint64_t value, unbound = 0;

	if (object == reader->definer && fst_relocation__is(relocation, IRELATIVE))
		choice = find_choice(object, relocation->r_addend);
	else if (fst_relocation__is_import(relocation))
		choice = find_choice(
			reader->definer,
			imported_resolver(reader, object, ELF64_R_SYM(relocation->r_info)));
	if (!choice || choice->implementation ||
	    pread(reader->memory_fd, &value, sizeof(value), reader->bias + relocation->r_offset) !=
		    sizeof(value))
		return 0;

	/* A slot that is yet to be bound leads back into the PLT. */
	fst_object__read(object, relocation->r_offset, &unbound, sizeof(unbound));
	if (value != unbound && value != unbound + reader->bias &&
	    fst_object__is_code(reader->definer, value - reader->definer_bias) &&
	    !fst_object__is_plt(reader->definer, value - reader->definer_bias))
		choice->implementation = value - reader->definer_bias;
	return 0;
}

static void read_bindings(const struct fst_program *program, struct fst_object *object)
{
	struct got_reader reader = {};
	char path[32];

	for (size_t i = 0; i < program->nr_mapped; i++) {
		if (program->mapped[i].object == object) {
			reader.definer = object;
			reader.definer_bias = program->mapped[i].bias;
		}
	}
	snprintf(path, sizeof(path), "/proc/%d/mem", program->pid);
	reader.memory_fd = reader.definer ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (reader.memory_fd < 0)
		return;
	for (size_t i = 0; i < program->nr_mapped; i++) {
		reader.bias = program->mapped[i].bias;
		fst_dynamic__visit_relocations(program->mapped[i].object, read_slot, &reader);
	}
	close(reader.memory_fd);
}

/* All of a file's IFUNCs are resolved at once, which also shows the ones that share their code. */
static void load_choices(const struct fst_program *program, struct fst_object *object)
{
	const struct fst_symbols *symbols = fst_object__symbols(object);

	object->index->ifuncs_loaded = true;
	for (size_t i = 0; i < symbols->nr; i++) {
		if (symbols->items[i].ifunc)
			add_choice(object, symbols->items[i].address, false);
	}
	fst_dynamic__visit_relocations(object, add_irelative, NULL);
	if (program->pid)
		read_bindings(program, object);
}

const char *fst_ifunc__resolve(struct fst_target *target, struct fst_object *object,
			       uint64_t resolver, bool may_run, uint64_t *implementation)
{
	struct fst_object_index *index = object->index;
	const struct fst_program *program = fst_target__program_of(target, object);
	const struct fst_ifunc_choice *choice;

	if (!program)
		return "no program of the target loads it";
	if (!index->ifuncs_loaded)
		load_choices(program, object);
	choice = find_choice(object, resolver);
	if (!choice)
		return "its resolver is not known";
	if (!choice->implementation && object->arch != FST_ARCH_NATIVE)
		return "its resolver is for another architecture";
	if (!choice->implementation && !may_run) {
		target->withheld_ifuncs = true;
		return "its resolver was not run";
	}
	if (!choice->implementation && !index->sandbox_tried) {
		index->sandbox_tried = true;
		index->sandbox_failure = fst_ifunc__call_resolvers(program, object);
	}
	*implementation = choice->implementation;
	if (choice->elsewhere)
		return "it picks code outside the file, such as the kernel's vDSO, which takes no probe";
	if (!choice->implementation)
		return index->sandbox_failure ?: "its resolver failed in the sandbox";
	return NULL;
}
