// SPDX-License-Identifier: GPL-2.0
#include <bpf/bpf.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/bpf-read-helper.h"

/* Set to 1, it forces the fallback. */
#define FALLBACK_VARIABLE "PERF_FUNCSTAT_PINNED"

/* Loads a program that calls a read helper with valid arguments. */
static int try_helper(enum bpf_prog_type type, enum bpf_func_id helper, int map_fd)
{
	const int size = sizeof(struct bpf_perf_event_value);
	const struct bpf_insn program[] = {
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map_fd },
		{ 0, 0, 0, 0, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_3, 0, 0, -size },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, 0, 0, size },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, helper },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	int fd = bpf_prog_load(type, NULL, "GPL", program, FST_ARRAY_SIZE(program), NULL);

	if (fd < 0)
		return -errno;
	close(fd);
	return 0;
}

static int try_read_value(void)
{
	/*
	 * tp_btf and fentry programs take this helper from the raw tracepoints' table. A trial of
	 * their own would mean parsing the kernel's BTF once more.
	 */
	static const enum bpf_prog_type types[] = {
		BPF_PROG_TYPE_KPROBE,
		BPF_PROG_TYPE_TRACEPOINT,
		BPF_PROG_TYPE_RAW_TRACEPOINT,
	};
	int map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, sizeof(int), sizeof(int),
				    1, NULL);
	int result = 1;

	if (map_fd < 0)
		return -errno;
	for (size_t i = 0; result == 1 && i < FST_ARRAY_SIZE(types); i++) {
		/* The older helper tells a missing helper from a kernel that loads nothing. */
		if (try_helper(types[i], BPF_FUNC_perf_event_read_value, map_fd))
			result = try_helper(types[i], BPF_FUNC_perf_event_read, map_fd);
	}
	close(map_fd);
	return result;
}

int fst_read_helper__has_read_value(void)
{
	static bool tried;
	static int result;

	if (!tried)
		result = try_read_value();
	tried = true;
	return result;
}

bool fst_read_helper__needs_fallback(void)
{
	const char *forced = getenv(FALLBACK_VARIABLE);

	/* Why no program loads at all is for the loader of the real ones to say. */
	return (forced && *forced && strcmp(forced, "0")) || !fst_read_helper__has_read_value();
}
