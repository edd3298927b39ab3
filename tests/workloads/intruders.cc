// SPDX-License-Identifier: GPL-2.0
// Signal handlers that leave a leaf function without returning to it. Needs -fnon-call-exceptions.
#undef _FORTIFY_SOURCE
#include <csetjmp>
#include <csignal>

#include "workload.h"

static sigjmp_buf fibers[2];
static int running;
static volatile int *forbidden;

extern "C" NOINLINE int thrown_out(volatile int *pointer)
{
	return *pointer;
}

extern "C" NOINLINE int switched_out(volatile int *pointer)
{
	// A first instruction that faults and is run again would look like a second call.
	__asm__ volatile("nop");
	return *pointer;
}

static void throw_out(int)
{
	throw 1;
}

static void switch_fibers()
{
	if (!sigsetjmp(fibers[running], 1))
		siglongjmp(fibers[running ^= 1], 1);
}

// The other fiber makes a call of its own, and then lets the faulting load go on.
static void preempt(int)
{
	switch_fibers();
	mprotect((void *)forbidden, WORKLOAD_PAGE, PROT_READ);
}

// Runs first as a handler, which is a portable way onto another stack.
static void other_fiber(int)
{
	static int allowed;

	if (!sigsetjmp(fibers[1], 1))
		return;
	for (;;) {
		switched_out(&allowed);
		switch_fibers();
	}
}

static void handle(int signal, void (*handler)(int), int flags)
{
	struct sigaction action = {};

	action.sa_handler = handler;
	action.sa_flags = flags;
	sigaction(signal, &action, nullptr);
}

int main()
{
	char other_stack[1 << 17];
	stack_t stack = { other_stack, 0, sizeof(other_stack) };
	int caught = 0;

	forbidden =
		(int *)mmap(nullptr, WORKLOAD_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	handle(SIGSEGV, throw_out, SA_NODEFER);
	for (int round = 0; round < 10; round++) {
		try {
			thrown_out(forbidden);
		} catch (int) {
			caught++;
		}
	}

	sigaltstack(&stack, nullptr);
	handle(SIGUSR1, other_fiber, SA_ONSTACK);
	raise(SIGUSR1);
	stack.ss_flags = SS_DISABLE;
	sigaltstack(&stack, nullptr);
	handle(SIGSEGV, preempt, 0);
	for (int round = 0; round < 10; round++) {
		mprotect((void *)forbidden, WORKLOAD_PAGE, PROT_NONE);
		switched_out(forbidden);
	}
	puts(caught == 10 ? "OK" : "wrong");
}
