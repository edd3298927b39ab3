// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/drill/advice.h"

#include "funcstat/base/array.h"
#include "funcstat/report/format.h"

/* Of the function's time. */
#define NOTABLE_SHARE 0.2
#define LEAST_WAIT_NS 1e6
/* A fault costs from 0.5 us to over 10, where a virtual machine's host must find the page too. */
#define FAULT_NS 2500
#define FEWEST_FAULTS 100
#define LONG_TAIL 10
#define FEWEST_CALLS_FOR_TAIL 100
#define LEAST_TAIL_NS 1000
#define LOW_IPC 0.7
/* --slowest needs uprobes, which would swamp a shorter call. */
#define LEAST_NS_FOR_UPROBES 20000

static const struct fst_row *sound(const struct fst_row *row)
{
	return row && row->state == FST_ROW_COUNTED && !row->flaw && row->value ? row : NULL;
}

static const struct fst_row *row_named(const struct fst_results *results,
				       const struct fst_block *block, const char *event)
{
	return sound(fst_array__find(row, block->rows, results->nr_events,
				     fst_event__is_named(row->quantity->name, event)));
}

#define add_finding(finding, its_options, ...)                                   \
	({                                                                       \
		snprintf((finding)->text, sizeof((finding)->text), __VA_ARGS__); \
		(finding)++->options = (its_options);                            \
	})

size_t fst_block__findings(const struct fst_results *results, const struct fst_block *block,
			   bool allows_tree, struct fst_finding findings[static FST_MOST_FINDINGS])
{
	const struct fst_row *wall = sound(fst_block__row_of(results, block, FST_SOURCE_WALL_TIME));
	const struct fst_row *cpu = sound(fst_block__row_of(results, block, FST_SOURCE_CPU_TIME));
	const struct fst_row *faults = row_named(results, block, "page-faults");
	const struct fst_row *cycles = row_named(results, block, "cycles");
	const struct fst_row *instructions = row_named(results, block, "instructions");
	const struct fst_per_call *times = wall ? &wall->per_call : NULL;
	bool is_long = times && times->mean >= LEAST_NS_FOR_UPROBES;
	double waited = wall && cpu ? wall->value - cpu->value : 0;
	double queued = wall && sound(&block->waits[FST_ROW_RUNQUEUE]) ?
				block->waits[FST_ROW_RUNQUEUE].value :
				0;
	double slept = waited - queued;
	struct fst_finding *next = findings;

	memset(findings, 0, FST_MOST_FINDINGS * sizeof(*findings));
	if (slept > LEAST_WAIT_NS && slept > NOTABLE_SHARE * (wall->value - queued))
		add_finding(next, is_long || !allows_tree ? "--slowest 3" : "--callees",
			    "is off the CPU for %.0f%% of its time", 100 * waited / wall->value);
	next->is_of_machine = queued > LEAST_WAIT_NS && queued > NOTABLE_SHARE * wall->value;
	if (next->is_of_machine)
		add_finding(next, "-e runqueue_time --hist=runqueue_time",
			    "waits for a CPU for %.0f%% of its time", 100 * queued / wall->value);
	if (faults && cpu && faults->value >= FEWEST_FAULTS &&
	    faults->value * FAULT_NS > NOTABLE_SHARE / 2 * cpu->value)
		add_finding(next,
			    allows_tree ? "-e page-faults --callees" : "-e page-faults --by caller",
			    "takes a page fault every %s",
			    fst_format__time(cpu->value / faults->value).text);
	if (times && times->histogram.calls >= FEWEST_CALLS_FOR_TAIL && times->p50 &&
	    times->p99 > LEAST_TAIL_NS && times->p99 > LONG_TAIL * times->p50)
		add_finding(next, is_long ? "--hist --slowest 3" : "--hist --by caller",
			    "has a long tail: p99 is %.0f times the median",
			    times->p99 / times->p50);
	if (cycles && instructions && instructions->value < LOW_IPC * cycles->value)
		add_finding(next, "-e cycles,instructions,cache-misses,branch-misses",
			    "runs only %.2f instructions a cycle",
			    instructions->value / cycles->value);
	return next - findings;
}
