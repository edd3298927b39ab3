// SPDX-License-Identifier: GPL-2.0
#include "funcstat/elf/inlined-parameter.h"

#include <dwarf.h>
#include <gelf.h>

#include "funcstat/base/array.h"

#define MAX_QUALIFIERS 8
#define MAX_DEPTH 32

static const struct fst_storage nowhere = { .why = "DWARF gives it no place there" };
static const struct fst_storage computed = {
	.why = "DWARF gives only a formula, a global or a vector register for it there"
};

static Dwarf_Die *follow(Dwarf_Die *die, int name, Dwarf_Die *result)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), result);
}

static bool is_const(Dwarf_Die die)
{
	if (dwarf_hasattr_integrate(&die, DW_AT_artificial))
		return true;
	for (int i = 0; i < MAX_QUALIFIERS && follow(&die, DW_AT_type, &die); i++) {
		int tag = dwarf_tag(&die);

		if (tag != DW_TAG_typedef && tag != DW_TAG_restrict_type)
			return tag == DW_TAG_const_type || tag == DW_TAG_reference_type ||
			       tag == DW_TAG_rvalue_reference_type;
	}
	return false;
}

/* Returns how many have the name. */
static int find_child(Dwarf_Die *parent, const char *name, Dwarf_Die *found,
		      struct fst_strings *names)
{
	Dwarf_Die die;
	int nr = 0;

	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		const char *own = dwarf_diename(&die);

		if (!own || dwarf_tag(&die) != DW_TAG_formal_parameter)
			continue;
		if (names)
			fst_strings__add(names, "%s", own);
		if (!strcmp(own, name) && !nr++)
			*found = die;
	}
	return nr;
}

int fst_inlined_parameter__find(struct fst_inlined_parameter *parameter, struct fst_object *object,
				const struct fst_inlined *copy, const char *name,
				struct fst_strings *names)
{
	Dwarf_Die die = copy->die, origin, declared;

	*parameter = (struct fst_inlined_parameter){ copy, .object = object };
	if (!follow(&die, DW_AT_abstract_origin, &origin) ||
	    find_child(&origin, name, &declared, names) != 1)
		return -ENOENT;
	fst_type__read(&declared, &parameter->type);
	parameter->is_const = is_const(declared);
	if (find_child(&die, name, &parameter->die, NULL) != 1)
		parameter->die = (Dwarf_Die){};
	return 0;
}

static struct fst_storage in_register(const struct fst_inlined_parameter *parameter,
				      Dwarf_Word number, Dwarf_Word addend)
{
	if (number >= (parameter->object->arch == FST_ARCH_X86_64 ? 16 : 32))
		return computed;
	return (struct fst_storage){ FST_IN_REGISTER, number, .value = (int64_t)addend };
}

static bool names_register(const Dwarf_Op *op)
{
	return op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31;
}

static struct fst_storage from_frame_base(const struct fst_inlined_parameter *parameter,
					  uint64_t address, Dwarf_Word offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Die holder;
	Dwarf_Op *ops;
	size_t nr;

	if (fst_dwarf__function_at(fst_object__dwarf(parameter->object), parameter->copy->holder,
				   &holder) ||
	    dwarf_getlocation_addr(dwarf_attr(&holder, DW_AT_frame_base, &attribute), address, &ops,
				   &nr, 1) != 1 ||
	    nr != 1)
		return computed;
	if (ops->atom == DW_OP_call_frame_cfa)
		return (struct fst_storage){ FST_IN_REGISTER, FST_DWARF_FRAME,
					     .value = (int64_t)offset };
	return names_register(ops) ? in_register(parameter, ops->atom - DW_OP_reg0, offset) :
				     computed;
}

static struct fst_storage evaluate(const struct fst_inlined_parameter *parameter, uint64_t address,
				   const Dwarf_Op *ops, size_t nr)
{
	bool is_value = nr > 1 && ops[nr - 1].atom == DW_OP_stack_value;
	struct fst_storage place;

	if (!nr)
		return nowhere;
	if (nr == 1 && names_register(ops))
		return in_register(parameter, ops->atom - DW_OP_reg0, 0);
	if (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31)
		place = in_register(parameter, ops->atom - DW_OP_breg0, ops->number);
	else if (ops->atom == DW_OP_fbreg)
		place = from_frame_base(parameter, address, ops->number);
	else
		place = fst_storage__of_literal(ops);
	if (place.kind && is_value && nr == 2)
		return place;
	if (place.kind != FST_IN_REGISTER ||
	    (nr != 1 && !(is_value && nr == 3 && ops[1].atom == DW_OP_deref)))
		return computed;
	place.kind = FST_IN_MEMORY;
	return place;
}

struct fst_storage fst_inlined_parameter__at(const struct fst_inlined_parameter *parameter,
					     uint64_t address)
{
	Dwarf_Die die = parameter->die;
	Dwarf_Attribute attribute;
	struct fst_storage place;
	Dwarf_Block block;
	Dwarf_Op *ops;
	size_t nr;

	if (!die.addr)
		return nowhere;
	if (dwarf_attr(&die, DW_AT_const_value, &attribute)) {
		place = fst_storage__of_const_value(&attribute);
		return place.kind ? place : computed;
	}
	if (dwarf_getlocation_addr(dwarf_attr(&die, DW_AT_location, &attribute), address, &ops, &nr,
				   1) != 1)
		return nowhere;
	place = evaluate(parameter, address, ops, nr);
	/* Without a list, that is the variable's home, from before anything is put there. */
	if (place.kind == FST_IN_MEMORY && !dwarf_formblock(&attribute, &block))
		return (struct fst_storage){
			.why = "DWARF does not say when the argument is stored in its variable"
		};
	return place;
}

/* What is left of a list of views, which has two numbers for each entry of a location list. */
struct views {
	const uint8_t *at, *end;
};

/* libdw does not read them. It has uncompressed the section, though. */
static struct views find_views(Dwarf_Die *die)
{
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(die->cu));
	Dwarf_Attribute attribute;
	Dwarf_Half version;
	Dwarf_Word offset;
	size_t names;

	if (dwarf_formudata(dwarf_attr(die, DW_AT_GNU_locviews, &attribute), &offset) ||
	    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    elf_getshdrstrndx(elf, &names))
		return (struct views){};
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *wanted = version < 5 ? ".debug_loc" : ".debug_loclists", *name;
		GElf_Shdr header;
		Elf_Data *data;

		name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) :
							NULL;
		if (!name || strcmp(name, wanted) != 0 || (header.sh_flags & SHF_COMPRESSED))
			continue;
		data = elf_getdata(section, NULL);
		if (data && data->d_buf && offset < data->d_size)
			return (struct views){ (uint8_t *)data->d_buf + offset,
					       (uint8_t *)data->d_buf + data->d_size };
	}
	return (struct views){};
}

static bool next_view(struct views *views, uint64_t *view)
{
	*view = 0;
	for (int shift = 0; shift < 64 && views->at != views->end; shift += 7) {
		*view |= (uint64_t)(*views->at & 0x7f) << shift;
		if (!(*views->at++ & 0x80))
			return true;
	}
	return false;
}

/* Statements that left no code share an address, and views number them. */
struct fst_storage fst_inlined_parameter__at_mark(const struct fst_inlined_parameter *parameter,
						  uint64_t padding, uint64_t mark, bool must_last)
{
	Dwarf_Die die = parameter->die, copy = parameter->copy->die;
	struct views views = die.addr ? find_views(&die) : (struct views){};
	Dwarf_Addr base, start, end;
	Dwarf_Attribute attribute;
	uint64_t first, last;
	Dwarf_Word view;
	Dwarf_Op *ops;
	size_t nr;

	if (!views.at ||
	    dwarf_formudata(dwarf_attr(&copy, DW_AT_GNU_entry_view, &attribute), &view) ||
	    !dwarf_attr(&die, DW_AT_location, &attribute))
		return nowhere;
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &nr)) > 0 &&
	     next_view(&views, &first) && next_view(&views, &last);) {
		/* What begins after alignment gets the address before it, and the view after it. */
		if ((start < padding || (start <= mark && first <= view)) &&
		    (mark < end || (mark == end && view < last && !must_last)))
			return evaluate(parameter, mark, ops, nr);
	}
	return nowhere;
}

/* The C library's own, as in FILE, are nobody's arguments. */
static uint64_t find_bit_fields(Dwarf_Die *scope, int depth)
{
	uint64_t sizes = 0;
	Dwarf_Die die;

	for (int end = depth > MAX_DEPTH || dwarf_child(scope, &die); !end;
	     end = dwarf_siblingof(&die, &die)) {
		int size = dwarf_tag(&die) == DW_TAG_member ? dwarf_bitsize(&die) : 0;

		if (size > 0 && size < 64 && *(dwarf_diename(&die) ?: "_") != '_')
			sizes |= 1ULL << size;
		sizes |= find_bit_fields(&die, depth + 1);
	}
	return sizes;
}

bool fst_inlined_parameter__may_be_bit_field(const struct fst_inlined_parameter *parameter,
					     struct fst_parameter_cache *cache)
{
	Dwarf_Die origin = parameter->copy->origin.die, unit;
	uint64_t half = parameter->type.size * 4;

	/* Under LTO, the copy's own unit has no types. */
	if (parameter->type.class != FST_TYPE_INTEGER || !dwarf_diecu(&origin, &unit, NULL, NULL))
		return false;
	if (cache->unit != unit.addr) {
		cache->unit = unit.addr;
		cache->bit_fields = find_bit_fields(&unit, 0);
	}
	return cache->bit_fields >> (half + 1) & ((1ULL << (half - 1)) - 1);
}
