// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/filters.h"

#include <sys/ptrace.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/proc.h"

#define RET_KILL 0
#define RET_LOG 0x7ffc0000U
#define RET_ACTION 0xffff0000U

int fst_filters__read(struct fst_filters *filters, pid_t tid, bool trusts_own)
{
	long mode = fst_proc__status_number(tid, "Seccomp"), nr;

	*filters = (struct fst_filters){};
	if (mode != SECCOMP_MODE_FILTER)
		return mode == SECCOMP_MODE_DISABLED ? 0 : -EACCES;
	nr = fst_proc__status_number(tid, "Seccomp_filters");
	/* The kernel shows filters only to a tracer that has none. */
	if (trusts_own && nr == fst_proc__status_number(getpid(), "Seccomp_filters"))
		return 0;
	for (long i = 0; i < nr; i++) {
		struct sock_fprog *filter = fst_array__push(filters->items, filters->nr);
		long length;

		if (filter)
			filter->filter = calloc(BPF_MAXINSNS, sizeof(*filter->filter));
		if (!filter || !filter->filter)
			return -ENOMEM;
		length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, filter->filter);
		if (length < 0)
			return -EACCES;
		filter->len = length;
	}
	return nr ? 0 : -EACCES;
}

static bool is_taken(uint16_t code, uint32_t a, uint32_t operand)
{
	switch (BPF_OP(code)) {
	case BPF_JEQ:
		return a == operand;
	case BPF_JGT:
		return a > operand;
	case BPF_JGE:
		return a >= operand;
	default:
		return a & operand;
	}
}

/* Knows the instructions that libseccomp and hand-written filters use. Any other is a refusal. */
static uint32_t run_filter(const struct sock_fprog *filter, const struct seccomp_data *call)
{
	uint32_t a = 0;

	for (size_t pc = 0; pc < filter->len; pc++) {
		const struct sock_filter *insn = &filter->filter[pc];

		switch (insn->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (insn->k > sizeof(*call) - sizeof(a))
				return RET_KILL;
			memcpy(&a, (const char *)call + insn->k, sizeof(a));
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			a &= insn->k;
			break;
		case BPF_JMP | BPF_JA:
			pc += insn->k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
		case BPF_JMP | BPF_JGT | BPF_K:
		case BPF_JMP | BPF_JGE | BPF_K:
		case BPF_JMP | BPF_JSET | BPF_K:
			pc += is_taken(insn->code, a, insn->k) ? insn->jt : insn->jf;
			break;
		case BPF_RET | BPF_K:
			return insn->k;
		default:
			return RET_KILL;
		}
	}
	return RET_KILL;
}

bool fst_filters__allow(const struct fst_filters *filters, const struct seccomp_data *call)
{
	for (size_t i = 0; i < filters->nr; i++) {
		uint32_t action = run_filter(&filters->items[i], call) & RET_ACTION;

		if (action != SECCOMP_RET_ALLOW && action != RET_LOG)
			return false;
	}
	return true;
}

void fst_filters__exit(struct fst_filters *filters)
{
	for (size_t i = 0; i < filters->nr; i++)
		free(filters->items[i].filter);
	free(filters->items);
	*filters = (struct fst_filters){};
}
