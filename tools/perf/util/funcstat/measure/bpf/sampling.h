/* SPDX-License-Identifier: GPL-2.0 */
/* Makes sampling events keep only what falls inside a session's calls. */
#ifndef FST_MEASURE_BPF_SAMPLING_H
#define FST_MEASURE_BPF_SAMPLING_H

#include <linux/perf_event.h>

#include "funcstat/measure/session.h"

struct fst_sample_counts {
	uint64_t kept;
	uint64_t outside;
	uint64_t in_probes; /* inside a call, but in the probes' own work */
};

/* Before the event is opened: keeps the hardware from gathering samples behind the filter's back. */
void fst_sampling__prepare_event(struct perf_event_attr *attr);
/* The session needs the option filters_samples. Logs nothing. */
int fst_sampling__filter_event(struct fst_session *session, const struct perf_event_attr *attr,
			       int fd);
struct fst_sample_counts fst_sampling__counts(struct fst_session *session);

#endif
