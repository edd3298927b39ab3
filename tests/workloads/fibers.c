// SPDX-License-Identifier: GPL-2.0
/*
 * The main stack and one fiber take turns, 30 times. A call of in_main() takes 10 page faults and
 * one of in_fiber() 3, half-way through which the other runs. They switch as -D says:
 *
 *	BOOST	by boost.context, with and without a function on top
 *	SIGJMP	by siglongjmp, once makecontext has begun the fiber
 *	SIGNAL	the same, once a signal on an alternate stack has begun it
 *	OWN	by a few instructions of x86-64 that have no size or unwind table
 */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "workload.h"

#define ROUNDS 30

static char stack[1 << 16] __attribute__((aligned(16)));

static void run_fiber(void);

#if defined(BOOST)
struct transfer {
	void *context;
	void *data;
};

struct transfer jump_fcontext(void *to, void *data);
struct transfer ontop_fcontext(void *to, void *data, struct transfer (*function)(struct transfer));
void *make_fcontext(void *top, size_t size, void (*function)(struct transfer));

static void *other;

static struct transfer pass_on(struct transfer from)
{
	return from;
}

static void take_turns(void)
{
	static int turn;

	other = (turn++ % 3 == 2 ? ontop_fcontext(other, NULL, pass_on) :
				   jump_fcontext(other, NULL))
			.context;
}

static void begin(struct transfer from)
{
	other = from.context;
	run_fiber();
}

static void start_fiber(void)
{
	other = make_fcontext(stack + sizeof(stack), sizeof(stack), begin);
	take_turns();
}
#elif defined(SIGJMP) || defined(SIGNAL)
static sigjmp_buf places[2];
static int current;

static void take_turns(void)
{
	if (!sigsetjmp(places[current], 0))
		siglongjmp(places[current ^= 1], 1);
}

#ifdef SIGNAL
static void on_signal(int number)
{
	if (sigsetjmp(places[1], 0))
		run_fiber();
}

static void start_fiber(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	sigset_t signals;

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	raise(SIGUSR1);
	sigemptyset(&signals);
	sigsuspend(&signals);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	take_turns();
}
#else
static void start_fiber(void)
{
	static ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, run_fiber, 0);
	if (!sigsetjmp(places[0], 0)) {
		current = 1;
		setcontext(&context);
	}
}
#endif
#else
void switch_stacks(void **other);

__asm__(".text\n.type switch_stacks,@function\nswitch_stacks:\n"
	"push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
	"mov (%rdi),%rax; mov %rsp,(%rdi); mov %rax,%rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n");

static void *other;

static void take_turns(void)
{
	switch_stacks(&other);
}

static void start_fiber(void)
{
	void **top = (void **)(stack + sizeof(stack));

	top[-2] = run_fiber;
	other = top - 8;
	take_turns();
}
#endif

NOINLINE void in_fiber(void)
{
	take_page_faults(1);
	take_turns();
	take_page_faults(2);
}

NOINLINE void in_main(void)
{
	take_page_faults(5);
	take_turns();
	take_page_faults(5);
}

static void run_fiber(void)
{
	for (int i = 0; i < ROUNDS; i++)
		in_fiber();
	take_turns();
}

int main(void)
{
	memset(stack, 1, sizeof(stack));
	start_fiber();
	for (int i = 0; i < ROUNDS; i++)
		in_main();
	return 0;
}
