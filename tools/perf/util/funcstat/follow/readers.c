// SPDX-License-Identifier: GPL-2.0
/* A loader too maps a whole file for reading, but then maps its code over that. */
#include "funcstat/follow/readers.h"

#include "funcstat/base/array.h"

#define MOST_NAMED 4
#define MOST_SIGHTINGS 1024

/* A process that has mapped a function's entry. */
struct fst_sighting {
	pid_t pid;
	const struct fst_object *object;
	bool as_code;
	bool is_old;
};

static const struct fst_user_site *find_entry(const struct fst_plan *plan,
					      const struct fst_mapping *mapping)
{
	return fst_array__find(it, plan->sites, plan->nr_sites,
			       (it->site.roles & (FST_ROLE_ENTER | FST_ROLE_COUNT)) &&
				       it->object->index->inode == mapping->inode &&
				       it->file_offset - mapping->offset <
					       mapping->end - mapping->start);
}

static int take_record(const struct fst_map_record *record, void *data)
{
	struct fst_readers *readers = data;
	const struct fst_user_site *site = find_entry(readers->plan, &record->mapping);
	struct fst_sighting *known, sighting = { record->pid, .as_code = !record->is_data };

	if (!site || (record->is_data && !readers->has_probes))
		return 0;
	sighting.object = site->object;
	known = fst_array__find(it, readers->items, readers->nr,
				it->pid == record->pid && it->object == site->object);
	if (known)
		known->as_code |= sighting.as_code;
	if (known || readers->nr >= MOST_SIGHTINGS)
		return 0;
	return fst_array__add(readers->items, readers->nr, sighting);
}

int fst_readers__read(struct fst_readers *readers, struct fst_map_watch *watch, bool has_probes)
{
	size_t nr_kept = 0;
	int err;

	readers->has_probes = has_probes;
	err = fst_map_watch__read(watch, take_record, readers);
	/* A loader's first record may be in another CPU's ring, and come with the next reading. */
	fst_array__for_each(sighting, readers->items, readers->nr) {
		if (sighting->is_old)
			continue;
		sighting->is_old = sighting->as_code;
		readers->items[nr_kept++] = *sighting;
	}
	readers->nr = nr_kept;
	return err;
}

int fst_readers__warn(const struct fst_readers *readers, struct fst_strings *warnings)
{
	fst_auto_strings paths = {};
	fst_auto_text *named = NULL;

	fst_array__for_each(sighting, readers->items, readers->nr) {
		if (!sighting->as_code && fst_strings__add(&paths, "%s", sighting->object->path))
			return -ENOMEM;
	}
	if (!paths.nr)
		return 0;
	named = fst_strings__abridge(&paths, MOST_NAMED);
	if (!named)
		return -ENOMEM;
	return fst_strings__add(
		warnings,
		"a target read a probed file through a private mapping, which has the breakpoints: %s; a copy that it made, as git add and llvm-strip do, is damaged, so make it again without perf",
		named);
}

void fst_readers__exit(struct fst_readers *readers)
{
	free(readers->items);
}
