/* SPDX-License-Identifier: GPL-2.0 */
/* What a change to a stopped process's code must take care of. Each architecture has a code.c. */
#ifndef FST_MEASURE_PATCH_CODE_H
#define FST_MEASURE_PATCH_CODE_H

#include "funcstat/measure/patch/inject/tracee.h"

/* Replaces each instruction pointer, in signal frames and in threads that we stopped, by move()'s answer. */
int fst_tracee__move_threads(struct fst_tracee *tracee, const struct fst_maps *maps,
			     uint64_t (*move)(uint64_t ip, const void *data), const void *data);
/* What mprotect() would drop from the code at an address, as PROT_ flags; or an errno. */
int fst_tracee__code_guards(const struct fst_tracee *tracee, uint64_t address);

#endif
