/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's symbol table, and which of its functions the kernel lets anyone probe. */
#ifndef FST_KERNEL_SYMBOLS_H
#define FST_KERNEL_SYMBOLS_H

#include <search.h>

#include "funcstat/elf/object.h"

#ifdef __aarch64__
#define FST_SYSCALL_PREFIX "__arm64_"
#else
#define FST_SYSCALL_PREFIX "__x64_"
#endif

struct fst_ksym {
	uint64_t address; /* 0 if the kernel hides addresses */
	const char *name;
	const char *module; /* or NULL */
	struct fst_function *owner; /* kept on the first of the symbols that share an address */
	bool is_code;
	bool is_repeated; /* another function has this name; known once it has been matched */
};

struct fst_ksyms {
	const char *root; /* "" for the running kernel */
	struct fst_ksym *items; /* by address */
	size_t nr;
	char *text;
	bool addresses_hidden;
	struct fst_range boot_code;

	/* These lists are slow to read, so they wait until a glob or a refusal needs them. */
	bool lists_read;
	char *traceable_text; /* NULL without ftrace */
	struct hsearch_data traceable_names;
	uint64_t *traceable_addresses; /* sorted; Linux 6.5 and later list them */
	size_t nr_traceable_addresses;
	struct fst_range *blacklist;
	size_t nr_blacklist;
};

int fst_ksyms__read(struct fst_ksyms *ksyms);
void fst_ksyms__exit(struct fst_ksyms *ksyms);
/* Reads a file of /proc or /sys whole. */
int fst_ksyms__read_file(const struct fst_ksyms *ksyms, const char *path, char **text);

/* The first symbol of that name, or NULL. *count, unless NULL, is how many have it. */
struct fst_ksym *fst_ksyms__find(const struct fst_ksyms *ksyms, const char *name, size_t *count);
/* The first of the symbols at a symbol's address, and in *nr how many they are. */
struct fst_ksym *fst_ksyms__aliases(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol,
				    size_t *nr);
uint64_t fst_ksyms__end(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol);

/* Why a function must not be probed, as a clause about "it", or NULL. */
const char *fst_ksyms__why_unsafe(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol);
/* Why the kernel would refuse to probe it, or NULL. The first call is slow. */
const char *fst_ksyms__why_refused(struct fst_ksyms *ksyms, const struct fst_ksym *symbol);

#endif
