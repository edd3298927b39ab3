// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/native.h"

uint64_t fst_stub_hooks[2];
uint32_t fst_stub_site;

/* As many instructions as plan/patch/arm64/emit.c writes. */
asm(".pushsection .text\n"
    ".globl fst_stub_plain, fst_stub_patched, fst_stub_idle\n"
    ".macro fst_chain\n"
    "	cbz x0, 9f\n"
    "	.rept 32\n"
    "	mul x0, x0, x0\n"
    "	.endr\n"
    "9:\n"
    ".endm\n"
    ".macro fst_hook which\n"
    "	stp x0, x30, [sp, #-16]!\n"
    "	adrp x0, fst_stub_site\n"
    "	ldr w0, [x0, :lo12:fst_stub_site]\n"
    "	adrp x30, fst_stub_hooks + 8 * \\which\n"
    "	ldr x30, [x30, :lo12:fst_stub_hooks + 8 * \\which]\n"
    "	blr x30\n"
    "	ldp x0, x30, [sp], #16\n"
    ".endm\n"
    "	.p2align 6\n"
    "fst_stub_plain: bti c\n"
    "	fst_chain\n"
    "	ret\n"
    "	.p2align 6\n"
    "fst_stub_patched: bti c\n"
    "	b 1f\n"
    "2:	fst_chain\n"
    "	b 3f\n"
    "	.p2align 6\n"
    "1:	fst_hook 0\n"
    "	b 2b\n"
    "3:	fst_hook 1\n"
    "	ret\n"
    "	.p2align 6\n"
    "fst_stub_idle: bti c\n"
    "	fst_chain\n"
    "	b 3b\n"
    ".globl fst_stub_empty, fst_stub_hooked, fst_stub_exits\n"
    "fst_stub_empty: bti c; ret\n"
    "fst_stub_hooked: bti c; fst_hook 0; fst_hook 1; ret\n"
    "fst_stub_exits: bti c; fst_hook 1; fst_hook 1; ret\n"
    ".popsection");

uint64_t fst_native__ticks(void)
{
	uint64_t ticks;

	asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks)::"memory");
	return ticks;
}

/* The hooks need only what every arm64 has. */
void fst_native__configure(struct fst_hook_config *config __attribute__((unused)))
{
}
