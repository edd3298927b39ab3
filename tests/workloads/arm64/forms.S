/* SPDX-License-Identifier: GPL-2.0 */
/* Functions that begin or end with each kind of instruction that a patch must take care over. */
	.arch armv8.5-a

.macro function name
	.globl \name
	.type \name, %function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

/* Returns 1 if the branch is taken. */
.macro branches name, branch:vararg
function \name
	\branch 1f
	mov x0, #0
	ret
1:	mov x0, #1
	ret
end \name
.endm

/* Adds what it loads to its argument, whose register a vector's load borrows. */
.macro loads name, load, register, move:vararg
function \name
	\load \register, literal
	\move
	add x0, x0, x1
	ret
end \name
.endm

	.text
	branches form_cbz, cbz x0,
	branches form_cbnz, cbnz w0,
	branches form_tbz, tbz x0, #40,
	branches form_tbnz, tbnz w0, #1,
	branches form_bcond, b.lt

/* Calls form_bcond with the flags of a comparison with 2. */
function is_below_two
	cmp x0, #2
	b form_bcond
end is_below_two

	loads form_ldr_w, ldr, w1
	loads form_ldr_x, ldr, x1
	loads form_ldrsw, ldrsw, x1
	loads form_ldr_s, ldr, s1, fmov w1, s1
	loads form_ldr_d, ldr, d1, fmov x1, d1
	loads form_ldr_q, ldr, q1, mov x1, v1.d[1]
	loads form_prfm, prfm, pldl1keep, mov x1, #0
	loads form_adr, adr, x1, ldr x1, [x1]

function form_adrp
	adrp x1, literal
	add x1, x1, :lo12:literal
	ldr x1, [x1]
	add x0, x0, x1
	ret
end form_adrp

function form_b
	b form_adrp
end form_b

/* Each turn jumps back to the entry. */
function form_loop
1:	sub x0, x0, #1
	tbz x0, #63, 1b
	ret
end form_loop

/* The same, by way of the instruction that signs the return address. */
function form_signed_loop
1:	paciasp
	sub x0, x0, #1
	autiasp
	tbz x0, #63, 1b
	ret
end form_signed_loop

function form_bti
	bti c
	ret
end form_bti

/* A jump that stays inside for 0, and is otherwise a tail call of x1. */
function form_br
	adr x16, 1f
	cmp x0, #0
	csel x16, x16, x1, eq
	br x16
1:	bti j
	mov x0, #-1
	ret
end form_br

/* Nothing but a return, which changes no register. */
function form_ret
	ret
end form_ret

/* Returns 0 if a call of form_ret has kept x0 to x18 and the flags. */
function changes_in_registers
	stp x29, x30, [sp, #-16]!
	mov x0, #0x90000000
	msr nzcv, x0
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
	mov x\n, #100 + \n
	.endr
	bl form_ret
	sub x0, x0, #100
	.irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
	sub x\n, x\n, #100 + \n
	orr x0, x0, x\n
	.endr
	mrs x1, nzcv
	mov x2, #0x90000000
	eor x1, x1, x2
	orr x0, x0, x1
	ldp x29, x30, [sp], #16
	ret
end changes_in_registers

/* Adds 1 to *x0. No jump can go between the load and the store. */
function exclusive
1:	ldxr x1, [x0]
	add x1, x1, #1
	stxr w2, x1, [x0]
	cbnz w2, 1b
	ret
end exclusive

/* Aligned to only four bytes, as a literal may be. */
	.p2align 4
	nop
literal:
	.quad 0x1122334485667788, 42

	.section .note.GNU-stack, "", %progbits
