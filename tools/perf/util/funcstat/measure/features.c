// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/features.h"

#include <api/fs/fs.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/bpf-read-helper.h"
#include "funcstat/base/log.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/base/tracefs.h"

/* Every kernel with BPF and networking has it, and only BPF's own tests call it. */
#define IDLE_FUNCTION "bpf_fentry_test1"
#define MOST_COUNTERS 32

__attribute__((format(printf, 3, 4))) static int describe(struct fst_feature_status *status,
							  int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(status->detail, sizeof(status->detail), fmt, args);
	va_end(args);
	return err;
}

/* Turns a descriptor or a negative errno into the result of a trial. */
static int outcome(int fd)
{
	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

static struct perf_event_attr software_event(enum perf_sw_ids config)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = config,
		.disabled = 1,
		.exclude_kernel = 1,
	};
}

static int load_empty_program(enum bpf_prog_type type, enum bpf_attach_type attach_type, int btf_id)
{
	static const struct bpf_insn program[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = btf_id);

	return bpf_prog_load(type, NULL, "GPL", program, FST_ARRAY_SIZE(program), &options);
}

static int load_tracing_program(struct fst_feature_status *status, const char *target,
				enum bpf_attach_type attach_type)
{
	int id;

	if (!fst_feature__works(FST_FEATURE_BTF))
		return describe(status, -ENOENT, "it needs the kernel's BTF");
	id = libbpf_find_vmlinux_btf_id(target, attach_type);
	if (id < 0)
		return describe(status, id, "the kernel's BTF lacks %s", target);
	return load_empty_program(BPF_PROG_TYPE_TRACING, attach_type, id);
}

static int try_privilege(struct fst_feature_status *status)
{
	int paranoia, err = outcome(load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0));

	if (err == -EPERM || err == -EACCES)
		return describe(status, err, "no permission to load BPF tracing programs");
	err = outcome(fst_perf_event__open(software_event(PERF_COUNT_SW_DUMMY), -1, 0, -1));
	if (err != -EPERM && err != -EACCES)
		return 0;
	/* Debian and Ubuntu add levels at which CAP_PERFMON does not do. */
	if (!sysctl__read_int("kernel/perf_event_paranoid", &paranoia) && paranoia > 2)
		status->remedy = "run with sudo; for CAP_PERFMON to be enough, "
				 "run 'sysctl kernel.perf_event_paranoid=2'";
	return describe(status, err, "no permission to open events on every CPU");
}

static int read_lockdown_mode(struct fst_feature_status *status)
{
	FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char modes[128] = "";

	/* Either the kernel has no lockdown, or securityfs is not mounted. */
	if (!file)
		return fst_feature__works(FST_FEATURE_PRIVILEGE) ? 0 : -EPERM;
	if (!fgets(modes, sizeof(modes), file))
		modes[0] = '\0';
	fclose(file);
	if (strstr(modes, "[confidentiality]"))
		return describe(status, -EOPNOTSUPP, "the kernel is in lockdown (confidentiality)");
	return 0;
}

/* Lockdown takes away the helper that reads kernel memory. */
static int try_unlocked(struct fst_feature_status *status)
{
	static const struct bpf_insn program[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, 0, 0, -8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};

	if (outcome(load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0)))
		return read_lockdown_mode(status);
	if (outcome(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program,
				  FST_ARRAY_SIZE(program), NULL)) == -EINVAL)
		return describe(status, -EOPNOTSUPP, "the kernel is in lockdown (confidentiality)");
	return 0;
}

static int try_btf(struct fst_feature_status *status)
{
	if (access("/sys/kernel/btf/vmlinux", F_OK))
		return describe(status, -ENOENT, "/sys/kernel/btf/vmlinux is missing");
	return 0;
}

static int try_switch_hook(struct fst_feature_status *status)
{
	return outcome(load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0)) ?:
		       outcome(load_tracing_program(status, "sched_switch", BPF_TRACE_RAW_TP));
}

static int open_in_tracefs(struct fst_feature_status *status, const char *name, int flags)
{
	int err = outcome(fst_tracefs__open(flags, "%s", name));

	/* Lockdown leaves tracefs empty. */
	if (err == -ENOENT && !fst_feature__works(FST_FEATURE_UNLOCKED))
		return -EPERM;
	if (err == -EACCES)
		status->remedy = "run with sudo, or with CAP_DAC_OVERRIDE, which opens tracefs";
	if (err == -ENODEV)
		return describe(status, -EPERM, "tracefs is not mounted, and cannot be");
	return err ? describe(status, err, "%s in tracefs: %s", name, strerror(-err)) : 0;
}

static int try_tracefs(struct fst_feature_status *status)
{
	return open_in_tracefs(status, "events/sched/sched_switch/id", O_RDONLY);
}

static int try_uprobes(struct fst_feature_status *status)
{
	if (access("/sys/bus/event_source/devices/uprobe", F_OK))
		return describe(status, -ENOENT, "the kernel was built without uprobe events");
	return open_in_tracefs(status, "uprobe_events", O_WRONLY | O_APPEND);
}

static int try_follow_children(struct fst_feature_status *status)
{
	struct perf_event_attr attr = software_event(PERF_COUNT_SW_DUMMY);
	int err;

	attr.inherit = 1;
	attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	err = outcome(fst_perf_event__open(attr, 0, -1, -1));
	if (err == -EINVAL)
		describe(status, err, "inherited events refuse PERF_SAMPLE_READ");
	return err;
}

static int find_kprobe_pmu(struct fst_feature_status *status)
{
	int type;

	if (filename__read_int("/sys/bus/event_source/devices/kprobe/type", &type))
		return describe(status, -ENOENT, "the kernel was built without kprobe events");
	return type;
}

static int try_kprobes(struct fst_feature_status *status)
{
	struct perf_event_attr attr = { .kprobe_func = (uintptr_t)IDLE_FUNCTION, .disabled = 1 };
	int type = find_kprobe_pmu(status);

	if (type < 0)
		return type;
	attr.type = type;
	return outcome(fst_perf_event__open(attr, 0, -1, -1));
}

static int try_kprobe_multi(struct fst_feature_status *status)
{
	const char *symbol = IDLE_FUNCTION;
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .syms = &symbol, .cnt = 1 });
	int err = find_kprobe_pmu(status), program;

	if (err < 0)
		return err;
	program = load_empty_program(BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, 0);
	if (program < 0)
		return program;
	err = outcome(bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options));
	close(program);
	if (err == -EOPNOTSUPP)
		describe(status, err, "the kernel was built without CONFIG_FPROBE");
	return err;
}

static int try_fentry(struct fst_feature_status *status)
{
	int program = load_tracing_program(status, IDLE_FUNCTION, BPF_TRACE_FENTRY), err;

	if (program == -EPERM)
		return describe(status, program, "the kernel's policy refuses fentry programs");
	if (program < 0)
		return program;
	err = outcome(bpf_raw_tracepoint_open(NULL, program));
	close(program);
	return err ? describe(status, err,
			      "the kernel loads fentry programs, but cannot attach them") :
		     0;
}

static int try_read_value(struct fst_feature_status *status)
{
	int result = fst_read_helper__has_read_value();

	if (!result)
		return describe(status, -EINVAL, "the verifier refuses this helper");
	return result < 0 ? result : 0;
}

/* Grows a group that never runs until the driver refuses it. */
static int try_hardware_counters(struct fst_feature_status *status)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.exclude_kernel = 1,
	};
	int fds[MOST_COUNTERS], nr, err = 0;

	for (nr = 0; nr < MOST_COUNTERS; nr++) {
		attr.disabled = attr.enable_on_exec = !nr;
		err = fds[nr] = fst_perf_event__open(attr, 0, -1, nr ? fds[0] : -1);
		if (err < 0)
			break;
	}
	for (int i = nr; i--;)
		close(fds[i]);
	if (nr)
		return describe(status, 0, "about %d events at once", nr);
	return describe(status, err, "the kernel has no PMU to offer");
}

static int try_no_watchdog(struct fst_feature_status *status)
{
	int enabled;

	if (!sysctl__read_int("kernel/nmi_watchdog", &enabled) && enabled)
		return describe(status, -EBUSY, "it is on, and on most kernels holds a counter");
	return 0;
}

static int try_overflow_filter(struct fst_feature_status *status)
{
	struct perf_event_attr attr = software_event(PERF_COUNT_SW_CPU_CLOCK);
	int program = load_empty_program(BPF_PROG_TYPE_PERF_EVENT, 0, 0), fd, err;

	if (program < 0)
		return program;
	attr.sample_period = 1000000;
	fd = fst_perf_event__open(attr, 0, -1, -1);
	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
		err = describe(status, -errno, "sampling events refuse a BPF program");
	else
		err = 0;
	close(program);
	return outcome(fd) ?: err;
}

static struct feature {
	int (*trial)(struct fst_feature_status *status);
	struct fst_feature_status status;
	bool tried;
} features[FST_NR_FEATURES] = {
	/* clang-format off */
	[FST_FEATURE_PRIVILEGE] = { .trial = try_privilege, .status = {
		.name = "privilege", .essential = true,
		.cost = "nothing can be measured",
		.remedy = "run with sudo, or with CAP_BPF, CAP_PERFMON and CAP_DAC_OVERRIDE; "
			  "a container needs them from its host",
	} },
	[FST_FEATURE_UNLOCKED] = { .trial = try_unlocked, .status = {
		.name = "no lockdown", .essential = true,
		.cost = "nothing can be measured",
		.remedy = "boot with lockdown=integrity, or with none",
	} },
	[FST_FEATURE_BTF] = { .trial = try_btf, .status = {
		.name = "kernel BTF", .essential = true,
		.cost = "nothing can be measured",
		.remedy = "use a kernel built with CONFIG_DEBUG_INFO_BTF, as distributions' are",
	} },
	[FST_FEATURE_SWITCH_HOOK] = { .trial = try_switch_hook, .status = {
		.name = "context switch hook", .essential = true,
		.cost = "nothing can be measured",
		.remedy = "use Linux 6.1 or later, built with CONFIG_BPF_EVENTS and CONFIG_BPF_JIT",
	} },
	[FST_FEATURE_TRACEFS] = { .trial = try_tracefs, .status = {
		.name = "tracefs",
		.cost = "no user functions and no tracepoints",
		.remedy = "mount it with 'mount -t tracefs none /sys/kernel/tracing'",
	} },
	[FST_FEATURE_UPROBES] = { .trial = try_uprobes, .status = {
		.name = "uprobes",
		.cost = "no user functions, source lines or SDT markers",
		.remedy = "use a kernel built with CONFIG_UPROBE_EVENTS",
	} },
	[FST_FEATURE_FOLLOW_CHILDREN] = { .trial = try_follow_children, .status = {
		.name = "probes follow children",
		.cost = "probes go into every process that maps the file, and slow those too",
		.remedy = "use Linux 6.12 or later, or --no-inherit",
	} },
	[FST_FEATURE_KPROBES] = { .trial = try_kprobes, .status = {
		.name = "kprobes",
		.cost = "only those kernel functions that fentry can probe",
		.remedy = "use a kernel built with CONFIG_KPROBE_EVENTS",
	} },
	[FST_FEATURE_KPROBE_MULTI] = { .trial = try_kprobe_multi, .status = {
		.name = "kprobe.multi",
		.cost = "kprobes are attached one at a time, which is slow for many functions",
		.remedy = "use a kernel built with CONFIG_FPROBE",
	} },
	[FST_FEATURE_FENTRY] = { .trial = try_fentry, .status = {
		.name = "fentry",
		.cost = "kernel functions need kprobes, which cost more and can lose calls that sleep",
		.remedy = "use a kernel that allows it, built with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS",
	} },
	[FST_FEATURE_READ_VALUE] = { .trial = try_read_value, .status = {
		.name = "bpf_perf_event_read_value",
		.cost = "events are pinned, so those that do not fit on the counters are not counted",
		.remedy = "use another build of the kernel; Debian's 6.12.122 has this fault",
	} },
	[FST_FEATURE_HARDWARE_COUNTERS] = { .trial = try_hardware_counters, .status = {
		.name = "hardware counters",
		.cost = "cycles, instructions and cache events are <not supported>; the rest count",
		.remedy = "in a virtual machine, turn on its virtual PMU (QEMU: -cpu host)",
	} },
	[FST_FEATURE_NO_WATCHDOG] = { .trial = try_no_watchdog, .status = {
		.name = "NMI watchdog off",
		.cost = "events take turns sooner, and a group that needs every counter never runs",
		.remedy = "run 'sysctl kernel.nmi_watchdog=0' while you measure",
	} },
	[FST_FEATURE_OVERFLOW_FILTER] = { .trial = try_overflow_filter, .status = {
		.name = "sample filter",
		.cost = "no 'perf record -f'",
		.remedy = "use a kernel built with CONFIG_BPF_EVENTS",
	} },
	/* clang-format on */
};

static void run_trial(enum fst_feature id)
{
	struct fst_feature_status *status = &features[id].status;
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	int err = features[id].trial(status);
	bool denied = err == -EPERM || err == -EACCES;

	libbpf_set_print(print);
	status->support = err ? FST_SUPPORT_NO : FST_SUPPORT_YES;
	if (denied && id != FST_FEATURE_PRIVILEGE && !fst_feature__works(FST_FEATURE_PRIVILEGE)) {
		status->support = FST_SUPPORT_UNKNOWN;
		describe(status, err, "trying it needs privilege");
	} else if (denied && id > FST_FEATURE_UNLOCKED &&
		   !fst_feature__works(FST_FEATURE_UNLOCKED)) {
		status->support = FST_SUPPORT_UNKNOWN;
		describe(status, err, "lockdown forbids it");
	} else if (err && !status->detail[0]) {
		describe(status, err, "the kernel refuses it: %s", strerror(-err));
	}
}

const struct fst_feature_status *fst_feature__status(enum fst_feature feature)
{
	if (!features[feature].tried)
		run_trial(feature);
	features[feature].tried = true;
	return &features[feature].status;
}

bool fst_feature__works(enum fst_feature feature)
{
	return fst_feature__status(feature)->support == FST_SUPPORT_YES;
}

int fst_feature__require(enum fst_feature feature, const char *action)
{
	const struct fst_feature_status *gap;

	if (fst_feature__works(feature))
		return 0;
	if (!fst_feature__works(FST_FEATURE_PRIVILEGE))
		feature = FST_FEATURE_PRIVILEGE;
	else if (!fst_feature__works(FST_FEATURE_UNLOCKED))
		feature = FST_FEATURE_UNLOCKED;
	gap = fst_feature__status(feature);
	if (feature <= FST_FEATURE_UNLOCKED)
		return fst_error(-EPERM, "cannot %s: %s; %s", action, gap->detail, gap->remedy);
	return fst_error(-EOPNOTSUPP, "cannot %s without %s: %s; %s", action, gap->name,
			 gap->detail, gap->remedy);
}
