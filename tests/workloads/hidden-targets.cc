// SPDX-License-Identifier: GPL-2.0
/*
 * In two functions, code runs into a place just before the return, to which no branch leads but
 * an exception or a table does. A patch over that place would crash. Each is called 300 times.
 */
#include <cstdio>

extern "C" {
int has_pad(int throws);
int has_table(int which);

void throw_if(int throws)
{
	if (throws)
		throw throws;
}
}

asm(R"(
	.pushsection .text
	.p2align 8
	.type has_padding, @function
has_padding:
	ret
	.size has_padding, . - has_padding
	.p2align 5

	.globl has_pad
	.type has_pad, @function
has_pad:
	.cfi_startproc
	.cfi_personality 0x9b, .Lpersonality
	.cfi_lsda 0x1b, .Lcall_sites
	push %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	mov $0, %ebx
.Lcall:	call throw_if
.Lback:	mov $1, %ebx
.Lpad:	mov %ebx, %eax
	pop %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.size has_pad, . - has_pad

	.globl has_table
	.type has_table, @function
has_table:
	mov $0, %eax
	cmp $2, %edi
	jb .Ldispatch
	add $100, %eax
.Lone:	inc %eax
	ret
.Ldispatch:
	mov %edi, %edi
	lea .Ltable + 64(%rip), %rdx
	movslq -64(%rdx, %rdi, 4), %rcx
	lea -64(%rdx, %rcx), %rcx
	jmp *%rcx
.Lzero:	mov $100, %eax
	jmp .Lone
	.size has_table, . - has_table
	.p2align 5

	.section .rodata
.Ltable:
	.long .Lzero - .Ltable, .Lone - .Ltable
	.zero 128
.Lcall_sites:
	.byte 0xff, 0xff, 1, 4
	.byte .Lcall - has_pad, .Lback - .Lcall, .Lpad - has_pad, 0

	.data
	.p2align 3
.Lpersonality:
	.quad __gxx_personality_v0
	.popsection
)");

int main()
{
	int sum = 0;

	for (int i = 0; i < 300; i++) {
		try {
			sum += has_pad(i % 2) + has_table(i % 3);
		} catch (int) {
			return 1;
		}
	}
	printf("%d\n", sum);
	return 0;
}
