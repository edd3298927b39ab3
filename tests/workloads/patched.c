// SPDX-License-Identifier: GPL-2.0
/*
 * Does what its arguments say, one word each, to make life hard for patches. "listen" takes more
 * words from its input, and answers each with "done N". Prints OK at the end.
 */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "workload.h"

#define CALLS 100
#define SET_MDWE 65
/* Time leaps ahead in an idle guest. */
#define AGES (20 * 24 * 3600)

int loads(const int *pointer);

#ifdef __x86_64__
/* Short instructions and no padding, so that several begin inside each jump. */
#define TRIPLE(name)                                                                  \
	long name(long value);                                                        \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ":"     \
		".cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; mov %rsp, %rbp;"  \
		"mov %rdi, %rax; add %rdi, %rax; add %rdi, %rax; inc %rax; dec %rax;" \
		"pop %rbp; .cfi_def_cfa_offset 8; ret; .cfi_endproc; .size " #name ", .-" #name)

/* Its second instruction can fault. */
__asm__(".text; .globl loads; .type loads, @function; loads: .cfi_startproc;"
	"cltd; mov (%rdi), %eax; add $1, %eax; add $1, %eax; add $1, %eax; ret;"
	".cfi_endproc; .size loads, .-loads");

#define IS_JUMP(bytes) ((bytes)[0] == 0xe9 || (bytes)[0] == 0xeb)
#else
#define TRIPLE(name)                                                              \
	long name(long value);                                                    \
	__asm__(".text; .globl " #name "; .type " #name ", %function; " #name ":" \
		".cfi_startproc; add x1, x0, x0; add x0, x1, x0; ret;"            \
		".cfi_endproc; .size " #name ", .-" #name)

/* Its first instruction can fault. */
__asm__(".text; .globl loads; .type loads, %function; loads: .cfi_startproc;"
	"ldr w0, [x0]; add w0, w0, #3; ret; .cfi_endproc; .size loads, .-loads");

#define IS_JUMP(bytes) ((bytes)[3] >> 2 == 5)
#endif

TRIPLE(counted);
TRIPLE(hot);

static int *forbidden;
static sem_t parked, released;
static pthread_t parked_thread;
static int idle_pipe[2];

/* Without stdio, which strict seccomp would not survive. */
static void say(const char *text)
{
	if (write(STDOUT_FILENO, text, strlen(text)) < 0)
		abort();
}

static void check(int is_right, const char *what)
{
	if (is_right)
		return;
	say(what);
	say(" went wrong\n");
	_exit(1);
}

static void start(void *(*run)(void *), long argument)
{
	pthread_t thread;

	check(!pthread_create(&thread, NULL, run, (void *)argument), "pthread_create");
}

static void handle(int number, void (*handler)(int))
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART },
		  NULL);
}

static void call(void)
{
	for (long i = 0; i < CALLS; i++)
		check(counted(i) == 3 * i, "counted");
}

static void tell(void)
{
	say(IS_JUMP((volatile unsigned char *)counted) ? "patched\n" : "plain\n");
}

static void *work(void *unused)
{
	for (;; usleep(100)) {
		for (long i = 0; i < 2000; i++)
			check(hot(i) == 3 * i, "hot");
	}
	return unused;
}

static void on_alarm(int number)
{
	check(hot(number) == 3 * number, "hot in a handler");
}

/* Only the workers take the signal. */
static void workers(void)
{
	sigset_t alarm;

	handle(SIGALRM, on_alarm);
	for (int i = 0; i < 3; i++)
		start(work, 0);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
}

static volatile long nr_received;

static void on_queued(int number)
{
	nr_received += hot(number) == 3 * number;
}

static void *call_once(void *result)
{
	return hot(1) == 3 ? result : NULL;
}

static void *start_and_end_tasks(void *unused)
{
	for (long sent = 1;; sent++, usleep(100)) {
		pthread_t thread;
		void *result;
		pid_t child;
		int status;

		check(!pthread_create(&thread, NULL, call_once, &status), "pthread_create");
		check(!pthread_join(thread, &result) && result, "a thread");
		raise(SIGRTMIN);
		check(nr_received == sent, "a signal");
		if (sent % 16)
			continue;
		child = fork();
		if (!child)
			_exit(hot(2));
		check(waitpid(child, &status, 0) == child && status == 6 << 8, "a child");
	}
	return unused;
}

static void churn(void)
{
	handle(SIGRTMIN, on_queued);
	start(start_and_end_tasks, 0);
}

static const char *const waits[] = { "read",	   "nanosleep",	 "poll",	 "pause",
				     "sigsuspend", "epoll_wait", "sigtimedwait", "recv" };
/* The kernel makes these again by itself. */
#define NR_RESTARTED 5

static void *sleep_for_ever(void *which)
{
	struct timespec ages = { AGES, 0 };
	struct epoll_event event;
	sigset_t signals;
	int pair[2];

	pthread_sigmask(SIG_BLOCK, NULL, &signals);
	switch ((long)which) {
	case 0:
		check(read(idle_pipe[0], &event, 1) < 0, "read");
		break;
	case 1:
		nanosleep(&ages, NULL);
		break;
	case 2:
		poll(NULL, 0, AGES * 1000);
		break;
	case 3:
		pause();
		break;
	case 4:
		sigsuspend(&signals);
		break;
	case 5:
		epoll_wait(idle_pipe[1], &event, 1, AGES * 1000);
		break;
	case 6:
		sigemptyset(&signals);
		sigaddset(&signals, SIGUSR2);
		sigtimedwait(&signals, NULL, &ages);
		break;
	default:
		socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
		setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ AGES, 0 },
			   sizeof(struct timeval));
		say("receiving\n");
		recv(pair[0], &event, 1, 0);
	}
	check(0, waits[(long)which]);
	return NULL;
}

static void start_sleepers(long nr)
{
	check(!pipe(idle_pipe), "pipe");
	idle_pipe[1] = epoll_create1(0);
	for (long i = 0; i < nr; i++)
		start(sleep_for_ever, i);
}

static void sleepers(void)
{
	start_sleepers(NR_RESTARTED);
}

static void all_sleepers(void)
{
	start_sleepers(sizeof(waits) / sizeof(*waits));
}

static void do_nothing(int number)
{
	(void)number;
}

/* Only SIGUSR1 ends these three, and it must, although it asks for a restart. */
static void in_pause(void)
{
	handle(SIGUSR1, do_nothing);
	check(pause() < 0 && errno == EINTR, "pause");
}

static void in_epoll(void)
{
	int fd = epoll_create1(0);
	struct epoll_event event;

	handle(SIGUSR1, do_nothing);
	check(epoll_wait(fd, &event, 1, -1) < 0 && errno == EINTR, "epoll_wait");
}

static void in_sleep(void)
{
	handle(SIGUSR1, do_nothing);
	check(nanosleep(&(struct timespec){ AGES, 0 }, NULL) < 0 && errno == EINTR, "nanosleep");
}

/* The read of the next word must go on. */
static void in_read(void)
{
	handle(SIGUSR1, do_nothing);
}

static void crowd(void)
{
	for (int i = 0; i < 100; i++)
		start(sleep_for_ever, 1);
}

static void allow_load(void)
{
	mprotect(forbidden, WORKLOAD_PAGE, PROT_READ);
}

static void *load_and_fault(void *handler)
{
	static char stack[1 << 16];
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };

	sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL);
	sigaddset(&action.sa_mask, SIGTSTP);
	sigaction(SIGSEGV, &action, NULL);
	forbidden = mmap(NULL, WORKLOAD_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(loads(forbidden) == 3, "loads");
	return NULL;
}

static void wait_in_handler(int number)
{
	(void)number;
	sem_post(&parked);
	sem_wait(&released);
	allow_load();
}

/* Leaves a thread in a handler that will return to the load in loads(). */
static void park(void)
{
	pthread_create(&parked_thread, NULL, load_and_fault, wait_in_handler);
	sem_wait(&parked);
}

static void release(void)
{
	sem_post(&released);
	pthread_join(parked_thread, NULL);
}

/* The signal is blocked until the handler has returned. */
static void stop_after_handler(int number)
{
	(void)number;
	allow_load();
	raise(SIGTSTP);
}

/* Goes on in a child, which is stopped at the second instruction of loads(). */
static void stop_inside(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		setpgid(0, 0);
		signal(SIGTSTP, SIG_DFL);
		load_and_fault(stop_after_handler);
		return;
	}
	check(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status), "the stop");
	dprintf(STDOUT_FILENO, "stopped %d\n", child);
	check(waitpid(child, &status, 0) == child && !status, "the child");
	_exit(0);
}

static void no_tsc(void)
{
	check(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV), "PR_SET_TSC");
}

static void strict(void)
{
	check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), "strict seccomp");
	call();
	say("OK\n");
	syscall(SYS_exit, 0);
}

static void kill_at(unsigned int number)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }),
	      "seccomp");
}

#define FORBID(name)                 \
	static void no_##name(void)  \
	{                            \
		kill_at(SYS_##name); \
	}

FORBID(socketpair)
FORBID(recvmsg)
FORBID(close)
FORBID(mprotect)
FORBID(reboot)

/* Before Linux 6.3 there is only systemd's way, a filter. */
static void mdwe(void)
{
	if (prctl(SET_MDWE, 1, 0, 0, 0))
		no_mprotect();
}

static void writable(void)
{
	check(!mprotect((void *)((uintptr_t)counted & -WORKLOAD_PAGE), WORKLOAD_PAGE,
			PROT_READ | PROT_WRITE | PROT_EXEC),
	      "mprotect");
}

static void rewrite(void)
{
	*(volatile char *)counted = *(volatile char *)counted;
}

static void on_sample(int number)
{
	void *frames[16];

	check(backtrace(frames, 16) > 0 && number == SIGALRM, "backtrace");
}

static void profile(void)
{
	on_sample(SIGALRM);
	handle(SIGALRM, on_sample);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (int i = 0; i < 2000; i++)
		call();
	signal(SIGALRM, SIG_IGN);
}

static void noise(void)
{
	uint64_t *start = NULL, *end = NULL, random = 88172645463325252;
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	while (fgets(line, sizeof(line), maps)) {
		if (strstr(line, " rw-s "))
			sscanf(line, "%p-%p", (void **)&start, (void **)&end);
	}
	check(start != end, "the search for shared memory");
	/* Small numbers first, which make offsets that lead to each other. */
	for (int round = 0; round < 2; round++) {
		for (uint64_t *word = start; word < end; word++) {
			random ^= random << 13;
			random ^= random >> 7;
			random ^= random << 17;
			*word = round ? random : random & 0xfff00000fff0;
			if (!((word - start) % (1 << 16)))
				call();
		}
	}
}

static void listen_for_words(void);

static void obey(const char *word)
{
#define WORD(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *word;
		void (*run)(void);
	} words[] = {
		WORD(call),	     WORD(churn),	 WORD(tell),
		WORD(workers),	     WORD(sleepers),	 WORD(crowd),
		WORD(in_pause),	     WORD(in_epoll),	 WORD(in_sleep),
		WORD(in_read),	     WORD(park),	 WORD(release),
		WORD(stop_inside),   WORD(no_tsc),	 WORD(strict),
		WORD(no_socketpair), WORD(no_recvmsg),	 WORD(no_close),
		WORD(no_reboot),     WORD(no_mprotect),	 WORD(mdwe),
		WORD(writable),	     WORD(rewrite),	 WORD(profile),
		WORD(noise),	     WORD(all_sleepers), { "listen", listen_for_words },
	};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (!strcmp(word, words[i].word)) {
			words[i].run();
			return;
		}
	}
	check(0, word);
}

static void listen_for_words(void)
{
	char word[32];

	for (int done = 0;; done++) {
		size_t length = 0;
		ssize_t got;

		snprintf(word, sizeof(word), "done %d\n", done);
		say(word);
		while ((got = read(STDIN_FILENO, word + length, 1)) == 1 && word[length] != '\n')
			length++;
		check(got >= 0, "the read of a word");
		if (!got)
			return;
		word[length] = '\0';
		obey(word);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "exec"))
			check(!execv("/proc/self/exe", &argv[i]), "exec");
		obey(argv[i]);
	}
	say("OK\n");
	return 0;
}
