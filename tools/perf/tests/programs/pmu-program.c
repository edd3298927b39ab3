// SPDX-License-Identifier: GPL-2.0
/*
 * pmu-program MODE: functions whose hardware counts are known. perf itself can lock its memory and so
 * is never patched; it carries this program instead, which needs no library.
 */
#include <stdbool.h>

#define MEASURED __attribute__((noipa, used))
#define INLINE static inline __attribute__((always_inline))

/*
 * With their returns, `counted` is 100,000 instructions, of which 50,000 are branches. `nested` calls
 * it ten times, and adds 14 instructions and 11 branches of its own.
 */
#ifdef __aarch64__
#define COUNTED_BODY "mov x9, #49999\n1: subs x9, x9, #1\nb.ne 1b\nret\n"
#define NESTED_BODY \
	"nop\nstp x29, x30, [sp, #-16]!\n.rept 10\nbl .Lcounted\n.endr\nldp x29, x30, [sp], #16\nret\n"
#define FLUSH_LINE "dc civac, %0"
#define FENCE "dsb sy"
#define START_BODY ".cfi_undefined x30\nmov x0, sp\nbl run\nmov x8, #93\nsvc #0\nudf #0\n"
#else
#define COUNTED_BODY "mov $49999, %eax\n1: dec %eax\njnz 1b\nret\n"
#define NESTED_BODY "push %rbx\nmov $0, %ebx\n.rept 10\ncall .Lcounted\n.endr\npop %rbx\nret\n"
#define FLUSH_LINE "clflush (%0)"
#define FENCE "mfence"
#define START_BODY \
	".cfi_undefined rip\nmov %rsp, %rdi\ncall run\nmov %eax, %edi\nmov $60, %eax\nsyscall\nud2\n"
#endif
#define ASSEMBLY(name, body)                             \
	__asm__(".pushsection .text\n"                   \
		".balign 16\n"                           \
		".globl " name "\n"                      \
		".type " name ", %function\n" name ":\n" \
		".cfi_startproc\n" body ".cfi_endproc\n" \
		".size " name ", . - " name "\n"         \
		".popsection\n")
ASSEMBLY("counted", ".Lcounted:\n" COUNTED_BODY);
ASSEMBLY("nested", NESTED_BODY);
ASSEMBLY("_start", START_BODY);

void nested(void);

static unsigned int next_random(void)
{
	static unsigned long state;

	state = state * 6364136223846793005 + 1442695040888963407;
	return state >> 33;
}

#define NR_NODES 1000
#define NODE_STRIDE (16 * 1024)

INLINE void *chase(void *node)
{
	for (int i = 0; i < NR_NODES; i++)
		node = *(void *volatile *)node;
	return node;
}

MEASURED static void *chase_far(void *node)
{
	return chase(node);
}

MEASURED static void *chase_near(void *node)
{
	return chase(node);
}

/* The far nodes are flushed from the caches, and lie pages apart in random order. */
static void run_chase(void)
{
	static char pages[NR_NODES][NODE_STRIDE] __attribute__((aligned(64)));
	static void *nodes[NR_NODES], *near = &near;

	for (unsigned int i = 0; i < NR_NODES; i++) {
		unsigned int other = next_random() % (i + 1);

		nodes[i] = nodes[other];
		nodes[other] = &pages[i][next_random() % 64 * 64UL];
	}
	for (int i = 0; i < NR_NODES; i++)
		*(void **)nodes[i] = nodes[(i + 1) % NR_NODES];
	for (int call = 0; call < 100; call++) {
		for (int i = 0; i < NR_NODES; i++)
			__asm__ volatile(FLUSH_LINE ::"r"(nodes[i]) : "memory");
		__asm__ volatile(FENCE ::: "memory");
		chase_far(nodes[0]);
		chase_near(near);
	}
}

#define NR_CHOICES 100000

static volatile bool choices[NR_CHOICES];

INLINE void choose(void)
{
	for (int i = 0; i < NR_CHOICES; i++) {
		if (choices[i])
			__asm__ volatile("nop");
	}
}

MEASURED static void branch_random(void)
{
	choose();
}

MEASURED static void branch_fixed(void)
{
	choose();
}

/* The random choices are new in each call, so no predictor can learn them. */
static void run_branches(void)
{
	for (int call = 0; call < 20; call++) {
		for (int i = 0; i < NR_CHOICES; i++)
			choices[i] = next_random() >> 20 & 1;
		branch_random();
		for (int i = 0; i < NR_CHOICES; i++)
			choices[i] = true;
		branch_fixed();
	}
}

static bool is_same(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return *a == *b;
}

/* The stack begins with the number of arguments, and then the arguments. */
MEASURED static int run(const char **stack)
{
	const char *mode = stack[2] ?: "";

	if (is_same(mode, "nested")) {
		for (int i = 0; i < 20; i++)
			nested();
	} else if (is_same(mode, "chase")) {
		run_chase();
	} else if (is_same(mode, "branches")) {
		run_branches();
	} else if (!is_same(mode, "nothing")) {
		return 2;
	}
	return 0;
}
