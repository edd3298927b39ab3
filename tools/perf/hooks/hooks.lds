/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks are copied as they are, so they can have no data and no relocations. */
SECTIONS
{
	fst_runtime = 0;
	.text 0 : { *(.text.start) *(.text*) *(.rodata*) }
	.writable : { *(.data*) *(.bss*) *(.got*) *(.rela*) }
	/DISCARD/ : { *(*) }
	ASSERT(SIZEOF(.writable) == 0, "the hooks have data or relocations")
	ASSERT(SIZEOF(.text) <= 64K, "the hooks exceed FST_HOOK_CODE_SIZE")
}
