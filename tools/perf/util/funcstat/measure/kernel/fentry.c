// SPDX-License-Identifier: GPL-2.0
#include <bpf/btf.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/kernel/probe.h"

#define BTF_NEIGHBOURS 8
#define NEAR_SYMBOLS 128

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

/* Fills in the names of up to BTF_NEIGHBOURS functions that come before (-1) or after (1) one. */
static size_t list_neighbours(const struct btf *btf, int id, int step, const char **names)
{
	size_t nr = 0;

	for (id += step; nr < BTF_NEIGHBOURS && id > 0 && id < (int)btf__type_cnt(btf);
	     id += step) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_func(type))
			names[nr++] = btf__name_by_offset(btf, type->name_off);
	}
	return nr;
}

static bool is_near(const struct fst_kernel_target *target, const char *name)
{
	const struct fst_ksyms *ksyms = target->ksyms;
	size_t at = target->symbol - ksyms->items;

	for (size_t i = at > NEAR_SYMBOLS ? at - NEAR_SYMBOLS : 0;
	     i < ksyms->nr && i <= at + NEAR_SYMBOLS; i++) {
		if (i != at && !strcmp(ksyms->items[i].name, name))
			return true;
	}
	return false;
}

/*
 * A trampoline keeps only the arguments that BTF lists, and ruins the rest. pahole before 1.25 gives
 * a function the prototype of its first namesake, inlined ones included: with fentry on read_zero(),
 * Debian's arm64 kernels read nothing from /dev/zero. That pahole goes file by file, so a prototype
 * is the function's own if its neighbours in BTF are neighbours in memory too. Later ones leave out
 * namesakes that differ, and sort by name.
 */
static bool is_own_type(const struct btf *btf, int id, const struct fst_kernel_target *target)
{
	const char *own = btf__name_by_offset(btf, btf__type_by_id(btf, id)->name_off);
	size_t nr_in_order = 0, nr_seen = 0;

	for (int step = -1; step <= 1; step += 2) {
		const char *names[BTF_NEIGHBOURS];
		size_t nr = list_neighbours(btf, id, step, names);

		for (size_t i = 0; i < nr; i++) {
			int order = strcmp(names[i], i ? names[i - 1] : own);

			if (is_near(target, names[i]))
				return true;
			nr_in_order += step * order > 0;
		}
		nr_seen += nr;
	}
	return nr_in_order == nr_seen;
}

/* BTF has only one of a function's names, and the kernel turns that name into the address. */
static int find_type(struct fst_fentry *fentry, const struct fst_kernel_target *target)
{
	const struct fst_ksym *aliases;
	const struct btf *btf;
	size_t nr, namesakes;

	if (!fentry->vmlinux)
		fentry->vmlinux = btf__load_vmlinux_btf();
	btf = fentry->vmlinux;
	if (btf && target->symbol->module)
		btf = module_btf(fentry, target->symbol->module);

	aliases = fst_ksyms__aliases(target->ksyms, target->symbol, &nr);
	for (size_t i = 0; btf && i < nr; i++) {
		int id = btf__find_by_name_kind(btf, aliases[i].name, BTF_KIND_FUNC);

		if (id <= 0)
			continue;
		fst_ksyms__find(target->ksyms, aliases[i].name, &namesakes);
		if (namesakes == 1)
			return is_own_type(btf, id, target) ? id : -EPROTOTYPE;
	}
	return -ENOENT;
}

static const char *why_unsuitable(const struct fst_kernel_target *target)
{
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
