/* SPDX-License-Identifier: GPL-2.0 */
/* What DWARF says of one inlined copy's code. Compilers keep all of it only roughly right. */
#ifndef FST_ELF_INLINED_COPY_H
#define FST_ELF_INLINED_COPY_H

#include <stdio.h>

#include "funcstat/elf/dwarf-index.h"

/* A line and a column, in the order of the source. 0 for code that belongs to no line. */
typedef uint32_t fst_position;

#define FST_COLUMN_BITS 10

static inline uint32_t fst_position__line(fst_position position)
{
	return position >> FST_COLUMN_BITS;
}

struct fst_span {
	struct fst_range range;
	fst_position position;
};

struct fst_spans {
	struct fst_span *items; /* by address */
	size_t nr;
};

struct fst_copy_facts {
	const struct fst_inlined *copy;
	struct fst_spans own; /* all its code */
	struct fst_spans callees; /* the copies directly in it, each at the position of its call */
	struct fst_spans loops; /* blocks of its source, or its callees', that may be whole loops */
	/* GCC marks the address at which a call begins, and copies the mark with the code. */
	uint64_t *marks;
	size_t nr_marks;
	uint64_t entry; /* the one mark that is surely this copy's, or 0 */
	uint32_t line; /* at which the function is declared */
	bool is_gcc;
	bool is_merged; /* LLVM has made it of code that several calls had in common */
};

/* `code` has the holder's ranges. Always needs __exit(). */
int fst_copy_facts__read(struct fst_copy_facts *facts, const struct fst_inlined *copy,
			 const struct fst_range *code, size_t nr_ranges);
void fst_copy_facts__exit(struct fst_copy_facts *facts);

/* Whether the copy's source file is at hand, and has a `while` or a `for` first on this line. */
bool fst_copy_facts__has_loop_at(const struct fst_copy_facts *facts, uint32_t line);
/* The span that holds the address, or NULL. */
const struct fst_span *fst_spans__at(const struct fst_spans *spans, uint64_t address);
/* The file that declares its function, or NULL. */
FILE *fst_inlined__open_source(const struct fst_inlined *copy);
/* By the line table of the copy's unit. */
fst_position fst_inlined__position_at(const struct fst_inlined *copy, uint64_t address);
fst_position fst_inlined__call_position(const struct fst_inlined *copy);
/* Returns the line of the call, or 0. *file may be set to NULL. */
int fst_inlined__call_line(const struct fst_inlined *copy, const char **file);

static inline bool fst_inlined__holds(const struct fst_inlined *outer,
				      const struct fst_inlined *inner)
{
	return inner->die.addr > outer->die.addr && inner->die.addr < outer->die_end;
}

#endif
