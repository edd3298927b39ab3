/* SPDX-License-Identifier: GPL-2.0 */
/* arm64 code that is easy to probe wrongly. awkward.c calls it, and the planner's tests read it. */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

	.arch armv8.5-a
	.text
FUNCTION(lone_return)
	ret
END(lone_return)

FUNCTION(cheap_after_landing_pad)
	bti c
	mov x1, x0
	adrp x2, lone_return
	ret
END(cheap_after_landing_pad)

FUNCTION(cheap_after_frame)
	sub sp, sp, #32
	mov x1, x0
	cmp x0, #0
	b.eq 1f
1:	add sp, sp, #32
	ret
END(cheap_after_frame)

/* Adds 1 to *argument. A probe before the store would make it fail for ever. */
FUNCTION(unprobeable_first)
	ldxr x1, [x0]
	add x1, x1, #1
	stxr w2, x1, [x0]
	cbnz w2, unprobeable_first
	mov x0, x1
	ret
END(unprobeable_first)

/* Counts its argument down to 0. */
FUNCTION(loops_to_entry)
	subs x0, x0, #1
	b.ne loops_to_entry
	ret
END(loops_to_entry)

FUNCTION(loops_behind_entry)
	mov x1, #0
1:	add x1, x1, #1
	subs x0, x0, #1
	b.ne 1b
	mov x0, x1
	ret
END(loops_behind_entry)

FUNCTION(falls_through)
	add x0, x0, #1
END(falls_through)
	nop
FUNCTION(has_side_door)
	add x0, x0, #1
2:	add x0, x0, #1
	adrp x2, lone_return
	ret
END(has_side_door)

FUNCTION(jumps_into_another)
	b 2b
END(jumps_into_another)

FUNCTION(conditional_tail)
	tbnz x0, #0, cheap_after_frame
	ret
END(conditional_tail)

/* Jumps within itself for an odd argument, and else to the function in the second. */
FUNCTION(may_jump_out)
	adr x2, 1f
	tst x0, #1
	csel x2, x2, x1, ne
	br x2
1:	ret
END(may_jump_out)

/* Only a CPU with pointer authentication can run these two. */
FUNCTION(unprobeable_exit)
	paciasp
	stp x29, x30, [sp, #-16]!
	ldp x29, x30, [sp], #16
	retaa
END(unprobeable_exit)

FUNCTION(unprobeable_tail)
	mov x3, x0
	mov x16, x1
	braaz x16
END(unprobeable_tail)

/* Returns its argument modulo 2, plus 10. */
FUNCTION(table_jump)
	and x0, x0, #1
	adrp x1, 3f
	add x1, x1, :lo12:3f
	ldrb w0, [x1, x0]
	adr x1, 1f
	add x1, x1, x0, lsl #2
	br x1
1:	mov x0, #10
	ret
2:	mov x0, #11
	ret
END(table_jump)
	.pushsection .rodata
3:	.byte 0, (2b - 1b) / 4
	.popsection

/* The constant is the encoding of ret. */
FUNCTION(loads_literal)
	ldr w0, 1f
	ret
1:	.word 0xd65f03c0
END(loads_literal)

FUNCTION(holds_data)
	adr x0, 1f
	ldr w0, [x0]
	b 2f
1:	.word 0xd65f03c0
2:	ret
END(holds_data)

FUNCTION(tail_to_data)
	mov x1, x0
	b holds_data
END(tail_to_data)

FUNCTION(branch_to_data)
	cbnz x0, holds_data
	ret
END(branch_to_data)

FUNCTION(nothing_probeable)
	braaz x0
END(nothing_probeable)

/* A coroutine switch that no profiler knows: (void **save, void *resume). */
FUNCTION(switch_stacks)
	stp x19, x20, [sp, #-96]!
	stp x21, x22, [sp, #16]
	stp x23, x24, [sp, #32]
	stp x25, x26, [sp, #48]
	stp x27, x28, [sp, #64]
	stp x29, x30, [sp, #80]
	mov x2, sp
	str x2, [x0]
	mov sp, x1
	ldp x21, x22, [sp, #16]
	ldp x23, x24, [sp, #32]
	ldp x25, x26, [sp, #48]
	ldp x27, x28, [sp, #64]
	ldp x29, x30, [sp, #80]
	ldp x19, x20, [sp], #96
	ret
END(switch_stacks)

	.section .note.GNU-stack, "", %progbits
