// SPDX-License-Identifier: GPL-2.0
/* Calls each function of awkward-*.S 10 times, and checks what it computes. */
#include <assert.h>
#include <string.h>

#include "workload.h"

#define ROUNDS 10
#define STACK_WORDS 4096

typedef long function(long);
typedef long jumper(long, function *);

function lone_return, cheap_after_landing_pad, cheap_after_frame, loops_to_entry;
function loops_behind_entry, falls_through, has_side_door, jumps_into_another, conditional_tail;
function unprobeable_exit, table_jump, loads_literal, tail_to_data;
jumper may_jump_out, unprobeable_tail;
long unprobeable_first(long *counter);
unsigned int vector_first(const char *byte);
long exchange_first(long, long, long, long, long fifth);
void repeat_first(char *to, const char *from, long unused, long size);
void switch_stacks(void **save, void *resume);

NOINLINE long identity(long value)
{
	return value;
}

#ifdef __x86_64__
/* Where switch_stacks() finds its return address, and the words that a new stack starts with. */
enum {
	RETURN_SLOT = 6,
	FRAME_WORDS = 8
};

static void call_own_kinds(long round)
{
	char byte = round + 1, copy[4];

	assert(unprobeable_exit(round) == round);
	assert(unprobeable_tail(round, identity) == round);
	assert(vector_first(&byte) == byte * 0x01010101u);
	assert(exchange_first(0, 0, 0, 0, round + 77) == round + 77);
	repeat_first(copy, "abc", 0, sizeof(copy));
	assert(!strcmp(copy, "abc"));
	assert(tail_to_data(0) == 0xc3);
}
#else
enum {
	RETURN_SLOT = 11,
	FRAME_WORDS = 12
};

static void call_own_kinds(long round)
{
	assert(loads_literal(round) == 0xd65f03c0);
	assert(tail_to_data(0) == 0xd65f03c0);
}
#endif

static void *scheduler, *fibers[2];
static int current;

NOINLINE void on_a_fiber(void)
{
	switch_stacks(&fibers[current], scheduler);
	BARRIER();
}

static void fiber(void)
{
	for (int i = 0; i < ROUNDS / 2; i++)
		on_a_fiber();
	switch_stacks(&fibers[current], scheduler);
}

static void run_fibers(void)
{
	static void *stacks[2][STACK_WORDS] __attribute__((aligned(16)));

	for (int i = 0; i < 2; i++) {
		fibers[i] = &stacks[i][STACK_WORDS - FRAME_WORDS];
		stacks[i][STACK_WORDS - FRAME_WORDS + RETURN_SLOT] = fiber;
	}
	for (int turn = 0; turn < ROUNDS + 2; turn++) {
		current = turn % 2;
		switch_stacks(&scheduler, fibers[current]);
	}
}

int main(void)
{
	long counter = 0;

	for (long round = 0; round < ROUNDS; round++) {
		lone_return(round);
		assert(cheap_after_landing_pad(round) == round);
		assert(cheap_after_frame(round) == round);
		assert(unprobeable_first(&counter) == round + 1);
		assert(loops_to_entry(5) == 0);
		assert(loops_behind_entry(5) == 5);
		assert(falls_through(round) == round + 3);
		assert(has_side_door(round) == round + 2);
		assert(jumps_into_another(round) == round + 1);
		assert(conditional_tail(round) == round);
		assert(may_jump_out(round, identity) == round);
		assert(table_jump(round) == 10 + round % 2);
		call_own_kinds(round);
	}
	run_fibers();
	puts("OK");
}
