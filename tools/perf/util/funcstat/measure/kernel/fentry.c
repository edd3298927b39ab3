// SPDX-License-Identifier: GPL-2.0
#include <bpf/btf.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/kernel/btf.h"
#include "funcstat/measure/kernel/probe.h"

/* Each call would pin its trampoline for good. Only recent kernels refuse these themselves. */
static const char *const never_returning[] = {
	"__arm64_sys_exit",
	"__arm64_sys_exit_group",
	"__ia32_sys_exit",
	"__ia32_sys_exit_group",
	"__module_put_and_kthread_exit",
	"__x64_sys_exit",
	"__x64_sys_exit_group",
	"do_exit",
	"do_group_exit",
	"do_task_dead",
	"kthread",
	"kthread_complete_and_exit",
	"kthread_exit",
	"make_task_dead",
};

static void forget_module(struct fst_fentry *fentry)
{
	if (fentry->module)
		close(fentry->module_fd);
	btf__free(fentry->module_btf);
	fentry->module_btf = NULL;
	fentry->module = NULL;
}

static struct btf *module_btf(struct fst_fentry *fentry, const char *module)
{
	if (fentry->module && !strcmp(fentry->module, module))
		return fentry->module_btf;
	forget_module(fentry);
	for (__u32 id = 0; !bpf_btf_get_next_id(id, &id);) {
		char name[64] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		__u32 size = sizeof(info);
		int fd = bpf_btf_get_fd_by_id(id);

		if (fd < 0)
			continue;
		if (!bpf_btf_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
		    !strcmp(name, module)) {
			fentry->module = module;
			fentry->module_fd = fd;
			fentry->module_btf = btf__load_from_kernel_by_id_split(id, fentry->vmlinux);
			break;
		}
		close(fd);
	}
	return fentry->module_btf;
}

static int find_type(struct fst_fentry *fentry, const struct fst_kernel_target *target)
{
	const struct btf *btf;

	if (!fentry->vmlinux)
		fentry->vmlinux = btf__load_vmlinux_btf();
	btf = fentry->vmlinux;
	if (btf && target->symbol->module)
		btf = module_btf(fentry, target->symbol->module);
	return fst_btf__find_function(btf, target->ksyms, target->symbol);
}

static const char *why_unsuitable(const struct fst_kernel_target *target)
{
	if (target->needs_caller)
		return "it does not show the caller, which --by asks for";
	if (target->symbol->is_repeated)
		return "fentry cannot tell it from others of its name";
	if (fst_array__find_in(name, never_returning, !strcmp(target->symbol->name, *name)))
		return "it never returns, which fexit cannot bear";
	return NULL;
}

static int attach_end(struct fst_fentry *fentry, const struct fst_deferred_prog *deferred,
		      struct fst_kernel_target *target, enum fst_end end, struct fst_links *links)
{
	struct fst_deferred_prog_copy copy = {
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = end == FST_AT_ENTRY ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT,
		.constants = { target->description },
	};
	int *program = &target->fentry_programs[end];

	if (*program < 0) {
		int id = find_type(fentry, target);

		target->no_fentry =
			id == -EPROTOTYPE ?
				"its BTF may be that of another function, and fentry would then ruin its arguments" :
				"the kernel has no BTF for it";
		if (id < 0)
			return id;
		copy.attach_btf_id = id;
		copy.attach_btf_fd = target->symbol->module ? fentry->module_fd : 0;
		*program = fst_deferred_prog__load(deferred, &copy);
		target->no_fentry =
			"the kernel refuses fentry programs for it, as for variadic functions";
		if (*program < 0)
			return *program;
	}
	target->no_fentry = "the kernel cannot attach a trampoline to it";
	return fst_links__add(links, bpf_raw_tracepoint_open(NULL, *program));
}

int fst_fentry__attach(struct fst_fentry *fentry,
		       const struct fst_deferred_prog deferred[FST_NR_ENDS],
		       struct fst_kernel_target *target, struct fst_links *links)
{
	size_t before = links->nr;
	int err;

	target->no_fentry = why_unsuitable(target);
	if (target->no_fentry)
		return target->error = -EOPNOTSUPP;
	/* A call that is seen to begin must be seen to end. */
	err = attach_end(fentry, &deferred[FST_AT_RETURN], target, FST_AT_RETURN, links);
	err = err ?: attach_end(fentry, &deferred[FST_AT_ENTRY], target, FST_AT_ENTRY, links);
	if (err) {
		fst_links__truncate(links, before);
		return target->error = err;
	}
	target->no_fentry = NULL;
	target->attached = true;
	target->mechanism = FST_BY_FENTRY;
	return 0;
}

void fst_fentry__exit(struct fst_fentry *fentry)
{
	forget_module(fentry);
	btf__free(fentry->vmlinux);
	fentry->vmlinux = NULL;
}
