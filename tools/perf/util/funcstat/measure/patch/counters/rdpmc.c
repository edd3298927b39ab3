// SPDX-License-Identifier: GPL-2.0
/*
 * Whether the hooks may read counters with rdpmc, which faults where it is not allowed. Nothing is
 * taken from sysfs or the CPU's model: a child of ours tries it, on the run's own events.
 */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/affinity.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/cpus.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/patch/counters/counters.h"
#include "funcstat/plan/patch/hazards.h"

/* A process is stopped while it maps each of them. */
#define MOST_EVENT_PAGES 1024

#ifdef __x86_64__
#include <x86intrin.h>

#define TRIALS 8
#define LOOP_TURNS 10000
#define TIMED_READS 8
/* A read takes about 10 ns, or a microsecond where it leaves a virtual machine. */
#define LONGEST_READ_NS 100

enum verdict {
	WORKS,
	NOT_ALLOWED,
	NOT_ON_PMU,
	DISAGREES,
	SLOW,
	NR_VERDICTS,
};

static const char *const obstacles[NR_VERDICTS] = {
	[NOT_ALLOWED] = "the kernel does not offer it for every event",
	[NOT_ON_PMU] = "the events take turns on the PMU",
	[DISAGREES] = "it disagrees with the kernel's own reading",
	[SLOW] = "it is slow here, as in a virtual machine",
};

/* As read_event_page() in hooks/counting.h. Returns false if the event is not on the PMU. */
static bool read_page(const volatile struct perf_event_mmap_page *page, uint64_t *count)
{
	uint32_t lock, index;

	do {
		uint32_t unused_bits = (64 - page->pmc_width) % 64;

		lock = page->lock;
		index = page->index;
		if (!index)
			return false;
		*count = page->offset;
		_mm_lfence();
		*count += (int64_t)(__rdpmc((int)index - 1) << unused_bits) >> unused_bits;
		_mm_lfence();
	} while (page->lock != lock);
	return true;
}

/* Two instructions and one branch a turn. */
static void run_known_loop(void)
{
	unsigned int turns = LOOP_TURNS;

	asm volatile("1: dec %0; jnz 1b" : "+r"(turns)::"cc");
}

/* Other tasks and interrupts can only add to a count, or to a time, so the least is taken. */
static enum verdict try_counter(const struct fst_hook_counters *counters,
				const struct fst_hook_counter *counter, int cpu)
{
	const volatile struct perf_event_mmap_page *page =
		mmap(NULL, FST_EVENT_PAGE_SIZE, PROT_READ, MAP_SHARED,
		     bpf_pmu__descriptor(counters->pmu, counter->number, cpu), 0);
	uint64_t known = counter->traits & FST_TRAIT_USER_INSTRUCTIONS ? 2 * LOOP_TURNS :
			 counter->traits & FST_TRAIT_USER_BRANCHES     ? LOOP_TURNS :
									 0;
	uint64_t least = UINT64_MAX, least_ns = UINT64_MAX;

	if (page == MAP_FAILED || !page->cap_user_rdpmc || !page->cap_user_time)
		return NOT_ALLOWED;
	for (int trial = 0; trial < TRIALS; trial++) {
		struct bpf_pmu_reading before, after;
		uint64_t first, last, start;

		if (bpf_pmu__read(counters->pmu, counter->number, cpu, &before) ||
		    !read_page(page, &first))
			return NOT_ON_PMU;
		run_known_loop();
		if (!read_page(page, &last) ||
		    bpf_pmu__read(counters->pmu, counter->number, cpu, &after) ||
		    after.enabled != after.running)
			return NOT_ON_PMU;
		if (first < before.count || last < first || after.count < last)
			return DISAGREES;
		least = MIN(least, last - first);
		start = fst_clock__now();
		for (int i = 0; i < TIMED_READS; i++)
			read_page(page, &last);
		least_ns = MIN(least_ns, fst_clock__now() - start);
	}
	if (least_ns > TIMED_READS * LONGEST_READ_NS)
		return SLOW;
	return known && (least < known || least > known + known / 50) ? DISAGREES : WORKS;
}

static __attribute__((noreturn)) void run_child(const struct fst_hook_counters *counters)
{
	int cpu = sched_getcpu();
	enum verdict verdict = fst_affinity__pin(0, cpu) ? WORKS : NOT_ALLOWED;

	/* A fault must end it, without perf's handler or a core dump. */
	signal(SIGSEGV, SIG_DFL);
	prctl(PR_SET_DUMPABLE, 0);
	for (unsigned int i = 0; verdict == WORKS && i < counters->nr; i++)
		verdict = try_counter(counters, &counters->items[i], cpu);
	_exit(verdict);
}

static const char *try_in_child(const struct fst_hook_counters *counters)
{
	pid_t child = fork();
	int status;

	if (!child)
		run_child(counters);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
		return "it could not be tried";
	return WIFEXITED(status) && WEXITSTATUS(status) < NR_VERDICTS ?
		       obstacles[WEXITSTATUS(status)] :
		       "it faults";
}

static const char *find_obstacle(struct fst_hook_counters *counters,
				 const struct fst_session_options *options)
{
	const char *wish = getenv("PERF_FUNCSTAT_RDPMC") ?: "";

	if (!strcmp(wish, "0"))
		return "PERF_FUNCSTAT_RDPMC is 0";
	if (bpf_pmu__uses_fallback(counters->pmu))
		return "BPF cannot read the events' times here";
	if (fst_cpus__nr_ids() * counters->nr > MOST_EVENT_PAGES)
		return "there are too many CPUs and events to map a page for each";
	if (fst_hazards__may_fork_in_handler(options->plan->patches->hazards))
		return "the program could fork in a signal handler, and a child has no right to it";
	/* The hooks check each event's page all the same. */
	counters->must_map = !strcmp(wish, "1");
	return counters->must_map ? NULL : try_in_child(counters);
}
#else
static const char *find_obstacle(struct fst_hook_counters *counters __attribute__((unused)),
				 const struct fst_session_options *options __attribute__((unused)))
{
	return "that is for x86-64";
}
#endif

int fst_hook_counters__choose_rdpmc(struct fst_hook_counters *counters,
				    const struct fst_session_options *options)
{
	const char *obstacle = find_obstacle(counters, options);
	size_t nr = (size_t)fst_cpus__nr_ids() * counters->nr;

	if (obstacle) {
		fst_verbose("Patches read counters through BPF, not with rdpmc: %s.", obstacle);
		return 0;
	}
	counters->event_fds = calloc(nr, sizeof(*counters->event_fds));
	for (size_t i = 0; counters->event_fds && i < nr; i++)
		counters->event_fds[i] =
			bpf_pmu__descriptor(counters->pmu, counters->items[i % counters->nr].number,
					    (int)(i / counters->nr));
	return counters->event_fds ? 0 : -ENOMEM;
}
