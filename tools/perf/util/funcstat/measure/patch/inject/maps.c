// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/maps.h"

#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"

/* Below this, only a privileged process may map anything, and null pointers must fault. */
#define LOWEST_ADDRESS (1 << 20)

static int add_mapping(const struct fst_mapping *mapping, void *data)
{
	struct fst_maps *maps = data;
	struct fst_mapping *copy = fst_array__push(maps->items, maps->nr);

	if (!copy)
		return -ENOMEM;
	*copy = *mapping;
	copy->path = strdup(mapping->path);
	return copy->path ? 0 : -ENOMEM;
}

int fst_maps__read(struct fst_maps *maps, pid_t tid)
{
	fst_maps__exit(maps);
	return fst_process__visit_mappings(tid, add_mapping, maps);
}

int fst_maps__add(struct fst_maps *maps, uint64_t start, uint64_t size)
{
	int err = add_mapping(&(struct fst_mapping){ start, start + size, .path = "" }, maps);

	for (size_t i = maps->nr - 1; !err && i && maps->items[i - 1].start > start; i--) {
		struct fst_mapping above = maps->items[i - 1];

		maps->items[i - 1] = maps->items[i];
		maps->items[i] = above;
	}
	return err;
}

void fst_maps__exit(struct fst_maps *maps)
{
	for (size_t i = 0; i < maps->nr; i++)
		free((char *)maps->items[i].path);
	free(maps->items);
	*maps = (struct fst_maps){};
}

static int compare_with_mapping(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct fst_mapping *mapping = item;

	return (address >= mapping->end) - (address < mapping->start);
}

const struct fst_mapping *fst_maps__find(const struct fst_maps *maps, uint64_t address)
{
	return fst_array__search(&address, maps->items, maps->nr, compare_with_mapping);
}

uint64_t fst_maps__room_below(const struct fst_maps *maps, uint64_t address, uint64_t size)
{
	for (size_t i = maps->nr; i--;) {
		uint64_t low = i ? maps->items[i - 1].end : 0, high = maps->items[i].start;

		low = low > LOWEST_ADDRESS ? low : LOWEST_ADDRESS;
		if (high <= address && high >= low + size)
			return high - size;
	}
	return 0;
}

uint64_t fst_maps__room_above(const struct fst_maps *maps, uint64_t address, uint64_t size)
{
	for (size_t i = 1; i < maps->nr; i++) {
		uint64_t low = maps->items[i - 1].end;

		if (low > address && maps->items[i].start >= low + size)
			return low;
	}
	return 0;
}

bool fst_mapping__is_code_of(const struct fst_mapping *mapping, pid_t tid,
			     const struct fst_object *object)
{
	struct stat status;
	bool is_same;
	int fd;

	if (!fst_mapping__is_code(mapping) || mapping->is_shared ||
	    mapping->inode != object->index->inode)
		return false;
	/* The device in /proc/PID/maps is not stat's on btrfs or overlayfs. */
	fd = fst_mapping__open(mapping, tid);
	if (fd < 0)
		return true;
	is_same = !fstat(fd, &status) && status.st_dev == object->index->device;
	close(fd);
	return is_same;
}
