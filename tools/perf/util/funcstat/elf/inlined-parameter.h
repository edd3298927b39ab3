/* SPDX-License-Identifier: GPL-2.0 */
/* A parameter of an inlined copy. DWARF gives the place of the variable, which the copy may change. */
#ifndef FST_ELF_INLINED_PARAMETER_H
#define FST_ELF_INLINED_PARAMETER_H

#include "funcstat/elf/dwarf-index.h"
#include "funcstat/elf/signature.h"

struct fst_inlined_parameter {
	const struct fst_inlined *copy;
	struct fst_object *object;
	struct fst_type type;
	Dwarf_Die die; /* the copy's own; all zeros if it has none */
	bool is_const; /* or a reference, or `this` */
};

/* Of the function and the unit that were last asked about. Starts as all zeros; free `text`. */
struct fst_parameter_cache {
	const void *origin;
	char *text; /* from the line of its name, with comments and strings blanked; or NULL */
	const void *unit;
	uint64_t bit_fields; /* bit n is set if one has n bits */
};

/* inlined-parameter.c */

/* Returns -ENOENT unless just one has the name. Adds all their names to `names`, if that is given. */
int fst_inlined_parameter__find(struct fst_inlined_parameter *parameter, struct fst_object *object,
				const struct fst_inlined *copy, const char *name,
				struct fst_strings *names);
/* Its place before an instruction of the copy's own. A register may have a `value` to be added. */
struct fst_storage fst_inlined_parameter__at(const struct fst_inlined_parameter *parameter,
					     uint64_t address);
/*
 * Its place at GCC's mark, before any statement of the copy has run. `padding` is where the code before
 * the mark ends. With `must_last`, only a place that holds at the instruction too, and so after any label.
 */
struct fst_storage fst_inlined_parameter__at_mark(const struct fst_inlined_parameter *parameter,
						  uint64_t padding, uint64_t mark, bool must_last);
/* Whether its unit has a bit-field that a compiler would keep in an integer of just its size. */
bool fst_inlined_parameter__may_be_bit_field(const struct fst_inlined_parameter *parameter,
					     struct fst_parameter_cache *cache);

/* signature.c */

void fst_type__read(Dwarf_Die *owner, struct fst_type *type);
struct fst_storage fst_storage__of_const_value(Dwarf_Attribute *attribute);
struct fst_storage fst_storage__of_literal(const Dwarf_Op *op);

/* assignments.c */

/* How a copy's code begins. */
struct fst_copy_opening {
	uint32_t line; /* of its first call or branch, or 0 */
	bool (*calls)(const void *data, const char *name); /* with a call instruction */
	const void *data;
};

/* NULL if the parameter surely still has its argument there; else why it may not. */
const char *fst_inlined_parameter__may_change(const struct fst_inlined_parameter *parameter,
					      const char *name,
					      const struct fst_copy_opening *opening,
					      struct fst_parameter_cache *cache);

#endif
