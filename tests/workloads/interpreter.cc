// SPDX-License-Identifier: GPL-2.0
// A stack machine that dispatches by distances between labels. OFFSET is the table's type.
#include <stdexcept>

#include "workload.h"

#ifndef OFFSET
#define OFFSET int
#endif

enum {
	STOP,
	FAULT,
	CHECK,
	LEAVE
};

NOINLINE long check(long value)
{
	if (value < 0)
		throw std::range_error("negative");
	return value;
}

NOINLINE long leave(long value)
{
	take_page_faults(2);
	return value;
}

// Each FAULT takes one page fault, and LEAVE, a tail call, two.
extern "C" NOINLINE long interpret(const char *program, long value)
{
#define DISTANCE(label) (OFFSET)((char *)&&label - (char *)&&fault)
#define DISPATCH() goto *((char *)&&fault + distances[(int)*program++])
	static const OFFSET distances[] = { DISTANCE(stop), DISTANCE(fault), DISTANCE(check),
					    DISTANCE(leave) };

	DISPATCH();
fault:
	take_page_faults(1);
	DISPATCH();
check:
	value = check(value) + 1;
	DISPATCH();
leave:
	return leave(value);
stop:
	return value;
}

int main()
{
	static const char stops[] = { FAULT, CHECK, STOP }, leaves[] = { FAULT, LEAVE };
	long sum = 0;

	for (int round = 0; round < 10; round++) {
		sum += interpret(stops, 1) + interpret(leaves, 3);
		try {
			interpret(stops, -1);
		} catch (const std::range_error &) {
			sum += 5;
		}
	}
	puts(sum == 100 ? "OK" : "wrong");
}
