/* SPDX-License-Identifier: GPL-2.0 */
/* The sizes in published.h and runtime.h that are x86-64's own. */
#ifndef FST_HOOKS_LAYOUT_H
#define FST_HOOKS_LAYOUT_H

/* A power of two, so that an index can be masked. */
#define FST_HOOK_MAX_CPUS 4096
/* A thread is found by its CPU, which takes neither. */
#define FST_DOORBELL_ANSWERS 0
#define FST_OWNER_SETS 0

/* The red zone, and the trampoline's copy of rdi; then that of rsi. */
#define FST_HOOK_STACK_GAP 136
#define FST_HOOK_JUMP_GAP 8

/* From the stack pointer at an entry to the frame address. */
#define FST_RETURN_ADDRESS_SIZE 8

/*
 * Where a trampoline and a thunk with HAS_KEYS have saved the registers that may hold arguments: each
 * one's place in struct pt_regs, and its offset from the stack pointer at the site.
 */
/* clang-format off */
#define FST_HOOK_SAVED_REGISTERS \
	{ { 14, -136 }, { 13, -168 }, { 11, -176 }, { 12, -184 }, { 9, -192 }, { 8, -200 } }
/* clang-format on */
#define FST_HOOK_SAVED_RESULT (-152)

#endif
