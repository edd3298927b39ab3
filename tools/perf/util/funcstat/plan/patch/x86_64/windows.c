// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses the instructions that each jump replaces. Only a window's first instruction may be the
 * target of anything. A window needs five bytes, and has three more ways to get them:
 *
 *	padding		the unreachable bytes after its last instruction
 *	a hop		a two-byte jump to five bytes of padding nearby
 *	an eviction	a hop in the second half of ten bytes that are moved for that alone
 *
 * A window stays within one page with its hop, so that dropping a page cannot leave half a patch.
 */
#include "funcstat/base/array.h"
#include "funcstat/plan/patch/x86_64/targets.h"

#define MAX_INSNS_AROUND 4
#define COST_OF_A_FAULT 100
#define COST_OF_A_HOP 20
/* Where rbp points after push %rbp; mov %rsp, %rbp. No local variable can be there. */
#define DEPTH_OF_A_FRAME 8

/* A window in the making. */
struct run {
	const struct fst_code *code;
	struct fst_routine *routine;
	const struct fst_insn *first, *last;
	uint64_t room_end; /* with its padding */
	uint64_t hop;
	int nr_faults;
	bool is_dropped;
};

struct search {
	struct fst_targets *targets;
	bool may_move_faults;
	struct run *runs; /* those of the points, by address; then the evicted */
	size_t nr_runs;
	size_t nr_sorted;
	uint64_t *hops;
	size_t nr_hops;
};

static uint64_t start_of(const struct run *run)
{
	return run->first->address;
}

static uint64_t end_of(const struct run *run)
{
	return fst_insn__end(run->last);
}

static bool share_page(uint64_t a, uint64_t b)
{
	return a / FST_PAGE_SIZE == b / FST_PAGE_SIZE;
}

static bool holds_jump(const struct run *run)
{
	return run->room_end - start_of(run) >= FST_JUMP_SIZE &&
	       share_page(start_of(run), start_of(run) + FST_JUMP_SIZE - 1);
}

static bool holds_short_jump(const struct run *run)
{
	return run->room_end - start_of(run) >= FST_SHORT_JUMP_SIZE &&
	       share_page(start_of(run), start_of(run) + 1);
}

static enum fst_mobility mobility_of(const struct search *search, const struct run *run,
				     const struct fst_insn *insn)
{
	const struct fst_visit *visit =
		fst_routine__visit(run->routine, (struct fst_cursor){ run->code, insn });
	enum fst_mobility mobility =
		visit->reached ? fst_targets__mobility(search->targets, insn) : FST_CANNOT_MOVE;

	if (mobility != FST_MOVES_IN_A_FRAME)
		return mobility;
	return visit->stack.frame_pointer == DEPTH_OF_A_FRAME ? FST_MOVES_SAFELY :
								FST_MOVES_BUT_MAY_FAULT;
}

/* Returns false unless the instructions can be a window of some size. */
static bool measure_run(const struct search *search, struct run *run)
{
	run->nr_faults = 0;
	for (const struct fst_insn *insn = run->first; insn <= run->last; insn++) {
		enum fst_mobility mobility = mobility_of(search, run, insn);

		if (mobility == FST_CANNOT_MOVE ||
		    fst_targets__is_reserved(search->targets, insn->address) ||
		    (insn < run->last && !fst_insn__falls_through(insn)) ||
		    (insn > run->first && fst_targets__has(search->targets, insn->address)))
			return false;
		/* glibc jumps over a lock prefix when there is only one thread. */
		if ((insn->traits & FST_LOCKED) &&
		    fst_targets__has(search->targets, insn->address + 1))
			return false;
		run->nr_faults += mobility == FST_MOVES_BUT_MAY_FAULT;
	}
	run->room_end = end_of(run) + fst_targets__padding_after(search->targets, run->last);
	return search->may_move_faults || !run->nr_faults;
}

static int cost_of(const struct run *run)
{
	return run->nr_faults * COST_OF_A_FAULT + !holds_jump(run) * COST_OF_A_HOP +
	       (int)(run->last - run->first);
}

/* The best window over a point. One that would overlap the window before takes that in. */
static bool choose_run(const struct search *search, const struct fst_patch_point *point,
		       bool may_hop, struct run *best)
{
	const struct run *before = search->nr_runs ? &search->runs[search->nr_runs - 1] : NULL;
	const struct fst_code *code = point->at.code;
	size_t at = point->at.insn - code->insns;
	bool is_found = false;

	for (size_t back = 0; back <= MAX_INSNS_AROUND && back <= at; back++) {
		for (size_t on = at; on <= at + MAX_INSNS_AROUND && on < code->nr_insns; on++) {
			struct run run = { code, point->routine, .first = &code->insns[at - back],
					   .last = &code->insns[on] };

			if (before && start_of(&run) < end_of(before)) {
				if (before->code != code)
					return is_found;
				run.first = before->first;
			}
			if ((is_found && run.last - run.first >= cost_of(best)) ||
			    !measure_run(search, &run))
				break;
			if (!(holds_jump(&run) || (may_hop && holds_short_jump(&run))) ||
			    (is_found && cost_of(&run) >= cost_of(best)))
				continue;
			*best = run;
			is_found = true;
		}
	}
	return is_found;
}

static int cover_point(struct search *search, const struct fst_patch_point *point, bool may_hop)
{
	struct run *before = search->nr_runs ? &search->runs[search->nr_runs - 1] : NULL;
	struct run run = {};

	/* Functions can overlap, and then decode to other instructions. */
	if (before && point->at.insn->address < end_of(before))
		return 0;
	if (!choose_run(search, point, may_hop, &run))
		return 0;
	if (before && start_of(&run) == start_of(before))
		search->nr_runs--;
	return fst_array__add(search->runs, search->nr_runs, run);
}

/* The first of the points' windows that ends above the address. */
static size_t first_run_after(const struct search *search, uint64_t address)
{
	size_t low = 0, high = search->nr_sorted;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (search->runs[middle].room_end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool overlaps(const struct run *run, uint64_t start, uint64_t end)
{
	uint64_t jump_end = start_of(run) + (holds_jump(run) ? FST_JUMP_SIZE : FST_SHORT_JUMP_SIZE);

	return start < (jump_end > end_of(run) ? jump_end : end_of(run)) && start_of(run) < end;
}

static bool is_free(const struct search *search, uint64_t start, uint64_t end)
{
	for (size_t i = first_run_after(search, start);
	     i < search->nr_sorted && start_of(&search->runs[i]) < end; i++) {
		if (overlaps(&search->runs[i], start, end))
			return false;
	}
	for (size_t i = search->nr_sorted; i < search->nr_runs; i++) {
		if (overlaps(&search->runs[i], start, end))
			return false;
	}
	for (size_t i = 0; i < search->nr_hops; i++) {
		if (start < search->hops[i] + FST_JUMP_SIZE && search->hops[i] < end)
			return false;
	}
	return true;
}

static bool reaches(uint64_t window, uint64_t hop)
{
	int64_t distance = hop - (window + FST_SHORT_JUMP_SIZE);

	return distance == (int8_t)distance && (uint8_t)distance != FST_BREAKPOINT &&
	       share_page(window, hop) && share_page(window, hop + FST_JUMP_SIZE - 1);
}

/* These two return a hop for the window, or 0. */
static uint64_t hop_in_padding(const struct search *search, uint64_t window,
			       const struct fst_insn *insn)
{
	uint64_t hop = fst_insn__end(insn);
	uint64_t end = hop + fst_targets__padding_after(search->targets, insn);

	for (; hop + FST_JUMP_SIZE <= end; hop++) {
		if (reaches(window, hop) && is_free(search, hop, hop + FST_JUMP_SIZE))
			return hop;
	}
	return 0;
}

static uint64_t hop_by_eviction(struct search *search, uint64_t window, struct fst_routine *routine,
				struct fst_cursor at)
{
	struct run run = { at.code, routine, .first = at.insn, .last = at.insn };
	uint64_t hop = start_of(&run) + FST_JUMP_SIZE;

	while (run.last && end_of(&run) < hop + FST_JUMP_SIZE)
		run.last = fst_code__next(at.code, run.last);
	if (!run.last || !reaches(window, hop) || !measure_run(search, &run) || run.nr_faults ||
	    !share_page(start_of(&run), hop) || !is_free(search, start_of(&run), end_of(&run)) ||
	    fst_array__add(search->runs, search->nr_runs, run))
		return 0;
	return hop;
}

static uint64_t find_hop(struct search *search, const struct run *run, bool evicts)
{
	uint64_t window = start_of(run), address = window > INT8_MAX ? window - INT8_MAX : 0;
	const struct fst_code *code = NULL;

	for (; address < window + INT8_MAX; address++) {
		bool is_own = fst_range__holds(&run->code->range, address);
		struct fst_routine *routine;
		struct fst_cursor at;
		uint64_t hop;

		/* Eviction slows the code that it moves, which must not be another function's. */
		if (evicts && !is_own)
			continue;
		if (is_own)
			code = run->code;
		else if (!code || !fst_range__holds(&code->range, address))
			code = fst_code__around(run->code->image, address);
		at = (struct fst_cursor){ code, code ? fst_code__insn_at(code, address) : NULL };
		if (!at.insn || (!evicts && fst_insn__falls_through(at.insn)))
			continue;
		routine = is_own ? run->routine : fst_routine__get(code, code->range.start);
		if (!routine || routine->flaw.reason || !fst_routine__visit(routine, at)->reached)
			continue;
		/* Only its parent knows what leads into a cold part. */
		if (!is_own && fst_insn__end(at.insn) < code->range.end &&
		    fst_object__cfa_at(code->image->object, code->range.start) != FST_CFA_ENTRY)
			continue;
		hop = evicts ? hop_by_eviction(search, window, routine, at) :
			       hop_in_padding(search, window, at.insn);
		if (hop)
			return hop;
	}
	return 0;
}

static int give_hops(struct search *search)
{
	int err = 0;

	search->nr_sorted = search->nr_runs;
	for (size_t i = 0; !err && i < search->nr_sorted; i++) {
		struct run run = search->runs[i];

		if (holds_jump(&run))
			continue;
		run.hop = find_hop(search, &run, false) ?: find_hop(search, &run, true);
		run.is_dropped = !run.hop;
		search->runs[i] = run;
		err = run.hop ? fst_array__add(search->hops, search->nr_hops, run.hop) : 0;
	}
	return err;
}

/* Returns whether a point has lost its window for want of a hop, and so should look for another. */
static bool mark_points(const struct search *search, struct fst_patch_point *points, size_t nr,
			bool *may_not_hop)
{
	bool is_changed = false;

	for (size_t i = 0; i < nr; i++) {
		const struct fst_insn *insn = points[i].at.insn;
		size_t index = first_run_after(search, insn->address);
		const struct run *run = index < search->nr_sorted ? &search->runs[index] : NULL;
		const struct fst_insn *same =
			run ? fst_code__insn_at(run->code, insn->address) : NULL;
		bool is_inside = same && same >= run->first && same <= run->last;

		points[i].is_placed = is_inside && !run->is_dropped;
		if (is_inside && run->is_dropped && !may_not_hop[i])
			is_changed = may_not_hop[i] = true;
	}
	return is_changed;
}

static int compare_windows(const void *left, const void *right)
{
	const struct fst_window *a = left, *b = right;

	return fst_compare(a->start, b->start);
}

static int keep_windows(struct fst_patched_file *file, const struct search *search,
			bool *moves_faults)
{
	int err = 0;

	for (size_t i = 0; !err && i < search->nr_runs; i++) {
		const struct run *run = &search->runs[i];
		struct fst_window window = { start_of(run), end_of(run), .hop = run->hop };

		if (run->is_dropped)
			continue;
		*moves_faults |= run->nr_faults;
		err = fst_array__add(file->windows, file->nr_windows, window);
	}
	fst_array__sort(file->windows, file->nr_windows, compare_windows);
	return err;
}

/* Both engines may need one exit or landing. The hook then ends the window before it. */
static void step_aside(const struct fst_targets *targets, struct fst_patch_point *point)
{
	struct fst_cursor at = point->at;

	if ((point->role != FST_PATCH_EXIT && point->role != FST_PATCH_LAND) || point->is_after ||
	    !fst_targets__is_reserved(targets, at.insn->address) || at.insn == at.code->insns ||
	    !fst_insn__falls_through(at.insn - 1) || fst_targets__has(targets, at.insn->address))
		return;
	point->at.insn--;
	point->is_after = true;
}

int fst_patched_file__find_windows(struct fst_patched_file *file, struct fst_targets *targets,
				   struct fst_patch_point *points, size_t nr, bool may_move_faults,
				   bool *moves_faults)
{
	struct search search = { targets, .may_move_faults = may_move_faults };
	bool *may_not_hop = calloc(nr, sizeof(*may_not_hop));
	int err = may_not_hop ? 0 : -ENOMEM;

	for (size_t i = 0; i < nr; i++) {
		if (!i || points[i].routine != points[i - 1].routine ||
		    points[i].at.code != points[i - 1].at.code)
			fst_targets__look_around(targets, points[i].routine, points[i].at.code);
	}
	for (size_t i = 0; i < nr; i++)
		step_aside(targets, &points[i]);
	do {
		search.nr_runs = search.nr_hops = 0;
		for (size_t i = 0; !err && i < nr; i++)
			err = cover_point(&search, &points[i], !may_not_hop[i]);
		err = err ?: give_hops(&search);
	} while (!err && mark_points(&search, points, nr, may_not_hop));
	err = err ?: keep_windows(file, &search, moves_faults);
	free(search.runs);
	free(search.hops);
	free(may_not_hop);
	return err;
}
