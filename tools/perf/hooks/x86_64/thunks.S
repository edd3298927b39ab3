/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a trampoline to the hooks in C, keeping every register and the arithmetic flags: compilers
 * rely on whatever a callee that they know leaves alone. The offsets are those of runtime.h.
 *
 * Where few calls are timed, the others are the whole cost. So a thunk first tries the part of
 * quick.h that reads no clock, written out here in little over half the instructions. offsets.c
 * defines the names in capitals. The runtime is linked at 0, so its offsets serve as addresses.
 */
	.section .text.start, "ax"

	.globl fst_doorbell
	.hidden fst_doorbell
fst_doorbell:
	nop
	ret

#if READS_COUNTERS
	.org 0x20, 0xcc
	.globl fst_counter_bell
	.hidden fst_counter_bell
fst_counter_bell:
	nop
	ret
#endif

.macro save
	endbr64
	push %rax
	/* Several times faster than pushf and popf. */
	seto %al
	lahf
	push %rax
	push %rsi
.endm

.macro restore_and_return
	pop %rsi
	pop %rax
	add $0x7f, %al
	sahf
	pop %rax
	ret
.endm

/* From the stack pointer after `save` to that at the site: three pushes, our return address, the gap. */
#define SAVED (32 + 136)

.macro thunk offset, hook, quick, untimed
	.org \offset, 0xcc
	save
.ifnb \quick
#if HAS_KEYS
	/* The key is read from these, in the places that the longer way has them in; see layout.h. */
	push %rcx
	push %rdx
	push %r8
	push %r9
	lea SAVED + 32(%rsp), %rsi
	call \quick
	add $32, %rsp
#else
	mov PERIOD(%rip), %eax
	cmp UNTIMED_ABOVE(%rip), %eax
	jg \untimed
try_\quick:
	lea SAVED(%rsp), %rsi
	call \quick
#endif
	test %al, %al
	jz 1f
	restore_and_return
.endif
1:	push %rcx
	push %rdx
	push %r8
	push %r9
	push %r10
	push %r11
	lea SAVED + 48(%rsp), %rdx
	call \hook
	pop %r11
	pop %r10
	pop %r9
	pop %r8
	pop %rdx
	pop %rcx
	restore_and_return
.endm

#if READS_COUNTERS
	/* All of one length; see own-work.h. */
	thunk 0x40, fst_hook_enter
	thunk 0xc0, fst_hook_exit
#else
	thunk 0x40, fst_hook_enter, fst_quick_enter, untimed_enter
	thunk 0xc0, fst_hook_exit, fst_quick_exit, untimed_exit
#endif
	thunk 0x140, fst_hook_jump
	thunk 0x1c0, fst_hook_land

#if !READS_COUNTERS && !HAS_KEYS
/* An offset in the arena, made harmless. Sets the zero flag for none. */
.macro mask register
	and ARENA_MASK(%rip), \register
.endm

/*
 * hinted_word() and quick_begin(). Leaves the frame address in rsi, the arena in rcx, the busy state
 * in rdx, and the site's context and flags in r8d. Goes to 8f if it fails, or to 7f once busy.
 */
.macro begin
	push %rcx
	push %rdx
	push %r8
	lea fst_runtime(%rip), %rcx
	lea (, %rdi, 4), %eax
	mov SITES(%rcx, %rax, 8), %r8d
	movslq SITES + 4(%rcx, %rax, 8), %rsi
	lea SAVED + 24(%rsp, %rsi), %rsi
	mov %rsi, %rdx
	shr $12, %rdx
	imul fst_stack_factor(%rip), %rdx
	rdfsbase %rax
	imul fst_tls_factor(%rip), %rax
	xor %rdx, %rax
	shr $64 - 12, %rdx
	xor HINTS(%rcx, %rdx, 8), %rax
	mov %eax, %edx
	and $SLOT_MASK, %edx
	shl $8, %edx
	cmp %rax, THREAD_WORDS(%rcx, %rdx)
	jne 8f
	mov ARENA_OFFSET(%rcx), %eax
	add %rax, %rcx
	shr $6, %edx
	mov STATES(%rcx, %rdx), %edx
	mask %edx
	jz 8f
	add %rcx, %rdx
	cmpq $0, BUSY(%rdx)
	jne 8f
	mov %rsi, BUSY(%rdx)
	cmpl $0, ACTIVE(%rip)
	je 7f
.endm

.macro charge cost
	mov \cost\()_COST(%rip), %eax
	add \cost\()_DRIFT(%rdx), %eax
	add %rax, OVERHEAD(%rdx)
.endm

.macro end quick
6:	incq HITS(%rdx)
	movq $0, BUSY(%rdx)
	pop %r8
	pop %rdx
	pop %rcx
	restore_and_return
7:	movq $0, BUSY(%rdx)
8:	pop %r8
	pop %rdx
	pop %rcx
	jmp try_\quick
.endm

	.p2align 6, 0xcc
untimed_enter:
	begin
	cmpl $0, ADMITTING(%rip)
	je 7f
	movzwl %r8w, %eax
	mov RECORDS(%rdx, %rax, 4), %eax
	mask %eax
	jz 7f
	shr $16, %r8d
	test $UNUSUAL_ENTRY, %r8d
	jnz 2f
	cmpl $0, DEPTH(%rcx, %rax)
	jne 7f
	cmpl $0, COUNTDOWN(%rcx, %rax)
	je 7f
	/* The second half of the frame. */
	shl $32, %r8
	or %r8, %rax
	mov TOP(%rdx), %r8d
	mask %r8d
	cmp (%rcx, %r8), %rsi
	jae 7f
	add $16, %r8d
	test %r8b, %r8b
	jz 7f
	mov %rsi, (%rcx, %r8)
	mov %rax, 8(%rcx, %r8)
	mov %eax, %eax
	add %rax, %rcx
	decl COUNTDOWN(%rcx)
	incq CALLS(%rcx)
	incq OUTERMOST(%rcx)
	movq $1, DEPTH(%rcx) /* and a weight of 0 */
	mov %r8d, TOP(%rdx)
	charge UNTIMED
	end fst_quick_enter

	/* count_entry(). */
2:	and $UNUSUAL_ENTRY, %r8d
	cmp $ONLY_COUNTS, %r8d
	jne 7b
	add %rax, %rcx
	incq CALLS(%rcx)
	incq OUTERMOST(%rcx)
	incq RETURNED(%rcx)
	charge IDLE
	cmp HIGHEST_ENTRY(%rcx), %rsi
	je 6b
	jb 3f
	mov %rsi, HIGHEST_ENTRY(%rcx)
	jmp 6b
3:	incq MAYBE_NESTED(%rcx)
	jmp 6b

	.p2align 6, 0xcc
untimed_exit:
	begin
	test $UNUSUAL_EXIT, %r8d
	jnz 7f
	mov TOP(%rdx), %r8d
	mask %r8d
	cmp (%rcx, %r8), %rsi
	jne 2f
	/* No repeats; and a frame below it, in the same chunk, that is another's. */
	cmpw $0, 14(%rcx, %r8)
	jne 7f
	mov 8(%rcx, %r8), %eax
	sub $16, %r8b
	jbe 7f
	cmp (%rcx, %r8), %rsi
	jae 7f
	mask %eax
	cmpq $1, DEPTH(%rcx, %rax) /* and a weight of 0 */
	jne 7f
	mov %r8d, TOP(%rdx)
	movl $0, DEPTH(%rcx, %rax)
	incq RETURNED(%rcx, %rax)
	end fst_quick_exit

	/* It ends no call. */
2:	ja 7b
	cmpl $0, DROPPED(%rdx)
	jne 7b
	charge IDLE
	jmp 6b
#endif

	.section .note.GNU-stack, "", @progbits
