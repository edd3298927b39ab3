// SPDX-License-Identifier: GPL-2.0
/* Every step leaves the process able to run, since the tracer may be killed after any of them. */
#include "funcstat/measure/patch/inject/install.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/patch/inject/code.h"

#define BLOCK_SHIFT_STEP (64 << 10)
#define MOST_BLOCK_SHIFT (16 << 20)

static int fail(struct fst_patched_process *process, int err, const char *reason)
{
	if (err == -EACCES && process->calls.was_filtered)
		reason =
			"has a seccomp filter that could stop the system calls that patching needs";
	if (err && !process->reason)
		process->reason = reason;
	return err;
}

static int begin_syscalls(struct fst_patched_process *process)
{
	uint64_t stub = fst_patched_process__find_stub(process);

	if (!stub && !fst_syscalls__can_use(&process->tracee, 0))
		return fail(process, -EAGAIN,
			    "is using vector registers that a system call would clear");
	if (!stub)
		return fail(process, -ENOSPC, "has no room in its code for the first steps");
	return fail(process,
		    fst_syscalls__begin(&process->calls, &process->tracee, stub,
					process->payload->trusts_own_filters),
		    "cannot be made to run system calls");
}

static bool is_original(const struct fst_patched_process *process,
			const struct fst_instance *instance, uint64_t address,
			const uint8_t *original, size_t size)
{
	uint8_t *bytes = malloc(size);
	bool is_same = bytes &&
		       !fst_tracee__read(&process->tracee, instance->bias + address, bytes, size) &&
		       !memcmp(bytes, original, size);

	free(bytes);
	return is_same;
}

static int check_bytes(struct fst_patched_process *process, struct fst_instance *instance)
{
	for (size_t i = 0; i < instance->file->nr_windows; i++) {
		const struct fst_window *window = &instance->file->windows[i];
		struct fst_edit edits[2];
		size_t nr = fst_window__edits(window, 0, edits);
		bool is_same = is_original(process, instance, window->start,
					   instance->file->originals + window->original,
					   window->end - window->start);

		while (is_same && nr--)
			is_same = is_original(process, instance, edits[nr].address,
					      edits[nr].original, edits[nr].size);
		if (!is_same)
			return fail(process, -ESTALE,
				    "has other code than its file, such as another tool's probe");
	}
	return 0;
}

/* It could not be given back as it was, and another perf may count on its staying writable. */
static int check_protection(struct fst_patched_process *process, struct fst_instance *instance)
{
	for (size_t i = 0; !instance->block && i < instance->file->nr_windows; i++) {
		const struct fst_mapping *mapping = fst_maps__find(
			&process->maps, instance->bias + instance->file->windows[i].start);

		if (mapping && mapping->is_writable)
			return fail(process, -ESTALE,
				    "has writable code, as while another perf has patched it");
	}
	return 0;
}

/*
 * The kernel puts no uprobe in a writable mapping. One in the middle of a jump, from any tool, would
 * kill the process. So the patched pages are writable for as long as they are patched.
 */
static int protect_pages(struct fst_patched_process *process, const struct fst_instance *instance,
			 bool writable)
{
	const struct fst_patched_file *file = instance->file;
	int guards = file->may_be_guarded ?
			     fst_tracee__code_guards(&process->tracee,
						     instance->bias + file->windows->start) :
			     0;
	int64_t err = guards < 0 ? guards : 0;

	for (size_t i = 0; !err && i < file->nr_windows;) {
		uint64_t start = (instance->bias + file->windows[i].start) & -FST_PAGE_SIZE;
		uint64_t end = start;

		for (; i < file->nr_windows &&
		       instance->bias + file->windows[i].start < end + FST_PAGE_SIZE;
		     i++) {
			const struct fst_mapping *mapping = fst_maps__find(
				&process->maps, instance->bias + file->windows[i].start);

			/* The program has put something else there since. */
			if (!mapping || !mapping->is_executable || mapping->is_shared)
				return 0;
			end = fst_page__round_up(instance->bias + file->windows[i].start + 1);
		}
		err = fst_syscall(&process->calls, SYS_mprotect, start, end - start,
				  PROT_READ | PROT_EXEC | guards | (writable ? PROT_WRITE : 0));
	}
	return (int)err;
}

static int write_block(struct fst_patched_process *process, const struct fst_instance *instance)
{
	const struct fst_patched_file *file = instance->file;
	uint8_t *bytes = malloc(file->block_size);
	int err = bytes ? 0 : -ENOMEM;

	if (!err &&
	    !fst_patched_file__link(file, instance->bias, instance->block, process->runtime, bytes))
		err = -ERANGE;
	err = err ?: fst_tracee__write(&process->tracee, instance->block, bytes, file->block_size);
	free(bytes);
	return err;
}

static int record_block(struct fst_patched_process *process, const struct fst_instance *instance,
			struct fst_installed *installed)
{
	size_t offset = (char *)installed - (char *)process->installed;

	*installed = (struct fst_installed){ instance->block, instance->bias,
					     instance->file - process->payload->plan->files };
	return fst_tracee__write(&process->tracee,
				 process->runtime + offsetof(struct fst_runtime, installed) +
					 offset,
				 installed, sizeof(*installed));
}

static int compare_with_moved(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct fst_moved_insn *moved = item;

	return fst_compare(address, moved->address);
}

static const struct fst_moved_insn *find_moved(const struct fst_patched_file *file,
					       uint64_t address)
{
	return fst_array__search(&address, file->moved, file->nr_moved, compare_with_moved);
}

/* See FST_BREAKPOINT. */
static bool would_mimic_breakpoint(const struct fst_instance *instance, uint64_t block)
{
	for (size_t i = 0; i < instance->file->nr_windows; i++) {
		struct fst_edit edits[2];

		fst_window__edits(&instance->file->windows[i], block - instance->bias, edits);
		for (size_t j = 0; j < edits->size; j++) {
			if (edits->bytes[j] == FST_BREAKPOINT &&
			    find_moved(instance->file, edits->address + j))
				return true;
		}
	}
	return false;
}

static uint64_t place_below(const struct fst_patched_process *process,
			    const struct fst_instance *instance, uint64_t size)
{
	for (uint64_t shift = 0; shift < MOST_BLOCK_SHIFT; shift += BLOCK_SHIFT_STEP) {
		uint64_t place = fst_maps__room_below(
			&process->maps, instance->bias + instance->file->windows->start,
			size + shift);

		if (!place || !would_mimic_breakpoint(instance, place))
			return place;
	}
	return 0;
}

static bool is_in_reach(const struct fst_instance *instance, uint64_t block)
{
	uint8_t *bytes = malloc(instance->file->block_size);
	bool is_it =
		bytes && fst_patched_file__link(instance->file, instance->bias, block, 0, bytes);

	free(bytes);
	return is_it;
}

/* Below the libraries of a running process, its threads' stacks can take all that a branch reaches. */
static uint64_t place_block(const struct fst_patched_process *process,
			    const struct fst_instance *instance, uint64_t size)
{
	uint64_t place = place_below(process, instance, size);

	if (!instance->file->may_go_above || (place && is_in_reach(instance, place)))
		return place;
	return fst_maps__room_above(&process->maps, instance->bias + instance->file->windows->start,
				    size);
}

static int map_block(struct fst_patched_process *process, struct fst_instance *instance)
{
	uint64_t size = fst_page__round_up(instance->file->block_size), place;
	struct fst_installed *installed = process->installed;
	int64_t result = -ENOMEM;
	int err;

	if (instance->block)
		return 0;
	while (installed < process->installed + FST_MAX_INSTALLED && installed->block)
		installed++;
	if (installed == process->installed + FST_MAX_INSTALLED)
		return fail(process, -ENOSPC, "has loaded the file at too many addresses");
	place = place_block(process, instance, size);
	if (place)
		result = fst_syscall(&process->calls, SYS_mmap, place, size, PROT_READ | PROT_EXEC,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
	instance->block = result < 0 ? 0 : place;
	err = result < 0 ? (int)result : write_block(process, instance);
	err = err ?: fst_maps__add(&process->maps, place, size);
	if (err && instance->block)
		fst_syscall(&process->calls, SYS_munmap, place, size);
	return fail(process, err ?: record_block(process, instance, installed),
		    "has no room for the trampolines near its code");
}

static int make_writable(struct fst_patched_process *process, struct fst_instance *instance)
{
	int err = protect_pages(process, instance, true);

	return fail(process, err, "may not make its code writable");
}

static int cover_again(struct fst_patched_process *process, struct fst_instance *instance)
{
	return instance->is_exposed ? make_writable(process, instance) : 0;
}

static int make_read_only(struct fst_patched_process *process, struct fst_instance *instance)
{
	return instance->block ? protect_pages(process, instance, false) : 0;
}

static uint64_t move_out_of_window(uint64_t ip, const void *data)
{
	const struct fst_patched_process *process = data;

	for (size_t i = 0; i < process->nr_instances; i++) {
		const struct fst_instance *instance = &process->instances[i];
		const struct fst_moved_insn *moved =
			find_moved(instance->file, ip - instance->bias);

		if (moved && !instance->is_patched)
			return instance->block + moved->copy;
	}
	return ip;
}

static uint64_t move_off_hop(uint64_t ip, const void *data)
{
	const struct fst_patched_process *process = data;

	for (size_t i = 0; i < process->nr_instances; i++) {
		const struct fst_instance *instance = &process->instances[i];

		for (size_t j = 0; instance->is_patched && j < instance->file->nr_windows; j++) {
			const struct fst_window *window = &instance->file->windows[j];
			struct fst_edit edits[2];

			if (!window->hop || ip != instance->bias + window->hop)
				continue;
			fst_window__edits(window, instance->block - instance->bias, edits);
			if (fst_instance__has_edit(instance, &process->tracee, edits))
				return instance->block + window->trampoline;
		}
	}
	return ip;
}

/* A hop can lie inside another window, so it is written after that one, and restored before it. */
static int write_edits(struct fst_patched_process *process, struct fst_instance *instance)
{
	int err = 0;

	for (int has_hop = 0; has_hop <= 1; has_hop++) {
		for (size_t i = 0; !err && i < instance->file->nr_windows; i++) {
			const struct fst_window *window = &instance->file->windows[i];
			struct fst_edit edits[2];
			size_t nr =
				fst_window__edits(window, instance->block - instance->bias, edits);

			for (size_t j = 0; !err && !!window->hop == has_hop && j < nr; j++)
				err = fst_tracee__write(&process->tracee,
							instance->bias + edits[j].address,
							edits[j].bytes, edits[j].size);
		}
	}
	return err;
}

static int restore_edit(struct fst_patched_process *process, const struct fst_instance *instance,
			const struct fst_window *window, const struct fst_edit *edit)
{
	uint64_t at = instance->bias + edit->address;
	/* A thread that we cannot move may be on a hop, which may be in the rest of a window. */
	bool is_in_use =
		edit->address == window->hop ?
			fst_tracee__is_at(&process->tracee, at, at + 1) :
			fst_tracee__is_at(&process->tracee, at + 1, instance->bias + window->end);

	if (is_in_use || !fst_instance__has_edit(instance, &process->tracee, edit))
		return 0;
	return fst_tracee__write(&process->tracee, instance->bias + edit->address, edit->original,
				 edit->size);
}

static int restore_edits(struct fst_patched_process *process, struct fst_instance *instance)
{
	int err = 0;

	for (int has_hop = 1; has_hop >= 0; has_hop--) {
		for (size_t i = 0; !err && i < instance->file->nr_windows; i++) {
			const struct fst_window *window = &instance->file->windows[i];
			struct fst_edit edits[2];
			size_t nr =
				fst_window__edits(window, instance->block - instance->bias, edits);

			while (!err && !!window->hop == has_hop && nr--)
				err = restore_edit(process, instance, window, &edits[nr]);
		}
	}
	return err;
}

static int for_each_instance(struct fst_patched_process *process, bool is_patched,
			     int (*step)(struct fst_patched_process *, struct fst_instance *))
{
	int err = 0;

	for (size_t i = 0; !err && i < process->nr_instances; i++) {
		if (process->instances[i].is_patched == is_patched)
			err = step(process, &process->instances[i]);
	}
	return err;
}

static int prepare(struct fst_patched_process *process)
{
	int err = 0;

	if (!process->runtime)
		err = fail(process, fst_patched_process__map_runtime(process),
			   "cannot map the hooks' memory");
	err = err ?: for_each_instance(process, false, map_block);
	err = err ?: for_each_instance(process, true, cover_again);
	if (err)
		return err;
	/* A uprobe could go in until the pages are writable, so only then is this check final. */
	err = for_each_instance(process, false, make_writable) ?:
		      for_each_instance(process, false, check_bytes);
	if (err)
		for_each_instance(process, false, make_read_only);
	return err;
}

int fst_patched_process__install(struct fst_patched_process *process)
{
	int err = for_each_instance(process, false, check_protection);
	int end_err;

	err = err ?: for_each_instance(process, false, check_bytes);
	err = err ?: begin_syscalls(process);
	err = err ?: prepare(process);
	end_err = fst_syscalls__end(&process->calls);
	err = err ?: end_err;
	err = err   ?:
		      fst_tracee__move_threads(&process->tracee, &process->maps, move_out_of_window,
					       process);
	return err ?: for_each_instance(process, false, write_edits);
}

int fst_patched_process__restore_bytes(struct fst_patched_process *process)
{
	int err = fst_tracee__move_threads(&process->tracee, &process->maps, move_off_hop, process);

	return err ?: for_each_instance(process, true, restore_edits);
}

int fst_patched_process__remove(struct fst_patched_process *process, bool for_good)
{
	int err = fst_patched_process__restore_bytes(process);
	int end_err;

	if (err)
		return err;
	err = begin_syscalls(process) ?: for_each_instance(process, true, make_read_only);
	err = err ?: for_each_instance(process, false, make_read_only);
	if (!err && for_good)
		err = fst_patched_process__unshare_runtime(process);
	end_err = fst_syscalls__end(&process->calls);
	/* The code is the file's again, which is what matters once nothing more is measured. */
	return for_good ? 0 : err ?: end_err;
}
