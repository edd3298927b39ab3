// SPDX-License-Identifier: GPL-2.0
/*
 * stress MODE COUNT [CALLS]: calls hot() under hard conditions. Prints "calls N", how often it did,
 * and "sum N", which depends on every call having run properly.
 */
#define _GNU_SOURCE
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

#define COROUTINE_STACK 16384

struct score {
	long calls;
	long sum;
};

static struct score *score; /* shared with child processes */
static long calls_each;
static volatile sig_atomic_t done;

NOINLINE long hot(long faults)
{
	take_page_faults(faults);
	return faults + 3;
}

static void call_hot(long faults)
{
	__atomic_fetch_add(&score->sum, hot(faults), __ATOMIC_RELAXED);
	__atomic_fetch_add(&score->calls, 1, __ATOMIC_RELAXED);
}

NOINLINE long descend(long depth)
{
	long below = depth > 1 ? descend(depth - 1) : 0;

	BARRIER();
	score->calls++;
	return below + depth;
}

static void *call_often(void *unused)
{
	for (long i = 0; i < calls_each; i++)
		call_hot(0);
	return unused;
}

static void *call_descend(void *depth)
{
	score->sum = descend((long)depth);
	return NULL;
}

static pthread_t start_thread(void *(*function)(void *), void *argument, size_t stack)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack + (1 << 18));
	if (pthread_create(&thread, &attributes, function, argument))
		abort();
	return thread;
}

static void threads(long count, long at_once)
{
	pthread_t running[at_once];

	for (long started = 0; started < count; started += at_once) {
		for (long i = 0; i < at_once; i++)
			running[i] = start_thread(call_often, NULL, 0);
		for (long i = 0; i < at_once; i++)
			pthread_join(running[i], NULL);
	}
}

/* With a pid that is not 0, fails unless that pid is free. */
static pid_t run_child(pid_t pid)
{
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = pid ? (unsigned long)&pid : 0,
				   .set_tid_size = pid != 0 };
	int status;

	pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
	if (!pid) {
		call_often(NULL);
		_exit(0);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || status)
		abort();
	return pid;
}

static volatile sig_atomic_t signals_awaited;

static void on_signal(int number)
{
	(void)number;
	signals_awaited--;
	call_hot(0);
}

static void *send_signals(void *victim)
{
	while (!done) {
		pthread_kill(*(pthread_t *)victim, SIGUSR1);
		usleep(20);
	}
	return NULL;
}

static void *move_about(void *victim)
{
	for (long i = 0; !done; i++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(i % sysconf(_SC_NPROCESSORS_ONLN), &set);
		pthread_setaffinity_np(*(pthread_t *)victim, sizeof(set), &set);
		/* Faults that are not the victim's. */
		madvise(workload_arena, WORKLOAD_PAGE, MADV_DONTNEED);
		*(volatile char *)workload_arena = 1;
		usleep(20);
	}
	return NULL;
}

static void harassed(void *(*harass)(void *), long calls, long faults)
{
	static char signal_stack[1 << 16];
	stack_t stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	pthread_t self = pthread_self(), harasser;

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	/* Patched calls could all be over before the first. */
	signals_awaited = harass == send_signals ? 100 : 0;
	harasser = start_thread(harass, &self, 0);
	for (long i = 0; i < calls || signals_awaited > 0; i++)
		call_hot(faults);
	done = 1;
	pthread_join(harasser, NULL);
}

/* A program that can switch stacks is never patched. */
#ifdef COROUTINES
static ucontext_t scheduler, *coroutine;

NOINLINE void pause_once(void)
{
	score->calls++;
	swapcontext(coroutine, &scheduler);
	score->sum += 3;
}

static void coroutines(long count)
{
	ucontext_t *all = calloc(count, sizeof(*all));

	for (coroutine = all; coroutine < all + count; coroutine++) {
		getcontext(coroutine);
		coroutine->uc_stack =
			(stack_t){ .ss_sp = malloc(COROUTINE_STACK), .ss_size = COROUTINE_STACK };
		coroutine->uc_link = &scheduler;
		makecontext(coroutine, pause_once, 0);
		swapcontext(&scheduler, coroutine);
	}
	for (coroutine = all; coroutine < all + count; coroutine++)
		swapcontext(&scheduler, coroutine);
}
#endif

static void on_stop_or_continue(int number)
{
	(void)number;
	abort();
}

static void *call_until_done(void *unused)
{
	while (!done) {
		call_hot(0);
		usleep(100);
	}
	return unused;
}

/* Answers each line with whether hot() has a breakpoint in it. */
static void serve(void)
{
	unsigned char original[16];
	pthread_t caller;

	memcpy(original, (void *)hot, sizeof(original));
	signal(SIGCONT, on_stop_or_continue);
	caller = start_thread(call_until_done, NULL, 0);
	setlinebuf(stdout);
	puts("ready");
	for (int line = 1; getchar() != EOF; line++)
		printf("%d %s\n", line,
		       memcmp(original, (void *)hot, sizeof(original)) ? "probed" : "clean");
	done = 1;
	pthread_join(caller, NULL);
}

static void reuse_pid(long count)
{
	pid_t pid = run_child(0);

	for (long i = 1; i < count; i++)
		run_child(pid);
	printf("pid %d\n", pid);
	wait_for_go();
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	calls_each = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
	score = mmap(NULL, sizeof(*score), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (!strcmp(mode, "threads"))
		threads(count, count);
	if (!strcmp(mode, "short-threads"))
		threads(count, 10);
	for (long i = 0; !strcmp(mode, "processes") && i < count; i++)
		run_child(0);
	if (!strcmp(mode, "reuse-pid"))
		reuse_pid(count);
	if (!strcmp(mode, "take-pid"))
		run_child((pid_t)count);
	if (!strcmp(mode, "recursion"))
		pthread_join(start_thread(call_descend, (void *)count, count * 64), NULL);
	if (!strcmp(mode, "signals"))
		harassed(send_signals, count, 0);
	if (!strcmp(mode, "migration"))
		harassed(move_about, count, 1);
#ifdef COROUTINES
	if (!strcmp(mode, "coroutines"))
		coroutines(count);
#endif
	if (!strcmp(mode, "inspect"))
		printf("first byte %d\n", *(volatile unsigned char *)hot);
	if (!strcmp(mode, "serve"))
		serve();
	printf("calls %ld\nsum %ld\n", score->calls, score->sum);
	return 0;
}
