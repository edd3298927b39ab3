// SPDX-License-Identifier: GPL-2.0
/* Calls hot() seven times, and says what kind of probe it then finds at hot's entry. */
#include "workload.h"

void hot(void);

__asm__(".text\n.globl hot\n.type hot, @function\nhot:\n.cfi_startproc\n"
	"mov $1, %eax\nmov $2, %eax\nmov $3, %eax\nret\n"
	".cfi_endproc\n.size hot, . - hot\n");

int main(void)
{
	const volatile unsigned char *code = (const void *)hot;

	for (int i = 0; i < 7; i++)
		hot();
	puts(*code == 0xe9 ? "jump" : *code == 0xcc ? "breakpoint" : "nothing");
	return 0;
}
