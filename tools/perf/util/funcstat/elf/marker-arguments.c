// SPDX-License-Identifier: GPL-2.0
/* An SDT marker's arguments: each is a size, negative if it is signed, an @ and an operand in assembly. */
#include <ctype.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/signature.h"

#define ARM64_SP 31
#define MAX_OPERAND 64

/* Each of the first eight in its four widths, in DWARF's order. */
static const char *const x86_names[][4] = {
	{ "rax", "eax", "ax", "al" },  { "rdx", "edx", "dx", "dl" },  { "rcx", "ecx", "cx", "cl" },
	{ "rbx", "ebx", "bx", "bl" },  { "rsi", "esi", "si", "sil" }, { "rdi", "edi", "di", "dil" },
	{ "rbp", "ebp", "bp", "bpl" }, { "rsp", "esp", "sp", "spl" },
};

static bool take(const char **at, const char *token)
{
	*at += strspn(*at, " ");
	if (!fst_text__starts(*at, token))
		return false;
	*at += strlen(token);
	return true;
}

static bool take_number(const char **at, int64_t *value)
{
	const char *start = *at + strspn(*at, " #");
	char *end;

	if (!isdigit((unsigned char)start[*start == '-']))
		return false;
	*value = (int64_t)strtoull(start, &end, 0);
	*at = end;
	return true;
}

static int find_register(enum fst_arch arch, const char *name)
{
	char *rest = NULL;
	long number = isdigit((unsigned char)name[1]) ? strtol(name + 1, &rest, 10) : -1;

	if (arch == FST_ARCH_ARM64 && !strcmp(name, "sp"))
		return ARM64_SP;
	if (arch == FST_ARCH_ARM64)
		return rest && !*rest && strchr("xw", *name) && number < ARM64_SP ? (int)number :
										    -1;
	if (*name == 'r' && number >= 8 && number < 16)
		return (int)number;
	for (size_t i = 0; i < FST_ARRAY_SIZE(x86_names); i++) {
		if (fst_array__find_in(known, x86_names[i], !strcmp(*known, name)))
			return (int)i;
	}
	return -1;
}

static bool take_register(enum fst_arch arch, const char **at, uint8_t *number)
{
	char name[8] = "";
	int length = 0, found;

	if ((arch == FST_ARCH_X86_64 && !take(at, "%")) ||
	    sscanf(*at, " %7[a-z0-9]%n", name, &length) != 1)
		return false;
	found = find_register(arch, name);
	if (found < 0)
		return false;
	*at += length;
	*number = found;
	return true;
}

/* $5, %eax, or -16(%rbp,%rax,4) with any but the base left out. */
static enum fst_storage_kind parse_x86(const char **at, struct fst_storage *location)
{
	int64_t scale = 1;

	if (take(at, "$"))
		return take_number(at, &location->value) ? FST_IS_CONSTANT : FST_NOWHERE;
	if (**at == '%')
		return take_register(FST_ARCH_X86_64, at, &location->base) ? FST_IN_REGISTER :
									     FST_NOWHERE;
	take_number(at, &location->value);
	if (!take(at, "(") || !take_register(FST_ARCH_X86_64, at, &location->base))
		return FST_NOWHERE;
	if (take(at, ",")) {
		if (!take_register(FST_ARCH_X86_64, at, &location->index) ||
		    (take(at, ",") && !take_number(at, &scale)))
			return FST_NOWHERE;
		location->scale = scale;
	}
	return take(at, ")") ? FST_IN_MEMORY : FST_NOWHERE;
}

/* 5, x0, xzr, [sp], [sp, 16] or [x0, x1, lsl 3]. */
static enum fst_storage_kind parse_arm64(const char **at, struct fst_storage *location)
{
	int64_t shift = 0;

	if (take_number(at, &location->value) || take(at, "xzr") || take(at, "wzr"))
		return FST_IS_CONSTANT;
	if (!take(at, "["))
		return take_register(FST_ARCH_ARM64, at, &location->base) ? FST_IN_REGISTER :
									    FST_NOWHERE;
	if (!take_register(FST_ARCH_ARM64, at, &location->base))
		return FST_NOWHERE;
	if (take(at, ",") && !take_number(at, &location->value)) {
		if (!take_register(FST_ARCH_ARM64, at, &location->index) ||
		    (take(at, ",") && !(take(at, "lsl") && take_number(at, &shift))))
			return FST_NOWHERE;
		location->scale = 1 << (shift & 3);
	}
	return take(at, "]") ? FST_IN_MEMORY : FST_NOWHERE;
}

static void parse_argument(struct fst_parameter *parameter, enum fst_arch arch, const char *at)
{
	struct fst_storage *location = &parameter->location;
	struct fst_type *type = &parameter->type;
	const char *rest = at;
	int64_t size = sizeof(uint64_t);
	bool is_float = false;

	if (strchr(at, '@') && take_number(&rest, &size)) {
		is_float = *rest == 'f';
		at = strchr(at, '@') + 1;
	}
	type->is_signed = size < 0;
	type->size = size < 0 ? -(uint64_t)size : (uint64_t)size;
	if (type->size && type->size <= sizeof(uint64_t))
		type->class = is_float ? FST_TYPE_FLOAT : FST_TYPE_INTEGER;
	snprintf(type->name, sizeof(type->name), "%c%u",
		 is_float	 ? 'f' :
		 type->is_signed ? 's' :
				   'u',
		 (unsigned int)type->size * 8);
	location->kind = (arch == FST_ARCH_ARM64 ? parse_arm64 : parse_x86)(&at, location);
	if (!location->kind || *at)
		*location = (struct fst_storage){
			.why = "is not in a general register, nor at an address in one"
		};
}

int fst_signature__of_marker(struct fst_signature *signature, enum fst_arch arch, const char *text)
{
	*signature = (struct fst_signature){ .is_known = true };
	for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
		struct fst_parameter *parameter = fst_array__push(signature->items, signature->nr);
		size_t length = strcspn(text, " [");
		char operand[MAX_OPERAND];

		if (!parameter)
			return -ENOMEM;
		if (text[length] == '[') {
			length += strcspn(text + length, "]");
			length += strcspn(text + length, " ");
		}
		snprintf(operand, sizeof(operand), "%.*s", (int)length, text);
		snprintf(parameter->name, sizeof(parameter->name), "arg%zu", signature->nr - 1);
		parse_argument(parameter, arch, operand);
		text += length;
	}
	return 0;
}
