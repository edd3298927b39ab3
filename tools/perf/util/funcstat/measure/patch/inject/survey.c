// SPDX-License-Identifier: GPL-2.0
/* Learns from a process's own memory what is patched, so that forks and dlclose need no tracking. */
#include <fcntl.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/patch/inject/install.h"

#define MAX_PROGRAM_HEADERS 64

static int find_runtime(struct fst_patched_process *process)
{
	process->runtime = 0;
	memset(process->installed, 0, sizeof(process->installed));
	for (size_t i = 0; i < process->maps.nr; i++) {
		const struct fst_mapping *mapping = &process->maps.items[i];

		if (mapping->inode == process->payload->runtime_inode && !mapping->offset &&
		    mapping->is_executable && !strcmp(mapping->path, "/memfd:" FST_RUNTIME_NAME))
			process->runtime = mapping->start;
	}
	if (!process->runtime)
		return 0;
	return fst_tracee__read(&process->tracee,
				process->runtime + offsetof(struct fst_runtime, installed),
				process->installed, sizeof(process->installed));
}

bool fst_instance__has_edit(const struct fst_instance *instance, const struct fst_tracee *tracee,
			    const struct fst_edit *edit)
{
	uint8_t bytes[sizeof(edit->bytes)];

	return !fst_tracee__read(tracee, instance->bias + edit->address, bytes, edit->size) &&
	       !memcmp(bytes, edit->bytes, edit->size);
}

static bool has_any_edit(const struct fst_instance *instance, const struct fst_tracee *tracee)
{
	for (size_t i = 0; i < instance->file->nr_windows; i++) {
		struct fst_edit edits[2];

		fst_window__edits(&instance->file->windows[i], instance->block - instance->bias,
				  edits);
		if (fst_instance__has_edit(instance, tracee, edits))
			return true;
	}
	return false;
}

/* The plan holds only for the code that was decoded. */
static bool is_as_planned(const struct fst_patched_file *file)
{
	struct stat now;

	return !fstat(file->object->fd, &now) && now.st_size == file->planned.st_size &&
	       !memcmp(&now.st_mtim, &file->planned.st_mtim, sizeof(now.st_mtim));
}

/* The loader maps a file's segments one by one. */
static bool is_all_mapped(const struct fst_patched_process *process,
			  const struct fst_instance *instance)
{
	struct fst_object *object = instance->file->object;

	for (size_t i = 0; i < instance->file->nr_windows; i++) {
		uint64_t address = instance->file->windows[i].start, offset;
		const struct fst_mapping *mapping =
			fst_maps__find(&process->maps, instance->bias + address);

		if (!mapping || !mapping->is_executable || mapping->is_shared ||
		    mapping->inode != object->index->inode ||
		    fst_object__file_offset(object, address, &offset) ||
		    mapping->offset + (instance->bias + address - mapping->start) != offset)
			return false;
	}
	return is_as_planned(instance->file);
}

static struct fst_instance *find_instance(const struct fst_patched_process *process,
					  const struct fst_instance *like)
{
	for (size_t i = 0; i < process->nr_instances; i++) {
		if (process->instances[i].file == like->file &&
		    process->instances[i].bias == like->bias)
			return &process->instances[i];
	}
	return NULL;
}

/* By its patches alone, since a program may have moved its code to anonymous memory. */
static int add_installed(struct fst_patched_process *process, const struct fst_installed *installed)
{
	const struct fst_patch_plan *plan = process->payload->plan;
	struct fst_instance instance = { .bias = installed->bias, .block = installed->block };

	if (!installed->block || installed->file >= plan->nr_files)
		return 0;
	instance.file = &plan->files[installed->file];
	instance.is_patched = has_any_edit(&instance, &process->tracee);
	instance.is_exposed =
		instance.is_patched && instance.file->may_be_guarded &&
		is_all_mapped(process, &instance) &&
		!fst_maps__find(&process->maps, instance.bias + instance.file->windows->start)
			 ->is_writable;
	if (!instance.is_patched && !is_all_mapped(process, &instance))
		return 0;
	return fst_array__add(process->instances, process->nr_instances, instance);
}

static int add_mapped(struct fst_patched_process *process, const struct fst_mapping *mapping,
		      const struct fst_patched_file *file)
{
	struct fst_instance instance = { .file = file };

	if (!fst_mapping__is_code_of(mapping, process->tracee.tid, file->object) ||
	    fst_mapping__bias(mapping, file->object, &instance.bias) ||
	    find_instance(process, &instance) || !is_all_mapped(process, &instance))
		return 0;
	return fst_array__add(process->instances, process->nr_instances, instance);
}

int fst_patched_process__survey(struct fst_patched_process *process)
{
	const struct fst_patch_plan *plan = process->payload->plan;
	int err = fst_maps__read(&process->maps, process->tracee.tid) ?: find_runtime(process);

	process->nr_instances = 0;
	for (size_t i = 0; !err && i < FST_MAX_INSTALLED; i++)
		err = add_installed(process, &process->installed[i]);
	for (size_t i = 0; i < process->maps.nr; i++) {
		for (size_t j = 0; !err && j < plan->nr_files; j++)
			err = add_mapped(process, &process->maps.items[i], &plan->files[j]);
	}
	return err;
}

void fst_patched_process__exit(struct fst_patched_process *process)
{
	fst_tracee__close(&process->tracee);
	fst_maps__exit(&process->maps);
	free(process->instances);
}

bool fst_patched_process__needs_patches(const struct fst_patched_process *process)
{
	bool has_entries = false, has_gap = false;

	for (size_t i = 0; i < process->nr_instances; i++) {
		has_entries |= process->instances[i].file->has_entries;
		has_gap |= !process->instances[i].is_patched || process->instances[i].is_exposed;
	}
	return has_entries && has_gap;
}

bool fst_patched_process__has_patches(const struct fst_patched_process *process)
{
	for (size_t i = 0; i < process->nr_instances; i++) {
		if (process->instances[i].is_patched)
			return true;
	}
	return false;
}

/* The rest of the page in which a file's executable segment ends, if no other segment has it. */
static uint64_t room_in_file(const struct fst_patched_process *process,
			     const struct fst_mapping *first)
{
	Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
	uint64_t bias = 0, room = 0;
	bool has_bias = false;
	Elf64_Ehdr file;

	if (fst_tracee__read(&process->tracee, first->start, &file, sizeof(file)) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) || file.e_phnum > MAX_PROGRAM_HEADERS ||
	    fst_tracee__read(&process->tracee, first->start + file.e_phoff, headers,
			     file.e_phnum * sizeof(*headers)))
		return 0;
	for (const Elf64_Phdr *header = headers; header < headers + file.e_phnum; header++) {
		uint64_t end;

		if (header->p_type != PT_LOAD)
			continue;
		if (!has_bias)
			bias = first->start - (header->p_vaddr - header->p_offset);
		has_bias = true;
		end = bias + header->p_vaddr + header->p_memsz;
		if (room && bias + header->p_vaddr >= fst_page__round_up(room))
			break;
		room = (header->p_flags & PF_X) && fst_page__round_up(end) - end >= FST_STUB_SIZE ?
			       fst_page__round_up(end) - FST_STUB_SIZE :
			       0;
	}
	return room;
}

uint64_t fst_patched_process__find_stub(const struct fst_patched_process *process)
{
	uint64_t own = process->runtime + offsetof(struct fst_runtime, stub);

	if (process->runtime && fst_syscalls__can_use(&process->tracee, own))
		return own;
	for (size_t i = 0; i < process->maps.nr; i++) {
		const struct fst_mapping *first = &process->maps.items[i], *text;
		uint64_t room;

		if (first->path[0] != '/' || first->offset || first->is_shared)
			continue;
		room = room_in_file(process, first);
		text = room ? fst_maps__find(&process->maps, room) : NULL;
		if (text && text->is_executable && !text->is_shared &&
		    text->inode == first->inode && fst_syscalls__can_use(&process->tracee, room))
			return room;
	}
	return 0;
}
