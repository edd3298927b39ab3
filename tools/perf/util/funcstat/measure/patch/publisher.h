/* SPDX-License-Identifier: GPL-2.0 */
/* Loads and attaches hooks/publish.bpf.c. Nothing here logs. */
#ifndef FST_MEASURE_PATCH_PUBLISHER_H
#define FST_MEASURE_PATCH_PUBLISHER_H

#include "funcstat/measure/session.h"
#include "published.h"

struct bpf_link;
struct bpf_program;

/* All zeros is none. */
struct fst_publisher {
	struct publish_bpf *skeleton;
	struct bpf_pmu *pmu;
	unsigned int *nr_reopens; /* of each CPU's counters, when we last followed them */
	bool has_had_gap;
	int *fds; /* links and events */
	size_t nr_fds;
	int64_t skipped_before[FST_HOOK_MAX_COUNTERS];
	bool is_tsc_watched; /* or it need not be */
	int published_fd;
	int traced_fd; /* these two are as in struct fst_payload */
	int argument_fd;
	int ended_fd; /* a ring buffer of the slots whose threads have ended */
};

int fst_publisher__load(struct fst_publisher *publisher, const struct fst_session_options *options);
/* The doorbell is in the runtime's file. */
int fst_publisher__attach(struct fst_publisher *publisher,
			  const struct fst_session_options *options, int runtime_fd);
void fst_publisher__exit(struct fst_publisher *publisher);
/* Before a process has FST_HAZARD_MAY_DROP_TSC. It slows every system call on the machine. */
void fst_publisher__watch_tsc(struct fst_publisher *publisher);
/* Counts again on the CPUs whose counters have been reopened. */
void fst_publisher__follow_cpus(struct fst_publisher *publisher);
/* Whether, since the last reset, a CPU has been online without the counter. */
bool fst_publisher__has_had_gap(const struct fst_publisher *publisher, unsigned int counter);
void fst_publisher__free_slot(struct fst_publisher *publisher, __u32 slot);
/* How many of a counter's events, in any task, the kernel has kept from us since the last reset. */
uint64_t fst_publisher__skipped_events(const struct fst_publisher *publisher, unsigned int counter);
void fst_publisher__reset(struct fst_publisher *publisher);
/* Whether BPF is told of each event. Other counters must be read; see counters/counters.h. */
bool fst_publisher__counts(const struct bpf_pmu *pmu, unsigned int counter);

/* These attach a program, of any object, until the publisher's exit. */
int fst_publisher__attach_hook(struct fst_publisher *publisher, const struct bpf_program *program,
			       const char *tracepoint);
/* Takes the event's descriptor, or an errno. */
int fst_publisher__attach_to_event(struct fst_publisher *publisher,
				   const struct bpf_program *program, int event_fd,
				   uint64_t cookie);
/* Before the program is loaded. */
void fst_publisher__prepare_bell(struct bpf_program *program);
/* At an offset in the runtime's file. An older kernel needs `link`, which the caller destroys. */
int fst_publisher__attach_bell(struct fst_publisher *publisher, const struct bpf_program *program,
			       int runtime_fd, unsigned long offset, struct bpf_link **link);

#endif
