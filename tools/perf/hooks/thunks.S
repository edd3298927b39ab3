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

.macro restore_flags_and_return
	pop %rax
	add $0x7f, %al
	sahf
	pop %rax
	ret
.endm

.macro thunk offset, hook, quick
	.org \offset, 0xcc
	endbr64
	push %rax
	/* Several times faster than pushf and popf. */
	seto %al
	lahf
	push %rax
	push %rsi
.ifnb \quick
	/* The stack pointer at the site: above three pushes, our return address and the gap. */
	lea 32+136(%rsp), %rsi
	call \quick
	test %al, %al
	jz 1f
	pop %rsi
	restore_flags_and_return
.endif
1:	push %rcx
	push %rdx
	push %r8
	push %r9
	push %r10
	push %r11
	lea 80+136(%rsp), %rdx
	call \hook
	pop %r11
	pop %r10
	pop %r9
	pop %r8
	pop %rdx
	pop %rcx
	pop %rsi
	restore_flags_and_return
.endm

	thunk 0x40, fst_hook_enter, fst_quick_enter
	thunk 0xc0, fst_hook_exit, fst_quick_exit
	thunk 0x140, fst_hook_jump
	thunk 0x1c0, fst_hook_land

	.section .note.GNU-stack, "", @progbits
