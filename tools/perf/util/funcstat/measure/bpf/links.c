// SPDX-License-Identifier: GPL-2.0
#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/measure/bpf/links.h"

int fst_links__add(struct fst_links *links, int fd)
{
	int err = fd < 0 ? fd : fst_array__add(links->fds, links->nr, fd);

	if (err && fd >= 0)
		close(fd);
	return err;
}

int fst_links__add_event(struct fst_links *links, int program, int event_id, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	/* The program belongs to the tracepoint, so the event need not count, nor be on every CPU. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = event_id,
		.disabled = true,
	};
	int event = fst_perf_event__open(attr, -1, sched_getcpu(), -1);
	int link;

	if (event < 0)
		return event;
	link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	close(event);
	return fst_links__add(links, link);
}

void fst_links__truncate(struct fst_links *links, size_t keep)
{
	while (links->nr > keep)
		close(links->fds[--links->nr]);
	if (!links->nr) {
		free(links->fds);
		links->fds = NULL;
	}
}

uint64_t fst_program__misses(int program)
{
	struct bpf_prog_info info = {};
	__u32 size = sizeof(info);

	if (program < 0 || bpf_prog_get_info_by_fd(program, &info, &size))
		return 0;
	return info.recursion_misses;
}
