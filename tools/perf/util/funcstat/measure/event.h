/* SPDX-License-Identifier: GPL-2.0 */
/* An event that calls are charged, free of perf's own types. */
#ifndef FST_EVENT_H
#define FST_EVENT_H

#include <stdbool.h>

#include "source.h"

#define FST_SLEEP_TIME "sleep_time"
#define FST_RUNQUEUE_TIME "runqueue_time"

struct fst_event {
	const char *name; /* as perf prints it */
	const char *unit; /* of the report's row: "ns", "msec" or "" */
	double scale; /* from a count to that unit */
	enum fst_source source; /* FST_SOURCE_NONE is <not supported> */
	unsigned int traits; /* enum fst_trait */
	unsigned int counter; /* FST_SOURCE_COUNTER: its index in the struct bpf_pmu */
	const char *not_counted_cause; /* what to say if it never runs, or NULL */
};

#endif
