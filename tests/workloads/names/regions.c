// SPDX-License-Identifier: GPL-2.0
/* Each of 5 calls of smooth() has 4 OpenMP threads take 30 page faults each. */
#include "workload.h"

NOINLINE void smooth(void)
{
#pragma omp parallel num_threads(4)
	take_page_faults(30);
}

NOINLINE void serial(void)
{
	take_page_faults(1);
}

int main(void)
{
	for (int i = 0; i < 5; i++) {
		smooth();
		serial();
	}
	return 0;
}
