/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a trampoline to the hooks in C, keeping every register and the arithmetic flags: compilers
 * rely on whatever a callee that they know leaves alone. The offsets are those of runtime.h.
 */
	.section .text.start, "ax"

	.globl fst_doorbell
	.hidden fst_doorbell
fst_doorbell:
	nop
	ret

.macro thunk offset, hook
	.org \offset, 0xcc
	endbr64
	push %rax
	push %rcx
	push %rdx
	push %rsi
	push %r8
	push %r9
	push %r10
	push %r11
	/* Several times faster than pushf and popf. */
	seto %al
	lahf
	push %rax
	/* The stack pointer at the site: above nine pushes, our return address and the gap. */
	lea 80+136(%rsp), %rdx
	call \hook
	pop %rax
	add $0x7f, %al
	sahf
	pop %r11
	pop %r10
	pop %r9
	pop %r8
	pop %rsi
	pop %rdx
	pop %rcx
	pop %rax
	ret
.endm

	thunk 0x40, fst_hook_enter
	thunk 0xc0, fst_hook_exit
	thunk 0x140, fst_hook_jump
	thunk 0x1c0, fst_hook_land

	.section .note.GNU-stack, "", @progbits
