// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "callees/tree.h"
#include "funcstat/measure/patch/keys.h"
#include "funcstat/measure/patch/native.h"

#define MIB (1UL << 20)
/* Only the pages that are used take memory. The least holds a million open calls. */
#define LEAST_ARENA (32 * MIB)
#define LEAST_KEYED_ARENA (128 * MIB)
#define MOST_ARENA (512 * MIB)
#define ARENA_PER_CONTEXT (MIB / 4)

asm(".pushsection .rodata\n"
    "1: .incbin \"hooks.bin\"\n"
    "2: .incbin \"counting-hooks.bin\"\n"
    "3: .incbin \"keyed-hooks.bin\"\n"
    "4: .incbin \"keyed-counting-hooks.bin\"\n"
    "5: .incbin \"tree-hooks.bin\"\n"
    "6: .incbin \"tree-counting-hooks.bin\"\n"
    "7: .balign 4\n"
    "fst_hook_builds: .long 1b - fst_hook_builds, 2b - fst_hook_builds, 3b - fst_hook_builds\n"
    ".long 4b - fst_hook_builds, 5b - fst_hook_builds, 6b - fst_hook_builds, 7b - fst_hook_builds\n"
    ".popsection");
/* Where each build begins, from here. Hidden, or arm64 would look for the label in the GOT. */
extern __attribute__((visibility("hidden"))) const int32_t fst_hook_builds[];

/* No process can cut it short, and so make another fault. */
static int make_file(const char *name, size_t size, int *fd)
{
	*fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	return *fd < 0 || ftruncate(*fd, (off_t)size) ||
			       fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) ?
		       -errno :
		       0;
}

/* Once it is sealed, only our own mapping can change it. */
static int make_runtime(struct fst_hook_memory *memory, struct fst_hook_config config)
{
	struct fst_payload *payload = &memory->payload;
	const struct fst_patch_plan *plan = payload->plan;
	struct fst_hook_site stub = { config.nr_contexts - FST_EXTRA_CONTEXTS,
				      .frame_offset = FST_RETURN_ADDRESS_SIZE };
	int err = make_file(FST_RUNTIME_NAME, payload->runtime_size, &payload->runtime_fd);
	const int32_t *build =
		&fst_hook_builds[!!config.counters.nr + 2 * !!plan->keys + 4 * !!plan->tree];
	struct fst_runtime *runtime;
	struct stat status;

	if (err)
		return err;
	runtime = mmap(NULL, payload->runtime_size, PROT_READ | PROT_WRITE, MAP_SHARED,
		       payload->runtime_fd, 0);
	if (runtime == MAP_FAILED)
		return -errno;
	memory->control = &runtime->control;
	memcpy(runtime->code, (const char *)fst_hook_builds + build[0], build[1] - build[0]);
	runtime->config = config;
	memcpy(runtime->sites, plan->sites, plan->nr_sites * sizeof(stub));
	if (plan->tree)
		memcpy((char *)runtime + config.tree_offset, plan->tree, sizeof(*plan->tree));
	if (plan->keys) {
		fst_hook_keys__write_programs((void *)runtime + config.key_programs_offset, plan);
		stub.keys = config.nr_key_programs - 1;
	}
	for (int i = 0; i < FST_EXTRA_CONTEXTS; i++, stub.context++)
		runtime->sites[plan->nr_sites + i] = stub;
	if (fcntl(payload->runtime_fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) ||
	    fstat(payload->runtime_fd, &status))
		return -errno;
	payload->runtime_inode = status.st_ino;
	return 0;
}

int fst_hook_memory__init(struct fst_hook_memory *memory, const struct fst_patch_plan *plan,
			  struct fst_hook_config config)
{
	struct fst_payload *payload = &memory->payload;
	size_t arena = plan->keys ? LEAST_KEYED_ARENA : LEAST_ARENA;

	config.nr_key_programs = fst_hook_keys__nr_programs(plan);
	config.key_programs_offset = sizeof(struct fst_runtime) +
				     (plan->nr_sites + FST_EXTRA_CONTEXTS) * sizeof(*plan->sites);
	config.tree_offset = config.key_programs_offset +
			     config.nr_key_programs * sizeof(struct fst_key_program);
	while (arena < MOST_ARENA &&
	       arena < LEAST_ARENA / 2 + config.nr_contexts * ARENA_PER_CONTEXT)
		arena *= 2;
	*payload = (struct fst_payload){
		.plan = plan,
		.arena_fd = -1,
		.runtime_fd = -1,
		.runtime_size = fst_page__round_up(config.tree_offset +
						   (plan->tree ? sizeof(*plan->tree) : 0)),
		.arena_size = arena + FST_ARENA_SLACK,
		.counts_size = (size_t)FST_HOOK_MAX_SLOTS * config.counters.thread_size,
		.nr_events = (size_t)config.counters.nr_cpus * config.counters.nr,
	};
	config.arena_offset = payload->runtime_size;
	config.arena_mask = arena - sizeof(struct fst_hook_frame);
	config.counters.threads_offset = payload->runtime_size + payload->arena_size;
	if (payload->nr_events)
		config.counters.permit_offset =
			config.counters.threads_offset + payload->counts_size;
	fst_native__configure(&config);
	return make_file("perf-funcstat-results", payload->arena_size, &payload->arena_fd) ?:
		       make_runtime(memory, config);
}

/* rdpmc is only the cheaper way, so a page that cannot be mapped is no error. */
static int map_counts(struct fst_payload *payload, char *counts)
{
	char *page = counts + payload->counts_size;

	if (bpf_map_freeze(payload->counts_fd) ||
	    mmap(counts, payload->counts_size, PROT_READ, MAP_SHARED | MAP_FIXED,
		 payload->counts_fd, 0) == MAP_FAILED)
		return -errno;
	for (size_t i = 0; payload->event_fds && i < payload->nr_events; i++) {
		page += FST_EVENT_PAGE_SIZE;
		if (payload->event_fds[i] >= 0 &&
		    mmap(page, FST_EVENT_PAGE_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED,
			 payload->event_fds[i], 0) == MAP_FAILED)
			payload->event_fds = NULL;
	}
	return 0;
}

int fst_hook_memory__map(struct fst_hook_memory *memory, int published_fd)
{
	struct fst_payload *payload = &memory->payload;
	char *base = mmap(NULL, fst_payload__size(payload), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *runtime = base + FST_RUNTIME_OFFSET, *arena = runtime + payload->runtime_size;

	if (base == MAP_FAILED)
		return -errno;
	memory->published = (void *)(base + sizeof(struct fst_hints));
	memory->runtime = (void *)runtime;
	memory->arena = (void *)arena;
	payload->published_fd = published_fd;
	/* A target holds the descriptor for a moment. */
	if (bpf_map_freeze(published_fd) ||
	    mmap((void *)memory->published, sizeof(struct fst_published), PROT_READ,
		 MAP_SHARED | MAP_FIXED, published_fd, 0) == MAP_FAILED ||
	    mmap(runtime, payload->runtime_size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
		 payload->runtime_fd, 0) == MAP_FAILED ||
	    mmap(arena, payload->arena_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 payload->arena_fd, 0) == MAP_FAILED ||
	    /* Or perf's children would pass for patched processes. */
	    madvise(runtime, payload->runtime_size + payload->arena_size, MADV_DONTFORK))
		return -errno;
	return payload->counts_size ? map_counts(payload, arena + payload->arena_size) : 0;
}

void fst_hook_memory__permit_rdpmc(const struct fst_hook_memory *memory, bool is_granted)
{
	__u32 offset = memory->runtime->config.counters.permit_offset;

	if (offset)
		((volatile struct fst_rdpmc_permit *)((char *)memory->runtime + offset))
			->is_granted = is_granted;
}

void fst_hook_memory__unmap(struct fst_hook_memory *memory)
{
	if (memory->published)
		munmap((char *)memory->runtime - FST_RUNTIME_OFFSET,
		       fst_payload__size(&memory->payload));
	memory->published = NULL;
}

void fst_hook_memory__exit(struct fst_hook_memory *memory)
{
	const struct fst_payload *payload = &memory->payload;
	const int fds[] = { payload->runtime_fd, payload->arena_fd };

	fst_hook_memory__unmap(memory);
	if (memory->control)
		munmap((char *)memory->control - offsetof(struct fst_runtime, control),
		       payload->runtime_size);
	for (size_t i = 0; payload->plan && i < sizeof(fds) / sizeof(*fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}
