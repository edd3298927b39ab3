// SPDX-License-Identifier: GPL-2.0
/* Assembly with no .size, and some with no .type: 9 calls of bare_typed(), and 6 of bare_label(). */
#ifdef __aarch64__
#define BODY "add x0, x0, 1\n ret\n"
#else
#define BODY "lea 1(%rdi), %rax\n ret\n"
#endif

__asm__(".text\n"
	".globl bare_typed, bare_label, bare_table\n"
	".type bare_typed, %function\n"
	"bare_typed:\n" BODY "bare_label:\n" BODY "bare_table: .long 0x01020304, 0x05060708\n");

long bare_typed(long), bare_label(long);
extern const volatile int bare_table[];

int main(void)
{
	long total = 0;

	for (int i = 0; i < 9; i++)
		total = bare_typed(total);
	for (int i = 0; i < 6; i++)
		total = bare_label(total);
	return total != 15 || bare_table[0] != 0x01020304;
}
