// SPDX-License-Identifier: GPL-2.0
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/bpf/sampling.h"

/*
 * With a fixed period, Intel's PEBS gathers samples in batches, and the filter sees at most the last
 * of each. Asking for a wake-up after a number of samples turns that off, however large the number.
 */
void fst_sampling__prepare_event(struct perf_event_attr *attr)
{
	if (!attr->precise_ip || attr->freq || (attr->wakeup_events && !attr->watermark))
		return;
	attr->watermark = 0;
	attr->wakeup_events = INT32_MAX;
}

static bool comes_by_interrupt(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_CPU_CLOCK ||
		       attr->config == PERF_COUNT_SW_TASK_CLOCK;
	return attr->type != PERF_TYPE_BREAKPOINT;
}

int fst_sampling__filter_event(struct fst_session *session, const struct perf_event_attr *attr,
			       int fd)
{
	const struct fst_bpf_parts *parts = &fst_session__bpf(session)->parts;
	const struct bpf_program *filter =
		comes_by_interrupt(attr) ? parts->on_interrupt_sample : parts->on_software_sample;

	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(filter)) ? -errno : 0;
}

struct fst_sample_counts fst_sampling__counts(struct fst_session *session)
{
	const struct fst_bpf *bpf = fst_session__bpf(session);
	struct fst_sample_counts counts = {};

	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		counts.kept += bpf->cpus[cpu].samples[FST_SAMPLE_KEPT];
		counts.outside += bpf->cpus[cpu].samples[FST_SAMPLE_OUTSIDE];
		counts.in_probes += bpf->cpus[cpu].samples[FST_SAMPLE_IN_PROBE];
	}
	return counts;
}
