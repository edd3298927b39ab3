/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a probe hit means. The planner writes this, and the BPF code reads it.
 *
 * A call is known by its frame address: the stack pointer that its caller has once it has
 * returned. A hit computes that address as its own stack pointer plus frame_offset.
 */
#ifndef FST_SITE_H
#define FST_SITE_H

#include <linux/types.h>

/* A site may have several roles, which act in this order. */
enum fst_role {
	/* The thread takes up the stack that was suspended at this frame address. */
	FST_ROLE_RESUME = 1 << 0,
	/* A non-local jump lands: calls at or below this frame address were unwound. */
	FST_ROLE_LAND = 1 << 1,
	/* A call of the site's context begins. */
	FST_ROLE_ENTER = 1 << 2,
	/*
	 * Whatever calls have this frame address end. Which function holds the site does not matter,
	 * so a tail call is followed by probing the callee's exits.
	 */
	FST_ROLE_EXIT = 1 << 3,
	/* The thread leaves its stack, to be resumed at this frame address. */
	FST_ROLE_SUSPEND = 1 << 4,
	/* A tail call: if a call has this frame address, callee_group must be armed. */
	FST_ROLE_TAIL = 1 << 5,
	/* A call of the site's context is counted, and its end is not looked for. */
	FST_ROLE_COUNT = 1 << 6,
	/* The process may have new code, so the thread is held until its patches are up to date. */
	FST_ROLE_GATE = 1 << 7,
};

enum fst_site_flag {
	/* Go code: the g register names the stack, which may move. Needs no role to switch stacks. */
	FST_SITE_GO = 1 << 0,
	/* ENTER: a return probe on the same instruction gives the exit. */
	FST_SITE_RETURN_PROBE = 1 << 1,
	/* ENTER: the function can jump back here, which is no new call. */
	FST_SITE_LOOPS = 1 << 2,
	/* ENTER: the function makes tail calls, so another call may begin at its frame address. */
	FST_SITE_TAIL_CALLS = 1 << 3,
	/* ENTER: a .part clone, which continues a call that entered the function itself. */
	FST_SITE_PART = 1 << 4,
	/* EXIT: a tail call that is not followed, so the callee's cost is missing. */
	FST_SITE_CUTS_TAIL = 1 << 5,
	/* EXIT: an indirect jump that is an exit only when it leaves the function; see fst_jump. */
	FST_SITE_MAYBE_LOCAL = 1 << 6,
	/* EXIT: only calls of the site's context get here, so one of them is always what ends. */
	FST_SITE_OWN_EXIT = 1 << 7,
	/* ENTER, COUNT: its tail calls can lead back here through other functions, which is a new call. */
	FST_SITE_TAIL_CYCLE = 1 << 8,
	/* LAND: the stack is done with, so all its calls were unwound. */
	FST_SITE_ENDS_STACK = 1 << 9,
	/* Otherwise: in Go, the scheduler takes the thread; elsewhere, a longjmp sets out. */
	FST_SITE_LEAVES = FST_SITE_ENDS_STACK,
	/* ENTER, COUNT: the function's calls are the hooks' to count, unless the thread is unpatched. */
	FST_SITE_PATCHED = 1 << 10,
	/* GATE: it follows the loader's mmap, and matters only if that mapped a file's code. */
	FST_SITE_AFTER_MMAP = 1 << 11,
	/* GATE: the file's first code, before which a loader that we know would have met a gate. */
	FST_SITE_LATE = 1 << 12,
	/* GATE: the thread is about to switch stacks, which the hooks cannot follow. */
	FST_SITE_SWITCHES = 1 << 13,
	/* GATE: execve(), whose program is looked at before it starts. */
	FST_SITE_BEFORE_EXEC = 1 << 14,
	/* With that: Go's counterpart, which has the path where Go has a first argument. */
	FST_SITE_GO_EXEC = FST_SITE_LATE,
};

/* How the kernel runs the probed instruction, which decides what the probe costs. */
enum fst_insn_kind {
	FST_INSN_EMULATED, /* x86 push and nop, arm64 adr and adrp */
	FST_INSN_EMULATED_BRANCH, /* x86 relative jumps and calls, all arm64 branches */
	FST_INSN_STEPPED,
	FST_INSN_STEPPED_BRANCH, /* x86 ret and indirect branches */
	FST_INSN_NOP, /* arm64's, which is stepped before Linux 6.13, and emulated since */
	FST_NR_INSN_KINDS,
};

/* Bit i stands for pair i. */
struct fst_triggers {
	__u16 starts;
	__u16 stops;
};

#define FST_NO_REGISTER 0xff
#define FST_MAX_TAIL_GROUPS 4096
/* With the low four bits of the opcode of an x86 conditional jump. */
#define FST_X86_CONDITION 0x10

/* Finds the target of an indirect jump. Registers have their numbers in the instruction set. */
struct fst_jump {
	__u8 base;
	__u8 index; /* or FST_NO_REGISTER */
	__u8 scale;
	__u8 in_memory; /* the target is at base + index * scale + displacement, not that sum */
	__s32 displacement;
	__s32 local[2][2]; /* the function and its cold part, as [start, end) from this site */
};

/* What happens to a call of an inlined copy. Ending one that is not open does nothing. */
enum fst_step_kind {
	FST_STEP_END,
	FST_STEP_UNWIND,
	FST_STEP_BEGIN,
	FST_STEP_BEGIN_UNLESS_OPEN, /* the copy's own loop comes here too */
	FST_STEP_PASS, /* one begins and ends, inside any that is open */
};

enum fst_step_flag {
	FST_STEP_IF_TAKEN = 1 << 0,
	FST_STEP_IF_NOT_TAKEN = 1 << 1,
	FST_STEP_PATCHED = 1 << 2, /* as FST_SITE_PATCHED */
};

struct fst_site_step {
	__u16 context;
	__u8 kind;
	__u8 flags;
	__u16 keys;
};

#define FST_MAX_STEPS 32

/* They come after a site's entry, and before its exit. */
struct fst_site_steps {
	__u8 nr;
	__u8 from_frame_pointer; /* frame_offset is added to that, not to the stack pointer */
	__u16 condition;
	__s32 frame_offset;
	struct fst_site_step items[FST_MAX_STEPS];
};

struct fst_site {
	__u8 roles;
	__u8 insn_kind;
	__u16 flags;
	__u8 instructions_before; /* ENTER: of the function's, already run when the probe fires */
	__u8 instructions_after; /* EXIT: of the function's, still to run, this one included */
	__u16 context; /* for ENTER, COUNT and FST_SITE_OWN_EXIT */
	/*
	 * A tail callee's sites would trap for all of its callers. So they form a tail group, which
	 * is armed only while measured calls jump there. 0 for a site that is always in.
	 */
	__u16 group;
	__u16 callee_group; /* TAIL; 0 if the callee's sites are always in after all */
	__u16 condition; /* TAIL: of the jump, or 0 if it is taken to be always met */
	__u8 branches_before; /* the branches among instructions_before */
	__u8 branches_after; /* and among instructions_after */
	__s32 frame_offset;
	struct fst_triggers triggers; /* pairs that this very instruction starts or stops */
	/* Numbers of struct fst_key_program, or 0: for ENTER, and for a pair that starts here. */
	__u16 keys;
	__u16 pair_keys;
	__u16 keyed_pair;
	__u16 lacks_result; /* EXIT: the return value may not be in its register yet */
	struct fst_jump jump;
	struct fst_site_steps steps;
};

_Static_assert(sizeof(struct fst_site) == 256, "the planner and the BPF code must agree");

#endif
