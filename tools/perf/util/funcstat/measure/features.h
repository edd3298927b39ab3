/* SPDX-License-Identifier: GPL-2.0 */
/* What this kernel lets this user do, found by trying. No trial affects another process. */
#ifndef FST_FEATURES_H
#define FST_FEATURES_H

#include <stdbool.h>

enum fst_feature {
	FST_FEATURE_PRIVILEGE,
	FST_FEATURE_UNLOCKED, /* no lockdown that stops BPF from reading the kernel */
	FST_FEATURE_BTF,
	FST_FEATURE_SWITCH_HOOK, /* tp_btf programs */
	FST_FEATURE_TRACEFS, /* mounted, or mountable, and readable */
	FST_FEATURE_UPROBES, /* defined through tracefs */
	FST_FEATURE_FOLLOW_CHILDREN, /* inherit with PERF_SAMPLE_READ and PERF_SAMPLE_TID */
	FST_FEATURE_KPROBES,
	FST_FEATURE_KPROBE_MULTI,
	FST_FEATURE_FENTRY,
	FST_FEATURE_READ_VALUE, /* bpf_perf_event_read_value */
	FST_FEATURE_HARDWARE_COUNTERS,
	FST_FEATURE_NO_WATCHDOG, /* the NMI watchdog holds no counter */
	FST_FEATURE_OVERFLOW_FILTER,
	FST_NR_FEATURES,
};

enum fst_support {
	FST_SUPPORT_YES,
	FST_SUPPORT_NO,
	FST_SUPPORT_UNKNOWN, /* the trial needs a privilege or a feature that is missing */
};

struct fst_feature_status {
	const char *name;
	bool essential; /* nothing can be measured without it */
	enum fst_support support;
	char detail[160]; /* what was found, such as the true cause of a gap; may be empty */
	const char *cost; /* of the gap */
	const char *remedy;
};

/* Tries once, and remembers. Trials that attach a probe take up to 0.1 s: keep them off the usual path. */
const struct fst_feature_status *fst_feature__status(enum fst_feature feature);
bool fst_feature__works(enum fst_feature feature);

/*
 * Returns 0 if the feature works. Otherwise reports "cannot ACTION", with the cause and the remedy,
 * and returns a negative errno. A missing privilege or a lockdown is named first.
 */
int fst_feature__require(enum fst_feature feature, const char *action);

#endif
