// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/stub.h"

#include <linux/audit.h>
#include <string.h>

/* Where the stub's second system call ends, and where its data is. */
#define STUB_MASK_CALL_END 32
#define STUB_HOME 128

_Static_assert(FST_STUB_MASK == 136, "the code has the offset written out");

const struct fst_stub_calls fst_stub_calls = { AUDIT_ARCH_X86_64, 2, STUB_MASK_CALL_END };

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
	return (uint8_t *)memcpy(at, bytes, size) + size;
}

bool fst_stub__reaches(uint64_t address __attribute__((unused)),
		       const struct fst_tracee_thread *thread __attribute__((unused)))
{
	return true;
}

void fst_stub__assemble(uint8_t stub[static FST_STUB_SIZE],
			uint64_t address __attribute__((unused)),
			const struct user_regs_struct *home)
{
	static const char calls[] = "\x0f\x05" /* syscall */
				    "\xb8\x0e\0\0\0" /* mov $SYS_rt_sigprocmask, %eax */
				    "\xbf\x02\0\0\0" /* mov $SIG_SETMASK, %edi */
				    "\x48\x8d\x35\x75\0\0\0" /* lea FST_STUB_MASK(%rip), %rsi */
				    "\xba\0\0\0\0" /* mov $0, %edx */
				    "\x41\xba\x08\0\0\0" /* mov $8, %r10d */
				    "\x0f\x05"; /* syscall */
	const struct {
		const char *movabs;
		uint64_t value;
	} loads[] = {
		{ "\x48\xb8", home->rax }, { "\x48\xb9", home->rcx }, { "\x48\xba", home->rdx },
		{ "\x48\xbe", home->rsi }, { "\x48\xbf", home->rdi }, { "\x49\xb8", home->r8 },
		{ "\x49\xb9", home->r9 },  { "\x49\xba", home->r10 }, { "\x49\xbb", home->r11 },
	};
	uint8_t *at = put(stub, calls, STUB_MASK_CALL_END);

	_Static_assert(sizeof(calls) - 1 == STUB_MASK_CALL_END, "the offsets must follow the code");
	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++)
		at = put(put(at, loads[i].movabs, 2), &loads[i].value, sizeof(uint64_t));
	put(at, "\xff\x25\0\0\0\0", 6); /* jmp *STUB_HOME(%rip) */
	put(stub + STUB_HOME, &home->rip, sizeof(uint64_t));
}
