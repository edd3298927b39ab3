/* SPDX-License-Identifier: GPL-2.0 */
/* What each architecture gives the patch engine in perf's own process. */
#ifndef FST_MEASURE_PATCH_NATIVE_H
#define FST_MEASURE_PATCH_NATIVE_H

#include <stdint.h>

#include "runtime.h"

/* The clock that the hooks read. */
uint64_t fst_native__ticks(void);
/* Adds what this CPU can do. */
void fst_native__configure(struct fst_hook_config *config);

/*
 * Calibration's stubs, each a chain of multiplications that is skipped for 0: without hooks, with
 * both, and with only an exit's. They call fst_stub_hooks, the entry's and the exit's, for that site.
 */
uint64_t fst_stub_plain(uint64_t x), fst_stub_patched(uint64_t x), fst_stub_idle(uint64_t x);
/* The same with no chain and no patch: nothing, both hooks, and the exit's twice. */
void fst_stub_empty(char *unused), fst_stub_hooked(char *unused), fst_stub_exits(char *unused);
extern __attribute__((visibility("hidden"))) uint64_t fst_stub_hooks[2];
extern __attribute__((visibility("hidden"))) uint32_t fst_stub_site;

#endif
