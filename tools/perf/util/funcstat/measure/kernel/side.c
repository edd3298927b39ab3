// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "funcstat/base/log.h"
#include "funcstat/measure/kernel/side.h"

int fst_kernel_side__prepare(struct fst_kernel_side *side, struct fst_bpf *bpf)
{
	int err = fst_kernel_probes__new(bpf, &side->functions);

	side->bpf = bpf;
	err = err ?: fst_tracepoints__new(bpf, &side->tracepoints);
	return err ? fst_error(err, "cannot prepare the probes in the kernel: %s", strerror(-err)) :
		     0;
}

int fst_kernel_side__attach(struct fst_kernel_side *side, struct fst_stubs *stubs)
{
	unsigned int context = side->bpf->config.calibration_context;
	int err = fst_kernel_probes__attach(side->functions);

	err = err ?: fst_tracepoints__attach(side->tracepoints);
	if (err)
		return err;
	/* Without its stub a kind of probe stays uncorrected, and the engine says so. */
	fst_kernel_probes__attach_stubs(side->functions, context, stubs);
	fst_tracepoints__attach_stubs(side->tracepoints, context, stubs);
	return 0;
}

int fst_kernel_side__end_calibration(struct fst_kernel_side *side)
{
	fst_kernel_probes__detach_stubs(side->functions);
	fst_tracepoints__detach_stubs(side->tracepoints);
	return fst_kernel_probes__attach(side->functions);
}

void fst_kernel_side__exit(struct fst_kernel_side *side)
{
	fst_tracepoints__delete(side->tracepoints);
	fst_kernel_probes__delete(side->functions);
	*side = (struct fst_kernel_side){};
}

static void read_skips(const struct fst_kernel_side *side, bool is_baseline,
		       struct fst_skips *skips)
{
	skips->nr = 0;
	fst_kernel_probes__read_skips(side->functions, is_baseline, skips);
	fst_tracepoints__read_skips(side->tracepoints, skips);
}

static struct fst_skips skipped_so_far(const struct fst_kernel_side *side)
{
	struct fst_skips skips;

	if (!side->counting)
		return side->skipped;
	read_skips(side, false, &skips);
	for (size_t i = 0; i < skips.nr; i++) {
		int64_t more = skips.items[i].count - side->baseline.items[i].count;

		skips.items[i].count = side->skipped.items[i].count + (more > 0 ? more : 0);
	}
	return skips;
}

void fst_kernel_side__start(struct fst_kernel_side *side)
{
	read_skips(side, true, &side->baseline);
	side->counting = true;
}

void fst_kernel_side__stop(struct fst_kernel_side *side)
{
	side->skipped = skipped_so_far(side);
	side->counting = false;
}

int fst_kernel_side__add_misses(struct fst_kernel_side *side, struct fst_totals *totals)
{
	struct fst_skips skips = skipped_so_far(side);
	int err = 0;

	for (const struct fst_skip *skip = skips.items; !err && skip < skips.items + skips.nr;
	     skip++) {
		totals->probes_missed += skip->count;
		if (skip->count)
			err = fst_strings__add(&totals->warnings,
					       "the kernel skipped %" PRId64
					       " hits of %s, in any process: %s",
					       skip->count, skip->subject, skip->reason);
	}
	return err;
}

void fst_kernel_side__reset(struct fst_kernel_side *side)
{
	side->skipped = (struct fst_skips){};
}
