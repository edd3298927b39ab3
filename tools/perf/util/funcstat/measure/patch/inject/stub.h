/* SPDX-License-Identifier: GPL-2.0 */
/* The code in which a thread makes our system calls. Each architecture has a stub.c. */
#ifndef FST_MEASURE_PATCH_STUB_H
#define FST_MEASURE_PATCH_STUB_H

#include "funcstat/measure/patch/inject/thread.h"
#include "runtime.h"

/* It begins with its system call, and ends with the signal mask. */
#define FST_STUB_MASK (FST_STUB_SIZE - sizeof(uint64_t))

extern const struct fst_stub_calls {
	uint32_t audit_arch;
	uint8_t first_end;
	uint8_t second_end; /* of the call that restores the mask */
} fst_stub_calls;

/* Whether a stub at that address can jump back to the thread's place. */
bool fst_stub__reaches(uint64_t address, const struct fst_tracee_thread *thread);
void fst_stub__assemble(uint8_t stub[static FST_STUB_SIZE], uint64_t address,
			const struct user_regs_struct *home);

#endif
