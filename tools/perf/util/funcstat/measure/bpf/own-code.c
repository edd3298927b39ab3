// SPDX-License-Identifier: GPL-2.0
/*
 * Before Linux 6.10 a held thread has its CPU's mutex for uprobe hits. A guard that hit a probe, say
 * in free(), would wait for the thread that waits for it. The kernel puts no breakpoint in a shared
 * mapping, so the probed files that perf runs too are mapped again that way.
 */
#include "funcstat/measure/bpf/own-code.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/elf/object.h"

/* Returns a descriptor that the plan owns, or -1. */
static int find_probed(const struct fst_plan *plan, const char *path)
{
	const struct fst_object *last = NULL;
	struct stat ours, theirs;

	if (stat(*path ? path : "/proc/self/exe", &ours))
		return -1;
	for (size_t i = 0; i < plan->nr_sites; last = plan->sites[i++].object) {
		const struct fst_object *object = plan->sites[i].object;

		if (object != last && !fstat(object->fd, &theirs) && theirs.st_dev == ours.st_dev &&
		    theirs.st_ino == ours.st_ino)
			return object->fd;
	}
	return -1;
}

static void share(char *code, size_t size, int fd, off_t offset)
{
	struct stat file;
	void *shared;

	if (fstat(fd, &file) || offset + (off_t)size > file.st_size)
		return;
	shared = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_SHARED, fd, offset);
	if (shared == MAP_FAILED)
		return;
	/* They differ after an upgrade, or if another tool has probes in perf. */
	if (memcmp(shared, code, size) ||
	    mremap(shared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) == MAP_FAILED)
		munmap(shared, size);
}

static int unprobe_file(struct dl_phdr_info *file, size_t size __attribute__((unused)), void *plan)
{
	int fd = find_probed(plan, file->dlpi_name);

	for (size_t i = 0; fd >= 0 && i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
		size_t before = segment->p_offset % getpagesize();

		if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X))
			share((char *)(file->dlpi_addr + segment->p_vaddr - before),
			      before + segment->p_filesz, fd, (off_t)(segment->p_offset - before));
	}
	return 0;
}

void fst_own_code__unprobe(const struct fst_plan *plan)
{
	dl_iterate_phdr(unprobe_file, (void *)plan);
}
