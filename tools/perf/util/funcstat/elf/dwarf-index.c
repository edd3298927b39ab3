// SPDX-License-Identifier: GPL-2.0
#include <dwarf.h>
#include <stdio.h>
#include <zlib.h>

#include "funcstat/base/array.h"
#include "funcstat/base/progress.h"
#include "funcstat/elf/dwarf-index.h"

/* Bytes of .debug_info that a run reads, or unpacks, before the command starts. */
#define SCAN_BUDGET (4 << 20)
#define UNPACK_BUDGET (2 << 20)
#define MAX_DEPTH 128
#define MAX_REFERENCES 8
#define NR_KNOWN_ORIGINS 4093
#define PROGRESS_STEP (8 << 20)

/* A function that has code of its own. */
struct outlined {
	struct fst_range range;
	Dwarf_Die die;
};

struct unit {
	Dwarf_Die die;
	uint64_t size;
	bool scanned;
	bool is_rust;
	struct outlined *functions;
	size_t nr_functions;
};

struct unit_range {
	struct fst_range range;
	size_t unit;
};

struct known_origin {
	const void *key; /* the DIE that copies refer to */
	struct fst_origin origin;
	uint64_t name_hash;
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
	size_t nr_missing;
	struct known_origin known[NR_KNOWN_ORIGINS];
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

const char *fst_dwarf__file(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, number, NULL, NULL);
}

/* In elfutils 0.188, dwarf_decl_file() aborts on a unit of -gsplit-dwarf. */
const char *fst_dwarf__decl_file(Dwarf_Die *die)
{
	return fst_dwarf__file(die, DW_AT_decl_file);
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

/* The innermost function around a DIE. */
struct scope {
	Dwarf_Die origin;
	const void *holder_die;
	uint64_t holder; /* 0 if it has no code */
	uint32_t depth;
};

static uint64_t hash_name(const char *name)
{
	size_t length = strlen(name);

	return crc32_z(0, (const void *)name, length) << 32 |
	       adler32_z(1, (const void *)name, length);
}

/* Reading a name takes several lookups, and most functions are inlined many times. */
static const struct known_origin *find_known_origin(struct fst_dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	struct known_origin *known;
	Dwarf_Die next;

	if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &next))
		return NULL;
	known = &dwarf->known[(uintptr_t)next.addr % NR_KNOWN_ORIGINS];
	if (known->key != next.addr) {
		known->key = find_origin(&next, &known->origin) ? next.addr : NULL;
		known->name_hash = known->key ? hash_name(known->origin.name) : 0;
	}
	return known->key ? known : NULL;
}

/* GCC shows a .part that it put back as a call of the function from its own first line, or none. */
static bool is_own_part(struct fst_inlined *copy, const struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line = 0;
	int declared = 0;

	if (scope->origin.addr != copy->origin.die.addr)
		return false;
	dwarf_formudata(dwarf_attr(&copy->die, DW_AT_call_line, &attribute), &line);
	dwarf_decl_line(&copy->origin.die, &declared);
	return !line || line == (Dwarf_Word)declared;
}

/* Compilers list the range with the entry first. Returns 0 unless the DIE has code in the file. */
static uint64_t first_address(struct fst_dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Addr address, base, end;

	if (dwarf_lowpc(die, &address) && dwarf_ranges(die, 0, &base, &address, &end) <= 0 &&
	    dwarf_entrypc(die, &address))
		return 0;
	return fst_object__is_code(dwarf->object, address) ? address : 0;
}

static void *scan_scope(struct fst_dwarf *dwarf, struct unit *unit, Dwarf_Die *parent,
			const struct scope *scope, int depth);

static void *scan_outlined(struct fst_dwarf *dwarf, struct unit *unit, Dwarf_Die *die, int depth)
{
	struct scope scope = { .holder_die = die->addr };
	struct fst_origin origin;

	if (dwarf_hasattr(die, DW_AT_declaration))
		return NULL;
	add_outlined(unit, die);
	scope.holder = first_address(dwarf, die);
	if (scope.holder && find_origin(die, &origin))
		scope.origin = origin.die;
	return scan_scope(dwarf, unit, die, &scope, depth);
}

static void *scan_inlined(struct fst_dwarf *dwarf, struct unit *unit, Dwarf_Die *die,
			  struct scope scope, int depth)
{
	const struct known_origin *known = scope.holder ? find_known_origin(dwarf, die) : NULL;
	struct fst_inlined copy = { .die = *die,
				    .unit = &unit->die,
				    .holder_die = scope.holder_die,
				    .holder = scope.holder,
				    .depth = scope.depth++ };
	size_t index = dwarf->nr_inlined;
	bool is_added = false;
	void *end;

	if (known) {
		copy.origin = known->origin;
		copy.name_hash = known->name_hash;
		copy.address = first_address(dwarf, die);
		is_added = copy.address && !is_own_part(&copy, &scope) &&
			   !fst_array__add(dwarf->inlined, dwarf->nr_inlined, copy);
		scope.origin = copy.origin.die;
	}
	end = scan_scope(dwarf, unit, die, &scope, depth);
	if (is_added)
		dwarf->inlined[index].die_end = end ?: die->addr;
	return end;
}

static void *scan_die(struct fst_dwarf *dwarf, struct unit *unit, Dwarf_Die *die,
		      const struct scope *scope, int depth)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		return scan_outlined(dwarf, unit, die, depth);
	case DW_TAG_inlined_subroutine:
		return scope ? scan_inlined(dwarf, unit, die, *scope, depth) : NULL;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
		/* Code is inside a type only if that is local, as a lambda's is, or Rust's. */
		return scope || unit->is_rust ? scan_scope(dwarf, unit, die, scope, depth) : NULL;
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return scan_scope(dwarf, unit, die, scope, depth);
	default:
		return NULL;
	}
}

/* Returns the null entry that ends the children, or NULL. `scope` is NULL outside functions. */
static void *scan_scope(struct fst_dwarf *dwarf, struct unit *unit, Dwarf_Die *parent,
			const struct scope *scope, int depth)
{
	Dwarf_Die die, next;

	if (depth > MAX_DEPTH || dwarf_child(parent, &die))
		return NULL;
	for (;; die = next) {
		char *end = scan_die(dwarf, unit, &die, scope, depth + 1);

		/* dwarf_siblingof() would read the children again, once for each level above. */
		if (end && dwarf_die_addr_die(dwarf_cu_getdwarf(die.cu), end + 1, &next) &&
		    next.cu == die.cu) {
			if (!end[1])
				return end + 1;
			continue;
		}
		next.addr = NULL;
		if (dwarf_siblingof(&die, &next))
			return next.addr;
	}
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
	dwarf->nr_missing +=
		root.addr == unit->die.addr &&
		(dwarf_hasattr(&root, DW_AT_dwo_name) || dwarf_hasattr(&root, DW_AT_GNU_dwo_name));
	unit->is_rust = dwarf_srclang(&root) == DW_LANG_Rust;
	scan_scope(dwarf, unit, &root, NULL, 0);
}

static const struct outlined *find_function(struct fst_dwarf *dwarf, uint64_t address,
					    struct fst_origin *origin)
{
	const struct outlined *found = NULL;

	for (size_t i = 0; !found && i < dwarf->nr_ranges; i++) {
		struct unit *unit = &dwarf->units[dwarf->ranges[i].unit];

		if (!fst_range__holds(&dwarf->ranges[i].range, address))
			continue;
		scan_unit(dwarf, unit);
		found = fst_array__find(function, unit->functions, unit->nr_functions,
					fst_range__holds(&function->range, address) &&
						find_origin(&function->die, origin));
	}
	return found;
}

int fst_dwarf__origin_at(struct fst_dwarf *dwarf, uint64_t address, struct fst_origin *origin)
{
	return find_function(dwarf, address, origin) ? 0 : -ENOENT;
}

int fst_dwarf__function_at(struct fst_dwarf *dwarf, uint64_t entry, Dwarf_Die *die)
{
	struct fst_origin origin;
	const struct outlined *function = find_function(dwarf, entry, &origin);

	if (!function || function->range.start != entry)
		return -ENOENT;
	*die = function->die;
	return 0;
}

static void show_progress(const struct fst_dwarf *dwarf)
{
	char step[128];

	snprintf(step, sizeof(step), "Reading the DWARF of %.64s, %d%%", dwarf->object->name,
		 (int)(100 * dwarf->scanned_size / dwarf->size));
	fst_progress__show(step);
}

int fst_dwarf__scan(struct fst_dwarf *dwarf, bool whole)
{
	uint64_t shown = dwarf->scanned_size, before = shown;

	for (size_t i = 0; i < dwarf->nr_units && (whole || dwarf->scanned_size < SCAN_BUDGET);
	     i++) {
		scan_unit(dwarf, &dwarf->units[i]);
		if (dwarf->scanned_size >= shown + PROGRESS_STEP) {
			shown = dwarf->scanned_size;
			show_progress(dwarf);
		}
	}
	if (shown != before)
		fst_progress__clear();
	return 100 * dwarf->scanned_size / dwarf->size;
}

size_t fst_dwarf__nr_missing(const struct fst_dwarf *dwarf)
{
	return dwarf->nr_missing;
}

bool fst_dwarf__mentions(struct fst_dwarf *dwarf, const char *name)
{
	Elf_Data *strings = fst_elf__section_data(dwarf_getelf(dwarf->handle), ".debug_str", NULL);

	return strings && memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1);
}

/* There can be millions of copies, which are large, and whose names share long beginnings. */
struct sort_key {
	uint64_t name_hash;
	uint64_t address;
	size_t index;
};

static int compare_keys(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;

	return fst_compare(a->name_hash, b->name_hash) ?: fst_compare(a->address, b->address);
}

static int sort_inlined(struct fst_dwarf *dwarf)
{
	struct fst_inlined *copies = dwarf->inlined;
	struct sort_key *keys = calloc(dwarf->nr_inlined, sizeof(*keys));

	if (!keys)
		return -ENOMEM;
	for (size_t i = 0; i < dwarf->nr_inlined; i++)
		keys[i] = (struct sort_key){ copies[i].name_hash, copies[i].address, i };
	qsort(keys, dwarf->nr_inlined, sizeof(*keys), compare_keys);
	for (size_t i = 0; i < dwarf->nr_inlined; i++) {
		struct fst_inlined first = copies[i];

		for (size_t at = i, from; (from = keys[at].index) != at; at = from) {
			copies[at] = from == i ? first : copies[from];
			keys[at].index = at;
		}
	}
	free(keys);
	dwarf->nr_sorted = dwarf->nr_inlined;
	return 0;
}

const struct fst_inlined *fst_dwarf__inlined(struct fst_dwarf *dwarf, const char *name, size_t *nr)
{
	uint64_t hash = name ? hash_name(name) : 0;
	size_t low, high;

	*nr = dwarf->nr_sorted == dwarf->nr_inlined || !sort_inlined(dwarf) ? dwarf->nr_inlined : 0;
	if (!name || !*nr)
		return dwarf->inlined;
	low = high = fst_array__bisect(copy, dwarf->inlined, *nr, copy->name_hash < hash);
	while (high < dwarf->nr_inlined && dwarf->inlined[high].name_hash == hash)
		high++;
	*nr = high - low;
	return dwarf->inlined + low;
}
