// SPDX-License-Identifier: GPL-2.0
/* glibc's /etc/ld.so.cache. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/target/target.h"

#define OLD_MAGIC "ld.so-1.7.0"
#define OLD_HEADER_SIZE 16
#define OLD_ENTRY_SIZE 12
#define MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t nr_entries;
	uint32_t unused[6];
};

struct cache_entry {
	uint32_t flags;
	uint32_t name; /* both are offsets from the header */
	uint32_t path;
	uint32_t unused[3];
};

static void map_cache(struct fst_program *program)
{
	int fd = fst_open_regular(program->root_fd, "/etc/ld.so.cache");
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *bytes = size > OLD_HEADER_SIZE ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) :
					       MAP_FAILED;

	if (bytes != MAP_FAILED) {
		program->cache = bytes;
		program->cache_size = size;
	}
	if (fd >= 0)
		close(fd);
}

/* Before glibc 2.32, a table in an older format came first. */
static uint64_t header_offset(const uint8_t *cache)
{
	uint32_t nr_old;

	if (memcmp(cache, OLD_MAGIC, strlen(OLD_MAGIC)))
		return 0;
	memcpy(&nr_old, cache + OLD_HEADER_SIZE - sizeof(nr_old), sizeof(nr_old));
	return (OLD_HEADER_SIZE + (uint64_t)nr_old * OLD_ENTRY_SIZE + 7) & ~7ULL;
}

bool fst_ld_cache__entry(struct fst_program *program, size_t index, const char **name,
			 const char **path)
{
	const struct cache_header *header;
	const struct cache_entry *entry;
	struct fst_string_table strings;
	uint64_t offset;

	if (!program->cache)
		map_cache(program);
	if (!program->cache)
		return false;
	offset = header_offset(program->cache);
	if (offset + sizeof(*header) + (index + 1) * sizeof(*entry) > program->cache_size)
		return false;
	header = (const void *)(program->cache + offset);
	if (memcmp(header->magic, MAGIC, sizeof(header->magic)) || index >= header->nr_entries)
		return false;
	entry = (const struct cache_entry *)(header + 1) + index;
	strings = fst_string_table__of(header, program->cache_size - offset);
	*name = fst_string_table__at(&strings, entry->name);
	*path = fst_string_table__at(&strings, entry->path);
	return *name && *path;
}
