// SPDX-License-Identifier: GPL-2.0
/* Proves that neither a function nor anything that it calls can notice a return probe. */
#include <string.h>

#include "funcstat/plan/planner.h"

#define MAX_NESTING 4
#define MAX_ROUTINES 24
#define MAX_SAVED_FRAMES 8

struct proof {
	struct fst_routine *path[MAX_NESTING];
	int nesting;
	int nr_routines;
};

/* Bytes of the stack, counted from where the stack pointer was at the entry. */
struct span {
	int64_t start;
	int64_t end;
};

struct saved_frames {
	struct span spans[MAX_SAVED_FRAMES];
	size_t nr;
};

/* Whether the instruction accesses the stack, and where. */
static bool stack_span(const struct fst_insn *insn, struct fst_stack stack, struct span *span)
{
	int32_t depth;

	if (insn->traits & FST_ON_STACK)
		depth = stack.depth;
	else if ((insn->traits & FST_ON_FRAME) && stack.frame_pointer != FST_FP_ORDINARY)
		depth = stack.frame_pointer;
	else
		return false;
	/* The caller's frame pointer comes out far above this frame, as it should. */
	span->start = (int64_t)insn->offset - depth;
	span->end = span->start + insn->size;
	return true;
}

static bool find_saved_frames(struct fst_routine *routine, struct saved_frames *saved)
{
	fst_routine__for_each(routine, at)
	{
		if (!(at.insn->traits & FST_SAVES_FRAME))
			continue;
		if (saved->nr == MAX_SAVED_FRAMES)
			return false;
		saved->nr += stack_span(at.insn, fst_routine__visit(routine, at)->stack,
					&saved->spans[saved->nr]);
	}
	return true;
}

static bool touches_frames(const struct fst_insn *insn, struct fst_stack stack,
			   const struct saved_frames *saved)
{
	struct span span;

	if (insn->traits & (FST_READS_SP | FST_USES_LINK | FST_OPAQUE))
		return true;
	if ((insn->traits & FST_READS_FP) && stack.frame_pointer != FST_FP_ORDINARY)
		return true;
	if (!stack_span(insn, stack, &span))
		return false;
	if (span.end > 0)
		return true;
	if (insn->traits & (FST_SAVES_FRAME | FST_RESTORES_FRAME))
		return false;
	for (size_t i = 0; i < saved->nr; i++) {
		if (span.start < saved->spans[i].end && saved->spans[i].start < span.end)
			return true;
	}
	return false;
}

/* The stack protector's report ends the process, and looks at no frame. */
static bool is_stack_check_failure(struct fst_cursor call)
{
	struct fst_image *image = call.code->image;
	const char *name = NULL;
	struct fst_range range;

	if (call.insn->flow == FST_FLOW_CALL) {
		struct fst_cursor stub = fst_code__stub_jump(image, call.insn->target);

		if (stub.code)
			call = stub;
		else if (fst_object__function_at(image->object, call.insn->target, &range, &name))
			return false;
	}
	if (call.insn->flow != FST_FLOW_CALL && fst_insn__has_slot(call.insn))
		name = fst_image__slot_name(image, call.insn->target);
	return name && !strncmp(name, "__stack_chk_fail", strlen("__stack_chk_fail"));
}

static const char *check_routine(struct proof *proof, struct fst_routine *routine);

/* Another process, or a preloaded library, may bind an import to other code than we would. */
static const char *check_callee(struct proof *proof, struct fst_image *image, uint64_t address)
{
	struct fst_routine *callee = fst_routine__at((struct fst_location){ image, address });

	return callee ? check_routine(proof, callee) : "it calls code that is chosen at run time";
}

static const char *check_insn(struct proof *proof, struct fst_routine *routine,
			      struct fst_cursor at, const struct saved_frames *saved)
{
	struct fst_stack stack = fst_routine__visit(routine, at)->stack;

	if (!fst_depth__is_exact(stack.depth) || stack.depth < 0)
		return "its stack pointer cannot be followed";
	if ((at.insn->traits & (FST_ENTERS_KERNEL | FST_PADDING)) == FST_ENTERS_KERNEL)
		return "it makes a system call, which may return twice or be cancelled";
	if (touches_frames(at.insn, stack, saved))
		return "it may read a return address or walk the stack";
	if (!fst_insn__is_call(at.insn) || is_stack_check_failure(at))
		return NULL;
	if (at.insn->flow == FST_FLOW_INDIRECT_CALL)
		return "it calls code that is chosen at run time";
	return check_callee(proof, at.code->image, at.insn->target);
}

static const char *check_departures(struct proof *proof, struct fst_routine *routine)
{
	const char *hazard = NULL;

	for (size_t i = 0; !hazard && i < routine->nr_departures; i++) {
		const struct fst_departure *departure = &routine->departures[i];
		struct fst_cursor at = departure->at;

		if (fst_routine__visit(routine, at)->stack.depth)
			hazard = "its stack pointer cannot be followed";
		else if (at.insn->flow == FST_FLOW_INDIRECT_JUMP)
			hazard = "it jumps to code that is chosen at run time";
		else if (at.insn->flow != FST_FLOW_RETURN)
			hazard = check_callee(proof, at.code->image, departure->target);
	}
	return hazard;
}

static const char *check_routine(struct proof *proof, struct fst_routine *routine)
{
	struct saved_frames saved = {};
	const char *hazard = NULL;

	for (int i = 0; i < proof->nesting; i++) {
		if (proof->path[i] == routine)
			return "it is recursive, and the kernel keeps only 64 return probes pending";
	}
	if (proof->nesting == MAX_NESTING || ++proof->nr_routines > MAX_ROUTINES)
		return "it calls too much code to check";
	if (routine->flaw.reason)
		return "it calls code that cannot be decoded";
	if (routine->is_irregular || !find_saved_frames(routine, &saved))
		return "its stack pointer cannot be followed";

	proof->path[proof->nesting++] = routine;
	fst_routine__for_each(routine, at)
	{
		hazard = check_insn(proof, routine, at, &saved);
		if (hazard)
			break;
	}
	hazard = hazard ?: check_departures(proof, routine);
	proof->nesting--;
	return hazard;
}

const char *fst_routine__return_hazard(struct fst_routine *routine)
{
	struct proof proof = {};

	if (!routine->nr_departures)
		return "it never returns";
	return check_routine(&proof, routine);
}
