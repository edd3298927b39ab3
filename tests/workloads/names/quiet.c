// SPDX-License-Identifier: GPL-2.0
/* quiet [wait]: 25 calls of a static function, which stripping leaves nameless; 2 faults each. */
#include "workload.h"

#ifndef FAULTS
#define FAULTS 2
#endif

STATIC_NOINLINE void unlisted(void)
{
	take_page_faults(FAULTS);
}

int main(int argc, char **argv)
{
	if (argc > 1 && argv[1][0] == 'w')
		wait_for_go();
	for (int i = 0; i < 25; i++) {
		unlisted();
		take_page_faults(1);
	}
	return 0;
}
