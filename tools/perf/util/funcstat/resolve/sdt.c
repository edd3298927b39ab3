// SPDX-License-Identifier: GPL-2.0
/* SDT markers, from the notes that <sys/sdt.h> leaves in a file. */
#include "funcstat/base/log.h"
#include "funcstat/resolve/lookup.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct marker_addresses {
	uint64_t code;
	uint64_t base; /* where .stapsdt.base was when the note was written */
	uint64_t semaphore;
};

static int add_marker(struct fst_object *object, const struct marker_addresses *addresses,
		      struct fst_endpoint *endpoint)
{
	struct fst_point point = { .object = object };
	uint64_t shift = 0;
	GElf_Shdr base;

	/* Tools that move a linked file leave its notes as they were. */
	if (addresses->base && fst_elf__section(object->elf, ".stapsdt.base", &base))
		shift = base.sh_addr - addresses->base;
	point.address = addresses->code + shift;
	if (!fst_object__is_code(object, point.address))
		return 0;
	if (addresses->semaphore &&
	    fst_object__file_offset(object, addresses->semaphore + shift, &point.semaphore_offset))
		return fst_error(-EBADMSG,
				 "the semaphore of a marker in %s is not in the file's data",
				 object->name);
	return fst_endpoint__add_point(endpoint, &point);
}

int fst_sdt__find(struct fst_object *object, const char *marker, struct fst_endpoint *endpoint,
		  struct fst_strings *near)
{
	Elf_Data *notes = fst_elf__section_data(object->elf, ".note.stapsdt", NULL);
	size_t offset = 0, owner_at, body_at;
	GElf_Nhdr note;
	int err = 0;

	while (notes && !err &&
	       (offset = gelf_getnote(notes, offset, &note, &owner_at, &body_at))) {
		const char *bytes = notes->d_buf, *provider, *name;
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
		err = strcmp(full, marker) ? fst_strings__add(near, "%s", full) :
					     add_marker(object, &addresses, endpoint);
	}
	return err;
}
