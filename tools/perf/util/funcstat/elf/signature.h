/* SPDX-License-Identifier: GPL-2.0 */
/* The types of a function's parameters and result, and where the parameters are at its entry. */
#ifndef FST_ELF_SIGNATURE_H
#define FST_ELF_SIGNATURE_H

#include "funcstat/elf/object.h"

#define FST_SIGNATURE_NAME_SIZE 128

enum fst_type_class {
	FST_TYPE_OTHER,
	FST_TYPE_VOID,
	FST_TYPE_FLOAT,
	FST_TYPE_INTEGER,
	FST_TYPE_POINTER,
	FST_TYPE_STRING, /* a pointer to char */
};

struct fst_type {
	enum fst_type_class class;
	uint64_t size;
	bool is_signed;
	char name[FST_SIGNATURE_NAME_SIZE];
};

static inline bool fst_type__is_key(const struct fst_type *type)
{
	return type->class >= FST_TYPE_INTEGER;
}

enum fst_storage_kind {
	FST_NOWHERE,
	FST_IN_REGISTER,
	FST_IS_CONSTANT,
	FST_IN_MEMORY, /* at base + index * scale + value */
};

/* Registers have DWARF's numbers. This one stands for the call's frame address. */
#define FST_DWARF_FRAME 0xff

struct fst_storage {
	enum fst_storage_kind kind;
	uint8_t base;
	uint8_t index;
	uint8_t scale; /* 0 without an index */
	int64_t value;
	const char *why; /* FST_NOWHERE: reads on from the parameter's name */
};

struct fst_parameter {
	char name[FST_SIGNATURE_NAME_SIZE];
	struct fst_type type;
	struct fst_storage location;
};

/* All zeros is that of a function of which nothing is known. */
struct fst_signature {
	bool is_known;
	bool has_more; /* registers beyond its parameters' may hold arguments too */
	struct fst_parameter *items;
	size_t nr;
	struct fst_type result;
};

/* signature.c */

/* A clone's parameters need not be where the calling convention would put them. */
int fst_signature__of_dwarf(struct fst_signature *signature, struct fst_object *object,
			    uint64_t entry, bool is_clone);
void fst_signature__exit(struct fst_signature *signature);
/* "int (int pages, const char *name)". Returns a new string, or NULL. */
char *fst_signature__text(const struct fst_signature *signature);
/* The register of the nth integer argument, or -1. */
int fst_arch__argument_register(enum fst_arch arch, bool is_go, size_t nth);

/* marker-arguments.c */

/* From the text of an SDT note, such as "-4@%eax 8@-16(%rbp)". They are named arg0 and up. */
int fst_signature__of_marker(struct fst_signature *signature, enum fst_arch arch, const char *text);

#endif
