// SPDX-License-Identifier: GPL-2.0
/* What the name of a KEY stands for in a function or at a marker: its type, and its place. */
#include "funcstat/base/array.h"
#include "funcstat/kernel/btf.h"
#include "funcstat/names/name.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/refusal.h"

#define NR_ARGUMENT_KEYS 6
#define ARM64_LINK_REGISTER 30
/* Above these bytes, arm64's return addresses may hold a signature. */
#define ARM64_ADDRESS_SIZE 6

static bool is_clone(const struct fst_function *function, size_t body)
{
	const char *symbol = function->bodies[body].symbol;

	return symbol &&
	       fst_name__parse(symbol, function->object && fst_object__is_go(function->object))
		       .is_clone;
}

int fst_signature__of_body(struct fst_signature *signature, const struct fst_function *function,
			   size_t body, struct btf **vmlinux)
{
	const struct fst_kernel_function *kernel = fst_kernel_function__of(function);

	if (function->object)
		return fst_signature__of_dwarf(signature, function->object,
					       function->bodies[body].range.start,
					       is_clone(function, body));
	*signature = (struct fst_signature){};
	if (is_clone(function, body))
		return 0;
	return fst_signature__of_btf(signature, vmlinux, kernel->ksyms, kernel->symbols[body]);
}

static bool is_in_kernel(const struct fst_key_sources *sources)
{
	return sources->function && !sources->function->object;
}

/* The register that argN names in a function, or -1 for any other KEY. */
static int register_named(const struct fst_key_sources *sources, const char *name)
{
	const struct fst_function *function = sources->function;

	if (!function || strlen(name) != strlen("arg0") || !fst_text__starts(name, "arg") ||
	    name[3] < '0' || name[3] >= '0' + NR_ARGUMENT_KEYS)
		return -1;
	return fst_arch__argument_register(sources->arch,
					   function->object && fst_object__is_go(function->object),
					   name[3] - '0');
}

static const struct fst_parameter *find_parameter(const struct fst_signature *signature,
						  const char *name)
{
	return fst_array__find(it, signature->items, signature->nr, !strcmp(it->name, name));
}

static const struct fst_signature *first_known(const struct fst_key_sources *sources)
{
	return fst_array__find(it, sources->signatures, sources->nr, it->is_known);
}

static int warn_of_clones(const struct fst_key_sources *sources, const char *name)
{
	const struct fst_function *function = sources->function;

	for (size_t i = 0; i < function->nr_bodies; i++) {
		if (is_clone(function, i))
			return fst_strings__add(
				sources->warnings,
				"%s is read from its register, and in the clone %s the compiler may have put something else there; %s",
				name, function->bodies[i].symbol,
				strcmp(name, "retval") ?
					"a parameter's name is followed into clones" :
					"it does so if no caller uses the value");
	}
	return 0;
}

static int type_of_register(const struct fst_key_sources *sources, const char *name, int number,
			    struct fst_type *type)
{
	const struct fst_signature *signature = first_known(sources);
	const struct fst_parameter *parameter = NULL;

	if (signature)
		parameter = fst_array__find(it, signature->items, signature->nr,
					    it->location.kind == FST_IN_REGISTER &&
						    it->location.base == number &&
						    fst_type__is_key(&it->type));
	/* fentry keeps no other register. */
	if (signature && !parameter && !signature->has_more && is_in_kernel(sources))
		return fst_refuse(sources->refusal, "it has no %s", name);
	if (parameter)
		*type = parameter->type;
	if (type->class == FST_TYPE_STRING)
		type->class = FST_TYPE_POINTER;
	return warn_of_clones(sources, name);
}

static int type_of_result(const struct fst_key_sources *sources, struct fst_type *type)
{
	const struct fst_signature *signature = first_known(sources);

	if (signature && signature->result.class == FST_TYPE_VOID)
		return fst_refuse(sources->refusal, "it returns nothing, so it has no retval");
	if (signature && !fst_type__is_key(&signature->result))
		return fst_refuse(sources->refusal,
				  "its retval is a %s, and only integers and pointers can be read",
				  signature->result.name);
	if (signature)
		*type = signature->result;
	if (type->class == FST_TYPE_STRING)
		type->class = FST_TYPE_POINTER;
	return warn_of_clones(sources, "retval");
}

static int refuse_name(const struct fst_key_sources *sources, const char *name)
{
	const struct fst_signature *signature = first_known(sources);
	fst_auto_strings names = {};
	fst_auto_text *list = NULL;

	if (!signature)
		return fst_refuse(
			sources->refusal,
			"it has no %s to say what '%s' is; use arg0 to arg5, retval or caller%s",
			is_in_kernel(sources) ? "BTF of its own" : "DWARF", name,
			is_in_kernel(sources) ? "" : ", or build it with -g");
	fst_array__for_each(parameter, signature->items, signature->nr) {
		if (*parameter->name)
			fst_strings__add(&names, "%s", parameter->name);
	}
	if (sources->function)
		fst_strings__add(&names, "arg0 to arg5, retval, caller");
	list = fst_strings__join(&names, ", ");
	return fst_refuse(sources->refusal, "it has no '%s'; its keys are: %s", name,
			  names.nr && list ? list : "none");
}

static int type_of_parameter(const struct fst_key_sources *sources, const char *name,
			     struct fst_type *type)
{
	const struct fst_parameter *found = NULL;

	fst_array__for_each(signature, sources->signatures, sources->nr) {
		if (!found || !found->location.kind)
			found = find_parameter(signature, name) ?: found;
	}
	if (!found)
		return refuse_name(sources, name);
	if (!fst_type__is_key(&found->type))
		return fst_refuse(sources->refusal,
				  "its %s is a %s, and only integers and pointers can be read",
				  name, found->type.name);
	if (!found->location.kind)
		return fst_refuse(
			sources->refusal, "its %s %s%s", name, found->location.why,
			sources->function ? "; arg0 to arg5 read the registers as they are" : "");
	*type = found->type;
	return 0;
}

/* One program gives the types for all, so the copies and the function's own code must agree. */
static int type_in_copies(const struct fst_key_sources *sources, const char *name,
			  struct fst_type *type)
{
	int err = sources->nr ? type_of_parameter(sources, name, type) : 0;

	for (size_t i = 0; !err && i < sources->copies->nr; i++) {
		const struct fst_copy *copy = &sources->copies->items[i];
		struct fst_inlined_parameter found;
		fst_auto_strings names = {};
		fst_auto_text *list = NULL;

		if (copy->verdict == FST_COPY_LEFT_OUT)
			continue;
		if (fst_inlined_parameter__find(&found, sources->function->object, copy->inlined,
						name, &names)) {
			fst_strings__add(&names, "caller");
			list = fst_strings__join(&names, ", ");
			return fst_refuse(sources->refusal,
					  "its copy in %s has no '%s'; its keys are: %s",
					  copy->place, name, list ?: "caller");
		}
		if (!fst_type__is_key(&found.type))
			return fst_refuse(
				sources->refusal,
				"its %s is a %s, and only integers and pointers can be read", name,
				found.type.name);
		if (type->class &&
		    (type->class != found.type.class || type->size != found.type.size ||
		     type->is_signed != found.type.is_signed))
			return fst_refuse(sources->refusal,
					  "its %s is a %s in the copy in %s, and a %s elsewhere",
					  name, found.type.name, copy->place, type->name);
		*type = found.type;
	}
	return err;
}

int fst_key_sources__type(const struct fst_key_sources *sources, const char *name,
			  struct fst_type *type)
{
	const struct fst_function *function = sources->function;
	int number = register_named(sources, name);

	*type = (struct fst_type){};
	if (function && !strcmp(name, "caller")) {
		type->class = FST_TYPE_POINTER;
		type->size = sources->arch == FST_ARCH_ARM64 && function->object ?
				     ARM64_ADDRESS_SIZE :
				     sizeof(uint64_t);
		return 0;
	}
	if (sources->copies && (number >= 0 || !strcmp(name, "retval")))
		return fst_refuse(
			sources->refusal,
			"its inlined copies follow no calling convention, so they have no %s; use a parameter's name, or caller",
			name);
	if (sources->copies)
		return type_in_copies(sources, name, type);
	if (function && !strcmp(name, "retval"))
		return type_of_result(sources, type);
	return number >= 0 ? type_of_register(sources, name, number, type) :
			     type_of_parameter(sources, name, type);
}

/* From DWARF's number to the place in struct pt_regs. */
static uint8_t place_of(enum fst_arch arch, uint8_t number)
{
	static const uint8_t x86[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };

	if (number == FST_DWARF_FRAME)
		return FST_FRAME_REGISTER;
	return arch == FST_ARCH_X86_64 ? x86[number % FST_ARRAY_SIZE(x86)] : number;
}

struct fst_operand fst_operand__at(enum fst_arch arch, struct fst_storage location, uint64_t size)
{
	if (location.kind == FST_IS_CONSTANT)
		return (struct fst_operand){ location.value, .kind = FST_OPERAND_CONSTANT };
	if (location.kind == FST_IN_REGISTER)
		return (struct fst_operand){ location.value,
					     .base = place_of(arch, location.base) };
	return (struct fst_operand){ location.value,
				     FST_OPERAND_MEMORY,
				     place_of(arch, location.base),
				     place_of(arch, location.index),
				     location.scale,
				     size };
}

static struct fst_operand return_address(const struct fst_key_sources *sources)
{
	if (is_in_kernel(sources))
		return (struct fst_operand){ .kind = FST_OPERAND_RETURN_IP };
	if (sources->arch == FST_ARCH_ARM64)
		return (struct fst_operand){ .base = ARM64_LINK_REGISTER };
	return (struct fst_operand){ -(int64_t)sizeof(uint64_t), FST_OPERAND_MEMORY,
				     FST_FRAME_REGISTER, .size = sizeof(uint64_t) };
}

int fst_key_sources__operand(const struct fst_key_sources *sources, size_t nth, const char *name,
			     struct fst_operand *operand)
{
	const struct fst_parameter *parameter = find_parameter(&sources->signatures[nth], name);
	const struct fst_function *function = sources->function;
	int number = register_named(sources, name);

	if (function && !strcmp(name, "caller"))
		*operand = return_address(sources);
	else if (function && !strcmp(name, "retval"))
		*operand = (struct fst_operand){ .kind = FST_OPERAND_RESULT };
	else if (number >= 0)
		*operand = (struct fst_operand){ .base = place_of(sources->arch, number) };
	else if (parameter && parameter->location.kind && fst_type__is_key(&parameter->type))
		*operand =
			fst_operand__at(sources->arch, parameter->location, parameter->type.size);
	else
		*operand = (struct fst_operand){ .kind = FST_OPERAND_UNKNOWN };
	if (operand->kind != FST_OPERAND_UNKNOWN)
		return 0;
	return fst_strings__add(
		sources->warnings, "%s cannot be read in %s, where its key is (unreadable)", name,
		function ? function->bodies[nth].symbol ?: "a clone" : "some copies of the marker");
}
