// SPDX-License-Identifier: GPL-2.0
/*
 * Optimised code has lists of locations, which say where a parameter is at the entry. Other code has
 * only the place to which the prologue copies it, so there the calling convention has to say.
 */
#include "funcstat/elf/signature.h"

#include <dwarf.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/inlined-parameter.h"

#define MAX_REFERENCES 8
#define FLOAT_REGISTERS 8
#define LARGEST_IN_REGISTERS 16

#define OPTIMISED_AWAY "is optimised away"

/* How far the calling convention has come. */
struct convention {
	enum fst_arch arch;
	bool is_known;
	size_t integers;
	size_t floats;
	int64_t stack;
};

int fst_arch__argument_register(enum fst_arch arch, bool is_go, size_t nth)
{
	static const uint8_t system_v[] = { 5, 4, 1, 2, 8, 9 },
			     go[] = { 0, 3, 2, 5, 4, 8, 9, 10, 11 };

	if (arch == FST_ARCH_ARM64)
		return nth < (is_go ? 16 : 8) ? (int)nth : -1;
	if (is_go)
		return nth < FST_ARRAY_SIZE(go) ? go[nth] : -1;
	return nth < FST_ARRAY_SIZE(system_v) ? system_v[nth] : -1;
}

static Dwarf_Die *type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

static Dwarf_Word number_of(Dwarf_Die *die, int name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? otherwise :
										      value;
}

static bool has_flag(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag);
	return flag;
}

static void append(char *name, const char *text)
{
	size_t length = strlen(name);

	snprintf(name + length, FST_SIGNATURE_NAME_SIZE - length, "%s", text);
}

static void name_type(Dwarf_Die *type, char *name, int depth)
{
	int tag = type ? dwarf_tag(type) : 0;
	const char *own = type ? fst_dwarf__string(type, DW_AT_name) : "void";
	Dwarf_Die inner, *target = type ? type_of(type, &inner) : NULL;

	if (own || depth == MAX_REFERENCES) {
		append(name, tag == DW_TAG_structure_type ? "struct " : "");
		append(name, own ?: "...");
	} else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
		   tag == DW_TAG_rvalue_reference_type) {
		name_type(target, name, depth + 1);
		append(name, *name && name[strlen(name) - 1] == '*' ? "" : " ");
		append(name, tag == DW_TAG_pointer_type ? "*" : "&");
	} else if (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
		   tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type) {
		if (tag == DW_TAG_const_type &&
		    (!target || dwarf_tag(target) != DW_TAG_pointer_type))
			append(name, "const ");
		name_type(target, name, depth + 1);
	} else {
		append(name, tag == DW_TAG_subroutine_type ? "function" : "(unnamed)");
	}
}

static bool points_to_char(Dwarf_Die *pointer)
{
	Dwarf_Die target;

	return type_of(pointer, &target) && !dwarf_peel_type(&target, &target) &&
	       dwarf_tag(&target) == DW_TAG_base_type &&
	       !strcmp(fst_dwarf__string(&target, DW_AT_name) ?: "", "char");
}

static void classify_number(Dwarf_Die *die, struct fst_type *type)
{
	Dwarf_Word encoding;
	Dwarf_Die under;

	if (dwarf_tag(die) == DW_TAG_enumeration_type && type_of(die, &under) &&
	    !dwarf_peel_type(&under, &under))
		die = &under;
	encoding = number_of(die, DW_AT_encoding, DW_ATE_signed);
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (!type->size || type->size > sizeof(uint64_t))
		return;
	if (encoding == DW_ATE_float)
		type->class = FST_TYPE_FLOAT;
	else if (type->is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_boolean ||
		 encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF)
		type->class = FST_TYPE_INTEGER;
}

void fst_type__read(Dwarf_Die *owner, struct fst_type *type)
{
	Dwarf_Die die, *found = type_of(owner, &die);
	int peeled, tag;

	*type = (struct fst_type){};
	name_type(found, type->name, 0);
	peeled = found ? dwarf_peel_type(&die, &die) : 1;
	if (peeled) {
		type->class = peeled > 0 ? FST_TYPE_VOID : FST_TYPE_OTHER;
		return;
	}
	tag = dwarf_tag(&die);
	type->size = number_of(&die, DW_AT_byte_size, 0);
	if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) {
		classify_number(&die, type);
	} else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
		   tag == DW_TAG_rvalue_reference_type) {
		type->size = sizeof(uint64_t);
		type->class = tag == DW_TAG_pointer_type && points_to_char(&die) ? FST_TYPE_STRING :
										   FST_TYPE_POINTER;
	}
}

static struct fst_storage nowhere(const char *why)
{
	return (struct fst_storage){ .why = why };
}

static struct fst_storage on_stack(int64_t offset)
{
	return (struct fst_storage){ FST_IN_MEMORY, FST_DWARF_FRAME, .value = offset };
}

/* Follows only numbers and pointers. After anything else, the rest are unknown. */
static struct fst_storage next_by_convention(struct convention *convention,
					     const struct fst_type *type)
{
	int number = -1;

	convention->is_known &= type->class >= FST_TYPE_FLOAT;
	if (!convention->is_known)
		return nowhere("is in no place that DWARF or the calling convention makes sure of");
	if (type->class != FST_TYPE_FLOAT)
		number = fst_arch__argument_register(convention->arch, false,
						     convention->integers++);
	else if (convention->floats++ < FLOAT_REGISTERS)
		return nowhere("is in a floating-point register");
	if (number >= 0)
		return (struct fst_storage){ FST_IN_REGISTER, .base = number };
	convention->stack += sizeof(uint64_t);
	return on_stack(convention->stack - (int64_t)sizeof(uint64_t));
}

static bool is_argument_register(enum fst_arch arch, bool is_go, Dwarf_Word number)
{
	for (size_t i = 0; fst_arch__argument_register(arch, is_go, i) >= 0; i++) {
		if ((Dwarf_Word)fst_arch__argument_register(arch, is_go, i) == number)
			return true;
	}
	return false;
}

static bool is_based_on_frame_address(Dwarf_Die *function, uint64_t entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t nr;

	return dwarf_getlocation_addr(dwarf_attr(function, DW_AT_frame_base, &attribute), entry,
				      &ops, &nr, 1) == 1 &&
	       nr == 1 && ops->atom == DW_OP_call_frame_cfa;
}

struct fst_storage fst_storage__of_literal(const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return (struct fst_storage){ FST_IS_CONSTANT, .value = op->atom - DW_OP_lit0 };
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return (struct fst_storage){ FST_IS_CONSTANT, .value = (int64_t)op->number };
	return nowhere(OPTIMISED_AWAY);
}

/* DW_FORM_data1 and its kin have no sign: compilers give a negative number as DW_FORM_sdata. */
struct fst_storage fst_storage__of_const_value(Dwarf_Attribute *attribute)
{
	Dwarf_Sword value;
	Dwarf_Word number;

	if (dwarf_whatform(attribute) != DW_FORM_sdata && !dwarf_formudata(attribute, &number))
		return (struct fst_storage){ FST_IS_CONSTANT, .value = (int64_t)number };
	return dwarf_formsdata(attribute, &value) ?
		       nowhere(OPTIMISED_AWAY) :
		       (struct fst_storage){ FST_IS_CONSTANT, .value = value };
}

/* Takes only what can be true before the prologue. `why` is NULL if the convention may be asked. */
static struct fst_storage locate(struct fst_object *object, Dwarf_Die *function,
				 Dwarf_Die *parameter, uint64_t entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Op *ops;
	size_t nr;

	if (dwarf_attr(parameter, DW_AT_const_value, &attribute))
		return fst_storage__of_const_value(&attribute);
	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return nowhere(OPTIMISED_AWAY);
	if (dwarf_getlocation_addr(&attribute, entry, &ops, &nr, 1) != 1 || !nr)
		return nowhere(has_flag(function, DW_AT_external) ? NULL : OPTIMISED_AWAY);
	if (nr == 2 && ops[1].atom == DW_OP_stack_value)
		return fst_storage__of_literal(ops);
	number = ops->atom == DW_OP_regx ? ops->number : (Dwarf_Word)ops->atom - DW_OP_reg0;
	if (nr == 1 && is_argument_register(object->arch, fst_object__is_go(object), number))
		return (struct fst_storage){ FST_IN_REGISTER, .base = number };
	/* Go's prologue spills registers to its caller's frame. */
	if (nr == 1 && ops->atom == DW_OP_fbreg && (int64_t)ops->number >= 0 &&
	    !fst_object__is_go(object) && is_based_on_frame_address(function, entry))
		return on_stack((int64_t)ops->number);
	return nowhere(NULL);
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
	Dwarf_Attribute attribute;

	for (int i = 0; i < MAX_REFERENCES && dwarf_attr(&die, DW_AT_abstract_origin, &attribute);
	     i++)
		dwarf_formref_die(&attribute, &die);
	return die;
}

#define for_each_child(child, parent)                           \
	for (int end__ = dwarf_child(parent, &(child)); !end__; \
	     end__ = dwarf_siblingof(&(child), &(child)))

/* A function's code has DIEs of its own for the parameters, in any order, if it is also inlined. */
static bool find_concrete(Dwarf_Die *function, const Dwarf_Die *declared, Dwarf_Die *concrete)
{
	for_each_child(*concrete, function) {
		if (dwarf_tag(concrete) == DW_TAG_formal_parameter &&
		    origin_of(*concrete).addr == declared->addr)
			return true;
	}
	return false;
}

static struct convention begin_convention(struct fst_object *object, Dwarf_Die *function,
					  int language, const struct fst_type *result)
{
	struct convention convention = { object->arch,
					 .is_known = language != DW_LANG_Go &&
						     number_of(function, DW_AT_calling_convention,
							       DW_CC_normal) == DW_CC_normal };
	bool is_c = language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
		    language == DW_LANG_C11;

	/* On x86-64, the address of a result in memory takes the first register. */
	if (object->arch == FST_ARCH_X86_64 && result->class == FST_TYPE_OTHER)
		convention.is_known &= is_c && result->size && result->size <= LARGEST_IN_REGISTERS;
	return convention;
}

static int add_parameter(struct fst_signature *signature, struct fst_object *object,
			 Dwarf_Die *function, Dwarf_Die *declared, uint64_t entry,
			 struct convention *convention)
{
	Dwarf_Die concrete;
	bool is_there = find_concrete(function, declared, &concrete);
	struct fst_parameter *parameter;
	struct fst_storage usual;

	/* A constructor's copies each have only some of its hidden parameters. */
	if (!is_there && has_flag(declared, DW_AT_artificial))
		return 0;
	parameter = fst_array__push(signature->items, signature->nr);
	if (!parameter)
		return -ENOMEM;
	append(parameter->name, fst_dwarf__string(declared, DW_AT_name) ?: "");
	fst_type__read(declared, &parameter->type);
	usual = next_by_convention(convention, &parameter->type);
	parameter->location =
		is_there ? locate(object, function, &concrete, entry) : nowhere(OPTIMISED_AWAY);
	if (!parameter->location.kind && !parameter->location.why)
		parameter->location = usual;
	return 0;
}

int fst_signature__of_dwarf(struct fst_signature *signature, struct fst_object *object,
			    uint64_t entry, bool is_clone)
{
	struct fst_dwarf *dwarf = fst_object__dwarf(object);
	Dwarf_Die function, origin, unit, child;
	struct convention convention;
	int language, err = 0;

	*signature = (struct fst_signature){};
	if (!dwarf || fst_dwarf__function_at(dwarf, entry, &function))
		return 0;
	origin = origin_of(function);
	language = dwarf_diecu(&function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	fst_type__read(&origin, &signature->result);
	convention = begin_convention(object, &function, language, &signature->result);
	convention.is_known &= !is_clone;
	for_each_child(child, &origin) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_unspecified_parameters ||
		    tag == DW_TAG_GNU_formal_parameter_pack) {
			signature->has_more = true;
			convention.is_known = false;
		} else if (tag != DW_TAG_formal_parameter) {
			continue;
		} else if (!has_flag(&child, DW_AT_variable_parameter)) {
			err = err   ?:
				      add_parameter(signature, object, &function, &child, entry,
						    &convention);
		} else if (signature->result.class == FST_TYPE_VOID) {
			/* Go's results. The first is in the usual register. */
			fst_type__read(&child, &signature->result);
		}
	}
	/* With -g1 or from an assembler, every function looks like void f(). */
	signature->is_known = language != DW_LANG_Mips_Assembler &&
			      (signature->nr || signature->result.class != FST_TYPE_VOID ||
			       has_flag(&origin, DW_AT_prototyped));
	return err;
}

void fst_signature__exit(struct fst_signature *signature)
{
	free(signature->items);
	*signature = (struct fst_signature){};
}

char *fst_signature__text(const struct fst_signature *signature)
{
	fst_auto_strings parts = {};
	fst_auto_text *list = NULL;
	char *text = NULL;

	fst_array__for_each(parameter, signature->items, signature->nr) {
		const char *type = parameter->type.name;
		bool is_joined =
			!*parameter->name || (*type && strchr("*&", type[strlen(type) - 1]));
		bool is_gone = fst_type__is_key(&parameter->type) && !parameter->location.kind;
		char *part = NULL;

		fst_text__set(&part, "%s%s%s%s", type, is_joined ? "" : " ", parameter->name,
			      is_gone ? " [cannot be read]" : "");
		if (fst_strings__append(&parts, part))
			return NULL;
	}
	list = fst_strings__join(&parts, ", ");
	if (list)
		fst_text__set(&text, "%s (%s)", signature->result.name, list);
	return text;
}
