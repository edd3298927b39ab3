/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that patched processes map, made and mapped in perf as it is in them. */
#ifndef FST_MEASURE_PATCH_MEMORY_H
#define FST_MEASURE_PATCH_MEMORY_H

#include "arena.h"
#include "funcstat/measure/patch/inject/install.h"

struct fst_hook_memory {
	struct fst_payload payload;
	volatile struct fst_hook_control *control;
	const volatile struct fst_published *published; /* NULL until it is mapped */
	const struct fst_runtime *runtime;
	struct fst_arena *arena;
};

/* Calibration's and the gauge's, each with one site. They follow the plan's. */
#define FST_EXTRA_CONTEXTS 2

/* The caller fills in the configuration but for the arena and the CPU's features. Logs nothing. */
int fst_hook_memory__init(struct fst_hook_memory *memory, const struct fst_patch_plan *plan,
			  struct fst_hook_config config);
/* `published_fd` is the BPF map's, and is borrowed. */
int fst_hook_memory__map(struct fst_hook_memory *memory, int published_fd);
/* In perf itself. */
void fst_hook_memory__permit_rdpmc(const struct fst_hook_memory *memory, bool is_granted);
void fst_hook_memory__unmap(struct fst_hook_memory *memory);
void fst_hook_memory__exit(struct fst_hook_memory *memory);

static inline void *fst_hook_memory__at(const struct fst_hook_memory *memory, __u32 offset)
{
	return fst_arena__at(memory->arena, memory->runtime->config.arena_mask, offset);
}

static inline const volatile struct fst_thread_counts *
fst_hook_memory__counts(const struct fst_hook_memory *memory, __u32 slot)
{
	const struct fst_counter_config *config = &memory->runtime->config.counters;

	return (void *)((char *)memory->runtime + config->threads_offset +
			(size_t)slot * config->thread_size);
}

#endif
