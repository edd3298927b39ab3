// SPDX-License-Identifier: GPL-2.0
/* Inlined functions with known calls and page faults. Each holder takes faults of its own too. */
#include <alloca.h>
#include <setjmp.h>

#include "workload.h"

static volatile long turns = 10, sink;
static jmp_buf way_out;

NOINLINE void fault(long count)
{
	take_page_faults(count);
}

NOINLINE void fail_if(bool fails)
{
	if (fails)
		throw 1;
}

NOINLINE void jump_if(bool jumps)
{
	if (jumps)
		longjmp(way_out, 1);
}

NOINLINE __attribute__((cold)) void rare()
{
	take_page_faults(5);
}

struct Cleanup {
	~Cleanup()
	{
		fault(1);
	}
};

namespace in
{
/* 10 calls, 15 faults. */
ALWAYS_INLINE long early(long turn)
{
	if (sink = turn, turn % 2)
		return 0;
	take_page_faults(3);
	return turn;
}

/* 10 calls, 15 faults. */
ALWAYS_INLINE void chilly(long turn)
{
	fault(1);
	if (turn == 7)
		rare();
}

/* 20 calls, 20 faults. */
ALWAYS_INLINE void inner()
{
	fault(1);
}

/* 10 calls, 50 faults, of which 30 are its own. */
ALWAYS_INLINE void outer()
{
	fault(2);
	inner();
	fault(1);
	inner();
}

/* 10 calls, 5 of them unwound; 25 faults. */
ALWAYS_INLINE void throws(long turn)
{
	fault(1);
	Cleanup cleanup;

	fail_if(turn % 2);
	fault(1);
}

/* 10 calls, none unwound; 20 faults. */
ALWAYS_INLINE void catches(long turn)
{
	fault(1);
	try {
		fail_if(turn % 2);
	} catch (int) {
		sink = turn;
	}
	fault(1);
}

/* 10 calls, 5 of them unwound; 15 faults. */
ALWAYS_INLINE void jumps(long turn)
{
	fault(1);
	jump_if(turn % 2);
	fault(1);
}

/* 10 calls, 20 faults. */
ALWAYS_INLINE void last()
{
	take_page_faults(1);
	fault(1);
}

/* 10 calls, 10 faults. */
ALWAYS_INLINE void in_large_frame(volatile char *room)
{
	fault(1);
	*room = 1;
}

void descend(long depth);

/* 50 calls, one of them outermost; 50 faults. */
ALWAYS_INLINE void recurses(long depth)
{
	fault(1);
	if (depth)
		descend(depth - 1);
	sink = depth;
}

NOINLINE void descend(long depth)
{
	recurses(depth);
	BARRIER();
}
} // namespace in

NOINLINE void loops()
{
	long sum = 0;

	for (long turn = 0; turn < turns; turn++) {
		fault(1);
		sum += in::early(turn);
		fault(1);
		in::chilly(turn);
		fault(1);
		in::outer(); /* only-call */
		fault(1); /* after-call */
	}
	sink = sum;
}

NOINLINE void tries(long turn)
{
	try {
		in::throws(turn);
	} catch (int) {
		fault(7);
	}
	in::catches(turn);
	fault(1);
}

NOINLINE void sets_jump(long turn)
{
	if (!setjmp(way_out))
		in::jumps(turn);
	fault(7);
}

NOINLINE void ends_in_tail_call()
{
	fault(3);
	in::last();
}

NOINLINE void allocates(long turn)
{
	in::in_large_frame((char *)alloca(turn + 1));
	fault(1);
}

int main()
{
	/* The first exception, and the deepest stack, take faults that are not ours. */
	try {
		fail_if(true);
	} catch (int) {
		for (int i = 0; i < 16; i++)
			((volatile char *)alloca(1024))[0] = 0;
	}
	if (!setjmp(way_out))
		jump_if(true);
	loops();
	for (long turn = 0; turn < turns; turn++) {
		tries(turn);
		sets_jump(turn);
		ends_in_tail_call();
		allocates(turn);
	}
	in::descend(49);
	return 0;
}
