// SPDX-License-Identifier: GPL-2.0
/*
 * Looks near each function for code that loads the stack pointer and jumps away, and has no probe:
 * __builtin_longjmp, or a program's own switch of coroutines. Nothing here places a probe, so the
 * instructions need not be proven.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/nonlocal-exits.h"
#include "funcstat/plan/shape.h"

/* These bound what the search adds to the start-up time. */
#define MAX_CODES 48
#define MAX_CODES_FOR_GLOB 8
#define MAX_CALLEE_SIZE 1024
/* Assembly often has neither a size nor unwind tables. */
#define SIZELESS_WINDOW 256

struct search {
	const struct fst_code *codes[MAX_CODES];
	size_t nr;
	size_t most;
};

/* A compiler may restore the stack pointer before a return, but not in code without a branch. */
static bool jumps_to_other_frame(const struct fst_code *code, bool has_bounds)
{
	bool is_loaded = false, is_straight = true;

	fst_array__for_each(insn, code->insns, code->nr_insns) {
		if (insn->sp_effect == FST_SP_LOADED || insn->sp_effect == FST_SP_FROM_FRAME)
			is_loaded = insn->sp_effect == FST_SP_LOADED;
		if (insn->flow == FST_FLOW_NEXT)
			continue;
		if (is_loaded && (insn->flow == FST_FLOW_INDIRECT_JUMP ||
				  (insn->flow == FST_FLOW_RETURN && is_straight &&
				   insn->address - code->range.start < SIZELESS_WINDOW)))
			return true;
		if (!has_bounds)
			break;
		is_loaded = is_straight = false;
	}
	return false;
}

static bool is_unseen_jump(const struct fst_plan *plan, const struct fst_code *code,
			   bool has_bounds)
{
	return code && jumps_to_other_frame(code, has_bounds) &&
	       !fst_array__find(it, plan->nonlocal_exits, plan->nr_nonlocal_exits,
				it->at.code == code);
}

/* Queues the function at an address. Returns it instead if it has no bounds, and so no callees. */
static const struct fst_code *add_callee(struct search *search, struct fst_image *image,
					 uint64_t address)
{
	struct fst_range range;
	const struct fst_code *code;

	if (!fst_object__is_code(image->object, address) ||
	    fst_object__is_plt(image->object, address))
		return NULL;
	if (fst_object__function_at(image->object, address, &range, NULL)) {
		uint64_t size = 0;

		fst_object__bytes_from(image->object, address, &size);
		range = (struct fst_range){ address, address + MIN(size, SIZELESS_WINDOW) };
		return fst_code__get(image, range);
	}
	code = range.end - range.start <= MAX_CALLEE_SIZE ? fst_code__get(image, range) : NULL;
	if (code && !fst_array__contains(search->codes, search->nr, code))
		search->codes[search->nr++] = code;
	return NULL;
}

static const struct fst_code *find_jump(const struct fst_plan *plan, struct search *search)
{
	for (size_t i = 0; i < search->nr; i++) {
		const struct fst_code *code = search->codes[i], *sizeless;

		if (is_unseen_jump(plan, code, true))
			return code;
		fst_array__for_each(insn, code->insns, code->nr_insns) {
			if (search->nr == search->most)
				break;
			if ((insn->flow != FST_FLOW_CALL && !fst_insn__is_direct_jump(insn)) ||
			    fst_range__holds(&code->range, insn->target))
				continue;
			sizeless = add_callee(search, code->image, insn->target);
			if (is_unseen_jump(plan, sizeless, false))
				return sizeless;
		}
	}
	return NULL;
}

static int warn(const struct fst_plan *plan, struct fst_context *context,
		const struct fst_entry *entry)
{
	struct search search = { { entry->routine->code },
				 1,
				 context->function->from_glob ? MAX_CODES_FOR_GLOB : MAX_CODES };
	const struct fst_code *jump = entry->is_go ? NULL : find_jump(plan, &search);
	char address[32];

	if (!jump)
		return 0;
	snprintf(address, sizeof(address), "0x%" PRIx64, jump->range.start);
	return fst_strings__add(
		&context->warnings,
		"its cost may be too high: %s jumps to another frame or coroutine in a way that is not followed, and a call is still charged after that; measure code that does not go there",
		jump->symbol ?: address);
}

int fst_plan__warn_of_unseen_jumps(struct fst_plan *plan)
{
	int err = 0;

	fst_array__for_each(context, plan->contexts, plan->nr_contexts) {
		if (!context->shape || context->hidden || context->exit_probe == FST_EXIT_NONE)
			continue;
		for (size_t i = 0; !err && i < context->shape->nr_bodies; i++)
			err = warn(plan, context, &context->shape->bodies[i].entry);
	}
	return err;
}
