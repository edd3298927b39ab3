/* SPDX-License-Identifier: GPL-2.0 */
/* The loaded BPF object, for the files of the measure stage only. */
#ifndef FST_MEASURE_BPF_OBJECT_H
#define FST_MEASURE_BPF_OBJECT_H

#include "funcstat/measure/bpf/deferred-prog.h"
#include "funcstat/measure/bpf/links.h"
#include "funcstat/measure/bpf/uprobes.h"
#include "funcstat/measure/session.h"
#include "state.h"

struct funcstat_bpf;

struct fst_shared_array {
	void *memory;
	size_t size;
};

/* These are deferred programs only so that the kernel can verify them at the same time. */
enum fst_large_program {
	FST_ON_UPROBE,
	FST_ON_RELEASE,
	FST_ON_EXEC,
	FST_ON_TASK_END,
	FST_CONTROL,
	FST_NR_LARGE_PROGRAMS,
};

enum fst_end {
	FST_AT_ENTRY,
	FST_AT_RETURN,
	FST_NR_ENDS,
};

/* The skeleton's maps and programs that other files use. */
struct fst_bpf_parts {
	struct bpf_map *threads, *dormant, *suspended, *alerts, *call_ring;
	struct bpf_map *kernel_addresses, *filters, *patterns;
	struct bpf_program *seed_thread, *on_interrupt_sample, *on_software_sample;
	struct bpf_program *on_fentry[FST_NR_ENDS], *on_kprobe[FST_NR_ENDS];
	struct bpf_program *on_raw_tracepoint, *on_tracepoint, *on_dynamic_probe;
};

struct fst_bpf {
	const struct fst_session_options *options;
	struct funcstat_bpf *skeleton; /* only object.c sees inside */
	struct fst_bpf_parts parts;
	struct fst_config config;
	int nr_cpus; /* see fst_cpus__nr_ids() */
	struct fst_deferred_prog_job programs[FST_NR_LARGE_PROGRAMS];

	/* The BPF maps themselves, mapped. */
	volatile struct fst_switches *switches;
	struct fst_counts *counts;
	__s64 *costs; /* by core type, then part, then event */
	struct fst_cpu *cpus;
	struct fst_site *sites; /* the plan's, then calibration's */
	struct fst_context_config *contexts;
	struct fst_accumulator *blocks;
	struct fst_accumulator_sums *sums;
	struct fst_bucket_page *pages;
	struct fst_block_key *prefixes;
	struct fst_tail_group *tail_groups;
	struct fst_guard_state *guard;
	struct fst_single_state *single;
	struct fst_slow_call *slow_calls;
	struct fst_kernel_state *kernel;

	struct fst_shared_array *mappings;
	size_t nr_mappings;
	struct fst_links hooks;
	struct fst_attach_notes notes;
};

/* Opens the object and fits it to the options. Programs may be added before it is loaded. */
int fst_bpf__open(struct fst_bpf *bpf, const struct fst_session_options *options, bool scoped);
/* Between these two, the kernel verifies the large programs. */
int fst_bpf__begin_load(struct fst_bpf *bpf);
int fst_bpf__end_load(struct fst_bpf *bpf);
/* Fills the tables from the plan, from this context and this site on. */
void fst_bpf__copy_plan(struct fst_bpf *bpf, size_t first_context, size_t first_site);
/*
 * Hooks the life of tasks. A tracepoint's programs run in the order in which they were attached, so
 * this comes after a pair's: one that starts at sched_switch must be open when the switch is seen.
 */
int fst_bpf__attach_hooks(struct fst_bpf *bpf);
/* The programs that each hit of a uprobe runs, in their order. Returns how many. */
size_t fst_bpf__uprobe_programs(const struct fst_bpf *bpf,
				int programs[static FST_MAX_UPROBE_PROGRAMS]);
/* How often the kernel has skipped the hooks on forks, execs and exits. */
uint64_t fst_bpf__skipped_hooks(const struct fst_bpf *bpf);
/* Tells the programs each CPU's core type and counters. Repeat it when a CPU has come online. */
void fst_bpf__describe_cpus(struct fst_bpf *bpf);
/* Sets all results to zero. The programs must not be active. */
void fst_bpf__clear_results(struct fst_bpf *bpf);
void fst_bpf__exit(struct fst_bpf *bpf);

/* Runs the control program, on a given CPU or else with -1. Safe in a forked child. */
int fst_bpf__request(const struct fst_bpf *bpf, enum fst_request request, int cpu, uint64_t first,
		     uint64_t second);

/* Whether calibration's process stays, to time user probes again. */
static inline bool fst_bpf__rechecks(const struct fst_bpf *bpf)
{
	return bpf->options->has_budget && bpf->options->plan->nr_sites;
}

/* Whether the report has blocks for the context. */
static inline bool fst_bpf__reports(const struct fst_bpf *bpf, size_t context)
{
	return !bpf->options->plan->contexts[context].hidden &&
	       !fst_attach_notes__find(&bpf->notes, context)->refused;
}

/* How many blocks can hold anything. */
static inline size_t fst_bpf__blocks_in_use(const struct fst_bpf *bpf)
{
	size_t handed_out = bpf->config.first_keyed_block + bpf->counts->keyed_blocks;

	return handed_out < bpf->config.nr_blocks ? handed_out : bpf->config.nr_blocks;
}

#endif
