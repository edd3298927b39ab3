/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that are probed, in assembly because their first instruction decides the cost. */

	.macro begin name
	.text
	.balign 64
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	.endm

	.macro end name
\name\()_ret:
	ret
	.cfi_endproc
	.size \name, . - \name
	.endm

	.macro save register
	push \register
	.cfi_adjust_cfa_offset 8
	.endm

	.macro restore register
	pop \register
	.cfi_adjust_cfa_offset -8
	.endm

	/* The padding leaves uftrace the five bytes that it patches. */
	.macro leaf name, first:vararg
	begin \name
	\first
	save %rbx
	mov %rdi, %rax
	mov %rdi, %rbx
	restore %rbx
	end \name
	.endm

	/* A chain of multiplications, whose speed does not depend on what else shares the core. */
	.macro chain name
	begin \name
	save %rbx
	nopl 0(%rax, %rax) /* room for a patch */
1:	imul %rax, %rax
	imul %rax, %rax
	dec %rdi
	jnz 1b
	restore %rbx
	end \name
	.endm

	/* The same, for nanoseconds: it goes on from its second argument, which is the last call's result. */
	.macro links name
	begin \name
	mov %rsi, %rax
	.rept 2
	imul %rax, %rax
	.endr
1:	.rept 8
	imul %rax, %rax
	.endr
	dec %rdi
	jnz 1b
	end \name
	.endm

	.macro caller name, callee, calls=100
	begin \name
	save %rbx
	save %rbp
	save %r12
	mov %rdi, %rbp
	mov $\calls, %ebx
1:	mov %rbp, %rdi
	call \callee
	dec %ebx
	jnz 1b
	restore %r12
	restore %rbp
	restore %rbx
	end \name
	.endm

	/* 200 calls of a helper. With `jumps`, also a tail call to it, if the argument is not 0. */
	.macro user name, jumps=0
	begin \name
	.if \jumps
	test %rdi, %rdi
	jnz 2f
	.endif
	save %rbx
	mov $200, %ebx
1:	call helper
	dec %ebx
	jnz 1b
	restore %rbx
	.if \jumps
	ret
2:	jmp helper
	.endif
	end \name
	.endm

	leaf helper
	user without_jump
	user with_jump, 1
	leaf leaf_push
	leaf leaf_push_twin
	leaf leaf_endbr, endbr64
	leaf leaf_endbr_twin, endbr64
	chain work
	chain work_twin
	caller outer, work
	caller outer_twin, work_twin
	caller wide, work, 1000
	caller wide_twin, work_twin, 1000
	links link_chain
	links link_chain_twin

	.macro numbered_leaf number
	.noaltmacro
	leaf many_\number
	.endm
	.set number, 0
	.rept 1000
	.altmacro
	numbered_leaf %number
	.set number, number + 1
	.endr

	.section .note.GNU-stack, "", @progbits
