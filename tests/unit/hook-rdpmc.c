// SPDX-License-Identifier: GPL-2.0
/*
 * The real hooks read counters exactly, whatever happens between two of their instructions. A tracer
 * steps through them and plays the PMU, the kernel and BPF. It counts each instruction and branch
 * itself, answers rdpmc, and fails on any signal.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#ifdef __x86_64__
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/affinity.h"
#include "funcstat/code/insn.h"
#include "funcstat/measure/patch/memory.h"

#define SLOT 1
#define NR_CPUS 2
#define NR_PMCS 4
#define WIDTH 48
#define INT3 0xcc
#define ONE (1 << FST_HOOK_COST_SHIFT)
/* One disturbance must not hide another, nor all of them use up a hook's tries. */
#define QUIET_STEPS 50
#define MOST_IN_A_HOOK 3
/* In bytes from the rdpmc: all of the hooks, the loop over the counters, and one event's page. */
#define EVERYWHERE FST_HOOK_CODE_SIZE
#define READING 448
#define PAGE 160
#define MOST_STEPS 20000

enum {
	INSTRUCTIONS,
	BRANCHES,
	NR_COUNTERS
};

enum {
	OUTER,
	INNER,
	NR_FUNCTIONS
};

/* Of what is between each function's hooks, the inner function's whole body included. */
static const uint64_t truth[NR_FUNCTIONS][NR_COUNTERS] = { { 19, 9 }, { 11, 5 } };

uint64_t hooks[2];
void call_for_ever(void);
extern const char between_calls[];

asm(".pushsection .text\n"
    ".macro hook which, site\n"
    "	lea -128(%rsp), %rsp; push %rdi; mov $\\site, %edi\n"
    "	call *hooks + 8 * \\which(%rip)\n"
    "	pop %rdi; lea 128(%rsp), %rsp\n"
    ".endm\n"
    ".macro turns nr\n"
    "	mov $\\nr, %ecx\n"
    "1:	dec %ecx; jnz 1b\n"
    ".endm\n"
    "call_for_ever:\n"
    "	call outer\n"
    "between_calls:\n"
    "	jmp call_for_ever\n"
    "outer:	hook 0, 0\n"
    "	turns 2\n"
    "	call inner\n"
    "	nop\n"
    "	hook 1, 0\n"
    "	ret\n"
    "inner:	hook 0, 1\n"
    "	turns 5\n"
    "	hook 1, 1\n"
    "	ret\n"
    ".popsection");

struct event {
	uint64_t count;
	uint64_t stopped;
	unsigned int pmc;
	bool is_off; /* it waits for its turn */
	bool hides_index;
	struct perf_event_mmap_page *page;
};

static struct machine {
	struct fst_hook_memory memory;
	struct fst_hook_control *control; /* in a copy of the runtime, which takes breakpoints */
	struct fst_published *published;
	struct fst_thread_counts *thread;
	struct fst_rdpmc_permit *permit;
	char *base;
	uint8_t *code;
	pid_t child;
	struct user_regs_struct regs;
	uint64_t behind_since; /* where the child really is, if not at regs.rip; or 0 */

	struct event events[NR_CPUS][NR_COUNTERS];
	uint64_t pmcs[NR_CPUS][NR_PMCS];
	unsigned int cpu;
	uint64_t now;
	bool is_perf_gone;

	uint64_t executed[NR_COUNTERS];
	uint64_t nr_rdpmcs, nr_rings, rdpmc_at;
	bool is_in_exit;
} m;

static int64_t signed_pmc(uint64_t value)
{
	return (int64_t)(value << (64 - WIDTH)) >> (64 - WIDTH);
}

/* As the kernel does when it gives an event a counter, which then wraps after so many counts. */
static void program(unsigned int cpu, unsigned int counter, unsigned int pmc, uint64_t left)
{
	struct event *event = &m.events[cpu][counter];
	struct perf_event_mmap_page *page = event->page;

	event->pmc = pmc;
	m.pmcs[cpu][pmc] = -left % (1ULL << WIDTH);
	page->lock += 2;
	page->index = event->is_off || event->hides_index ? 0 : pmc + 1;
	page->offset = (int64_t)event->count - signed_pmc(m.pmcs[cpu][pmc]);
	page->pmc_width = WIDTH;
	page->cap_user_rdpmc = page->cap_user_time = true;
	page->time_enabled = m.now;
	page->time_running = m.now - event->stopped;
}

/* Counters that no event has hold noise. */
static void run_on_cpu(const uint64_t counts[static NR_COUNTERS])
{
	m.now++;
	for (unsigned int pmc = 0; pmc < NR_PMCS; pmc++) {
		uint64_t added = 12345;

		for (unsigned int c = 0; c < NR_COUNTERS; c++)
			added = m.events[m.cpu][c].pmc == pmc ? counts[c] : added;
		m.pmcs[m.cpu][pmc] = (m.pmcs[m.cpu][pmc] + added) % (1ULL << WIDTH);
	}
	for (unsigned int c = 0; c < NR_COUNTERS; c++) {
		struct event *event = &m.events[m.cpu][c];

		event->count += event->is_off ? 0 : counts[c];
		event->stopped += event->is_off;
		event->page->time_offset = m.now - event->page->time_enabled;
	}
}

static struct fst_count plus_cpu(struct fst_count count, unsigned int counter, int64_t sign)
{
	const struct event *event = &m.events[m.cpu][counter];

	return (struct fst_count){ count.count + sign * event->count, count.enabled + sign * m.now,
				   count.stopped + sign * event->stopped, count.failures };
}

static void move_offsets(int64_t sign)
{
	for (unsigned int c = 0; c < NR_COUNTERS; c++)
		m.thread->counts[c].offset = plus_cpu(m.thread->counts[c].offset, c, sign);
	m.thread->cpu = sign < 0 ? m.cpu + 1 : 0;
	m.thread->sequence += 2;
}

static void publish(void)
{
	struct fst_thread_totals *thread = &m.published->threads[SLOT];

	thread->word += FST_WORD_STEP;
	for (unsigned int cpu = 0; cpu < NR_CPUS; cpu++)
		m.published->cpus[cpu] = (struct fst_cpu_line){
			cpu == m.cpu ? thread->word : 0,
			.tls = m.memory.runtime->config.has_fsbase ?
				       (uintptr_t)__builtin_thread_pointer() :
				       0
		};
}

static void answer_bell(void)
{
	m.nr_rings++;
	for (unsigned int c = 0; !m.is_perf_gone && c < NR_COUNTERS; c++)
		m.thread->counts[c].rung = plus_cpu(m.thread->counts[c].offset, c, 1);
	m.thread->rings += !m.is_perf_gone;
}

static void resume(enum __ptrace_request how)
{
	int status;

	assert_int_equal(ptrace(how, m.child, 0, 0), 0);
	assert_int_equal(waitpid(m.child, &status, 0), m.child);
	assert_true(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
	assert_int_equal(ptrace(PTRACE_GETREGS, m.child, 0, &m.regs), 0);
	m.behind_since = 0;
}

static void run_to_either(uint8_t *one, uint8_t *other)
{
	uint8_t at_one = *one, at_other = *other;

	*one = *other = INT3;
	resume(PTRACE_CONT);
	*one = at_one;
	*other = at_other;
	m.regs.rip--;
	assert_int_equal(ptrace(PTRACE_SETREGS, m.child, 0, &m.regs), 0);
}

static void catch_up(void)
{
	if (m.behind_since)
		run_to_either((uint8_t *)m.regs.rip, (uint8_t *)m.regs.rip);
}

/* A stop is slow, so the child runs straight code only once something depends on where it is. */
static void execute(const struct fst_insn *insn)
{
	bool is_in_hook = insn->address - (uintptr_t)m.code < FST_HOOK_CODE_SIZE;

	if (is_in_hook && insn->flow == FST_FLOW_NEXT) {
		m.behind_since = m.behind_since ?: insn->address;
		m.regs.rip = fst_insn__end(insn);
	} else if (is_in_hook && fst_insn__is_direct_jump(insn) &&
		   (insn->target < m.behind_since || insn->target > insn->address)) {
		run_to_either((uint8_t *)fst_insn__end(insn), (uint8_t *)insn->target);
	} else {
		catch_up();
		resume(PTRACE_SINGLESTEP);
	}
}

static void set_register(unsigned int number, uint64_t value)
{
	struct user_regs_struct *r = &m.regs;
	unsigned long long *const all[] = { &r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
					    &r->rsi, &r->rdi, &r->r8,  &r->r9,	&r->r10, &r->r11,
					    &r->r12, &r->r13, &r->r14, &r->r15 };

	*all[number] = value;
}

/* rdpmc, and the two ways to the CPU's number. */
static bool emulate(const uint8_t *code)
{
	bool has_f3 = *code == 0xf3;
	uint8_t rex = (code[has_f3] & 0xf0) == 0x40 ? code[has_f3] : 0;

	code += has_f3 + !!rex;
	if (code[0] != 0x0f || (code[1] != 0x33 && code[1] != 0xc7 && code[1] != 0x03))
		return false;
	catch_up();
	if (code[1] == 0x33) {
		uint32_t pmc = m.regs.rcx;

		/* Either would be a fault. */
		assert_true(m.permit->is_granted);
		assert_in_range(pmc, 0, NR_PMCS - 1);
		m.regs.rax = (uint32_t)m.pmcs[m.cpu][pmc];
		m.regs.rdx = m.pmcs[m.cpu][pmc] >> 32;
		m.rdpmc_at = m.regs.rip;
		m.nr_rdpmcs++;
	} else if (has_f3 && code[1] == 0xc7 && code[2] >= 0xf8) {
		set_register((code[2] & 7) | (rex & 1) << 3, m.cpu);
	} else if (code[1] == 0x03) {
		set_register((code[2] >> 3 & 7) | (rex & 4) << 1, m.cpu);
	} else {
		return false;
	}
	return true;
}

static void step(void)
{
	const uint8_t *code = (const uint8_t *)m.regs.rip;
	struct fst_insn insn = { .address = m.regs.rip };
	uint64_t counts[NR_COUNTERS] = { 1 };

	assert_true(fst_isa_x86_64.decode(code, 15, &insn));
	counts[BRANCHES] = insn.flow != FST_FLOW_NEXT;
	if (code == m.code + FST_HOOK_ENTER || code == m.code + FST_HOOK_EXIT)
		m.is_in_exit = code == m.code + FST_HOOK_EXIT;
	if (code == m.code + FST_COUNTER_BELL_OFFSET)
		answer_bell();
	if (emulate(code)) {
		m.regs.rip += insn.length;
		assert_int_equal(ptrace(PTRACE_SETREGS, m.child, 0, &m.regs), 0);
	} else {
		execute(&insn);
	}
	run_on_cpu(counts);
	for (unsigned int c = 0; c < NR_COUNTERS; c++)
		m.executed[c] += counts[c];
}

/* Runs one call of the outer function. */
static void call(void (*before_step)(void))
{
	int steps = 0;

	do {
		if (before_step)
			before_step();
		step();
		assert_true(++steps < MOST_STEPS);
	} while (m.regs.rip != (uintptr_t)between_calls);
}

static struct fst_hook_state *thread_state(void)
{
	return fst_hook_memory__at(&m.memory, m.memory.arena->states[SLOT]);
}

static struct fst_record *record_of(int function)
{
	return fst_hook_memory__at(&m.memory, thread_state()->records[function]);
}

static struct fst_call_counts *counts_of(int function, int counter)
{
	return (struct fst_call_counts *)fst_hook_memory__at(&m.memory,
							     record_of(function)->counts) +
	       counter;
}

static void forget_calls(void)
{
	for (int f = 0; f < NR_FUNCTIONS; f++)
		memset(counts_of(f, 0), 0, NR_COUNTERS * sizeof(struct fst_call_counts));
}

static void assert_exact(int function, uint64_t calls)
{
	for (int c = 0; c < NR_COUNTERS; c++) {
		const struct fst_call_counts *counts = counts_of(function, c);

		assert_int_equal(counts->values.calls, calls);
		assert_int_equal(~counts->values.inverted_min, truth[function][c]);
		assert_int_equal(counts->values.max, truth[function][c]);
		assert_int_equal(counts->raw * ONE - counts->cost,
				 calls * truth[function][c] * ONE);
		assert_int_equal(counts->running, counts->enabled);
	}
}

/* In place of calibration: a hook is all that a call executes, less the program and the ledger. */
static void set_costs(void)
{
	const uint64_t loop[NR_COUNTERS] = { 3, 3 }, bell[NR_COUNTERS] = { 2, 1 };
	struct fst_hook_state *state = thread_state();

	memset(state->ledger, 0, sizeof(state->ledger));
	memset(m.executed, 0, sizeof(m.executed));
	call(NULL);
	assert_int_equal(state->ledger[FST_WORK_HOOKS], 2 * NR_FUNCTIONS);
	for (int c = 0; c < NR_COUNTERS; c++) {
		volatile __s64 *each = m.control->counter_costs[c].each;
		int own = c == INSTRUCTIONS ? FST_WORK_INSTRUCTIONS : FST_WORK_BRANCHES;
		uint64_t rest = m.executed[c] - truth[OUTER][c] - loop[c] - state->ledger[own] -
				bell[c] * state->ledger[FST_WORK_RINGS];

		each[own] = ONE;
		each[FST_WORK_RINGS] = (__s64)bell[c] * ONE;
		each[FST_WORK_HOOKS] = (__s64)rest * ONE / (2 * NR_FUNCTIONS);
	}
}

static void map_memory(void)
{
	static struct fst_hook_site sites[NR_FUNCTIONS] = { { OUTER, .frame_offset = 8 },
							    { INNER, .frame_offset = 8 } };
	static struct fst_patch_plan plan = { .sites = sites, .nr_sites = NR_FUNCTIONS };
	const struct fst_hook_config config = {
		.nr_contexts = NR_FUNCTIONS + FST_EXTRA_CONTEXTS,
		.nr_totals = FST_TOTAL_COUNTER + NR_COUNTERS,
		.reads_clock = true,
		.counters = { NR_COUNTERS,
			      sizeof(*m.thread) + NR_COUNTERS * sizeof(*m.thread->counts),
			      .nr_cpus = NR_CPUS },
	};
	const struct fst_payload *payload = &m.memory.payload;

	assert_int_equal(fst_hook_memory__init(&m.memory, &plan, config), 0);
	m.base = mmap(NULL, fst_payload__size(payload), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	m.code = (uint8_t *)m.base + FST_RUNTIME_OFFSET;
	m.memory.control->active = m.memory.control->admitting = true;
	m.memory.control->ns_per_tick = 1UL << 31;
	assert_int_equal(pread(payload->runtime_fd, m.code, payload->runtime_size, 0),
			 payload->runtime_size);
	assert_int_equal(mprotect(m.code, FST_HOOK_CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC),
			 0);
	m.control = &((struct fst_runtime *)m.code)->control;
	m.memory.runtime = (void *)m.code;
	m.memory.arena = (void *)(m.code + payload->runtime_size);
	m.published = (struct fst_published *)m.code - 1;
	m.thread = (void *)fst_hook_memory__counts(&m.memory, SLOT);
	m.permit = (void *)(m.code + m.memory.runtime->config.counters.permit_offset);
	hooks[0] = (uintptr_t)m.code + FST_HOOK_ENTER;
	hooks[1] = (uintptr_t)m.code + FST_HOOK_EXIT;
}

static void start_child(bool has_pages)
{
	int status;

	/* A step is several times as fast if both are on one CPU. */
	fst_affinity__pin(0, sched_getcpu());
	m.child = fork();
	if (!m.child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (!has_pages)
			munmap(m.events[0][0].page,
			       (size_t)NR_CPUS * NR_COUNTERS * FST_EVENT_PAGE_SIZE);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		asm volatile("int3; jmp call_for_ever");
	}
	assert_int_equal(waitpid(m.child, &status, 0), m.child);
	assert_int_equal(ptrace(PTRACE_GETREGS, m.child, 0, &m.regs), 0);
}

static void boot(bool has_permit)
{
	m = (struct machine){};
	map_memory();
	m.permit->is_granted = has_permit;
	for (unsigned int i = 0; i < NR_CPUS * NR_COUNTERS; i++) {
		struct event *event = &m.events[i / NR_COUNTERS][i % NR_COUNTERS];

		event->page = (void *)((char *)m.permit + (size_t)(1 + i) * FST_EVENT_PAGE_SIZE);
		event->count = (uint64_t)(i + 1) << 50;
		program(i / NR_COUNTERS, i % NR_COUNTERS, i, 1ULL << (WIDTH - 1));
	}
	m.published->threads[SLOT].word = SLOT;
	publish();
	move_offsets(-1);
	start_child(has_permit);
	call(NULL);
	set_costs();
	forget_calls();
	m.nr_rdpmcs = m.nr_rings = 0;
}

static int shut_down(void **state)
{
	(void)state;
	if (m.child > 0) {
		kill(m.child, SIGKILL);
		waitpid(m.child, NULL, 0);
	}
	munmap(m.base, fst_payload__size(&m.memory.payload));
	fst_hook_memory__exit(&m.memory);
	return 0;
}

static struct {
	void (*disturb)(void);
	void (*between_hooks)(void);
	uint64_t reach; /* in bytes, on each side of the rdpmc */
	bool done[2][FST_HOOK_CODE_SIZE]; /* in an entry's hook and in an exit's */
	uint64_t last, nr, nr_in_hook, nr_passed_over;
} sweep;

static void disturb_if_new(void)
{
	uint64_t offset = m.regs.rip - (uintptr_t)m.code;

	if (offset >= FST_HOOK_CODE_SIZE) {
		if (sweep.nr_in_hook && sweep.between_hooks)
			sweep.between_hooks();
		sweep.nr_in_hook = 0;
		return;
	}
	if (sweep.done[m.is_in_exit][offset] ||
	    m.regs.rip - m.rdpmc_at + sweep.reach > 2 * sweep.reach)
		return;
	if (m.now - sweep.last < QUIET_STEPS || sweep.nr_in_hook == MOST_IN_A_HOOK ||
	    m.is_perf_gone) {
		sweep.nr_passed_over++;
		return;
	}
	sweep.done[m.is_in_exit][offset] = true;
	sweep.nr++;
	sweep.nr_in_hook++;
	catch_up();
	sweep.disturb();
	sweep.last = m.now;
}

/* Calls until each instruction within reach has been disturbed once. Returns how often it called. */
static uint64_t disturb_each_instruction(void (*disturb)(void), uint64_t reach,
					 void (*between_hooks)(void))
{
	uint64_t calls = 0;

	memset(&sweep, 0, sizeof(sweep));
	sweep.disturb = disturb;
	sweep.between_hooks = between_hooks;
	sweep.reach = reach;
	do {
		sweep.nr_passed_over = 0;
		call(disturb_if_new);
		calls++;
	} while (sweep.nr_passed_over);
	assert_true(sweep.nr > (reach == EVERYWHERE ? 1000 : reach / 4));
	return calls;
}

static void assert_exact_when_disturbed(void (*disturb)(void), uint64_t reach)
{
	uint64_t calls = disturb_each_instruction(disturb, reach, NULL);

	assert_exact(INNER, calls);
	assert_exact(OUTER, calls);
}

static void quiet_calls_need_no_ring(void **state)
{
	(void)state;
	boot(true);
	for (int i = 0; i < 3; i++)
		call(NULL);
	assert_exact(INNER, 3);
	assert_exact(OUTER, 3);
	assert_int_equal(m.nr_rdpmcs, 3 * 2 * NR_FUNCTIONS * NR_COUNTERS);
	assert_int_equal(m.nr_rings, 0);
}

static void hooks_that_read_nothing_come_off_too(void **state)
{
	(void)state;
	boot(true);
	record_of(INNER)->countdown = 2;
	for (int i = 0; i < 3; i++)
		call(NULL);
	assert_exact(INNER, 1);
	assert_exact(OUTER, 3);
}

/* As a child of fork has neither the permit nor the pages. */
static void without_the_permit_no_page_is_touched(void **state)
{
	(void)state;
	boot(false);
	call(NULL);
	assert_exact(INNER, 1);
	assert_exact(OUTER, 1);
	assert_int_equal(m.nr_rdpmcs, 0);
	assert_int_equal(m.nr_rings, 2 * NR_FUNCTIONS);
}

static void switch_away(unsigned int to)
{
	const uint64_t rival[NR_COUNTERS] = { 1000, 300 };

	move_offsets(1);
	run_on_cpu(rival);
	m.cpu = to;
	run_on_cpu(rival);
	move_offsets(-1);
	m.published->threads[SLOT].totals[FST_TOTAL_SWITCHES]++;
	publish();
}

static void switch_here(void)
{
	switch_away(m.cpu);
}

static void migrate(void)
{
	switch_away(!m.cpu);
}

static void a_switch_at_each_instruction(void **state)
{
	(void)state;
	boot(true);
	assert_exact_when_disturbed(switch_here, EVERYWHERE);
}

static void a_migration_at_each_instruction_of_a_reading(void **state)
{
	(void)state;
	boot(true);
	assert_exact_when_disturbed(migrate, READING);
}

/* Each counter wraps soon after, in one of the hooks or between them. */
static void change_indexes(void)
{
	for (unsigned int c = 0; c < NR_COUNTERS; c++)
		program(m.cpu, c, (m.events[m.cpu][c].pmc + 1) % NR_PMCS, 1 + sweep.nr % 16);
}

static void indexes_change_and_counters_wrap(void **state)
{
	(void)state;
	boot(true);
	assert_exact_when_disturbed(change_indexes, PAGE);
}

static void hide_index(bool hides)
{
	m.events[m.cpu][BRANCHES].hides_index = hides;
	change_indexes();
}

static void toggle_index(void)
{
	hide_index(!m.events[m.cpu][BRANCHES].hides_index);
}

/* Calls then begin one way and end the other. */
static void an_index_comes_and_goes(void **state)
{
	(void)state;
	boot(true);
	assert_exact_when_disturbed(toggle_index, PAGE);
	assert_true(m.nr_rings > 10);
}

static void an_event_that_is_off_the_pmu_is_not_a_zero(void **state)
{
	const struct fst_call_counts *counts;

	(void)state;
	boot(true);
	m.events[m.cpu][BRANCHES].is_off = true;
	change_indexes();
	call(NULL);
	counts = counts_of(OUTER, BRANCHES);
	assert_int_equal(counts->never_ran, 1);
	assert_int_equal(counts->values.calls + counts->running + counts->cost, 0);
	assert_true(counts->enabled > truth[OUTER][INSTRUCTIONS]);
	assert_int_equal(counts_of(OUTER, INSTRUCTIONS)->values.max, truth[OUTER][INSTRUCTIONS]);
}

/* The helper stops the events and puts zeros under the counts, and nothing answers a ring. */
static void kill_perf(void)
{
	m.is_perf_gone = true;
	m.control->active = false;
	memset(m.thread, 0, m.memory.runtime->config.counters.thread_size);
	hide_index(true);
}

static void revive_perf(void)
{
	m.is_perf_gone = false;
	m.control->active = true;
	move_offsets(-1);
	hide_index(false);
}

static void perf_dies_during_a_reading(void **state)
{
	(void)state;
	boot(true);
	disturb_each_instruction(kill_perf, PAGE, revive_perf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(quiet_calls_need_no_ring, shut_down),
		cmocka_unit_test_teardown(hooks_that_read_nothing_come_off_too, shut_down),
		cmocka_unit_test_teardown(without_the_permit_no_page_is_touched, shut_down),
		cmocka_unit_test_teardown(a_switch_at_each_instruction, shut_down),
		cmocka_unit_test_teardown(a_migration_at_each_instruction_of_a_reading, shut_down),
		cmocka_unit_test_teardown(indexes_change_and_counters_wrap, shut_down),
		cmocka_unit_test_teardown(an_index_comes_and_goes, shut_down),
		cmocka_unit_test_teardown(an_event_that_is_off_the_pmu_is_not_a_zero, shut_down),
		cmocka_unit_test_teardown(perf_dies_during_a_reading, shut_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	return 0;
}
#endif
