// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/stub.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/syscall.h>

#include "funcstat/plan/patch/arm64/encoding.h"

#define NUMBER 8 /* the register that has a call's */
/* Where the values that it restores are. */
#define STUB_REGISTERS 64

const struct fst_stub_calls fst_stub_calls = { AUDIT_ARCH_AARCH64, A64_SIZE, 7 * A64_SIZE };

/* No register is free for a longer jump. */
bool fst_stub__reaches(uint64_t address, const struct fst_tracee_thread *thread)
{
	int64_t distance = (int64_t)(thread->regs.pc - address);

	return a64_b_reaches(distance) && a64_b_reaches(distance - FST_STUB_SIZE);
}

void fst_stub__assemble(uint8_t stub[static FST_STUB_SIZE], uint64_t address,
			const struct user_regs_struct *home)
{
	static const uint8_t clobbered[] = { 0, 1, 2, 3, 4, 5, NUMBER };
	uint32_t code[STUB_REGISTERS / A64_SIZE] = {
		A64_SVC,
		a64_adr(1, FST_STUB_MASK - A64_SIZE),
		a64_movz(0, SIG_SETMASK),
		a64_movz(2, 0),
		a64_movz(3, sizeof(uint64_t)),
		a64_movz(NUMBER, SYS_rt_sigprocmask),
		A64_SVC,
	};
	size_t at = fst_stub_calls.second_end;

	for (size_t i = 0; i < sizeof(clobbered); i++, at += A64_SIZE) {
		size_t value = STUB_REGISTERS + i * sizeof(uint64_t);

		memcpy(stub + value, &home->regs[clobbered[i]], sizeof(uint64_t));
		code[at / A64_SIZE] = a64_ldr_literal(clobbered[i], (int64_t)(value - at));
	}
	code[at / A64_SIZE] = a64_b((int64_t)(home->pc - (address + at)));
	memcpy(stub, code, sizeof(code));
}
