// SPDX-License-Identifier: GPL-2.0
/*
 * Entry probes are always made before return probes. The kernel runs the newest first, so an entry
 * program can see whether its call got a return probe.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "funcstat/base/tracefs.h"
#include "funcstat/measure/kernel/probe.h"

/* A return probe holds an instance for as long as its call lasts, asleep or not. */
#define MAX_INSTANCES 4096
#define MIN_INSTANCES 256
#define ALL_INSTANCES 65536

static const char *const end_names[] = { "entry", "return" };

static int link_multi(struct fst_kprobes *kprobes, const int programs[FST_NR_ENDS],
		      struct bpf_link_create_opts *options)
{
	int err = 0;

	for (int end = 0; !err && end < FST_NR_ENDS; end++) {
		options->kprobe_multi.flags = end == FST_AT_RETURN ? BPF_F_KPROBE_MULTI_RETURN : 0;
		err = fst_links__add(
			&kprobes->multi_links,
			bpf_link_create(programs[end], 0, BPF_TRACE_KPROBE_MULTI, options));
	}
	if (err)
		fst_links__truncate(&kprobes->multi_links, 0);
	return err;
}

int fst_kprobes__attach_multi(struct fst_kprobes *kprobes, const int programs[FST_NR_ENDS],
			      struct fst_kernel_target *targets, size_t nr)
{
	LIBBPF_OPTS(bpf_link_create_opts, options);
	unsigned long *addresses = calloc(nr, sizeof(*addresses));
	const char **names = calloc(nr, sizeof(*names));
	__u64 *cookies = calloc(nr, sizeof(*cookies));
	int err = addresses && names && cookies ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < nr; i++) {
		if (targets[i].attached)
			continue;
		addresses[options.kprobe_multi.cnt] = targets[i].symbol->address;
		names[options.kprobe_multi.cnt] = targets[i].symbol->name;
		cookies[options.kprobe_multi.cnt++] = targets[i].description;
	}
	options.kprobe_multi.cookies = cookies;
	if (targets->ksyms->addresses_hidden)
		options.kprobe_multi.syms = names;
	else
		options.kprobe_multi.addrs = addresses;
	err = err ?: link_multi(kprobes, programs, &options);
	for (size_t i = 0; !err && i < nr; i++) {
		if (!targets[i].attached)
			targets[i].mechanism = FST_BY_KPROBE_MULTI;
		targets[i].attached = true;
	}
	free(addresses);
	free(names);
	free(cookies);
	return err;
}

/* An entry event and a return event, each of which may have many probes. */
struct event_pair {
	struct fst_kprobes *kprobes;
	unsigned int instances;
	char names[FST_NR_ENDS][64];
};

static void name_events(struct event_pair *pair)
{
	static unsigned int serial;

	serial++;
	/* kprobe_profile leaves out the group, so the name has to say whose it is. */
	for (int end = 0; end < FST_NR_ENDS; end++)
		snprintf(pair->names[end], sizeof(pair->names[end]), "%s_%d_%u", end_names[end],
			 getpid(), serial);
}

static int define(struct event_pair *pair, const char *place)
{
	struct fst_tracefs_probes *tracefs = pair->kprobes->tracefs;
	char type[16];

	snprintf(type, sizeof(type), "r%u", pair->instances);
	return fst_tracefs_probes__add(tracefs, "p", pair->names[FST_AT_ENTRY], "%s", place) ?:
		       fst_tracefs_probes__add(tracefs, type, pair->names[FST_AT_RETURN], "%s",
					       place);
}

static int link_events(struct event_pair *pair, const int programs[FST_NR_ENDS], uint64_t cookie)
{
	struct fst_links *links = &pair->kprobes->event_links;
	size_t before = links->nr;
	int err = 0;

	for (int end = FST_AT_RETURN; !err && end >= 0; end--) {
		int id = fst_tracefs_probes__id(pair->kprobes->tracefs, pair->names[end]);

		err = id < 0 ? id : fst_links__add_event(links, programs[end], id, cookie);
	}
	if (err)
		fst_links__truncate(links, before);
	return err;
}

static void attach_alone(struct event_pair *pair, const int programs[FST_NR_ENDS],
			 struct fst_kernel_target *target)
{
	char address[32];

	snprintf(address, sizeof(address), "%#" PRIx64, target->symbol->address);
	name_events(pair);
	target->error = define(pair, target->symbol->address ? address : target->symbol->name) ?:
				link_events(pair, programs, target->description);
	target->attached = !target->error;
	target->mechanism = FST_BY_KPROBE;
}

/*
 * Each event takes several grace periods to detach, so most targets share two, and are told apart
 * by address. Those must be defined by name: to the kernel, all probes by address look the same.
 */
static int attach_together(struct event_pair *pair, const int programs[FST_NR_ENDS],
			   int address_map, struct fst_kernel_target *targets, size_t nr)
{
	bool any = false;

	name_events(pair);
	for (struct fst_kernel_target *target = targets; target < targets + nr; target++) {
		const struct fst_ksym *symbol = target->symbol;
		int err;

		if (target->attached || symbol->is_repeated || define(pair, symbol->name))
			continue;
		err = bpf_map_update_elem(address_map, &symbol->address, &target->description, 0);
		if (err)
			return err;
		target->attached = any = true;
		target->mechanism = FST_BY_KPROBE;
	}
	return any ? link_events(pair, programs, 0) : 0;
}

int fst_kprobes__attach_events(struct fst_kprobes *kprobes, const int programs[FST_NR_ENDS],
			       int address_map, struct fst_kernel_target *targets, size_t nr)
{
	struct event_pair pair = { .kprobes = kprobes };
	size_t nr_left = 0;
	int err = fst_tracefs_probes__new("kprobe_events", &kprobes->tracefs);

	if (err)
		return err;
	for (size_t i = 0; i < nr; i++)
		nr_left += !targets[i].attached;
	pair.instances = MAX(MIN(ALL_INSTANCES / (nr_left ?: 1), MAX_INSTANCES), MIN_INSTANCES);

	if (nr_left > 1 && !targets->ksyms->addresses_hidden)
		err = attach_together(&pair, programs, address_map, targets, nr);
	for (size_t i = 0; !err && i < nr; i++) {
		if (!targets[i].attached)
			attach_alone(&pair, programs, &targets[i]);
	}
	return err;
}

/* Lines are "NAME HITS MISSED", one for each probe. */
static void count_events(const struct fst_kprobes *kprobes, struct fst_kprobe_counts *counts)
{
	fst_auto_text *text = NULL;

	if (!kprobes->tracefs ||
	    fst_tracefs__slurp(fst_tracefs__open(O_RDONLY, "kprobe_profile"), &text))
		return;
	for (char *rest = text; rest;) {
		uint64_t hits, missed;
		char end[8];
		int owner;

		if (sscanf(strsep(&rest, "\n"), " %7[a-z]_%d_%*u %" SCNu64 " %" SCNu64, end, &owner,
			   &hits, &missed) != 4 ||
		    owner != getpid())
			continue;
		counts->hits += hits;
		counts->missed[!strcmp(end, end_names[FST_AT_RETURN])] += missed;
	}
}

void fst_kprobes__count(const struct fst_kprobes *kprobes, struct fst_kprobe_counts *counts)
{
	*counts = (struct fst_kprobe_counts){};
	count_events(kprobes, counts);
	for (size_t end = 0; end < kprobes->multi_links.nr; end++) {
		struct bpf_link_info info = {};
		__u32 size = sizeof(info);

		if (!bpf_link_get_info_by_fd(kprobes->multi_links.fds[end], &info, &size))
			counts->missed[end] += info.kprobe_multi.missed;
	}
}

void fst_kprobes__detach(struct fst_kprobes *kprobes)
{
	fst_links__truncate(&kprobes->multi_links, 0);
	fst_links__truncate(&kprobes->event_links, 0);
	fst_tracefs_probes__delete(kprobes->tracefs);
	kprobes->tracefs = NULL;
}
