// SPDX-License-Identifier: GPL-2.0
#include <dwarf.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/dwarf-index.h"

/* Bytes of .debug_info that a run reads, or unpacks, before the command starts. */
#define SCAN_BUDGET (4 << 20)
#define UNPACK_BUDGET (2 << 20)
#define MAX_DEPTH 128
#define MAX_REFERENCES 8

/* A function that has code of its own. */
struct outlined {
	struct fst_range range;
	Dwarf_Die die;
};

struct unit {
	Dwarf_Die die;
	uint64_t size;
	bool scanned;
	struct outlined *functions;
	size_t nr_functions;
};

struct unit_range {
	struct fst_range range;
	size_t unit;
};

struct fst_dwarf {
	struct fst_object *object;
	Dwarf *handle;
	struct unit *units;
	size_t nr_units;
	struct unit_range *ranges;
	size_t nr_ranges;
	uint64_t size;
	uint64_t scanned_size;
	struct fst_inlined *inlined;
	size_t nr_inlined;
	size_t nr_sorted;
};

static Elf *find_debug_info(struct fst_object *object, GElf_Shdr *header)
{
	Elf *elf = object->elf;

	if (!fst_elf__section(elf, ".debug_info", header))
		elf = fst_object__debug_file(object);
	return fst_elf__section(elf, ".debug_info", header) ? elf : NULL;
}

bool fst_object__dwarf_is_slow(struct fst_object *object)
{
	GElf_Shdr header;
	GElf_Chdr packed;
	Elf *elf = object->index->dwarf ? NULL : find_debug_info(object, &header);

	return elf && (header.sh_flags & SHF_COMPRESSED) &&
	       gelf_getchdr(fst_elf__section(elf, ".debug_info", &header), &packed) &&
	       packed.ch_size > UNPACK_BUDGET;
}

static void add_unit_ranges(struct fst_dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct unit_range range = { { start, end }, dwarf->nr_units - 1 };

		/* Code that the linker dropped is left at address 0. */
		if (start && fst_object__is_code(dwarf->object, start))
			(void)fst_array__add(dwarf->ranges, dwarf->nr_ranges, range);
	}
}

static void read_units(struct fst_dwarf *dwarf)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;

	for (; !dwarf_nextcu(dwarf->handle, offset, &next, &header_size, NULL, NULL, NULL) &&
	       next > offset;
	     offset = next) {
		struct unit unit = { .size = next - offset };

		if (!dwarf_offdie(dwarf->handle, offset + header_size, &unit.die) ||
		    (dwarf_tag(&unit.die) != DW_TAG_compile_unit &&
		     dwarf_tag(&unit.die) != DW_TAG_skeleton_unit))
			continue;
		if (fst_array__add(dwarf->units, dwarf->nr_units, unit))
			return;
		dwarf->size += unit.size;
		add_unit_ranges(dwarf, &unit.die);
	}
}

struct fst_dwarf *fst_object__dwarf(struct fst_object *object)
{
	struct fst_dwarf *dwarf = object->index->dwarf;
	GElf_Shdr header;
	Elf *elf = dwarf ? NULL : find_debug_info(object, &header);

	if (elf) {
		dwarf = object->index->dwarf = calloc(1, sizeof(*dwarf));
		if (!dwarf)
			return NULL;
		dwarf->object = object;
		dwarf->handle = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
		if (dwarf->handle)
			read_units(dwarf);
	}
	return dwarf && dwarf->nr_units ? dwarf : NULL;
}

void fst_dwarf__delete(struct fst_dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->nr_units; i++)
		free(dwarf->units[i].functions);
	dwarf_end(dwarf->handle);
	free(dwarf->units);
	free(dwarf->ranges);
	free(dwarf->inlined);
	free(dwarf);
}

Dwarf_Die *fst_dwarf__unit(struct fst_dwarf *dwarf, size_t index)
{
	return index < dwarf->nr_units ? &dwarf->units[index].die : NULL;
}

const char *fst_dwarf__string(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

char *fst_dwarf__path(Dwarf_Die *unit, const char *file)
{
	const char *folder = fst_dwarf__string(unit, DW_AT_comp_dir);
	char *path;

	if (!file)
		return NULL;
	if (*file == '/' || !folder)
		return strdup(file);
	while (!strncmp(file, "./", 2))
		file += 2;
	return asprintf(&path, "%s/%s", folder, file) < 0 ? NULL : path;
}

static bool find_origin(Dwarf_Die *die, struct fst_origin *origin)
{
	Dwarf_Attribute attribute;

	origin->die = *die;
	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!dwarf_attr(&origin->die, DW_AT_abstract_origin, &attribute))
			break;
		if (!dwarf_formref_die(&attribute, &origin->die))
			return false;
	}
	origin->name = fst_dwarf__string(&origin->die, DW_AT_linkage_name)		?:
			       fst_dwarf__string(&origin->die, DW_AT_MIPS_linkage_name) ?:
			       fst_dwarf__string(&origin->die, DW_AT_name);
	origin->external = dwarf_hasattr_integrate(&origin->die, DW_AT_external);
	return origin->name;
}

static void add_outlined(struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct outlined function = { { start, end }, *die };

		if (start)
			(void)fst_array__add(unit->functions, unit->nr_functions, function);
	}
}

/* GCC shows a .part that it put back as a call of the function from its own first line, or none. */
static bool is_own_part(Dwarf_Die *die, struct fst_origin *origin, Dwarf_Die *parent)
{
	Dwarf_Attribute attribute;
	struct fst_origin outer;
	Dwarf_Word line = 0;
	int declared = 0;

	if (!parent || !find_origin(parent, &outer) || outer.die.addr != origin->die.addr)
		return false;
	dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &line);
	dwarf_decl_line(&origin->die, &declared);
	return !line || line == (Dwarf_Word)declared;
}

static void add_inlined(struct fst_dwarf *dwarf, Dwarf_Die *die, Dwarf_Die *parent)
{
	struct fst_inlined copy;
	Dwarf_Addr base, end;

	if ((dwarf_lowpc(die, &copy.address) &&
	     dwarf_ranges(die, 0, &base, &copy.address, &end) <= 0) ||
	    !fst_object__is_code(dwarf->object, copy.address) || !find_origin(die, &copy.origin) ||
	    is_own_part(die, &copy.origin, parent))
		return;
	(void)fst_array__add(dwarf->inlined, dwarf->nr_inlined, copy);
}

/* function is the innermost one around scope, or NULL. */
static void scan_scope(struct fst_dwarf *dwarf, struct unit *unit, Dwarf_Die *scope,
		       Dwarf_Die *function, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(scope, &die))
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			if (dwarf_hasattr(&die, DW_AT_declaration))
				break;
			add_outlined(unit, &die);
			scan_scope(dwarf, unit, &die, &die, depth + 1);
			break;
		case DW_TAG_inlined_subroutine:
			add_inlined(dwarf, &die, function);
			scan_scope(dwarf, unit, &die, &die, depth + 1);
			break;
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
			/* Code is inside a type only if that is local, as a lambda's is, or Rust's. */
			if (function || dwarf_srclang(&unit->die) == DW_LANG_Rust)
				scan_scope(dwarf, unit, &die, function, depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
			scan_scope(dwarf, unit, &die, function, depth + 1);
			break;
		}
	} while (!dwarf_siblingof(&die, &die));
}

Dwarf_Die fst_dwarf__root(Dwarf_Die *unit)
{
	Dwarf_Die split = {};
	uint8_t type = 0;

	dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	return type == DW_UT_skeleton && split.addr ? split : *unit;
}

static void scan_unit(struct fst_dwarf *dwarf, struct unit *unit)
{
	Dwarf_Die root;

	if (unit->scanned)
		return;
	unit->scanned = true;
	dwarf->scanned_size += unit->size;
	root = fst_dwarf__root(&unit->die);
	scan_scope(dwarf, unit, &root, NULL, 0);
}

int fst_dwarf__origin_at(struct fst_dwarf *dwarf, uint64_t address, struct fst_origin *origin)
{
	for (size_t i = 0; i < dwarf->nr_ranges; i++) {
		struct unit *unit = &dwarf->units[dwarf->ranges[i].unit];

		if (!fst_range__holds(&dwarf->ranges[i].range, address))
			continue;
		scan_unit(dwarf, unit);
		if (fst_array__find(function, unit->functions, unit->nr_functions,
				    fst_range__holds(&function->range, address) &&
					    find_origin(&function->die, origin)))
			return 0;
	}
	return -ENOENT;
}

int fst_dwarf__scan(struct fst_dwarf *dwarf, bool whole)
{
	for (size_t i = 0; i < dwarf->nr_units && (whole || dwarf->scanned_size < SCAN_BUDGET); i++)
		scan_unit(dwarf, &dwarf->units[i]);
	return 100 * dwarf->scanned_size / dwarf->size;
}

static int compare_inlined(const void *left, const void *right)
{
	const struct fst_inlined *a = left, *b = right;
	int order = a->origin.name == b->origin.name ? 0 : strcmp(a->origin.name, b->origin.name);

	return order ?: fst_compare(a->address, b->address);
}

const struct fst_inlined *fst_dwarf__inlined(struct fst_dwarf *dwarf, const char *name, size_t *nr)
{
	size_t low, high;

	if (dwarf->nr_sorted != dwarf->nr_inlined)
		qsort(dwarf->inlined, dwarf->nr_inlined, sizeof(*dwarf->inlined), compare_inlined);
	*nr = dwarf->nr_sorted = dwarf->nr_inlined;
	if (!name || !*nr)
		return dwarf->inlined;
	low = high =
		fst_array__bisect(copy, dwarf->inlined, *nr, strcmp(copy->origin.name, name) < 0);
	while (high < dwarf->nr_inlined && !strcmp(dwarf->inlined[high].origin.name, name))
		high++;
	*nr = high - low;
	return dwarf->inlined + low;
}
