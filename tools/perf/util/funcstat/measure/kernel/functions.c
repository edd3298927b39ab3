// SPDX-License-Identifier: GPL-2.0
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/kernel/probe.h"
#include "funcstat/measure/kernel/side.h"
#include "funcstat/plan/keys/keys.h"

/* Each function costs fentry two runs of the verifier, and several grace periods to let go. */
#define MAX_AUTO_FENTRY 16

#define SUBJECT "probes on kernel functions"

/*
 * Calibration's system calls are a few instructions long, call nothing, and are seldom used. One gets
 * fentry, one gets kprobes, and the last shows what they cost unprobed.
 */
enum {
	STUB_FENTRY,
	STUB_KPROBE,
	STUB_PLAIN,
	NR_STUBS
};

static const struct stub_call {
	const char *function;
	long number;
	unsigned long argument;
} stub_calls[NR_STUBS] = {
	{ FST_SYSCALL_PREFIX "sys_sched_get_priority_min", SYS_sched_get_priority_min,
	  SCHED_OTHER },
	{ FST_SYSCALL_PREFIX "sys_sched_get_priority_max", SYS_sched_get_priority_max,
	  SCHED_OTHER },
	{ FST_SYSCALL_PREFIX "sys_personality", SYS_personality, 0xffffffff },
};

static const char *const mechanism_names[FST_NR_MECHANISMS] = {
	[FST_BY_FENTRY] = "fentry and fexit",
	[FST_BY_KPROBE] = "a kprobe and a kretprobe",
	[FST_BY_KPROBE_MULTI] = "a kprobe and a kretprobe, in multi links",
};

struct attachments {
	struct fst_links fentry_links;
	struct fst_kprobes kprobes;
};

struct fst_kernel_probes {
	const struct fst_plan *plan;
	enum fst_kernel_probe wanted;
	struct fst_bpf *bpf;
	struct fst_deferred_prog deferred_fentry[FST_NR_ENDS];
	struct fst_deferred_prog deferred_kprobe[FST_NR_ENDS];
	int kprobe_programs[FST_NR_MECHANISMS][FST_NR_ENDS];
	struct fst_fentry fentry;

	struct fst_kernel_target *targets;
	size_t nr_targets;
	struct attachments measured;
	bool chosen;
	bool attached;
	struct fst_kernel_target stub_targets[STUB_PLAIN];
	struct attachments of_stubs;
};

static void init_target(struct fst_kernel_target *target, struct fst_ksyms *ksyms,
			const struct fst_ksym *symbol, uint32_t description)
{
	*target = (struct fst_kernel_target){
		.ksyms = ksyms,
		.symbol = symbol,
		.description = description | FST_PROBE_VALID,
		.fentry_programs = { -1, -1 },
	};
}

static void close_programs(int programs[FST_NR_ENDS])
{
	for (int end = 0; end < FST_NR_ENDS; end++) {
		if (programs[end] >= 0)
			close(programs[end]);
		programs[end] = -1;
	}
}

static void release(struct attachments *attachments)
{
	fst_links__truncate(&attachments->fentry_links, 0);
	fst_kprobes__detach(&attachments->kprobes);
}

static int collect_targets(struct fst_kernel_probes *probes)
{
	for (size_t context = 0; context < probes->plan->nr_contexts; context++) {
		const struct fst_context *about = &probes->plan->contexts[context];
		const struct fst_key_program *keys = fst_plan__key_program(probes->plan, about);
		const struct fst_function *function = about->function;

		for (size_t i = 0; function && !function->object && i < function->nr_bodies; i++) {
			const struct fst_kernel_function *owned = fst_kernel_function__of(function);
			struct fst_kernel_target *target =
				fst_array__push(probes->targets, probes->nr_targets);

			if (!target)
				return -ENOMEM;
			init_target(target, owned->ksyms, owned->symbols[i],
				    context | (function->bodies[i].is_part ? FST_PROBE_PART : 0));
			target->description |= (uint32_t)fst_context__keys(about, i)
					       << FST_PROBE_KEYS_SHIFT;
			target->needs_caller =
				keys && memchr(keys->formats, FST_FORMAT_CALLER, keys->nr_keys);
		}
	}
	return 0;
}

int fst_kernel_probes__new(struct fst_bpf *bpf, struct fst_kernel_probes **result)
{
	struct fst_kernel_probes *probes = calloc(1, sizeof(*probes));
	int err;

	*result = NULL;
	if (!probes)
		return -ENOMEM;
	probes->plan = bpf->options->plan;
	probes->wanted = bpf->options->kernel_probe;
	probes->bpf = bpf;
	memset(probes->kprobe_programs, -1, sizeof(probes->kprobe_programs));
	for (int i = 0; i < STUB_PLAIN; i++)
		init_target(&probes->stub_targets[i], NULL, NULL, 0);
	err = collect_targets(probes);
	if (!err && probes->nr_targets)
		err = bpf_map__set_max_entries(bpf->parts.kernel_addresses, probes->nr_targets);
	if (err || !probes->nr_targets) {
		fst_kernel_probes__delete(probes);
		return err;
	}
	for (int end = 0; end < FST_NR_ENDS; end++) {
		fst_deferred_prog__request(&probes->deferred_fentry[end],
					   bpf->parts.on_fentry[end]);
		fst_deferred_prog__request(&probes->deferred_kprobe[end],
					   bpf->parts.on_kprobe[end]);
	}
	*result = probes;
	return 0;
}

void fst_kernel_probes__delete(struct fst_kernel_probes *probes)
{
	if (!probes)
		return;
	fst_kernel_probes__detach_stubs(probes);
	release(&probes->measured);
	for (size_t i = 0; i < probes->nr_targets; i++)
		close_programs(probes->targets[i].fentry_programs);
	for (int mechanism = 0; mechanism < FST_NR_MECHANISMS; mechanism++)
		close_programs(probes->kprobe_programs[mechanism]);
	for (int end = 0; end < FST_NR_ENDS; end++) {
		fst_deferred_prog__exit(&probes->deferred_fentry[end]);
		fst_deferred_prog__exit(&probes->deferred_kprobe[end]);
	}
	fst_fentry__exit(&probes->fentry);
	free(probes->targets);
	free(probes);
}

static uint64_t address_of(const struct fst_ksyms *ksyms, const char *name)
{
	const struct fst_ksym *symbol = fst_ksyms__find(ksyms, name, NULL);

	return symbol ? symbol->address : 0;
}

static void describe_kprobes(struct fst_kernel_state *state, const struct fst_ksyms *ksyms)
{
	uint64_t trampoline = address_of(ksyms, "arch_rethook_trampoline") ?:
				      address_of(ksyms, "__kretprobe_trampoline");

	state->trampolines[FST_BY_KPROBE] = trampoline;
	/* Later, multi links moved to the function graph tracer, which has no instances to run out. */
	if (address_of(ksyms, "fprobe_exit_handler"))
		state->trampolines[FST_BY_KPROBE_MULTI] = trampoline;
	state->breakpoints = !fst_ksyms__find(ksyms, "kprobe_ftrace_handler", NULL);
}

static int attach_kprobes(struct fst_kernel_probes *probes, enum fst_mechanism mechanism,
			  struct fst_kprobes *kprobes, struct fst_kernel_target *targets, size_t nr)
{
	struct fst_deferred_prog_copy copy = {
		.type = BPF_PROG_TYPE_KPROBE,
		.attach_type = mechanism == FST_BY_KPROBE_MULTI ? BPF_TRACE_KPROBE_MULTI : 0,
		.constants = { mechanism },
	};
	int *programs = probes->kprobe_programs[mechanism];

	for (int end = 0; end < FST_NR_ENDS; end++) {
		if (programs[end] < 0)
			programs[end] =
				fst_deferred_prog__load(&probes->deferred_kprobe[end], &copy);
		if (programs[end] < 0)
			return programs[end];
	}
	describe_kprobes(probes->bpf->kernel, targets->ksyms);
	if (mechanism == FST_BY_KPROBE_MULTI)
		return fst_kprobes__attach_multi(kprobes, programs, targets, nr);
	return fst_kprobes__attach_events(
		kprobes, programs, bpf_map__fd(probes->bpf->parts.kernel_addresses), targets, nr);
}

static bool uses(const struct fst_kernel_probes *probes, enum fst_mechanism mechanism)
{
	return fst_array__find(target, probes->targets, probes->nr_targets,
			       target->attached && target->mechanism == mechanism);
}

static void attach_with_fentry(struct fst_kernel_probes *probes)
{
	fst_array__for_each(target, probes->targets, probes->nr_targets) {
		if (target->attached || (probes->chosen && target->mechanism != FST_BY_FENTRY))
			continue;
		if (!fst_fentry__attach(&probes->fentry, probes->deferred_fentry, target,
					&probes->measured.fentry_links))
			continue;
		close_programs(target->fentry_programs);
		if (!probes->measured.fentry_links.nr && !fst_feature__works(FST_FEATURE_FENTRY)) {
			target->no_fentry = "this kernel does not allow it";
			return;
		}
	}
}

static void attach_with_kprobes(struct fst_kernel_probes *probes)
{
	struct fst_kprobes *kprobes = &probes->measured.kprobes;
	struct fst_kernel_target *targets = probes->targets;
	int err;

	if (!fst_array__find(target, targets, probes->nr_targets, !target->attached))
		return;
	/* A kernel without that function has no multi links, so their programs need no verifying. */
	if (fst_ksyms__find(targets->ksyms, "register_fprobe_ips", NULL) &&
	    !attach_kprobes(probes, FST_BY_KPROBE_MULTI, kprobes, targets, probes->nr_targets))
		return;
	err = attach_kprobes(probes, FST_BY_KPROBE, kprobes, targets, probes->nr_targets);
	for (size_t i = 0; err && i < probes->nr_targets; i++) {
		if (!targets[i].attached || targets[i].mechanism == FST_BY_KPROBE) {
			targets[i].attached = false;
			targets[i].error = err;
		}
	}
}

static bool is_switched_off(const struct fst_ksyms *ksyms, const char *path)
{
	fst_auto_text *text = NULL;

	return !fst_ksyms__read_file(ksyms, path, &text) && *text == '0';
}

/* With these switches off, some probes attach without an error, and never fire. */
static int check_switches(const struct fst_kernel_probes *probes)
{
	const struct fst_ksyms *ksyms = probes->targets->ksyms;

	if (is_switched_off(ksyms, "/proc/sys/kernel/ftrace_enabled"))
		return fst_error(
			-EBUSY,
			"cannot probe kernel functions: ftrace is switched off; run 'sysctl kernel.ftrace_enabled=1'");
	if (uses(probes, FST_BY_KPROBE) &&
	    is_switched_off(ksyms, "/sys/kernel/debug/kprobes/enabled"))
		return fst_error(
			-EBUSY,
			"cannot probe kernel functions: kprobes are switched off; write 1 to /sys/kernel/debug/kprobes/enabled");
	return 0;
}

/* Reports a cause that lies with the kernel as a whole, if there is one. */
static int blame_kernel(const struct fst_kernel_probes *probes, const char *name)
{
	const struct fst_feature_status *fentry = fst_feature__status(FST_FEATURE_FENTRY);
	const struct fst_feature_status *kprobes;
	char action[512];

	if (probes->wanted == FST_KERNEL_PROBE_FENTRY) {
		snprintf(action, sizeof(action), "probe the kernel's %s", name);
		return fst_feature__require(FST_FEATURE_FENTRY, action);
	}
	if (probes->wanted == FST_KERNEL_PROBE_AUTO && fentry->support == FST_SUPPORT_YES)
		return 0;
	kprobes = fst_feature__status(FST_FEATURE_KPROBES);
	if (probes->wanted == FST_KERNEL_PROBE_AUTO && fentry->support == FST_SUPPORT_NO &&
	    kprobes->support == FST_SUPPORT_NO)
		return fst_error(
			-EOPNOTSUPP,
			"cannot probe the kernel's %s: this kernel offers neither fentry (%s) nor kprobes (%s).\n"
			"Use tracepoints with --start and --stop, or %s.",
			name, fentry->detail, kprobes->detail, kprobes->remedy);
	snprintf(action, sizeof(action), "probe the kernel's %s", name);
	return fst_feature__require(FST_FEATURE_KPROBES, action);
}

static void explain(const struct fst_kernel_probes *probes, const struct fst_kernel_target *target,
		    char *text, size_t size)
{
	const char *refusal = fst_ksyms__why_refused(target->ksyms, target->symbol);

	if (refusal)
		snprintf(text, size, "%s", refusal);
	else if (target->no_fentry && probes->wanted == FST_KERNEL_PROBE_FENTRY)
		snprintf(text, size, "%s; try --kernel-probe=kprobe", target->no_fentry);
	else if (target->no_fentry && !fst_feature__works(FST_FEATURE_KPROBES))
		snprintf(text, size, "%s, and kprobes do not work here (%s)", target->no_fentry,
			 fst_feature__status(FST_FEATURE_KPROBES)->detail);
	else if (target->error == -EINVAL)
		snprintf(text, size,
			 "the kernel allows no kprobe on it, as for all on its blacklist");
	else
		snprintf(text, size, "the kernel refuses a kprobe on it: %s",
			 strerror(-target->error));
}

static size_t context_of(const struct fst_kernel_target *target)
{
	return target->description & FST_PROBE_CONTEXT;
}

static bool is_partly_attached(const struct fst_kernel_probes *probes, size_t context)
{
	return fst_array__find(target, probes->targets, probes->nr_targets,
			       target->attached && context_of(target) == context);
}

static bool measures_anything(const struct fst_kernel_probes *probes)
{
	for (size_t i = 0; i < probes->plan->nr_contexts; i++) {
		if (fst_bpf__reports(probes->bpf, i))
			return true;
	}
	return false;
}

static int leave_out(struct fst_kernel_probes *probes, const struct fst_kernel_target *target)
{
	size_t context = context_of(target);
	struct fst_context_notes *notes = fst_attach_notes__edit(&probes->bpf->notes, context);
	const char *name = target->symbol->name;
	int err = notes ? blame_kernel(probes, name) : fst_error(-ENOMEM, "out of memory.");
	char reason[512];

	if (err)
		return err;
	explain(probes, target, reason, sizeof(reason));
	if (is_partly_attached(probes, context))
		return fst_strings__add(&notes->warnings, "calls of the clone %s are missing: %s",
					name, reason);
	notes->refused = true;
	if (probes->chosen || !probes->plan->contexts[context].function->from_glob ||
	    !measures_anything(probes))
		return fst_error(-EINVAL, "cannot probe the kernel's %s: %s", name, reason);
	return fst_strings__add(&probes->bpf->notes.left_out, "%s: %s", name, reason);
}

/* Drops the targets that were refused, so that a later attach does not try them again. */
static int settle(struct fst_kernel_probes *probes)
{
	size_t kept = 0;
	int err = check_switches(probes);

	for (size_t i = 0; !err && i < probes->nr_targets; i++) {
		if (!probes->targets[i].attached)
			err = leave_out(probes, &probes->targets[i]);
	}
	if (err)
		return err;
	fst_array__for_each(target, probes->targets, probes->nr_targets) {
		struct fst_context_notes *notes;

		if (!target->attached)
			continue;
		notes = fst_attach_notes__edit(&probes->bpf->notes, context_of(target));
		if (!notes)
			return fst_error(-ENOMEM, "out of memory.");
		notes->kinds |= 1 << (target->mechanism == FST_BY_FENTRY ? FST_KIND_FENTRY :
									   FST_KIND_KPROBE);
		if (!probes->chosen)
			fst_verbose("%s: probed with %s%s%s", target->symbol->name,
				    mechanism_names[target->mechanism],
				    target->no_fentry ? "; not with fentry, because " : "",
				    target->no_fentry ?: "");
		probes->targets[kept++] = *target;
	}
	probes->nr_targets = kept;
	probes->chosen = true;
	return 0;
}

int fst_kernel_probes__attach(struct fst_kernel_probes *probes)
{
	if (!probes || probes->attached)
		return 0;
	for (size_t i = 0; i < probes->nr_targets; i++)
		probes->targets[i].attached = false;
	if (probes->wanted == FST_KERNEL_PROBE_FENTRY ||
	    (probes->wanted == FST_KERNEL_PROBE_AUTO &&
	     (probes->nr_targets <= MAX_AUTO_FENTRY || !fst_feature__works(FST_FEATURE_KPROBES))))
		attach_with_fentry(probes);
	if (probes->wanted != FST_KERNEL_PROBE_FENTRY)
		attach_with_kprobes(probes);
	probes->attached = true;
	return settle(probes);
}

static uint64_t kprobe_runs(const struct fst_kernel_probes *probes)
{
	uint64_t runs = 0;

	for (int cpu = 0; cpu < probes->bpf->nr_cpus; cpu++)
		runs += __atomic_load_n(&probes->bpf->cpus[cpu].kprobe_runs, __ATOMIC_RELAXED);
	return runs;
}

static uint64_t program_misses(const int programs[FST_NR_ENDS])
{
	return fst_program__misses(programs[FST_AT_ENTRY]) +
	       fst_program__misses(programs[FST_AT_RETURN]);
}

/* Hits go on meanwhile, so the order of reading makes sure that a run is not taken for a miss. */
void fst_kernel_probes__read_skips(const struct fst_kernel_probes *probes, bool is_baseline,
				   struct fst_skips *skips)
{
	const struct fst_kernel_state *state;
	struct fst_kprobe_counts counts;
	uint64_t runs, busy, nested = 0;

	if (!probes)
		return;
	state = probes->bpf->kernel;
	runs = kprobe_runs(probes);
	fst_kprobes__count(&probes->measured.kprobes, &counts);
	busy = counts.hits - (is_baseline ? runs : kprobe_runs(probes)) +
	       program_misses(probes->kprobe_programs[FST_BY_KPROBE_MULTI]);
	for (size_t i = 0; i < probes->nr_targets; i++)
		nested += program_misses(probes->targets[i].fentry_programs);

	fst_skips__add(skips, busy, SUBJECT, FST_SKIPPED_WHILE_BUSY);
	fst_skips__add(
		skips, nested, SUBJECT,
		"the same fentry or fexit program was interrupted or preempted on that CPU; a call that missed its exit is lost, or unfinished and charged too much; try --kernel-probe=kprobe");
	fst_skips__add(skips, counts.missed[FST_AT_ENTRY], SUBJECT,
		       "they came inside the handler of another probe");
	/* Where the entry program can tell, the targets' calls are in calls-lost instead. */
	fst_skips__add(skips,
		       state->trampolines[FST_BY_KPROBE] ? state->lost_triggers :
							   counts.missed[FST_AT_RETURN],
		       SUBJECT, "it had no kretprobe instance left for them");
}

static void call_stub(const void *argument)
{
	const struct stub_call *call = argument;

	syscall(call->number, call->argument);
}

static bool probes_a_stub(const struct fst_kernel_probes *probes)
{
	for (size_t i = 0; i < probes->nr_targets; i++) {
		if (fst_array__find_in(call, stub_calls,
				       !strcmp(probes->targets[i].symbol->name, call->function)))
			return true;
	}
	return false;
}

static int attach_stub(struct fst_kernel_probes *probes, enum fst_mechanism mechanism, int which,
		       unsigned int context)
{
	struct fst_ksyms *ksyms = probes->targets->ksyms;
	struct fst_kernel_target *target = &probes->stub_targets[which];

	init_target(target, ksyms, fst_ksyms__find(ksyms, stub_calls[which].function, NULL),
		    context | FST_PROBE_STUB);
	if (!target->symbol)
		return -ENOENT;
	if (mechanism == FST_BY_FENTRY)
		return fst_fentry__attach(&probes->fentry, probes->deferred_fentry, target,
					  &probes->of_stubs.fentry_links);
	return attach_kprobes(probes, mechanism, &probes->of_stubs.kprobes, target, 1) ?:
		       target->error;
}

void fst_kernel_probes__attach_stubs(struct fst_kernel_probes *probes, unsigned int context,
				     struct fst_stubs *stubs)
{
	if (probes && probes_a_stub(probes)) {
		release(&probes->measured);
		probes->attached = false;
	}
	for (int mechanism = 0; probes && mechanism < FST_NR_MECHANISMS; mechanism++) {
		int which = mechanism == FST_BY_FENTRY ? STUB_FENTRY : STUB_KPROBE;

		if (!uses(probes, mechanism) || attach_stub(probes, mechanism, which, context))
			continue;
		stubs->items[stubs->nr++] = (struct fst_stub){
			.probed = call_stub,
			.plain = call_stub,
			.probed_argument = &stub_calls[which],
			.plain_argument = &stub_calls[STUB_PLAIN],
			.entry = FST_ENTRY_COST(mechanism),
			.exit = FST_RETURN_COST(mechanism),
		};
	}
}

void fst_kernel_probes__detach_stubs(struct fst_kernel_probes *probes)
{
	if (!probes)
		return;
	release(&probes->of_stubs);
	for (int i = 0; i < STUB_PLAIN; i++)
		close_programs(probes->stub_targets[i].fentry_programs);
}
