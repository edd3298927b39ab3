// SPDX-License-Identifier: GPL-2.0
/* Updates a BPF array of its own so many times. Meanwhile, the kernel skips kprobe programs. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static union bpf_attr create, update;

int main(int argc, char **argv)
{
	static uint32_t zero;

	create.map_type = BPF_MAP_TYPE_ARRAY;
	create.key_size = create.value_size = sizeof(zero);
	create.max_entries = 1;
	update.map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	update.key = update.value = (uintptr_t)&zero;
	for (int i = 0; argc > 1 && i < atoi(argv[1]); i++) {
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
			return 1;
	}
	return 0;
}
