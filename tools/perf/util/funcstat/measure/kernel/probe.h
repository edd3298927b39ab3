/* SPDX-License-Identifier: GPL-2.0 */
/* One piece of kernel code to probe, and the three ways of doing so. */
#ifndef FST_MEASURE_KERNEL_PROBE_H
#define FST_MEASURE_KERNEL_PROBE_H

#include "funcstat/kernel/symbols.h"
#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/bpf/tracefs-probes.h"

struct fst_kernel_target {
	struct fst_ksyms *ksyms;
	const struct fst_ksym *symbol;
	uint32_t description; /* the context, and FST_PROBE_* */
	bool attached;
	bool needs_caller;
	enum fst_mechanism mechanism; /* once it has been attached */
	int error; /* of the last attempt */
	const char *no_fentry; /* why not, as a clause; NULL if it was not tried, or worked */
	int fentry_programs[FST_NR_ENDS];
};

/* The kernel's type information, read on demand. All zeros to begin with. */
struct fst_fentry {
	struct btf *vmlinux;
	const char *module;
	struct btf *module_btf;
	int module_fd;
};

/* On failure, sets target->no_fentry. */
int fst_fentry__attach(struct fst_fentry *fentry,
		       const struct fst_deferred_prog deferred[FST_NR_ENDS],
		       struct fst_kernel_target *target, struct fst_links *links);
void fst_fentry__exit(struct fst_fentry *fentry);

struct fst_kprobe_counts {
	uint64_t hits; /* of probes in tracefs only */
	uint64_t missed[FST_NR_ENDS];
};

/* The kprobes on some targets. All zeros is none. */
struct fst_kprobes {
	struct fst_links multi_links;
	struct fst_links event_links;
	struct fst_tracefs_probes *tracefs;
};

/* Both take the targets that are not attached yet. This one attaches all of them, or none. */
int fst_kprobes__attach_multi(struct fst_kprobes *kprobes, const int programs[FST_NR_ENDS],
			      struct fst_kernel_target *targets, size_t nr);
/* Leaves an error in each target that the kernel refuses. address_map gives descriptions. */
int fst_kprobes__attach_events(struct fst_kprobes *kprobes, const int programs[FST_NR_ENDS],
			       int address_map, struct fst_kernel_target *targets, size_t nr);
void fst_kprobes__count(const struct fst_kprobes *kprobes, struct fst_kprobe_counts *counts);
void fst_kprobes__detach(struct fst_kprobes *kprobes);

#endif
