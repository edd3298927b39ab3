// SPDX-License-Identifier: GPL-2.0
/* SDT markers, from the notes that <sys/sdt.h> leaves in a file. */
#include <fnmatch.h>

#include "funcstat/base/log.h"
#include "funcstat/resolve/lookup.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct marker_addresses {
	uint64_t code;
	uint64_t base; /* where .stapsdt.base was when the note was written */
	uint64_t semaphore;
};

/* Returns 0 for a marker in code that the linker dropped. */
static int locate(struct fst_point *point, const struct marker_addresses *addresses)
{
	struct fst_object *object = point->object;
	uint64_t shift = 0;
	GElf_Shdr base;

	/* Tools that move a linked file leave its notes as they were. */
	if (addresses->base && fst_elf__section(object->elf, ".stapsdt.base", &base))
		shift = base.sh_addr - addresses->base;
	point->address = addresses->code + shift;
	if (!fst_object__is_code(object, point->address))
		return 0;
	if (addresses->semaphore &&
	    fst_object__file_offset(object, addresses->semaphore + shift, &point->semaphore_offset))
		return fst_error(-EBADMSG,
				 "the semaphore of a marker in %s is not in the file's data",
				 object->name);
	return 1;
}

static int visit_markers(struct fst_object *object, fst_marker_visitor visit, void *data)
{
	Elf_Data *notes = fst_elf__section_data(object->elf, ".note.stapsdt", NULL);
	size_t offset = 0, owner_at, body_at;
	GElf_Nhdr note;
	int err = 0;

	while (notes && !err &&
	       (offset = gelf_getnote(notes, offset, &note, &owner_at, &body_at))) {
		const char *bytes = notes->d_buf, *provider, *name;
		struct fst_point point = { .object = object };
		struct marker_addresses addresses;
		struct fst_string_table strings;
		fst_auto_text *full = NULL;

		if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof(NOTE_OWNER) ||
		    memcmp(bytes + owner_at, NOTE_OWNER, sizeof(NOTE_OWNER)) ||
		    note.n_descsz < sizeof(addresses))
			continue;
		memcpy(&addresses, bytes + body_at, sizeof(addresses));
		strings = fst_string_table__of(bytes + body_at + sizeof(addresses),
					       note.n_descsz - sizeof(addresses));
		provider = fst_string_table__at(&strings, 0);
		name = provider ? fst_string_table__at(&strings, strlen(provider) + 1) : NULL;
		if (!name)
			continue;
		if (fst_text__set(&full, "sdt_%s:%s", provider, name))
			return -ENOMEM;
		point.arguments =
			fst_string_table__at(&strings, strlen(provider) + strlen(name) + 2) ?: "";
		err = locate(&point, &addresses);
		if (err > 0)
			err = visit(full, &point, data);
	}
	return err;
}

struct marker_search {
	const char *name;
	struct fst_endpoint *endpoint;
	struct fst_strings *near;
};

static int take_marker(const char *name, const struct fst_point *point, void *data)
{
	const struct marker_search *search = data;

	return strcmp(name, search->name) ? fst_strings__add(search->near, "%s", name) :
					    fst_endpoint__add_point(search->endpoint, point);
}

int fst_sdt__find(struct fst_object *object, const char *marker, struct fst_endpoint *endpoint,
		  struct fst_strings *near)
{
	return visit_markers(object, take_marker,
			     &(struct marker_search){ marker, endpoint, near });
}

struct marker_listing {
	const char *glob;
	fst_marker_visitor visit;
	void *data;
	int nr;
};

static int list_marker(const char *name, const struct fst_point *point, void *data)
{
	struct marker_listing *listing = data;

	if (fnmatch(listing->glob, name, 0))
		return 0;
	listing->nr++;
	return listing->visit(name, point, listing->data);
}

int fst_resolver__visit_markers(struct fst_resolver *resolver, const char *text,
				fst_marker_visitor visit, void *data)
{
	const char *colon = fst_text__starts(text, "sdt_") ? NULL : strstr(text, ":sdt_");
	struct marker_listing listing = { colon ? colon + 1 : text, visit, .data = data };
	fst_auto_objects objects = {};
	char *where;
	int err;

	if (!fst_text__starts(listing.glob, "sdt_"))
		return 0;
	where = colon ? strndup(text, colon - text) : NULL;
	err = fst_lookup__objects(resolver, where, &objects);
	free(where);
	for (size_t i = 0; !err && i < objects.nr; i++)
		err = visit_markers(objects.items[i], list_marker, &listing);
	fst_refusal__log(&resolver->refusal);
	return err ?: listing.nr;
}
