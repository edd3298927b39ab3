// SPDX-License-Identifier: GPL-2.0
/* Exceptions that leave, enter and pass through measured functions, 10 calls each. */
#include "workload.h"

struct costly_cleanup {
	~costly_cleanup()
	{
		take_page_faults(20);
	}
};

extern "C" {
NOINLINE void throws(int really)
{
	take_page_faults(10);
	if (really)
		throw really;
}

NOINLINE void cleans_up(int really)
{
	costly_cleanup cleanup;

	throws(really);
}

NOINLINE int catches(int really)
{
	try {
		cleans_up(really);
	} catch (int thrown) {
		take_page_faults(40);
		return thrown;
	}
	return 0;
}

NOINLINE void rethrows(int really)
{
	try {
		if (really)
			throw really;
	} catch (...) {
		take_page_faults(10);
		throw;
	}
}
}

int main()
{
	int caught = 0;

	/* The first exception faults the unwinder in. */
	try {
		throw 0;
	} catch (int) {
	}
	for (int round = 0; round < 10; round++) {
		caught += catches(round % 2);
		try {
			rethrows(round % 2);
		} catch (int) {
			take_page_faults(100);
			caught++;
		}
	}
	puts(caught == 10 ? "OK" : "BAD");
}
