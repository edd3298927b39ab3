// SPDX-License-Identifier: GPL-2.0
/* What Go's stack checks, scheduler and assembly ask of the plan. */
#include <errno.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"
#include "funcstat/plan/planner.h"

#define MAX_CHECK_INSNS 12
#define MAX_SPILL_INSNS 128

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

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

	for (size_t i = 0; symbol && i < FST_ARRAY_SIZE(prefixes); i++) {
		if (has_prefix(symbol, prefixes[i]))
			return true;
	}
	return false;
}

/* Compiled code only ever reloads g, from thread-local storage, after it has called assembly. */
static bool overwrites_g(struct fst_routine *routine)
{
	bool has_called = false;

	fst_routine__for_each(routine, at)
	{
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

static struct fst_routine *runtime_routine(struct fst_image *image, const char *name)
{
	struct fst_routine *routine;
	struct fst_range range;

	if (fst_object__find_symbol(image->object, name, &range))
		return NULL;
	routine = fst_routine__at((struct fst_location){ image, range.start });
	return routine && !routine->flaw.reason ? routine : NULL;
}

/* Its name is runtime.mcall.abi0 where it takes its argument on the stack. */
static struct fst_routine *find_mcall(struct fst_image *image)
{
	return runtime_routine(image, "runtime.mcall") ?:
							 runtime_routine(image, "runtime.mcall.abi0");
}

const char *fst_routine__go_hazard(struct fst_routine *routine)
{
	struct fst_routine *mcall = find_mcall(routine->code->image);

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
	struct fst_range range;
	const char *symbol;

	for (int i = 0; insn && insn->flow == FST_FLOW_NEXT && i < MAX_SPILL_INSNS; i++)
		insn = fst_code__next(code, insn);
	return insn && insn->flow == FST_FLOW_CALL &&
	       !fst_object__function_at(code->image->object, insn->target, &range, &symbol) &&
	       symbol && has_prefix(symbol, "runtime.morestack");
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

/* The first instruction after mcall has moved to g0's stack, or a cheaper one right after it. */
static int hook_mcall(struct fst_planner *planner, struct fst_routine *mcall)
{
	struct fst_cursor site = {};

	fst_routine__for_each(mcall, at)
	{
		if (fst_routine__visit(mcall, at)->stack.depth != FST_DEPTH_UNKNOWN ||
		    !fst_insn__is_probeable(at.insn))
			continue;
		site = at;
		if (fst_insn__is_emulated(at.insn) || at.insn->flow != FST_FLOW_NEXT)
			break;
	}
	if (!site.code)
		return 0;
	return fst_planner__add_site(planner, site, (struct fst_site){ .flags = FST_SITE_GO });
}

static int hook_entry(struct fst_planner *planner, struct fst_routine *routine)
{
	struct fst_entry entry;
	int err;

	if (!routine)
		return 0;
	err = fst_entry__init(&entry, planner, routine) ?:
		      fst_entry__place(&entry, planner, FST_ENTRY_CHEAPEST);
	if (err)
		return err == -ENOEXEC ? 0 : err;
	return fst_planner__add_site(planner, entry.at, fst_entry__site(&entry));
}

/* Goexit runs the deferred calls, and then ends the goroutine without returning to anything. */
static int hook_goexit(struct fst_planner *planner, struct fst_image *image)
{
	struct fst_site ends = { .roles = FST_ROLE_LAND,
				 .flags = FST_SITE_GO | FST_SITE_ENDS_STACK };
	struct fst_routine *goexit = runtime_routine(image, "runtime.Goexit");
	struct fst_range last;

	if (!goexit || fst_object__find_symbol(image->object, "runtime.goexit1", &last))
		return 0;
	fst_routine__for_each(goexit, at)
	{
		if (at.insn->flow == FST_FLOW_CALL && at.insn->target == last.start)
			return fst_planner__add_site(planner, at, ends);
	}
	return 0;
}

/* The exported gogo only checks its argument, and jumps to the one that does the work. */
static struct fst_routine *find_gogo(struct fst_image *image)
{
	struct fst_routine *gogo = runtime_routine(image, "runtime.gogo.abi0") ?:
					   runtime_routine(image, "runtime.gogo");

	if (gogo && gogo->nr_departures == 1 && gogo->departures->target)
		gogo = fst_routine__at((struct fst_location){ image, gogo->departures->target });
	return gogo && !gogo->flaw.reason ? gogo : NULL;
}

/* A thread must be seen to leave a goroutine before another thread can take it up. */
int fst_planner__hook_go(struct fst_planner *planner, struct fst_image *image)
{
	struct fst_site resumes = { .roles = FST_ROLE_LAND, .flags = FST_SITE_GO };
	struct fst_routine *mcall = find_mcall(image), *gogo = find_gogo(image);
	int err = gogo ? fst_planner__hook_landings(planner, gogo, resumes) : 0;

	if (err < 0)
		return err;
	err = mcall ? hook_mcall(planner, mcall) : 0;
	err = err ?: hook_goexit(planner, image);
	/* Preemption reaches these through morestack, not through mcall. */
	err = err ?: hook_entry(planner, runtime_routine(image, "runtime.goschedImpl"));
	return err ?: hook_entry(planner, runtime_routine(image, "runtime.preemptPark"));
}
