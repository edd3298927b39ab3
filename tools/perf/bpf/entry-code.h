/* SPDX-License-Identifier: GPL-2.0 */
/* Tells from the code at a function's entry whether its probe is there, in BPF and in user space. */
#ifndef FST_BPF_ENTRY_CODE_H
#define FST_BPF_ENTRY_CODE_H

#include <linux/types.h>

/* The first four bytes at the entry's uprobe, and at its patch's window; or at the uprobe again. */
struct fst_entry_code {
	__u32 site;
	__u32 window;
};

enum fst_entry_state {
	FST_ENTRY_PROBED,
	FST_ENTRY_AS_IN_FILE,
	FST_ENTRY_REWRITTEN,
};

struct fst_entry_plan {
	struct fst_entry_code in_file;
	__u32 jump; /* of the patch */
	__u32 jump_mask; /* the bits that are the same wherever the trampolines are; 0 without a patch */
};

static inline __u32 fst_entry_code__state(struct fst_entry_code now,
					  const struct fst_entry_plan *plan)
{
	struct fst_entry_code file = plan->in_file;
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
	int has_uprobe = now.site == 0xd42000a0; /* brk #5 */
#else
	/* Since Linux 6.18 a probed long nop becomes a call. */
	int is_long_nop = (__u16)file.site == 0x1f0f || (__u8)file.site == 0x66;
	int has_uprobe = (__u8)now.site == 0xcc || (is_long_nop && now.site != file.site);
#endif

	if (has_uprobe || (plan->jump_mask && !((now.window ^ plan->jump) & plan->jump_mask)))
		return FST_ENTRY_PROBED;
	return now.site == file.site && now.window == file.window ? FST_ENTRY_AS_IN_FILE :
								    FST_ENTRY_REWRITTEN;
}

#define FST_NR_WATCHED_ENTRIES 4

/* An entry in an executable, which BPF looks at as a process exits. */
struct fst_watched_entry {
	__u64 inode;
	__u64 size; /* of the file */
	__u32 site_offset; /* these two: from the start of its code */
	__u32 window_offset;
	struct fst_entry_plan plan;
	__u32 state; /* the last that was not FST_ENTRY_PROBED */
	__u32 reserved;
};

#endif
