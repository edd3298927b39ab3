// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/overhead.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"

#define SHARE_WORTH_A_WARNING 0.2
/* Reading the task-clock interrupts the targets, so there must be something to judge. */
#define LEAST_PROBE_NS FST_NS_PER_MS
/* /proc/stat counts in hundredths of a second. */
#define LEAST_SYSTEM_PROBE_NS (20 * FST_NS_PER_MS)

static bool read_busy_time(uint64_t *ns)
{
	uint64_t user, nice, system, irq, softirq;
	FILE *file = fopen("/proc/stat", "re");
	bool is_read;

	if (!file)
		return false;
	is_read =
		fscanf(file, "cpu %" SCNu64 " %" SCNu64 " %" SCNu64 " %*u %*u %" SCNu64 " %" SCNu64,
		       &user, &nice, &system, &irq, &softirq) == 5;
	fclose(file);
	if (is_read)
		*ns = (user + nice + system + irq + softirq) *
		      (FST_NS_PER_S / sysconf(_SC_CLK_TCK));
	return is_read;
}

static bool read_cpu_time(const struct fst_overhead *overhead, uint64_t *ns)
{
	return overhead->clock ? !fst_task_clock__read(overhead->clock, ns) : read_busy_time(ns);
}

void fst_overhead__begin(struct fst_overhead *overhead, const struct fst_task_clock *clock,
			 uint64_t probe_ns)
{
	overhead->clock = clock;
	overhead->probe_ns = probe_ns;
	read_cpu_time(overhead, &overhead->cpu_ns);
}

void fst_overhead__look(struct fst_overhead *overhead, uint64_t probe_ns)
{
	uint64_t least_ns = overhead->clock ? LEAST_PROBE_NS : LEAST_SYSTEM_PROBE_NS, cpu_ns;

	if (overhead->has_warned || probe_ns < overhead->probe_ns + least_ns ||
	    !read_cpu_time(overhead, &cpu_ns))
		return;
	overhead->has_warned =
		probe_ns - overhead->probe_ns > SHARE_WORTH_A_WARNING * (cpu_ns - overhead->cpu_ns);
	if (overhead->has_warned)
		fst_notice(
			"Warning: the probes are taking over a fifth of the targets' CPU time. Ctrl-C removes\n"
			"them; then measure a caller, or limit the cost with perf stat --max-overhead.");
	overhead->probe_ns = probe_ns;
	overhead->cpu_ns = cpu_ns;
}
