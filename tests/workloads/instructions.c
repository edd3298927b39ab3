// SPDX-License-Identifier: GPL-2.0
/*
 * instructions CALLS NAME...: calls arm64 functions of known length. The number in each name is
 * how many instructions a call runs, with its return and its callees.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__asm__(".macro begin name\n"
	"	.globl \\name\n"
	"	.type \\name, %function\n"
	"	.balign 16\n"
	"\\name:	.cfi_startproc\n"
	".endm\n"
	".macro end name\n"
	"	.cfi_endproc\n"
	"	.size \\name, . - \\name\n"
	".endm\n"
	/* Runs an even number of instructions, four or more. */
	".macro work total\n"
	"	movz x9, #((\\total - 2) / 2) & 0xffff\n"
	"	movk x9, #((\\total - 2) / 2) >> 16, lsl #16\n"
	"1:	subs x9, x9, #1\n"
	"	b.ne 1b\n"
	".endm\n"
	".macro leaf name, total\n"
	"	begin \\name\n"
	"	work (\\total-2)\n"
	"	nop\n"
	"	ret\n"
	"	end \\name\n"
	".endm\n"
	".macro push_frame\n"
	"	stp x29, x30, [sp, #-16]!\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset x29, -16\n"
	"	.cfi_offset x30, -8\n"
	".endm\n"
	".macro pop_frame\n"
	"	ldp x29, x30, [sp], #16\n"
	"	.cfi_restore x29\n"
	"	.cfi_restore x30\n"
	"	.cfi_def_cfa_offset 0\n"
	".endm\n"

	".text\n"
	".balign 4096\n"
	"leaf leaf_10, 10\n"
	"leaf leaf_1000, 1000\n"
	"leaf leaf_100000, 100000\n"
	"leaf leaf_10000000, 10000000\n"
	"leaf inner_1000, 1000\n"
	"leaf tail_target, 10\n"

	/* The kernel emulates a probed branch, so the CPU never counts it. */
	"begin branch_first_10\n"
	"	b 2f\n"
	"2:	work 8\n"
	"	ret\n"
	"end branch_first_10\n"

	"begin framed_10\n"
	"	push_frame\n"
	"	work 6\n"
	"	nop\n"
	"	pop_frame\n"
	"	ret\n"
	"end framed_10\n"

	"begin two_exits_12\n"
	"	work 10\n"
	"	tbz x0, #0, 2f\n"
	"	ret\n"
	"2:	ret\n"
	"end two_exits_12\n"

	"begin tail_13\n"
	"	mov x10, #1\n"
	"	mov x11, #2\n"
	"	b tail_target\n"
	"end tail_13\n"

	/* A patch moves these first instructions, and its copies are longer. */
	"begin address_first_10\n"
	"	adr x10, leaf_10\n"
	"	work 8\n"
	"	ret\n"
	"end address_first_10\n"

	"begin test_first_12\n"
	"	tbz x0, #0, 2f\n"
	"	work 10\n"
	"	ret\n"
	"2:	work 10\n"
	"	ret\n"
	"end test_first_12\n"

	/* Called with x1 = 5. */
	"begin loop_first_11\n"
	"	subs x1, x1, #1\n"
	"	b.ne loop_first_11\n"
	"	ret\n"
	"end loop_first_11\n"

	"begin jumps_inside_12\n"
	"	hint #34\n" /* bti c */
	"	adr x10, 2f\n"
	"	br x10\n"
	"2:	work 8\n"
	"	ret\n"
	"end jumps_inside_12\n"

	/* Every other call takes 20 more than that, and the rest 20 fewer. */
	"begin uneven_400\n"
	"	tbz x0, #0, 2f\n"
	"	work 40\n"
	"2:	work 378\n"
	"	ret\n"
	"end uneven_400\n"

	"begin outer_3014\n"
	"	push_frame\n"
	"	work 8\n"
	"	bl inner_1000\n"
	"	bl inner_1000\n"
	"	bl inner_1000\n"
	"	pop_frame\n"
	"	ret\n"
	"end outer_3014\n"

	/* Called with x1 = 5: five levels of six instructions, and a last one of four. */
	"begin recursive_34\n"
	"	push_frame\n"
	"	cbz x1, 2f\n"
	"	sub x1, x1, #1\n"
	"	bl recursive_34\n"
	"2:	pop_frame\n"
	"	ret\n"
	"end recursive_34\n"

	/* nanosleep() for 65,535 ns */
	"begin sleeps_10\n"
	"	mov x9, #0xffff\n"
	"	stp xzr, x9, [sp, #-16]!\n"
	"	.cfi_def_cfa_offset 16\n"
	"	mov x0, sp\n"
	"	mov x1, #0\n"
	"	mov x8, #101\n"
	"	svc #0\n"
	"	add sp, sp, #16\n"
	"	.cfi_def_cfa_offset 0\n"
	"	nop\n"
	"	nop\n"
	"	ret\n"
	"end sleeps_10\n");

typedef void function(long call, long levels_below);
function leaf_10, leaf_1000, leaf_100000, leaf_10000000, branch_first_10, framed_10, two_exits_12,
	tail_13, outer_3014, recursive_34, sleeps_10, address_first_10, test_first_12,
	loop_first_11, jumps_inside_12, uneven_400;

static const struct {
	const char *name;
	function *call;
} functions[] = {
	{ "leaf_10", leaf_10 },
	{ "leaf_1000", leaf_1000 },
	{ "leaf_100000", leaf_100000 },
	{ "leaf_10000000", leaf_10000000 },
	{ "branch_first_10", branch_first_10 },
	{ "framed_10", framed_10 },
	{ "two_exits_12", two_exits_12 },
	{ "tail_13", tail_13 },
	{ "outer_3014", outer_3014 },
	{ "recursive_34", recursive_34 },
	{ "sleeps_10", sleeps_10 },
	{ "address_first_10", address_first_10 },
	{ "test_first_12", test_first_12 },
	{ "loop_first_11", loop_first_11 },
	{ "jumps_inside_12", jumps_inside_12 },
	{ "uneven_400", uneven_400 },
};

/* Takes the CPU in the middle of long calls, and runs instructions that are not theirs. */
static pid_t start_rival(void)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	for (;;)
		__asm__ volatile("");
}

/* An instruction that faults is run again, and counted again. mlockall() would rule out patches. */
static __attribute__((noinline)) int fault_in(void)
{
	char stack[4 * 4096] = {};

	return mlock(stack, sizeof(stack)) || mlock(leaf_10, 4096);
}

int main(int argc, char **argv)
{
	pid_t rival = getenv("RIVAL") ? start_rival() : 0;

	if (argc < 3 || rival < 0 || fault_in())
		return 1;
	for (int arg = 2; arg < argc; arg++) {
		for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++) {
			long calls = strcmp(argv[arg], functions[i].name) ? 0 : atol(argv[1]);

			for (long call = 0; call < calls; call++)
				functions[i].call(call, 5);
		}
	}
	if (rival) {
		kill(rival, SIGKILL);
		waitpid(rival, NULL, 0);
	}
	puts("OK");
	return 0;
}
