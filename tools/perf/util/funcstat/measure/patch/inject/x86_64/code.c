// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/code.h"

#include <stdlib.h>
#include <sys/ucontext.h>
#include <unistd.h>

#define USER_CS 0x33
#define USER_SS 0x2b
#define MOST_STACK_BYTES (64 << 20)
#define MOST_STACKS 4

struct mover {
	const struct fst_tracee *tracee;
	const struct fst_maps *maps;
	uint64_t (*move)(uint64_t ip, const void *data);
	const void *data;
};

/* The kernel saves cs, gs, fs and ss in one word of a signal frame. */
static bool is_saved_segments(uint64_t word)
{
	return word == (USER_CS | (uint64_t)USER_SS << 48);
}

/* Looks from the stack pointer to the end of its mapping. *sp becomes that of another stack, or 0. */
static int move_signal_frames(const struct mover *mover, uint64_t *sp)
{
	const struct fst_mapping *map = fst_maps__find(mover->maps, *sp);
	uint64_t start = *sp & -sizeof(uint64_t), size = map ? map->end - start : 0, *words;
	ssize_t length;
	int err = 0;

	*sp = 0;
	/* A stack that was allocated from a large heap cannot be that deep. */
	size = size < MOST_STACK_BYTES ? size : MOST_STACK_BYTES;
	words = malloc(size ?: 1);
	if (!words)
		return -ENOMEM;
	/* A guard page within the mapping ends the stack too. */
	length = pread(mover->tracee->memory_fd, words, size, (off_t)start);
	size = length > 0 ? length : 0;
	for (size_t i = REG_CSGSFS; !err && i < size / sizeof(*words); i++) {
		const uint64_t *saved = &words[i - REG_CSGSFS];
		uint64_t ip;

		if (!is_saved_segments(words[i]))
			continue;
		ip = mover->move(saved[REG_RIP], mover->data);
		if (ip != saved[REG_RIP])
			err = fst_tracee__write(mover->tracee,
						start + (&saved[REG_RIP] - words) * sizeof(ip), &ip,
						sizeof(ip));
		if (!*sp && saved[REG_RSP] - start >= size)
			*sp = saved[REG_RSP];
	}
	free(words);
	return err;
}

int fst_tracee__move_threads(struct fst_tracee *tracee, const struct fst_maps *maps,
			     uint64_t (*move)(uint64_t ip, const void *data), const void *data)
{
	struct mover mover = { tracee, maps, move, data };
	int err = 0;

	for (size_t i = 0; !err && i < tracee->nr_threads; i++) {
		struct fst_tracee_thread *thread = &tracee->threads[i];
		uint64_t ip = move(thread->regs.rip, data), sp = thread->regs.rsp;

		if (!thread->tid)
			continue;
		if (ip != thread->regs.rip && thread->is_stopped) {
			thread->regs.rip = ip;
			err = fst_regs__write(thread->tid, &thread->regs);
		}
		for (int stack = 0; !err && sp && stack < MOST_STACKS; stack++)
			err = move_signal_frames(&mover, &sp);
	}
	return err;
}

/* x86-64's checks of indirect branches are not by page. */
int fst_tracee__code_guards(const struct fst_tracee *tracee __attribute__((unused)),
			    uint64_t address __attribute__((unused)))
{
	return 0;
}
