/* SPDX-License-Identifier: GPL-2.0 */
/* What the kernel's BTF says of its functions. */
#ifndef FST_KERNEL_BTF_H
#define FST_KERNEL_BTF_H

#include "funcstat/elf/signature.h"
#include "funcstat/kernel/symbols.h"

struct btf;

/*
 * The id of the function's type in its own BTF or its module's, which may be NULL. Fails with -ENOENT,
 * or with -EPROTOTYPE if that may be a namesake's.
 */
int fst_btf__find_function(const struct btf *btf, const struct fst_ksyms *ksyms,
			   const struct fst_ksym *symbol);

/* Loads *vmlinux if it is NULL; the caller frees it with btf__free(). */
int fst_signature__of_btf(struct fst_signature *signature, struct btf **vmlinux,
			  const struct fst_ksyms *ksyms, const struct fst_ksym *symbol);

#endif
