/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a trampoline to the hooks in C, keeping every register and the flags: compilers rely on
 * whatever a callee that they know leaves alone. The offsets are those of runtime.h. The trampoline
 * has saved x0 and x30, and the hooks are compiled to leave x18 alone.
 *
 * The runtime is mapped without PROT_BTI, so these need no landing pads.
 */
	.section .text.start, "ax"

/* Every kernel emulates a probed branch, which saves it a single step. */
	.globl fst_doorbell
	.hidden fst_doorbell
fst_doorbell:
	b 1f
1:	ret

#if READS_COUNTERS
	.org 0x20
	.globl fst_counter_bell
	.hidden fst_counter_bell
fst_counter_bell:
	b 1f
1:	ret
#endif

#define FRAME 160
/* From the stack pointer after the frame is made to that at the site. */
#define SAVED (FRAME + 16)

.macro pairs op
	\op x2, x3, [sp, #16]
	\op x4, x5, [sp, #32]
	\op x6, x7, [sp, #48]
	\op x8, x9, [sp, #64]
	\op x10, x11, [sp, #80]
	\op x12, x13, [sp, #96]
	\op x14, x15, [sp, #112]
	\op x16, x17, [sp, #128]
.endm

.macro thunk offset, hook, quick
	.org \offset
	stp x0, x1, [sp, #-FRAME]!
	pairs stp
	mrs x2, nzcv
	stp x2, x30, [sp, #144]
.ifnb \quick
	add x1, sp, #SAVED
	bl \quick
	tbnz w0, #0, restore_and_return
	ldr x0, [sp]
.endif
	add x2, sp, #SAVED
	bl \hook
	b restore_and_return
.endm

#if READS_COUNTERS
	/* All of one length; see own-work.h. */
	thunk 0x40, fst_hook_enter
	thunk 0xc0, fst_hook_exit
#else
	thunk 0x40, fst_hook_enter, fst_quick_enter
	thunk 0xc0, fst_hook_exit, fst_quick_exit
#endif
	thunk 0x140, fst_hook_jump
	thunk 0x1c0, fst_hook_land

restore_and_return:
	ldp x2, x30, [sp, #144]
	msr nzcv, x2
	pairs ldp
	ldp x0, x1, [sp], #FRAME
	ret

	.section .note.GNU-stack, "", %progbits
