// SPDX-License-Identifier: GPL-2.0
#include "funcstat/kernel/btf.h"

#include <bpf/btf.h>

#include "funcstat/base/array.h"

#define BTF_NEIGHBOURS 8
#define NEAR_SYMBOLS 128

/* Fills in the names of up to BTF_NEIGHBOURS functions that come before (-1) or after (1) one. */
static size_t list_neighbours(const struct btf *btf, int id, int step, const char **names)
{
	size_t nr = 0;

	for (id += step; nr < BTF_NEIGHBOURS && id > 0 && id < (int)btf__type_cnt(btf);
	     id += step) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_func(type))
			names[nr++] = btf__name_by_offset(btf, type->name_off);
	}
	return nr;
}

static bool is_near(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol, const char *name)
{
	size_t at = symbol - ksyms->items;

	for (size_t i = at > NEAR_SYMBOLS ? at - NEAR_SYMBOLS : 0;
	     i < ksyms->nr && i <= at + NEAR_SYMBOLS; i++) {
		if (i != at && !strcmp(ksyms->items[i].name, name))
			return true;
	}
	return false;
}

/*
 * A trampoline keeps only the arguments that BTF lists, and ruins the rest. pahole before 1.25 gives
 * a function the prototype of its first namesake, inlined ones included: with fentry on read_zero(),
 * Debian's arm64 kernels read nothing from /dev/zero. That pahole goes file by file, so a prototype
 * is the function's own if its neighbours in BTF are neighbours in memory too. Later ones leave out
 * namesakes that differ, and sort by name.
 */
static bool is_own_type(const struct btf *btf, int id, const struct fst_ksyms *ksyms,
			const struct fst_ksym *symbol)
{
	const char *own = btf__name_by_offset(btf, btf__type_by_id(btf, id)->name_off);
	size_t nr_in_order = 0, nr_seen = 0;

	for (int step = -1; step <= 1; step += 2) {
		const char *names[BTF_NEIGHBOURS];
		size_t nr = list_neighbours(btf, id, step, names);

		for (size_t i = 0; i < nr; i++) {
			int order = strcmp(names[i], i ? names[i - 1] : own);

			if (is_near(ksyms, symbol, names[i]))
				return true;
			nr_in_order += step * order > 0;
		}
		nr_seen += nr;
	}
	return nr_in_order == nr_seen;
}

/* BTF has only one of a function's names, and the kernel turns that name into the address. */
int fst_btf__find_function(const struct btf *btf, const struct fst_ksyms *ksyms,
			   const struct fst_ksym *symbol)
{
	size_t nr, namesakes;
	const struct fst_ksym *aliases = fst_ksyms__aliases(ksyms, symbol, &nr);

	for (size_t i = 0; btf && i < nr; i++) {
		int id = btf__find_by_name_kind(btf, aliases[i].name, BTF_KIND_FUNC);

		if (id <= 0)
			continue;
		fst_ksyms__find(ksyms, aliases[i].name, &namesakes);
		if (namesakes == 1)
			return is_own_type(btf, id, ksyms, symbol) ? id : -EPROTOTYPE;
	}
	return -ENOENT;
}

static const struct btf_type *skip_modifiers(const struct btf *btf, __u32 id, bool and_typedefs)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (btf_is_mod(type) || (and_typedefs && btf_is_typedef(type)))
		type = btf__type_by_id(btf, type->type);
	return type;
}

static void name_type(const struct btf *btf, __u32 id, struct fst_type *result)
{
	const struct btf_type *type = skip_modifiers(btf, id, false);
	int nr_stars = 0;

	for (; btf_is_ptr(type); nr_stars++)
		type = skip_modifiers(btf, type->type, false);
	snprintf(result->name, sizeof(result->name), "%s%s%.*s",
		 btf_is_struct(type) ? "struct " : "",
		 btf_is_void(type) ? "void" :
		 type->name_off	   ? btf__name_by_offset(btf, type->name_off) :
				     "(unnamed)",
		 nr_stars + !!nr_stars, " ****");
}

static struct fst_type read_type(const struct btf *btf, __u32 id)
{
	const struct btf_type *type = skip_modifiers(btf, id, true);
	struct fst_type result = { .class = btf_is_void(type) ? FST_TYPE_VOID : FST_TYPE_OTHER };

	name_type(btf, id, &result);
	if (btf_is_ptr(type)) {
		type = skip_modifiers(btf, type->type, true);
		result.size = sizeof(uint64_t);
		result.class = strcmp(btf__name_by_offset(btf, type->name_off), "char") ?
				       FST_TYPE_POINTER :
				       FST_TYPE_STRING;
	} else if ((btf_is_int(type) || btf_is_any_enum(type)) && type->size <= sizeof(uint64_t)) {
		result.class = FST_TYPE_INTEGER;
		result.size = type->size;
		result.is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED :
						      btf_kflag(type);
	}
	return result;
}

/* After a structure, or with one as the result, the registers are not followed. */
static int read_prototype(struct fst_signature *signature, const struct btf *btf, int id)
{
	const struct btf_type *prototype = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);

	signature->is_known = true;
	signature->result = read_type(btf, prototype->type);
	signature->has_more = signature->result.class == FST_TYPE_OTHER;
	for (size_t i = 0; i < btf_vlen(prototype); i++) {
		const struct btf_param *given = &btf_params(prototype)[i];
		struct fst_parameter parameter = { .type = read_type(btf, given->type) };
		int number = fst_arch__argument_register(FST_ARCH_NATIVE, false, i);

		signature->has_more |= !fst_type__is_key(&parameter.type);
		snprintf(parameter.name, sizeof(parameter.name), "%s",
			 btf__name_by_offset(btf, given->name_off));
		if (signature->has_more)
			parameter.location.why =
				"comes with a structure, and BTF does not say where it is";
		else if (number < 0)
			parameter.location.why = "is on the stack, which is not read in the kernel";
		else
			parameter.location =
				(struct fst_storage){ FST_IN_REGISTER, .base = number };
		if (given->type && fst_array__add(signature->items, signature->nr, parameter))
			return -ENOMEM;
	}
	return 0;
}

int fst_signature__of_btf(struct fst_signature *signature, struct btf **vmlinux,
			  const struct fst_ksyms *ksyms, const struct fst_ksym *symbol)
{
	struct btf *module = NULL, *btf;
	int id, err;

	*signature = (struct fst_signature){};
	if (!*vmlinux)
		*vmlinux = btf__load_vmlinux_btf();
	if (*vmlinux && symbol->module)
		module = btf__load_module_btf(symbol->module, *vmlinux);
	btf = symbol->module ? module : *vmlinux;
	id = fst_btf__find_function(btf, ksyms, symbol);
	err = id > 0 ? read_prototype(signature, btf, id) : 0;
	btf__free(module);
	return err;
}
