// SPDX-License-Identifier: GPL-2.0
/*
 * A library whose serve() takes FAULTS page faults. With -DLINKED or -DOPENED, a program that calls
 * it 12 times: `program [wait]`, or `program LIBRARY [wait]`.
 */
#include <dlfcn.h>

#include "workload.h"

#ifndef FAULTS
#define FAULTS 0
#endif

#if defined(LINKED) || defined(OPENED)

void serve(void);

int main(int argc, char **argv)
{
#ifdef OPENED
	void (*volatile call)(void) = dlsym(dlopen(*++argv, RTLD_NOW), "serve");

	argc--;
#else
	/* In a non-PIE, this gives the undefined symbol the address of a PLT stub. */
	void (*volatile call)(void) = serve;
#endif

	if (argc > 1 && argv[1])
		wait_for_go();
	for (int i = 0; i < 12; i++)
		call();
	return 0;
}

#else

NOINLINE void serve(void)
{
	take_page_faults(FAULTS);
}

#endif
