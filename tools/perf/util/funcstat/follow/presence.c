// SPDX-License-Identifier: GPL-2.0
#include "funcstat/follow/presence.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/follow/processes.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/bpf/guard.h"
#include "funcstat/plan/patch/patch.h"
#include "funcstat/target/target.h"

/* What one check reads at most, so that the guard is not kept waiting. */
#define MOST_READS 4096
#define MOST_PROCESSES 64

static const char moved[] =
	"the code has been moved to anonymous memory, as for huge pages, where no probe goes; turn that off, or measure the program as a command, whose patches move along";
static const char dropped[] =
	"the program has discarded the pages of its code, as MADV_DONTNEED does, and the probes with them; attach with -p once it has done so";
static const char rewritten[] =
	"the program has rewritten that code, as XRay and hooking libraries do; turn that off, or measure a caller";
static const char copied_up[] =
	"overlayfs has copied the file up since it was mapped, and uprobes go to the copy; restart the process, or use --user-probe=patch";
static const char writable[] =
	"its code is writable, as while another perf has patched it, and the kernel puts no uprobe there; run this again when it no longer is";
static const char unplaced[] = "the kernel has not placed them; -v may say why";

struct entry {
	const struct fst_context *context;
	struct fst_object *object;
	uint64_t site; /* these two are addresses */
	uint64_t window;
	struct fst_entry_plan plan;
};

static const struct fst_window *find_window(const struct fst_plan *plan,
					    const struct fst_context *context,
					    const struct fst_user_site *site)
{
	const struct fst_function *function = context->function;
	const struct fst_body *body = fst_array__find(it, function->bodies, function->nr_bodies,
						      fst_range__holds(&it->range, site->address));
	const struct fst_patched_file *file = fst_array__find(
		it, plan->patches->files, plan->patches->nr_files, it->object == site->object);
	size_t first;

	if (!body || !file)
		return NULL;
	first = fst_array__bisect(it, file->windows, file->nr_windows,
				  it->end <= body->range.start);
	if (first == file->nr_windows || file->windows[first].start >= body->range.end)
		return NULL;
	return &file->windows[first];
}

/* The trampolines' block begins on a page, so a jump's low bits are known. */
static void describe_jump(const struct fst_window *window, struct fst_entry_plan *plan)
{
	struct fst_edit edits[2];
	const struct fst_edit *edit = &edits[fst_window__edits(window, 0, edits) - 1];

	memcpy(&plan->jump, edit->bytes, sizeof(plan->jump));
	if (FST_ARCH_NATIVE == FST_ARCH_ARM64)
		plan->jump_mask = 0xfc0003ff;
	else
		plan->jump_mask = edit->size < sizeof(plan->jump) ? 0xffff : 0xfffff;
}

/* Not through the mapped image, which faults once a writer has truncated the file. */
static bool read_file(struct fst_object *object, uint64_t address, __u32 *word)
{
	uint64_t offset;

	return !fst_object__file_offset(object, address, &offset) &&
	       pread(object->fd, word, sizeof(*word), (off_t)offset) == sizeof(*word);
}

static bool describe(const struct fst_plan *plan, const struct fst_user_site *site,
		     struct entry *entry)
{
	if (!(site->site.roles & (FST_ROLE_ENTER | FST_ROLE_COUNT)) || site->site.group)
		return false;
	*entry = (struct entry){ &plan->contexts[site->site.context], site->object, site->address,
				 .window = site->address };
	if (entry->context->is_patched) {
		const struct fst_window *window = find_window(plan, entry->context, site);

		if (!window)
			return false;
		entry->window = window->start;
		describe_jump(window, &entry->plan);
	}
	return read_file(site->object, entry->site, &entry->plan.in_file.site) &&
	       read_file(site->object, entry->window, &entry->plan.in_file.window);
}

struct process {
	pid_t tid;
	int memory_fd;
	struct fst_mapping *mappings; /* without their paths */
	size_t nr_mappings;
	enum fst_moment moment;
};

static int add_mapping(const struct fst_mapping *mapping, void *data)
{
	struct process *process = data;
	struct fst_mapping copy = *mapping;

	copy.path = NULL;
	return fst_array__add(process->mappings, process->nr_mappings, copy);
}

static const struct fst_mapping *mapping_at(const struct process *process, uint64_t address)
{
	size_t at =
		fst_array__bisect(it, process->mappings, process->nr_mappings, it->end <= address);

	return at < process->nr_mappings && process->mappings[at].start <= address ?
		       &process->mappings[at] :
		       NULL;
}

static bool is_very_file(const struct process *process, const struct fst_mapping *mapping,
			 const struct fst_object *object)
{
	int fd = fst_mapping__open(mapping, process->tid);
	struct stat status;
	bool is_same = fd < 0 || (!fstat(fd, &status) && status.st_dev == object->index->device);

	if (fd >= 0)
		close(fd);
	return is_same;
}

/* Whether the mapping is the lowest of a loaded copy of the file, whose code may have moved. */
static bool find_bias(const struct process *process, const struct fst_mapping *mapping,
		      const struct fst_object *object, uint64_t *bias)
{
	const struct fst_object_index *index = object->index;
	const struct fst_segment *last = &index->segments[index->nr_segments - 1];
	uint64_t page_mask = -(uint64_t)getpagesize();

	if (mapping->inode != index->inode || mapping->is_shared)
		return false;
	fst_array__for_each(segment, index->segments, index->nr_segments) {
		const struct fst_mapping *end;

		if ((segment->offset & page_mask) != mapping->offset ||
		    segment->executable != mapping->is_executable)
			continue;
		*bias = mapping->start - (segment->address & page_mask);
		end = mapping_at(process, *bias + last->address + last->size - 1);
		return end && end->inode == index->inode;
	}
	return false;
}

static bool read_memory(const struct process *process, uint64_t address, __u32 *word)
{
	return pread(process->memory_fd, word, sizeof(*word), (off_t)address) == sizeof(*word);
}

/* Only the first byte on x86-64, since another tool's breakpoint may be on the next instruction. */
static bool is_other_instruction(__u32 now, __u32 in_file)
{
	return FST_ARCH_NATIVE == FST_ARCH_X86_64 ? (__u8)now != (__u8)in_file : now != in_file;
}

/* Why the probe is not there, or NULL. */
static const char *examine(const struct process *process, const struct entry *entry, uint64_t bias)
{
	const struct fst_mapping *mapping = mapping_at(process, bias + entry->window);
	struct fst_entry_code now;
	enum fst_entry_state state;

	if (!mapping || !mapping->is_executable ||
	    !read_memory(process, bias + entry->site, &now.site) ||
	    !read_memory(process, bias + entry->window, &now.window))
		return NULL;
	state = fst_entry_code__state(now, &entry->plan);
	if (state == FST_ENTRY_PROBED)
		return NULL;
	if (mapping->inode != entry->object->index->inode)
		return process->moment == FST_BEFORE_PROBES ? NULL : moved;
	if (!is_very_file(process, mapping, entry->object))
		return NULL;
	if (process->moment == FST_BEFORE_PROBES)
		return !mapping->is_writable &&
				       is_other_instruction(now.site, entry->plan.in_file.site) ?
			       rewritten :
			       NULL;
	/* Another perf's patches; the lookup has said so at once. */
	if (process->moment == FST_AFTER_START && mapping->is_writable)
		return writable;
	if (state == FST_ENTRY_REWRITTEN)
		return rewritten;
	/* Patches leave the page writable. Without that, the process has yet to reach its gate. */
	if (entry->context->is_patched)
		return mapping->is_writable ? dropped : NULL;
	if (mapping->is_writable)
		return writable;
	if (process->moment == FST_LATER)
		return dropped;
	return fst_file__is_on_overlay(entry->object->fd) ? copied_up : unplaced;
}

static const char *examine_copies(const struct process *process, const struct entry *entry)
{
	const struct fst_object_index *index = entry->object->index;
	const struct fst_segment *last = &index->segments[index->nr_segments - 1];
	uint64_t bias, end = 0;

	fst_array__for_each(mapping, process->mappings, process->nr_mappings) {
		const char *cause;

		if (mapping->start < end || !find_bias(process, mapping, entry->object, &bias))
			continue;
		end = bias + last->address + last->size;
		cause = examine(process, entry, bias);
		if (cause)
			return cause;
	}
	return NULL;
}

/* The first of the entries that lacks its probe, or NULL. */
static const struct entry *find_missing(struct process process, const struct entry *entries,
					size_t nr, const char **cause)
{
	const struct entry *missing = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", process.tid);
	process.memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (process.memory_fd < 0)
		return NULL;
	if (!fst_process__visit_mappings(process.tid, add_mapping, &process))
		missing = fst_array__find(it, entries, nr, (*cause = examine_copies(&process, it)));
	free(process.mappings);
	close(process.memory_fd);
	return missing;
}

static int warn(struct fst_presence *presence, const struct fst_function *function,
		const char *process, const char *cause)
{
	if (fst_strings__has(&presence->files, function->object->path))
		return 0;
	return fst_strings__add(&presence->files, "%s", function->object->path) ?:
										  fst_strings__add(
											  &presence->warnings,
											  "partial: the probes of %s (%s) were not in the memory of %s, so calls are missing: %s",
											  function->name, function->object_name, process, cause);
}

static int check_process(struct fst_presence *presence, struct process process,
			 const struct entry *entries, size_t nr)
{
	struct fst_guard *guard = fst_session__guard(presence->session);
	size_t nr_before = presence->warnings.nr;
	const struct fst_function *function;
	const struct entry *missing;
	const char *cause;
	char name[80];
	int err;

	/* No probe is half in under the lock. A second look rules out an exec or a dlclose. */
	fst_guard__lock(guard);
	missing = find_missing(process, entries, nr, &cause);
	if (missing)
		missing = find_missing(process, missing, 1, &cause);
	fst_guard__unlock(guard);
	if (!missing)
		return 0;
	snprintf(name, sizeof(name), "process %s", fst_process__title(process.tid).text);
	function = missing->context->function;
	if (process.moment == FST_BEFORE_PROBES)
		return fst_error(
			-ENOEXEC,
			"cannot measure %s (%s) safely: %s has rewritten its code, as XRay and hooking libraries do,\n"
			"and a probe would run the file's instruction there. Turn that off, or measure a caller.",
			function->name, function->object_name, name);
	err = warn(presence, function, name, cause);
	/* A run on a server may be long, and is of no use. */
	if (process.moment == FST_AFTER_START && cause != writable &&
	    presence->warnings.nr > nr_before)
		fst_notice("Warning: %s.", presence->warnings.items[nr_before]);
	return err;
}

int fst_presence__check(struct fst_presence *presence, const pid_t *tids, size_t nr,
			enum fst_moment moment)
{
	const struct fst_plan *plan = fst_session__bpf(presence->session)->options->plan;
	struct entry entry, *entries = NULL;
	size_t nr_entries = 0;
	int err = 0;

	for (size_t i = 0; !err && nr && i < plan->nr_sites; i++) {
		if (!fst_strings__has(&presence->files, plan->sites[i].object->path) &&
		    describe(plan, &plan->sites[i], &entry))
			err = fst_array__add(entries, nr_entries, entry);
	}
	for (size_t i = 0;
	     !err && nr_entries && i < nr && i < MOST_PROCESSES && i * nr_entries < MOST_READS; i++)
		err = check_process(presence, (struct process){ tids[i], .moment = moment },
				    entries, nr_entries);
	free(entries);
	return err;
}

void fst_presence__watch_exits(struct fst_presence *presence)
{
	struct fst_bpf *bpf = fst_session__bpf(presence->session);
	const struct fst_plan *plan = bpf->options->plan;
	struct entry entry;
	__u32 nr = 0;

	for (size_t i = 0; i < plan->nr_sites && nr < FST_NR_WATCHED_ENTRIES; i++) {
		const struct fst_object_index *index = plan->sites[i].object->index;
		const struct fst_segment *code =
			fst_array__find(it, index->segments, index->nr_segments, it->executable);

		if (!code || fst_object__has_changed(plan->sites[i].object) ||
		    !fst_object__is_executable(plan->sites[i].object) ||
		    !describe(plan, &plan->sites[i], &entry))
			continue;
		presence->watched[nr] = entry.context->function;
		bpf->guard->watched[nr++] = (struct fst_watched_entry){
			.inode = index->inode,
			.size = index->size,
			.site_offset = entry.site - code->address,
			.window_offset = entry.window - code->address,
			.plan = entry.plan,
		};
	}
	__atomic_store_n(&bpf->guard->nr_watched, nr, __ATOMIC_SEQ_CST);
}

int fst_presence__unwatch_exits(struct fst_presence *presence)
{
	struct fst_guard_state *shared = fst_session__bpf(presence->session)->guard;
	__u32 nr = __atomic_exchange_n(&shared->nr_watched, 0, __ATOMIC_SEQ_CST);
	int err = 0;

	for (__u32 i = 0; !err && i < nr; i++) {
		if (shared->watched[i].state != FST_ENTRY_PROBED)
			err = warn(presence, presence->watched[i], "a process as it exited",
				   shared->watched[i].state == FST_ENTRY_REWRITTEN ? rewritten :
										     dropped);
	}
	return err;
}

void fst_presence__exit(struct fst_presence *presence)
{
	fst_strings__exit(&presence->files);
	fst_strings__exit(&presence->warnings);
}
