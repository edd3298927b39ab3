/* SPDX-License-Identifier: GPL-2.0 */
/* The sizes in published.h and runtime.h that are arm64's own. */
#ifndef FST_HOOKS_LAYOUT_H
#define FST_HOOKS_LAYOUT_H

/* A thread cannot ask for its CPU's number, so each slot has a line instead; see lookup.h. */
#define FST_HOOK_MAX_CPUS FST_HOOK_MAX_SLOTS
#define FST_DOORBELL_ANSWER_BITS 10
#define FST_DOORBELL_ANSWERS (1 << FST_DOORBELL_ANSWER_BITS)
#define FST_OWNER_SET_BITS 10
#define FST_OWNER_SETS (1 << FST_OWNER_SET_BITS)

/* The trampoline's copies of x0 and x30; then that of x1. There is no red zone. */
#define FST_HOOK_STACK_GAP 16
#define FST_HOOK_JUMP_GAP 16

/* From the stack pointer at an entry to the frame address. */
#define FST_RETURN_ADDRESS_SIZE 0

/*
 * Where a trampoline and a thunk have saved the registers that may hold arguments, and x30: each one's
 * number, and its offset from the stack pointer at the site.
 */
/* clang-format off */
#define FST_HOOK_SAVED_REGISTERS                                                      \
	{ { 0, -16 }, { 1, -168 }, { 2, -160 }, { 3, -152 }, { 4, -144 }, { 5, -136 }, \
	  { 6, -128 }, { 7, -120 }, { 30, -8 } }
/* clang-format on */
#define FST_HOOK_SAVED_RESULT (-16)

#endif
