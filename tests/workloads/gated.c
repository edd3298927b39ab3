// SPDX-License-Identifier: GPL-2.0
/*
 * gated CALLS FAULTS [END]: calls hot() CALLS times. A call takes FAULTS page faults and spins in
 * proportion, and helper() takes one more, unless -DINLINE has put it into hot(). END is "crash",
 * after three calls, or an exit status.
 */
#include <signal.h>
#include <string.h>

#include "workload.h"

#ifdef INLINE
#define HELPER ALWAYS_INLINE
#else
#define HELPER NOINLINE
#endif

HELPER void helper(void)
{
	take_page_faults(1);
}

NOINLINE void hot(long faults)
{
	take_page_faults(faults);
	spin(1000 * faults);
	if (faults)
		helper();
	BARRIER(); /* the end */
}

int main(int argc, char **argv)
{
	const char *end = argc > 3 ? argv[3] : "0";

	for (long i = 0; i < atol(argv[1]); i++) {
		if (i == 3 && !strcmp(end, "crash"))
			raise(SIGSEGV);
		hot(atol(argv[2]));
	}
	puts("OK");
	return atoi(end);
}
