// SPDX-License-Identifier: GPL-2.0
/*
 * An instruction outside all loops runs at most once in a call, and takes a nanosecond or two if it
 * is slow enough to be sampled. With n such instructions that have samples:
 *
 *	the time of a call = n * NS_PER_SAMPLED_INSN * the function's samples / theirs
 */
#include "funcstat/glue/drill/stand-ins.h"

#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/code/code.h"

#define NS_PER_SAMPLED_INSN 2
#define SHORT_NS 1000
#define FEWEST_SAMPLED_INSNS 2
#define MOST_LEVELS 16
#define NEARLY_ALL 0.9

static bool is_in_loop(const struct fst_code *code, uint64_t address)
{
	return fst_array__find(insn, code->insns, code->nr_insns,
			       (insn->flow == FST_FLOW_BRANCH || insn->flow == FST_FLOW_JUMP) &&
				       insn->target >= code->range.start &&
				       insn->target <= address && address <= insn->address);
}

bool fst_hotspot__is_short(const struct fst_hotspot *hotspot)
{
	struct fst_image *image = hotspot->object ? fst_image__new(hotspot->object) : NULL;
	const struct fst_code *code = image ? fst_code__around(image, hotspot->entry) : NULL;
	uint64_t period = 0, most = 0, nr = 0;

	for (size_t i = 0; code && i < hotspot->nr_insns; i++) {
		const struct fst_sampled_insn *insn = &hotspot->insns[i];

		if (!insn->period || !fst_code__insn_over(code, insn->address) ||
		    is_in_loop(code, insn->address))
			continue;
		period += insn->period;
		most = MAX(most, insn->period);
		nr++;
	}
	fst_image__delete(image);
	/* Without the slowest, which may be a string instruction that runs for long. */
	return nr > FEWEST_SAMPLED_INSNS &&
	       nr * NS_PER_SAMPLED_INSN * hotspot->whole_period < SHORT_NS * (period - most);
}

static struct fst_hotspot *usual_caller(const struct fst_hotspot *hotspot)
{
	const struct fst_hot_caller *best = NULL;

	fst_array__for_each(caller, hotspot->callers, hotspot->nr_callers) {
		if (!best || caller->period > best->period)
			best = caller;
	}
	return best ? best->hotspot : NULL;
}

bool fst_hotspot__may_be_running(const struct fst_hotspot *hotspot)
{
	for (int level = 0; level < MOST_LEVELS; level++) {
		const struct fst_hotspot *caller = usual_caller(hotspot);

		if (!caller || caller->is_start_up)
			return true;
		if (hotspot->whole_period < NEARLY_ALL * caller->whole_period)
			return false;
		hotspot = caller;
	}
	return true;
}

struct fst_hotspot *fst_hotspot__long_caller(const struct fst_hotspot *hotspot, bool is_running)
{
	struct fst_hotspot *caller = usual_caller(hotspot);

	for (int level = 0; caller && level < MOST_LEVELS; level++) {
		const struct fst_hotspot *above = usual_caller(caller);

		if (caller->is_start_up || (is_running && above && above->is_start_up))
			return NULL;
		if (!fst_hotspot__is_short(caller))
			return caller;
		caller = usual_caller(caller);
	}
	return NULL;
}
