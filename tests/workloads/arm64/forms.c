// SPDX-License-Identifier: GPL-2.0
/* Calls each function of forms.S, and prints the results that are wrong. */
#include "workload.h"

#define LITERAL 0x1122334485667788

long form_cbz(long), form_cbnz(long), form_tbz(long), form_tbnz(long), is_below_two(long);
long form_ldr_w(long), form_ldr_x(long), form_ldrsw(long), form_ldr_s(long), form_ldr_d(long);
long form_ldr_q(long), form_prfm(long), form_adr(long), form_adrp(long), form_b(long);
long form_loop(long), form_signed_loop(long), form_bti(long), form_br(long, long (*)(long));
long changes_in_registers(void);
void exclusive(long *counter);

#define EXPECT(value, wanted) ((value) == (wanted) ? 0 : printf("%s at %ld\n", #value, i))

NOINLINE long twice(long value)
{
	return 2 * value;
}

int main(void)
{
	long counter = 0;

	for (long i = 0; i < 4; i++) {
		EXPECT(form_cbz(i), i == 0);
		EXPECT(form_cbnz(i), i != 0);
		EXPECT(form_tbz(i << 40), !(i & 1));
		EXPECT(form_tbnz(i), i >> 1);
		EXPECT(is_below_two(i), i < 2);
		EXPECT(form_ldr_w(i), i + (unsigned int)LITERAL);
		EXPECT(form_ldr_x(i), i + LITERAL);
		EXPECT(form_ldrsw(i), i + (int)LITERAL);
		EXPECT(form_ldr_s(i), i + (unsigned int)LITERAL);
		EXPECT(form_ldr_d(i), i + LITERAL);
		EXPECT(form_ldr_q(i), i + 42);
		EXPECT(form_prfm(i), i);
		EXPECT(form_adr(i), i + LITERAL);
		EXPECT(i % 2 ? form_adrp(i) : form_b(i), i + LITERAL);
		EXPECT(form_loop(i), -1);
		EXPECT(form_signed_loop(i), -1);
		EXPECT(form_bti(i), i);
		EXPECT(form_br(i, twice), i ? 2 * i : -1);
		EXPECT(changes_in_registers(), 0);
		exclusive(&counter);
		EXPECT(counter, i + 1);
	}
	return 0;
}
