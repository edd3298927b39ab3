/* SPDX-License-Identifier: GPL-2.0 */
/* What DWARF says of an object's functions: where each comes from, and where it was inlined. */
#ifndef FST_ELF_DWARF_INDEX_H
#define FST_ELF_DWARF_INDEX_H

#include <elfutils/libdw.h>

#include "funcstat/elf/object.h"

/* A function of the source, of which the object may hold many copies. */
struct fst_origin {
	Dwarf_Die die;
	const char *name; /* the mangled one, if DWARF gives it */
	bool external;
};

/* One place where a function was inlined. */
struct fst_inlined {
	struct fst_origin origin;
	Dwarf_Die die;
	const void *die_end; /* the copies inside it have their DIEs before this */
	Dwarf_Die *unit; /* with the line table */
	const void *holder_die; /* several units may describe one function that the linker merged */
	uint64_t holder; /* the entry of the function whose code it is part of */
	uint64_t address;
	uint64_t name_hash;
	uint32_t depth; /* of copies around it */
};

struct fst_dwarf;

/* NULL if the object has no DWARF. */
struct fst_dwarf *fst_object__dwarf(struct fst_object *object);
/* Whether it has DWARF that would take too much of a run's start-up time to unpack. */
bool fst_object__dwarf_is_slow(struct fst_object *object);
void fst_dwarf__delete(struct fst_dwarf *dwarf);

/* The compilation units; NULL past the last. */
Dwarf_Die *fst_dwarf__unit(struct fst_dwarf *dwarf, size_t index);
/* The function whose own code is at this address. */
int fst_dwarf__origin_at(struct fst_dwarf *dwarf, uint64_t address, struct fst_origin *origin);
/* The DIE of the very code that begins there, which has its variables' places. */
int fst_dwarf__function_at(struct fst_dwarf *dwarf, uint64_t entry, Dwarf_Die *die);
/* Reads more units, up to a budget unless `whole`. Returns the percentage read so far. */
int fst_dwarf__scan(struct fst_dwarf *dwarf, bool whole);
/* Of the units read so far, those of -gsplit-dwarf whose file is missing or stale. */
size_t fst_dwarf__nr_missing(const struct fst_dwarf *dwarf);
/* Whether some name in the file's table of strings ends so. Far quicker than a scan. */
bool fst_dwarf__mentions(struct fst_dwarf *dwarf, const char *name);
/* The inlined copies in the units read so far, namesakes together: all of them, or those of one name. */
const struct fst_inlined *fst_dwarf__inlined(struct fst_dwarf *dwarf, const char *name, size_t *nr);

/* The root of a unit's DIEs, which -gsplit-dwarf puts in another file. */
Dwarf_Die fst_dwarf__root(Dwarf_Die *unit);
/* A string attribute, or NULL. */
const char *fst_dwarf__string(Dwarf_Die *die, int name);
/* The file that an attribute gives the number of, or NULL. */
const char *fst_dwarf__file(Dwarf_Die *die, int name);
const char *fst_dwarf__decl_file(Dwarf_Die *die);
/* The path of a unit's file, made absolute. Returns a new string, or NULL. */
char *fst_dwarf__path(Dwarf_Die *unit, const char *file);

#endif
