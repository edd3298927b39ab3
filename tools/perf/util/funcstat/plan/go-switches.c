// SPDX-License-Identifier: GPL-2.0
/* Finds where Go's runtime leaves, resumes and ends a goroutine. */
#include "funcstat/code/go.h"
#include "funcstat/plan/nonlocal-exits.h"

/* The exported gogo only checks its argument, and jumps to the one that does the work. */
static int find_resumption(struct fst_plan *plan, struct fst_image *image)
{
	struct fst_routine *gogo = fst_routine__named(image, "runtime.gogo.abi0");
	int found;

	if (!gogo)
		gogo = fst_routine__named(image, "runtime.gogo");
	if (gogo && gogo->nr_departures == 1 && gogo->departures->target)
		gogo = fst_routine__at((struct fst_location){ image, gogo->departures->target });
	found = gogo ? fst_plan__add_landings(plan, FST_NONLOCAL_GO_RESUME, gogo) : 0;
	return found < 0 ? found : 0;
}

static int find_yield(struct fst_plan *plan, struct fst_image *image)
{
	struct fst_routine *mcall = fst_image__go_mcall(image);

	if (!mcall)
		return 0;
	fst_routine__for_each(mcall, at) {
		if (fst_routine__depth(mcall, at) == FST_DEPTH_UNKNOWN)
			return fst_plan__add_nonlocal_exit(plan, FST_NONLOCAL_GO_YIELD, mcall, at);
	}
	return 0;
}

/* Goexit runs the deferred calls, and then ends the goroutine without returning to anything. */
static int find_goexit(struct fst_plan *plan, struct fst_image *image)
{
	struct fst_routine *goexit = fst_routine__named(image, "runtime.Goexit");
	struct fst_range last;

	if (!goexit || fst_object__find_symbol(image->object, "runtime.goexit1", &last))
		return 0;
	fst_routine__for_each(goexit, at) {
		if (at.insn->flow == FST_FLOW_CALL && at.insn->target == last.start)
			return fst_plan__add_nonlocal_exit(plan, FST_NONLOCAL_GO_EXIT, goexit, at);
	}
	return 0;
}

static int find_preemption(struct fst_plan *plan, struct fst_image *image, const char *name)
{
	return fst_plan__add_nonlocal_entry(plan, FST_NONLOCAL_GO_PREEMPT,
					    fst_routine__named(image, name));
}

/* A thread must be seen to leave a goroutine before another thread can take it up. */
int fst_plan__find_go_switches(struct fst_plan *plan, struct fst_image *image)
{
	int err = find_resumption(plan, image);

	err = err ?: find_yield(plan, image);
	err = err ?: find_goexit(plan, image);
	/* Preemption reaches these through morestack, not through mcall. */
	err = err ?: find_preemption(plan, image, "runtime.goschedImpl");
	return err ?: find_preemption(plan, image, "runtime.preemptPark");
}
