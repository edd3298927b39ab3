// SPDX-License-Identifier: GPL-2.0
/* Whatever their memory holds, the real hooks stay inside it, end, and keep the program's state. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#ifdef __x86_64__
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "callees/tree.h"
#include "funcstat/measure/patch/memory.h"
#include "funcstat/plan/keys/keys.h"

#define NR_CONTEXTS 3
#define NR_SITES 64
#define ROUNDS 12
#define HITS 4000
/* Further than any offset can reach. */
#define GUARD_SIZE (8UL << 30)
#define TILE_SIZE (64 << 10)
#define STACK_WORDS 1024
#define RED_ZONE_WORDS 16
#define MOST_STACK_WORDS 128
#define COUNTING_STACK_WORDS 224
#define ARITHMETIC_FLAGS 0x8d5
#define FILL 0x5a

struct cpu {
	uint64_t flags;
	uint64_t registers[15];
};

/* For run_hook(), which sets every register, and does as a trampoline does, on a stack of its own. */
struct cpu before, after;
uint8_t vectors[2][512] __attribute__((aligned(16)));
uint64_t hook_address, hook_sp, own_sp, site_number, jump_gap;
void run_hook(void);

#define ALL "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"
asm(".pushsection .text\n"
    "run_hook:\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
    "	mov %rsp, own_sp(%rip)\n"
    "	fxsave vectors(%rip)\n"
    "	mov hook_sp(%rip), %rax\n"
    "	sub $128, %rax\n"
    "	sub jump_gap(%rip), %rax\n"
    "	mov %rax, hook_sp(%rip)\n"
    "	push before(%rip)\n"
    "	popf\n"
    "	lea before+8(%rip), %rsp\n"
    ".irp r, " ALL "; pop %\\r; .endr\n"
    "	mov hook_sp(%rip), %rsp\n"
    "	push %rdi\n"
    "	mov site_number(%rip), %edi\n"
    "	call *hook_address(%rip)\n"
    "	pop %rdi\n"
    "	lea after+8(%rip), %rsp\n"
    ".set offset, 0\n"
    ".irp r, " ALL "; mov %\\r, offset(%rsp); .set offset, offset + 8; .endr\n"
    "	pushf\n"
    "	fxsave vectors+512(%rip)\n"
    "	mov own_sp(%rip), %rsp\n"
    ".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
    "	ret\n"
    ".popsection");

static uint64_t seed = 88172645463325252;

static uint64_t next_random(void)
{
	seed ^= seed << 13;
	seed ^= seed >> 7;
	seed ^= seed << 17;
	return seed;
}

/* Wholly random numbers would fail the first test, so most are zero, small, or the largest. */
static void fill(void *memory, size_t size, unsigned int zeros_in_16)
{
	static uint32_t tile[TILE_SIZE / sizeof(uint32_t)];
	static const uint32_t masks[] = { 1, 0xff0, 0xfff00, ~0U };

	for (size_t i = 0; i < sizeof(tile) / sizeof(*tile); i++) {
		uint64_t random = next_random();

		tile[i] = (random >> 32 & masks[random % 4]) ^ (random % 61 ? 0 : ~0U);
		if ((random >> 8) % 16 < zeros_in_16)
			tile[i] = 0;
	}
	for (size_t done = 0; done < size; done += TILE_SIZE)
		memcpy((char *)memory + done, tile,
		       size - done < TILE_SIZE ? size - done : TILE_SIZE);
}

/* With `is_known`, every CPU's line names this thread, so that the hooks get further. */
static void publish_noise(struct fst_published *published, bool is_known)
{
	uint64_t word = next_random() | 1;

	assert_int_equal(mprotect(published, sizeof(*published), PROT_READ | PROT_WRITE), 0);
	fill(published, sizeof(*published), 4);
	for (size_t i = 0; is_known && i < FST_HOOK_MAX_CPUS; i++)
		published->cpus[i] =
			(struct fst_cpu_line){ word, .tls = (uintptr_t)__builtin_thread_pointer() };
	published->threads[word % FST_HOOK_MAX_SLOTS].word = word;
	assert_int_equal(mprotect(published, sizeof(*published), PROT_READ), 0);
}

static void hit(const struct fst_runtime *runtime)
{
	static const enum fst_hook hooks[] = { FST_HOOK_ENTER, FST_HOOK_ENTER, FST_HOOK_EXIT,
					       FST_HOOK_EXIT,  FST_HOOK_JUMP,  FST_HOOK_LAND };
	static uint64_t stack[STACK_WORDS], untouched[STACK_WORDS];
	enum fst_hook hook = hooks[next_random() % (sizeof(hooks) / sizeof(*hooks))];
	size_t top = STACK_WORDS - next_random() % 8, red_zone = top - RED_ZONE_WORDS;

	memset(stack, FILL, sizeof(stack));
	memset(untouched, FILL, sizeof(untouched));
	before.flags = next_random() & ARITHMETIC_FLAGS;
	for (size_t i = 0; i < sizeof(before.registers) / sizeof(*before.registers); i++)
		before.registers[i] = next_random();
	hook_address = (uintptr_t)runtime + hook;
	hook_sp = (uintptr_t)(stack + top);
	jump_gap = hook == FST_HOOK_JUMP ? sizeof(uint64_t) : 0;
	site_number = next_random() % NR_SITES;
	run_hook();

	/* The direction flag is among those that must not have come on. */
	assert_int_equal(after.flags & (ARITHMETIC_FLAGS | 0x400), before.flags);
	assert_memory_equal(after.registers, before.registers, sizeof(before.registers));
	assert_false(memcmp(vectors[0], vectors[1], sizeof(*vectors)));
	assert_false(
		memcmp(stack + red_zone, untouched, (STACK_WORDS - red_zone) * sizeof(*stack)));
	assert_false(memcmp(
		stack, untouched,
		(top - (runtime->config.counters.nr ? COUNTING_STACK_WORDS : MOST_STACK_WORDS)) *
			sizeof(*stack)));
}

static void run_build(struct fst_hook_config config, const struct fst_keys *keys,
		      const struct fst_tree_table *tree)
{
	struct fst_hook_site sites[NR_SITES] = {};
	struct fst_patch_plan plan = {
		.sites = sites, .nr_sites = NR_SITES, .keys = keys, .tree = tree
	};
	struct fst_hook_memory memory = {};
	const struct fst_payload *payload = &memory.payload;
	char *whole, *base, *runtime, *arena, *copy = malloc(TILE_SIZE);
	size_t size, nr_changed = 0;

	for (size_t i = 0; i < NR_SITES; i++)
		sites[i] = (struct fst_hook_site){ i % NR_CONTEXTS, i % 2 ? next_random() % 128 : 0,
						   .frame_offset = 8 };
	for (size_t i = 0; keys && i < NR_SITES; i++)
		sites[i].keys = i / 2 % keys->nr_programs;
	config.nr_contexts = NR_CONTEXTS + 1;
	assert_int_equal(fst_hook_memory__init(&memory, &plan, config), 0);
	size = fst_payload__size(payload);
	whole = mmap(NULL, size + 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	base = whole + GUARD_SIZE;
	runtime = base + FST_RUNTIME_OFFSET;
	arena = runtime + payload->runtime_size;
	assert_int_equal(mprotect(base, size, PROT_READ | PROT_WRITE), 0);
	assert_ptr_equal(mmap(runtime, payload->runtime_size, PROT_READ | PROT_EXEC,
			      MAP_PRIVATE | MAP_FIXED, payload->runtime_fd, 0),
			 runtime);
	memory.control->active = memory.control->admitting = true;
	memory.control->ns_per_tick = 1UL << 31;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		memory.control->period = round % 2 ? 128 : 1;
		memory.control->max_calls = round % 5 == 4;
		fill(base, sizeof(struct fst_hints), 8);
		fill(arena, payload->arena_size, round < 2 ? 0 : 5 + round);
		fill(arena + payload->arena_size, payload->counts_size, 4);
		memcpy(copy, arena, TILE_SIZE);
		for (int i = 0; i < HITS; i++) {
			if (!(i % 200))
				publish_noise((struct fst_published *)runtime - 1, i);
			hit((struct fst_runtime *)runtime);
		}
		nr_changed += !!memcmp(copy, arena, TILE_SIZE);
	}
	/* The hooks have really been at work. */
	assert_in_range(nr_changed, ROUNDS / 2, ROUNDS);
	munmap(whole, size + 2 * GUARD_SIZE);
	fst_hook_memory__exit(&memory);
	free(copy);
}

static void run_over_noise(struct fst_hook_config config)
{
	run_build(config, NULL, NULL);
}

/* By the first argument; and by that and the result, where the result is odd. */
static void with_keys(void **state)
{
	const struct fst_field argument = { .size = 1 }, result = { sizeof(uint64_t), .size = 1 };
	struct fst_key_program programs[3] = {
		[1] = { .nr_keys = 1,
			.nr_operands = 1,
			.keys = { argument },
			.operands = { { .base = 14 } } },
	};

	(void)state;
	programs[2] = programs[1];
	programs[2].nr_keys = programs[2].nr_operands = programs[2].exit_keys = 2;
	programs[2].keys[1] = result;
	programs[2].operands[1].kind = FST_OPERAND_RESULT;
	programs[2].exit_tests = programs[2].filter.nr_tests = 1;
	programs[2].filter.tests[0] =
		(struct fst_test){ 1, result, FST_SHARES_BITS, .next = { FST_REJECT, FST_ACCEPT } };
	run_build((struct fst_hook_config){ .nr_totals = FST_NR_TOTALS, .reads_clock = true },
		  &(struct fst_keys){ programs, .nr_programs = 3 }, NULL);
}

/* The root calls the second function, and that the third. */
static void with_callees(void **state)
{
	static const struct fst_tree_table tree = {
		.nodes = { [1] = { 1, 0, 0, true }, [2] = { 2, 1, 0, true } },
		.slots = { [1] = 1, [2] = 2 },
	};

	(void)state;
	run_build((struct fst_hook_config){ .nr_totals = FST_NR_TOTALS,
					    .reads_clock = true,
					    .untimed_above = INT32_MAX },
		  NULL, &tree);
}

static void when_only_counting(void **state)
{
	(void)state;
	run_over_noise((struct fst_hook_config){ .nr_totals = FST_TOTAL_COUNTER });
}

static void when_timing(void **state)
{
	(void)state;
	run_over_noise((struct fst_hook_config){ .nr_totals = FST_NR_TOTALS, .reads_clock = true });
}

static void under_self(void **state)
{
	(void)state;
	run_over_noise((struct fst_hook_config){
		.nr_totals = FST_NR_TOTALS, .reads_clock = true, .self = true });
}

static void when_reading_counters(void **state)
{
	const struct fst_counter_config counters = {
		FST_HOOK_MAX_COUNTERS,
		.thread_size = sizeof(struct fst_thread_counts) +
			       FST_HOOK_MAX_COUNTERS * sizeof(struct fst_thread_count),
		.nr_cpus = 2,
	};

	(void)state;
	for (int self = 0; self <= 1; self++)
		run_over_noise((struct fst_hook_config){ .nr_totals = FST_NR_TOTALS,
							 .reads_clock = true,
							 .self = self,
							 .counters = counters });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(when_only_counting), cmocka_unit_test(when_timing),
		cmocka_unit_test(under_self),	      cmocka_unit_test(with_keys),
		cmocka_unit_test(with_callees),	      cmocka_unit_test(when_reading_counters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	return 0;
}
#endif
