/* SPDX-License-Identifier: GPL-2.0 */
/* x86-64 code that is easy to probe wrongly. awkward.c calls it, and the planner's tests read it. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

	.text
FUNCTION(lone_return)
	ret
END(lone_return)

FUNCTION(cheap_after_landing_pad)
	endbr64
	mov %rdi, %rax
	push %rbx
	pop %rbx
	ret
END(cheap_after_landing_pad)

FUNCTION(cheap_after_frame)
	sub $24, %rsp
	mov %rdi, %rax
	test %rdi, %rdi
	jz 1f
1:	add $24, %rsp
	ret
END(cheap_after_frame)

/* Adds 1 to *argument. */
FUNCTION(unprobeable_first)
	lock incq (%rdi)
	mov (%rdi), %rax
	ret
END(unprobeable_first)

/* Counts its argument down to 0. */
FUNCTION(loops_to_entry)
	dec %rdi
	jnz loops_to_entry
	mov %rdi, %rax
	ret
END(loops_to_entry)

FUNCTION(loops_behind_entry)
	xor %eax, %eax
1:	inc %rax
	dec %rdi
	jnz 1b
	ret
END(loops_behind_entry)

FUNCTION(falls_through)
	inc %rdi
END(falls_through)
	.p2align 4
FUNCTION(has_side_door)
	inc %rdi
2:	lea 1(%rdi), %rax
	push %rbx
	pop %rbx
	ret
END(has_side_door)

FUNCTION(jumps_into_another)
	jmp 2b
END(jumps_into_another)

FUNCTION(conditional_tail)
	test $1, %dil
	jnz cheap_after_frame
	mov %rdi, %rax
	ret
END(conditional_tail)

/* Jumps within itself for an odd argument, and else to the function in the second. */
FUNCTION(may_jump_out)
	mov %rdi, %rax
	lea 1f(%rip), %rcx
	test $1, %dil
	cmovz %rsi, %rcx
	jmp *%rcx
1:	ret
END(may_jump_out)

FUNCTION(unprobeable_exit)
	push %rbx
	mov %rdi, %rax
	pop %rbx
	ds ret
END(unprobeable_exit)

FUNCTION(unprobeable_tail)
	mov %rdi, %rax
	mov %rsi, %rcx
	notrack jmp *%rcx
END(unprobeable_tail)

/* Returns its argument modulo 2, plus 10. */
FUNCTION(table_jump)
	and $1, %edi
	lea 3f(%rip), %rcx
	movslq (%rcx, %rdi, 4), %rax
	add %rcx, %rax
	notrack jmp *%rax
1:	mov $10, %eax
	ret
2:	mov $11, %eax
	ret
END(table_jump)
	.pushsection .rodata
3:	.long 1b - 3b, 2b - 3b
	.popsection

/* Kernels take this opcode, 0x78, for js. Returns its argument's low byte, four times. */
FUNCTION(vector_first)
	vpbroadcastb (%rdi), %xmm1
	vmovd %xmm1, %eax
	ret
END(vector_first)

/* Kernels take this opcode, 0x90, for nop. Returns its fifth argument. */
FUNCTION(exchange_first)
	.byte 0x49, 0x90
	ret
END(exchange_first)

/* Copies as many bytes as its fourth argument says; a probe here would be hit for each. */
FUNCTION(repeat_first)
	rep movsb
	ret
END(repeat_first)

FUNCTION(holds_data)
	movzbl 1f(%rip), %eax
	jmp 2f
1:	.byte 0xc3
2:	ret
END(holds_data)

FUNCTION(holds_garbage)
	xor %eax, %eax
	jmp 1f
	.byte 0xb8, 0xc3
1:	ret
	.byte 0x90, 0x90, 0x90
END(holds_garbage)

FUNCTION(data_after_call)
	lea 1f(%rip), %rdi
	call lone_return
1:	.byte 0xc3
END(data_after_call)

FUNCTION(calls_past_data)
	call 1f
	.byte 0xc3
1:	pop %rax
	ret
END(calls_past_data)

FUNCTION(hides_its_targets)
	push %rbx
	jmp *%rdi
	pop %rbx
	ret
END(hides_its_targets)

FUNCTION(tail_to_data)
	mov %rdi, %rsi
	jmp holds_data
END(tail_to_data)

FUNCTION(branch_to_data)
	test %rdi, %rdi
	jnz holds_data
	ret
END(branch_to_data)

FUNCTION(nothing_probeable)
	notrack jmp *%rdi
END(nothing_probeable)

/* A coroutine switch that no profiler knows: (void **save, void *resume). */
FUNCTION(switch_stacks)
	.irp reg, rbp, rbx, r12, r13, r14, r15
	push %\reg
	.endr
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	.irp reg, r15, r14, r13, r12, rbx, rbp
	pop %\reg
	.endr
	ret
END(switch_stacks)

	.section .note.GNU-stack, "", @progbits
