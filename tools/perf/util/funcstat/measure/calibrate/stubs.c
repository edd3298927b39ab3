// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/base/log.h"
#include "funcstat/measure/calibrate/stubs.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10
#endif

/*
 * The code is in a file of our own, so that no other process can meet its probes. Each kind has a
 * slot for each way of seeing a call end, and all slots have an unprobed twin.
 */
#define SLOT_SIZE 64
#define SLOTS_PER_KIND (FST_EXIT_NONE + 1)
#define TWIN_OFFSET (SLOTS_PER_KIND * FST_NR_INSN_KINDS * SLOT_SIZE)
#define CODE_SIZE (2 * TWIN_OFFSET)

/* It ends in a return, whose address it gets as its argument. */
struct code {
	uint8_t bytes[8];
	uint8_t return_offset;
	uint8_t instructions;
	uint8_t branches;
};

#if defined(__x86_64__)
#define RET 0xc3
#define FRAME_OFFSET 8
static const struct code codes[FST_NR_INSN_KINDS] = {
	[FST_INSN_EMULATED] = { { 0x53, 0x5b, RET }, 2, 3, 1 }, /* push %rbx; pop %rbx */
	[FST_INSN_EMULATED_BRANCH] = { { 0xeb, 0x00, RET }, 2, 2, 2 }, /* jmp .+2 */
	[FST_INSN_STEPPED] = { { 0x48, 0x89, 0xf8, RET }, 3, 2, 1 }, /* mov %rdi, %rax */
	[FST_INSN_STEPPED_BRANCH] = { { 0xff, 0xe7, RET }, 2, 2, 2 }, /* jmp *%rdi */
};
#else
#define RET 0xc0, 0x03, 0x5f, 0xd6
#define FRAME_OFFSET 0
/* arm64 emulates every branch. */
static const struct code codes[FST_NR_INSN_KINDS] = {
	[FST_INSN_EMULATED] = { { 0x01, 0x00, 0x00, 0x10, RET }, 4, 2, 1 }, /* adr x1, . */
	[FST_INSN_EMULATED_BRANCH] = { { 0x01, 0x00, 0x00, 0x14, RET }, 4, 2, 2 }, /* b .+4 */
	[FST_INSN_STEPPED] = { { 0xe1, 0x03, 0x00, 0xaa, RET }, 4, 2, 1 }, /* mov x1, x0 */
	[FST_INSN_NOP] = { { 0x1f, 0x20, 0x03, 0xd5, RET }, 4, 2, 1 },
};
#endif

static size_t slot_of(size_t kind, enum fst_exit_probe exit_probe)
{
	return (SLOTS_PER_KIND * kind + exit_probe) * SLOT_SIZE;
}

static int map_code(struct fst_stubs *stubs)
{
	int fd = memfd_create("funcstat-calibration", MFD_CLOEXEC | MFD_EXEC);
	uint8_t image[CODE_SIZE] = {};
	void *code = MAP_FAILED;

	if (fd < 0 && errno == EINVAL) /* MFD_EXEC came with Linux 6.3 */
		fd = memfd_create("funcstat-calibration", MFD_CLOEXEC);
	for (size_t slot = 0; slot < CODE_SIZE / SLOT_SIZE; slot++) {
		const struct code *from = &codes[slot / SLOTS_PER_KIND % FST_NR_INSN_KINDS];

		memcpy(image + slot * SLOT_SIZE, from->bytes, sizeof(from->bytes));
	}
	if (fd >= 0 && write(fd, image, sizeof(image)) == sizeof(image))
		code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (code == MAP_FAILED) {
		int err =
			fst_error(-errno, "cannot make the code that calibrates the probes: %m.\n"
					  "vm.memfd_noexec, or a security module, may forbid it.");

		if (fd >= 0)
			close(fd);
		return err;
	}
	stubs->code = code;
	return fd;
}

struct builder {
	struct fst_stubs *stubs;
	struct fst_bpf *bpf;
	struct fst_uprobes *uprobes;
	int code_fd;
	unsigned int next_site;
};

static int add_site(struct builder *builder, size_t offset, struct fst_site site)
{
	struct fst_uprobe probe = {
		.file_fd = builder->code_fd,
		.file_offset = offset,
		.index = builder->next_site++,
		.with_return = site.flags & FST_SITE_RETURN_PROBE,
	};
	int err = fst_uprobes__define(builder->uprobes, &probe);

	site.context = builder->bpf->config.calibration_context;
	site.frame_offset = FRAME_OFFSET;
	builder->bpf->sites[probe.index] = site;
	return err ? fst_error(err, "cannot define a probe for calibration: %s.", strerror(-err)) :
		     0;
}

static int add_stub(struct builder *builder, unsigned int kind, enum fst_exit_probe exit_probe)
{
	static const enum fst_cost exit_costs[] = {
		[FST_EXIT_SITES] = FST_COST_RET,
		[FST_EXIT_RETURN] = FST_COST_RETURN_PROBE,
		[FST_EXIT_NONE] = FST_COST_NOTHING,
	};
	const struct code *code = &codes[kind];
	size_t slot = slot_of(kind, exit_probe);
	char *probed = (char *)builder->stubs->code + slot;
	struct fst_site entry = {
		.roles = exit_probe == FST_EXIT_NONE ? FST_ROLE_COUNT : FST_ROLE_ENTER,
		.insn_kind = kind,
		.flags = exit_probe == FST_EXIT_RETURN ? FST_SITE_RETURN_PROBE : 0,
	};
	struct fst_site exit = { .roles = FST_ROLE_EXIT,
				 .insn_kind = FST_INSN_RET,
				 .instructions_after = 1,
				 .branches_after = 1 };
	int err;

	if (!code->instructions)
		return 0;
	builder->stubs->items[builder->stubs->nr++] = (struct fst_stub){
		.probed = (void (*)(const void *))probed,
		.plain = (void (*)(const void *))(probed + TWIN_OFFSET),
		.probed_argument = probed + code->return_offset,
		.plain_argument = probed + TWIN_OFFSET + code->return_offset,
		.entry = fst_site__cost(&entry),
		.exit = exit_costs[exit_probe],
		.instructions = code->instructions,
		.branches = code->branches,
	};
	err = add_site(builder, slot, entry);
	if (err || exit_probe != FST_EXIT_SITES)
		return err;
	return add_site(builder, slot + code->return_offset, exit);
}

int fst_stubs__add_user(struct fst_stubs *stubs, struct fst_bpf *bpf, struct fst_uprobes *uprobes)
{
	const struct fst_plan *plan = bpf->options->plan;
	struct builder builder = { stubs, bpf, uprobes, map_code(stubs),
				   plan->nr_sites + plan->spare_sites };
	bool used[FST_NR_HIT_COSTS] = {};
	int err = 0;

	if (builder.code_fd < 0)
		return builder.code_fd;
	for (size_t i = 0; i < plan->nr_sites; i++)
		used[fst_site__cost(&plan->sites[i].site)] = true;
	/* A file that is yet to come may have any kind of instruction. */
	for (unsigned int kind = 0; plan->is_growing && kind < FST_NR_INSN_KINDS; kind++) {
		used[FST_COST_SITE + kind] = true;
		used[FST_COST_COUNT_SITE + kind] |= !bpf->config.nr_events;
	}
	used[FST_COST_RET] |= plan->is_growing;
	/* An exit site's cost can only be measured together with an entry's. */
	used[FST_COST_SITE + FST_INSN_EMULATED] |= used[FST_COST_RET];

	/* Cheapest first: a shared exit's cost is taken from the first stub that has it. */
	for (unsigned int kind = 0; !err && kind < FST_NR_INSN_KINDS; kind++) {
		if (used[FST_COST_ARMED_SITE + kind])
			err = add_stub(&builder, kind, FST_EXIT_RETURN);
		if (!err && used[FST_COST_SITE + kind])
			err = add_stub(&builder, kind, FST_EXIT_SITES);
	}
	/* Last, since the accounting is sampled with the first stub, which needs an exit. */
	for (unsigned int kind = 0; !err && kind < FST_NR_INSN_KINDS; kind++) {
		if (used[FST_COST_COUNT_SITE + kind])
			err = add_stub(&builder, kind, FST_EXIT_NONE);
	}
	close(builder.code_fd);
	return err;
}

void fst_stubs__exit(struct fst_stubs *stubs)
{
	if (stubs->code)
		munmap(stubs->code, CODE_SIZE);
	*stubs = (struct fst_stubs){};
}
