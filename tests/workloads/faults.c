// SPDX-License-Identifier: GPL-2.0
/* faults CALLS FAULTS [wait]: calls hot() CALLS times, and each call takes FAULTS page faults. */
#include "workload.h"

NOINLINE void hot(long faults)
{
	take_page_faults(faults);
}

int main(int argc, char **argv)
{
	long calls = argc > 1 ? atol(argv[1]) : 100;
	long faults = argc > 2 ? atol(argv[2]) : 3;

	if (argc > 3)
		wait_for_go();
	for (long i = 0; i < calls; i++)
		hot(faults);
	puts("OK");
	return 0;
}
