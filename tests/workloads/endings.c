// SPDX-License-Identifier: GPL-2.0
/*
 * Every way in which a C call can end. Each measured function is called ROUNDS times, and its
 * caller takes page faults right after it that must not be charged to it.
 *
 * ONE_STACK leaves out the contexts, since a program that can switch stacks is never patched.
 */
#include <assert.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

#define ROUNDS 10
#define STACK_SIZE (64 << 10)

static volatile int sink;

NOINLINE void shared_callee(void)
{
	take_page_faults(2);
}

NOINLINE void tail_caller(void)
{
	take_page_faults(1);
	shared_callee();
}

/* clang makes a conditional jump of this with -Os; others branch round a jump. */
NOINLINE void sometimes_tail(int round)
{
	if (round % 2)
		shared_callee();
}

NOINLINE void *tail_to_library(void)
{
	return memset(workload_arena + workload_pages_used++ * WORKLOAD_PAGE, 1, 64 + sink);
}

void pong(int left);

NOINLINE void ping(int left)
{
	take_page_faults(1);
	if (left)
		pong(left);
}

NOINLINE void pong(int left)
{
	ping(left - 1);
}

static void (*volatile callee_pointer)(void) = shared_callee;

NOINLINE void indirect_tail(void)
{
	take_page_faults(1);
	callee_pointer();
}

NOINLINE void switcher(int round)
{
	switch (round % 6) {
	case 0:
		sink += 3;
		break;
	case 1:
		sink *= 5;
		break;
	case 2:
		sink ^= 9;
		break;
	case 3:
		sink <<= 1;
		break;
	case 4:
		sink--;
		break;
	case 5:
		sink |= 64;
		break;
	}
	take_page_faults(1);
	sink = 0;
}

NOINLINE int computed_goto(int round)
{
	static void *const labels[] = { &&one, &&two, &&three };

	goto *labels[round % 3];
one:
	take_page_faults(1);
	return 1;
two:
	sink = 0;
	take_page_faults(1);
	return 2;
three:
	take_page_faults(1);
	return sink;
}

__attribute__((cold)) NOINLINE void rarely(void)
{
	take_page_faults(1);
}

NOINLINE int has_cold_part(int round)
{
	if (round % 2) {
		rarely();
		rarely();
		return sink * 7;
	}
	return sink;
}

static jmp_buf landing;
static sigjmp_buf signal_landing;

NOINLINE void jumps_out(int round)
{
	take_page_faults(1);
	if (round % 2)
		longjmp(landing, 1);
}

NOINLINE void is_jumped_into(void)
{
	if (!setjmp(landing))
		jumps_out(1);
	take_page_faults(2);
}

NOINLINE void is_interrupted(void)
{
	take_page_faults(1);
	raise(SIGUSR2);
	take_page_faults(100);
}

static void jump_from_handler(int signal)
{
	siglongjmp(signal_landing, signal);
}

NOINLINE void is_reentered(int outer)
{
	take_page_faults(1);
	if (outer)
		raise(SIGUSR1);
	take_page_faults(1);
}

static void reenter(int signal)
{
	is_reentered(!signal);
	BARRIER();
}

#ifndef ONE_STACK
static ucontext_t scheduler, coroutines[2];

NOINLINE void yields(int self)
{
	take_page_faults(1);
	swapcontext(&coroutines[self], &scheduler);
	take_page_faults(1);
}

static void coroutine(int self)
{
	for (int i = 0; i < ROUNDS / 2; i++) {
		yields(self);
		take_page_faults(50);
	}
}

static void *resume_all(void *unused)
{
	for (int i = 0; i < 2; i++) {
		swapcontext(&scheduler, &coroutines[i]);
		take_page_faults(50);
	}
	return unused;
}

/* Each turn runs on a thread of its own, so every call changes threads while it is suspended. */
static void run_coroutines(void)
{
	static char stacks[2][STACK_SIZE];
	pthread_t thread;

	memset(stacks, 1, sizeof(stacks));
	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_SIZE };
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
	}
	for (int turn = 0; turn <= ROUNDS / 2; turn++) {
		pthread_create(&thread, NULL, resume_all, NULL);
		pthread_join(thread, NULL);
	}
}

NOINLINE void sets_context(ucontext_t *context)
{
	take_page_faults(1);
	setcontext(context);
}

static void run_context_jump(void)
{
	volatile int has_jumped = 0;
	ucontext_t context;

	getcontext(&context);
	if (!has_jumped++)
		sets_context(&context);
	take_page_faults(50);
}
#else
#define run_coroutines()
#define run_context_jump()
#endif

NOINLINE void is_cancelled(void)
{
	take_page_faults(1);
	pthread_testcancel();
	take_page_faults(100);
}

static void clean_up(void *cleaned)
{
	take_page_faults(100);
	++*(int *)cleaned;
}

static void *cancelled_thread(void *cleaned)
{
	pthread_cleanup_push(clean_up, cleaned);
	pthread_cancel(pthread_self());
	is_cancelled();
	pthread_cleanup_pop(0);
	return NULL;
}

NOINLINE int walks_the_stack(void)
{
	void *frames[8];

	return backtrace(frames, 8) >= 3 && frames[1] == __builtin_return_address(0);
}

NOINLINE pid_t forks(void)
{
	pid_t child = fork();

	BARRIER();
	return child;
}

NOINLINE void exits(void)
{
	take_page_faults(100);
	_exit(0);
}

static void run_plain_calls(int round)
{
	tail_caller();
	shared_callee();
	sometimes_tail(round);
	shared_callee();
	tail_to_library();
	ping(2);
	indirect_tail();
	switcher(round);
	computed_goto(round);
	has_cold_part(round);
	take_page_faults(50);
	assert(walks_the_stack());
}

static void run_jumps(int round)
{
	if (!setjmp(landing))
		jumps_out(round);
	take_page_faults(50);
	is_jumped_into();
	if (!sigsetjmp(signal_landing, 1))
		is_interrupted();
	take_page_faults(50);
	run_context_jump();
}

int main(void)
{
	/* Above the frames of the functions, where it would pass for their caller's. */
	char signal_stack[STACK_SIZE];
	struct sigaction action = { .sa_handler = reenter };
	int cleaned = 0, status;
	pthread_t thread;

	memset(signal_stack, 1, sizeof(signal_stack));
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = STACK_SIZE }, NULL);
	for (int round = 0; round < ROUNDS; round++) {
		action.sa_flags = round % 2 ? SA_ONSTACK : 0;
		action.sa_handler = reenter;
		sigaction(SIGUSR1, &action, NULL);
		action.sa_handler = jump_from_handler;
		sigaction(SIGUSR2, &action, NULL);

		run_plain_calls(round);
		run_jumps(round);
		is_reentered(1);
		pthread_create(&thread, NULL, cancelled_thread, &cleaned);
		pthread_join(thread, NULL);
	}
	run_coroutines();
	if (!forks())
		_exit(7);
	wait(&status);
	assert(cleaned == ROUNDS && WEXITSTATUS(status) == 7);
	puts("OK");
	fflush(stdout);
	exits();
}
