// SPDX-License-Identifier: GPL-2.0
/* Recognises Go's stack checks, and the code in which no goroutine can be identified. */
#include "funcstat/base/array.h"
#include "funcstat/code/routine.h"

#define MAX_CHECK_INSNS 12
#define MAX_SPILL_INSNS 128

static bool runs_without_goroutine(const char *symbol)
{
	static const char *const prefixes[] = {
		"_rt0_",
		"runtime.adjustSignalStack",
		"runtime.asmcgocall",
		"runtime.asyncPreempt",
		"runtime.callCgo",
		"runtime.cgoSigtramp",
		"runtime.cgocallback.",
		"runtime.clone",
		"runtime.doSigPreempt",
		"runtime.dropm",
		"runtime.goexit.",
		"runtime.gogo",
		"runtime.load_g",
		"runtime.mcall",
		"runtime.morestack",
		"runtime.mstart",
		"runtime.needm",
		"runtime.rt0_go",
		"runtime.save_g",
		"runtime.setg",
		"runtime.settls",
		"runtime.sigFetchG",
		"runtime.sigaltstack",
		"runtime.sigfwd",
		"runtime.sighandler",
		"runtime.sigprof",
		"runtime.sigreturn",
		"runtime.sigtramp",
		"runtime.systemstack",
	};

	return symbol && fst_array__find_in(prefix, prefixes, fst_text__starts(symbol, *prefix));
}

/* Compiled code only ever reloads g, from thread-local storage, after it has called assembly. */
static bool overwrites_g(struct fst_routine *routine)
{
	bool has_called = false;

	fst_routine__for_each(routine, at) {
		has_called |= fst_insn__is_call(at.insn);
		if (!(at.insn->traits & FST_WRITES_G))
			continue;
		if (!has_called || at.code->image->object->arch == FST_ARCH_ARM64)
			return true;
		/* Position-independent code puts the slot's offset there first. */
		if (!(at.insn->traits & FST_THREAD_LOCAL) &&
		    !(fst_code__next(at.code, at.insn) && (at.insn[1].traits & FST_THREAD_LOCAL)))
			return true;
	}
	return false;
}

/* Its name is runtime.mcall.abi0 where it takes its argument on the stack. */
struct fst_routine *fst_image__go_mcall(struct fst_image *image)
{
	return fst_routine__named(image, "runtime.mcall") ?:
		       fst_routine__named(image, "runtime.mcall.abi0");
}

const char *fst_routine__go_hazard(struct fst_routine *routine)
{
	struct fst_routine *mcall = fst_image__go_mcall(routine->code->image);

	if (!mcall || !overwrites_g(mcall))
		return "its goroutines cannot be followed; that takes Go 1.17 or later";
	if (runs_without_goroutine(routine->code->symbol))
		return "it is a part of Go's runtime that switches stacks or runs outside any goroutine";
	if (overwrites_g(routine))
		return "it is Go assembly that does not keep the goroutine in its register";
	return NULL;
}

/* The slow path of the check saves the arguments, calls morestack, and starts again. */
static bool grows_stack(const struct fst_code *code, uint64_t address)
{
	const struct fst_insn *insn = fst_code__insn_at(code, address);

	for (int i = 0; insn && insn->flow == FST_FLOW_NEXT && i < MAX_SPILL_INSNS; i++)
		insn = fst_code__next(code, insn);
	return insn && fst_text__starts(fst_code__callee_name(code, insn), "runtime.morestack");
}

const struct fst_insn *fst_routine__go_start(struct fst_routine *routine)
{
	const struct fst_code *code = routine->code;
	const struct fst_insn *start = code->insns;

	for (size_t i = 0; i < MAX_CHECK_INSNS && i + 1 < code->nr_insns; i++) {
		const struct fst_insn *insn = &code->insns[i];

		if (insn->flow == FST_FLOW_BRANCH && grows_stack(code, insn->target))
			start = insn + 1;
		else if (insn->flow != FST_FLOW_NEXT || insn->sp_effect != FST_SP_KEPT)
			break;
	}
	return start;
}
