// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/kernel/tracepoint.h"
#include "funcstat/measure/bpf/deferred-prog.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/kernel/side.h"
#include "funcstat/plan/keys/keys.h"

/* A process can hit it at will, and hooking it slows nobody else down. */
#define STUB_TRACEPOINT "task:task_rename"

enum hook_kind {
	HOOK_RAW,
	HOOK_RECORD,
	HOOK_DYNAMIC,
	NR_HOOK_KINDS
};

static const struct {
	enum bpf_prog_type type;
	const char *name;
} kinds[NR_HOOK_KINDS] = {
	[HOOK_RAW] = { BPF_PROG_TYPE_RAW_TRACEPOINT, "a raw tracepoint" },
	[HOOK_RECORD] = { BPF_PROG_TYPE_TRACEPOINT, "a perf event" },
	[HOOK_DYNAMIC] = { BPF_PROG_TYPE_KPROBE, "a dynamic probe" },
};

/* One for each tracepoint, however many pairs name it, so that they share a reading. */
struct hook {
	const struct fst_tracepoint *tracepoint;
	struct fst_triggers triggers;
	enum hook_kind kind;
	int program;
	unsigned int stub; /* calibration's context plus 1, or 0 */
};

/* Both kinds of stub are on one tracepoint, so the stub says which is to act. */
struct choice {
	volatile __u32 *stub_cost;
	enum fst_cost cost;
};

struct fst_tracepoints {
	const struct fst_plan *plan;
	struct fst_bpf *bpf;
	struct fst_deferred_prog deferred[NR_HOOK_KINDS];
	struct hook hooks[2 * FST_MAX_PAIRS];
	size_t nr_hooks;
	struct fst_links links;
	struct fst_links stub_links;
	struct choice raw, record, neither;
};

static const struct fst_tracepoint *tracepoint_of(const struct fst_endpoint *endpoint)
{
	return endpoint->kind == FST_ENDPOINT_TRACEPOINT ? endpoint->tracepoint : NULL;
}

static struct hook *hook_on(struct fst_tracepoints *tracepoints,
			    const struct fst_tracepoint *tracepoint)
{
	struct hook *hook = fst_array__find(old, tracepoints->hooks, tracepoints->nr_hooks,
					    old->tracepoint->id == tracepoint->id);

	if (!hook) {
		hook = &tracepoints->hooks[tracepoints->nr_hooks++];
		*hook = (struct hook){ .tracepoint = tracepoint, .program = -1 };
	}
	/* The events of single system calls are made by the tracer, from two real tracepoints. */
	if (fst_tracepoint__needs_fields(tracepoint) || !strncmp(tracepoint->text, "syscalls:", 9))
		hook->kind = HOOK_RECORD;
	if (tracepoint->is_dynamic)
		hook->kind = HOOK_DYNAMIC;
	return hook;
}

int fst_tracepoints__new(struct fst_bpf *bpf, struct fst_tracepoints **result)
{
	struct fst_tracepoints *tracepoints = calloc(1, sizeof(*tracepoints));
	const struct fst_plan *plan = bpf->options->plan;
	size_t nr_patterns = fst_plan__nr_patterns(plan);

	*result = NULL;
	if (!tracepoints)
		return -ENOMEM;
	tracepoints->plan = plan;
	tracepoints->bpf = bpf;
	for (size_t i = 0; i < plan->nr_pairs; i++) {
		const struct fst_tracepoint *start = tracepoint_of(&plan->contexts[i].pair->start);
		const struct fst_tracepoint *stop = tracepoint_of(&plan->contexts[i].pair->stop);

		if (start) {
			hook_on(tracepoints, start)->triggers.starts |= 1 << i;
			nr_patterns += start->nr_patterns;
		}
		if (stop)
			hook_on(tracepoints, stop)->triggers.stops |= 1 << i;
	}
	if (!tracepoints->nr_hooks) {
		free(tracepoints);
		return 0;
	}
	fst_deferred_prog__request(&tracepoints->deferred[HOOK_RAW], bpf->parts.on_raw_tracepoint);
	fst_deferred_prog__request(&tracepoints->deferred[HOOK_RECORD], bpf->parts.on_tracepoint);
	fst_deferred_prog__request(&tracepoints->deferred[HOOK_DYNAMIC],
				   bpf->parts.on_dynamic_probe);
	*result = tracepoints;
	return bpf_map__set_max_entries(bpf->parts.filters, plan->nr_pairs) ?:
		       bpf_map__set_max_entries(bpf->parts.patterns, nr_patterns ?: 1);
}

void fst_tracepoints__delete(struct fst_tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	fst_tracepoints__detach_stubs(tracepoints);
	fst_links__truncate(&tracepoints->links, 0);
	for (size_t i = 0; i < tracepoints->nr_hooks; i++) {
		if (tracepoints->hooks[i].program >= 0)
			close(tracepoints->hooks[i].program);
	}
	for (int kind = 0; kind < NR_HOOK_KINDS; kind++)
		fst_deferred_prog__exit(&tracepoints->deferred[kind]);
	free(tracepoints);
}

/* All pairs' patterns are in one map, so each filter's references move. */
static int store_filters(struct fst_tracepoints *tracepoints)
{
	int filters = bpf_map__fd(tracepoints->bpf->parts.filters);
	int patterns = bpf_map__fd(tracepoints->bpf->parts.patterns);
	__u32 next_pattern = fst_plan__nr_patterns(tracepoints->plan);
	int err = 0;

	for (__u32 pair = 0; !err && pair < tracepoints->plan->nr_pairs; pair++) {
		const struct fst_tracepoint *start =
			tracepoint_of(&tracepoints->plan->contexts[pair].pair->start);
		struct fst_filter filter;

		if (!start)
			continue;
		filter = start->filter;
		for (size_t i = 0; i < filter.nr_tests; i++) {
			if (filter.tests[i].comparison == FST_MATCHES)
				filter.tests[i].value += next_pattern;
		}
		err = bpf_map_update_elem(filters, &pair, &filter, BPF_ANY);
		for (size_t i = 0; !err && i < start->nr_patterns; i++, next_pattern++)
			err = bpf_map_update_elem(patterns, &next_pattern, &start->patterns[i],
						  BPF_ANY);
	}
	return err ? fst_error(err, "cannot store --by and --where: %s", strerror(-err)) : 0;
}

static int attach_hook(struct fst_tracepoints *tracepoints, struct hook *hook,
		       struct fst_links *links)
{
	struct fst_deferred_prog_copy copy = {
		.type = kinds[hook->kind].type,
		.constants = { hook->triggers.starts | (uint32_t)hook->triggers.stops << 16,
			       hook->stub },
	};

	if (hook->program < 0)
		hook->program = fst_deferred_prog__load(&tracepoints->deferred[hook->kind], &copy);
	if (hook->program < 0)
		return hook->program;
	if (hook->kind == HOOK_RAW)
		return fst_links__add(
			links, bpf_raw_tracepoint_open(hook->tracepoint->name, hook->program));
	return fst_links__add_event(links, hook->program, hook->tracepoint->id, 0);
}

static int warn_of_dynamic_probe(struct fst_bpf *bpf, const struct hook *hook)
{
	int err = 0;

	for (size_t i = 0; !err && i < bpf->config.nr_pairs; i++) {
		struct fst_context_notes *notes;

		if (!((hook->triggers.starts | hook->triggers.stops) >> i & 1))
			continue;
		notes = fst_attach_notes__edit(&bpf->notes, i);
		if (!notes)
			return -ENOMEM;
		err = fst_strings__add(
			&notes->warnings,
			"uncorrected for the trap of the dynamic probe %s, which every process takes; name the function or FILE:LINE itself instead",
			hook->tracepoint->text);
	}
	return err;
}

static int attach_somehow(struct fst_tracepoints *tracepoints, struct hook *hook)
{
	const char *text = hook->tracepoint->text;
	int err = attach_hook(tracepoints, hook, &tracepoints->links);
	char action[512];

	/* Some events, such as synthetic ones, have no raw form. */
	if (err == -ENOENT && hook->kind == HOOK_RAW && hook->program >= 0) {
		close(hook->program);
		hook->program = -1;
		hook->kind = HOOK_RECORD;
		err = attach_hook(tracepoints, hook, &tracepoints->links);
	}
	if (err) {
		snprintf(action, sizeof(action), "hook %s", text);
		return fst_feature__require(FST_FEATURE_UNLOCKED, action) ?:
									    fst_error(err,
										      "cannot %s: the kernel refuses a BPF program on it: %s",
										      action, strerror(-err));
	}
	fst_verbose("%s: hooked as %s", text, kinds[hook->kind].name);
	return hook->kind == HOOK_DYNAMIC ? warn_of_dynamic_probe(tracepoints->bpf, hook) : 0;
}

int fst_tracepoints__attach(struct fst_tracepoints *tracepoints)
{
	int err = tracepoints ? store_filters(tracepoints) : 0;

	for (size_t i = 0; !err && tracepoints && i < tracepoints->nr_hooks; i++)
		err = attach_somehow(tracepoints, &tracepoints->hooks[i]);
	return err;
}

void fst_tracepoints__read_skips(const struct fst_tracepoints *tracepoints, struct fst_skips *skips)
{
	for (size_t i = 0; tracepoints && i < tracepoints->nr_hooks; i++) {
		const struct hook *hook = &tracepoints->hooks[i];

		fst_skips__add(skips, fst_program__misses(hook->program), hook->tracepoint->text,
			       hook->kind == HOOK_RAW ? "they interrupted another hit of it" :
							FST_SKIPPED_WHILE_BUSY
				       ", and other perf sessions missed them too");
	}
}

static void hit_stub(const void *argument)
{
	const struct choice *choice = argument;

	*choice->stub_cost = choice->cost;
	prctl(PR_SET_NAME, "calibration");
}

/* The kernel runs the programs on a tracepoint in the order of their attachment. */
static int attach_stub(struct fst_tracepoints *tracepoints, struct hook hook)
{
	static const struct fst_triggers ends[] = { { .starts = 1 }, { .stops = 1 } };
	int err = 0;

	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(ends); i++) {
		hook.triggers = ends[i];
		hook.program = -1;
		err = attach_hook(tracepoints, &hook, &tracepoints->stub_links);
		if (hook.program >= 0)
			close(hook.program);
	}
	return err;
}

static bool uses(const struct fst_tracepoints *tracepoints, bool raw)
{
	return fst_array__find(hook, tracepoints->hooks, tracepoints->nr_hooks,
			       (hook->kind == HOOK_RAW) == raw);
}

void fst_tracepoints__attach_stubs(struct fst_tracepoints *tracepoints, unsigned int context,
				   struct fst_stubs *stubs)
{
	struct fst_tracepoint *tracepoint;
	__u32 *stub_cost;

	if (!tracepoints || !fst_tracepoint__exists(STUB_TRACEPOINT) ||
	    fst_tracepoint__new(STUB_TRACEPOINT, NULL, NULL, &tracepoint))
		return;
	stub_cost = &tracepoints->bpf->kernel->stub_cost;
	tracepoints->raw = (struct choice){ stub_cost, FST_COST_RAW_TRACEPOINT };
	tracepoints->record = (struct choice){ stub_cost, FST_COST_TRACEPOINT };
	tracepoints->neither = (struct choice){ stub_cost, FST_NR_COSTS };

	for (enum hook_kind kind = HOOK_RAW; kind <= HOOK_RECORD; kind++) {
		const struct choice *choice =
			kind == HOOK_RAW ? &tracepoints->raw : &tracepoints->record;
		struct hook hook = { .tracepoint = tracepoint, .kind = kind, .stub = context + 1 };

		if (!uses(tracepoints, kind == HOOK_RAW) || attach_stub(tracepoints, hook))
			continue;
		stubs->items[stubs->nr++] = (struct fst_stub){
			.probed = hit_stub,
			.plain = hit_stub,
			.probed_argument = choice,
			.plain_argument = &tracepoints->neither,
			.entry = choice->cost,
			.exit = choice->cost,
		};
	}
	fst_tracepoint__delete(tracepoint);
}

void fst_tracepoints__detach_stubs(struct fst_tracepoints *tracepoints)
{
	if (tracepoints)
		fst_links__truncate(&tracepoints->stub_links, 0);
}
