/* SPDX-License-Identifier: GPL-2.0 */
/* What the hooks ask of the compiler and the linker. */
#ifndef FST_HOOKS_COMPILER_H
#define FST_HOOKS_COMPILER_H

#include <linux/perf_event.h> /* before the macros, whose names it uses */
#include <stdbool.h>
#include <stddef.h>

#include "runtime.h"

/* 1 in the build for runs with counters.h. The other pays nothing for them. */
#ifndef READS_COUNTERS
#define READS_COUNTERS 0
#endif

/* 1 in the builds for runs with --by or --where; see keys.h. */
#ifndef HAS_KEYS
#define HAS_KEYS 0
#endif

/* 1 in the builds for --callees; see callees.h. */
#ifndef HAS_TREE
#define HAS_TREE 0
#endif

#define hot static inline __attribute__((always_inline))
#define cold static __attribute__((noinline, cold))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define barrier() asm volatile("" ::: "memory")
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))

extern const struct fst_runtime fst_runtime __attribute__((visibility("hidden")));
void fst_doorbell(__u64 argument) __attribute__((visibility("hidden")));

#define config (fst_runtime.config)

#endif
