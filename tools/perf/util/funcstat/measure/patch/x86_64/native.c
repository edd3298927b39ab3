// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/native.h"

#include <cpuid.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <x86intrin.h>

#define HWCAP2_FSGSBASE (1 << 1)

uint64_t fst_stub_hooks[2];
uint32_t fst_stub_site;

/* The same instructions as plan/patch/x86_64/emit.c writes. */
asm(".pushsection .text\n"
    ".globl fst_stub_plain, fst_stub_patched, fst_stub_idle\n"
    ".macro fst_chain\n"
    "	mov %rdi, %rax\n"
    "	test %rax, %rax\n"
    "	jz 9f\n"
    "	.rept 32\n"
    "	imul %rax, %rax\n"
    "	.endr\n"
    "9:\n"
    ".endm\n"
    ".macro fst_hook which\n"
    "	lea -128(%rsp), %rsp\n"
    "	push %rdi\n"
    "	mov fst_stub_site(%rip), %edi\n"
    "	call *fst_stub_hooks + 8 * \\which(%rip)\n"
    "	pop %rdi\n"
    "	lea 128(%rsp), %rsp\n"
    ".endm\n"
    "	.p2align 6\n"
    "fst_stub_plain: endbr64\n"
    "	fst_chain\n"
    "	ret\n"
    "	.p2align 6\n"
    "fst_stub_patched: endbr64\n"
    "	jmp 1f\n"
    "	.p2align 4\n"
    "2:	fst_chain\n"
    "	jmp 3f\n"
    "	.p2align 6\n"
    "1:	fst_hook 0\n"
    "	jmp 2b\n"
    "	.p2align 4\n"
    "3:	fst_hook 1\n"
    "	ret\n"
    "	.p2align 6\n"
    "fst_stub_idle: endbr64\n"
    "	fst_chain\n"
    "	jmp 3b\n"
    ".globl fst_stub_empty, fst_stub_hooked, fst_stub_exits\n"
    "fst_stub_empty: endbr64; ret\n"
    "fst_stub_hooked: endbr64; fst_hook 0; fst_hook 1; ret\n"
    "fst_stub_exits: endbr64; fst_hook 1; fst_hook 1; ret\n"
    ".popsection");

uint64_t fst_native__ticks(void)
{
	return __rdtsc();
}

static bool has_rdpid(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_RDPID);
}

void fst_native__configure(struct fst_hook_config *config)
{
	config->has_rdpid = has_rdpid();
	config->has_fsbase = !!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE);
	if (!config->has_fsbase)
		config->untimed_above = INT32_MAX;
}
