// SPDX-License-Identifier: GPL-2.0
/* Bounds-checked access to an ELF file's segments and sections. */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"

int fst_open_regular(int root_fd, const char *path)
{
	/* A container's absolute symbolic links must not lead into our own root. */
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int handle = root_fd == FST_OUR_ROOT ?
			     open(path, O_PATH | O_CLOEXEC) :
			     syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	struct stat status;
	char link[32];
	int fd;

	if (handle < 0)
		return -errno;
	if (fstat(handle, &status)) {
		fd = -errno;
	} else if (!S_ISREG(status.st_mode)) {
		fd = S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;
	} else {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
		fd = open(link, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
	}
	close(handle);
	return fd;
}

bool fst_file__is_on_overlay(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool fst_object__has_changed(const struct fst_object *object)
{
	struct stat now;

	return fstat(object->fd, &now) || (size_t)now.st_size != object->index->size ||
	       memcmp(&now.st_mtim, &object->index->modified, sizeof(now.st_mtim));
}

/* Each overlay gives the files of a layer a device of its own, but probes go to the layer. */
bool fst_object__is_twin(const struct fst_object *a, const struct fst_object *b)
{
	const struct fst_object_index *x = a->index, *y = b->index;

	return x->inode == y->inode && x->size == y->size &&
	       !memcmp(&x->modified, &y->modified, sizeof(x->modified)) &&
	       (x->device == y->device || fst_file__is_on_overlay(a->fd) ||
		fst_file__is_on_overlay(b->fd));
}

static const struct fst_segment *segment_at(const struct fst_object *object, uint64_t address)
{
	return fst_array__find(segment, object->index->segments, object->index->nr_segments,
			       address - segment->address < segment->size);
}

bool fst_object__is_code(struct fst_object *object, uint64_t address)
{
	const struct fst_segment *segment = segment_at(object, address);

	return segment && segment->executable;
}

const uint8_t *fst_object__bytes_from(struct fst_object *object, uint64_t address, uint64_t *size)
{
	const struct fst_segment *segment = segment_at(object, address);

	*size = segment ? segment->size - (address - segment->address) : 0;
	return segment ? object->index->image + segment->offset + (address - segment->address) :
			 NULL;
}

const uint8_t *fst_object__bytes(struct fst_object *object, uint64_t address, uint64_t size)
{
	uint64_t available;
	const uint8_t *bytes = fst_object__bytes_from(object, address, &available);

	return size <= available ? bytes : NULL;
}

bool fst_object__read(struct fst_object *object, uint64_t address, void *value, size_t size)
{
	const uint8_t *bytes = fst_object__bytes(object, address, size);

	if (bytes)
		memcpy(value, bytes, size);
	return bytes;
}

int fst_object__file_offset(struct fst_object *object, uint64_t address, uint64_t *offset)
{
	const struct fst_segment *segment = segment_at(object, address);

	if (!segment)
		return -ENOENT;
	*offset = address - segment->address + segment->offset;
	return 0;
}

int fst_object__address(struct fst_object *object, uint64_t offset, uint64_t *address)
{
	fst_array__for_each(segment, object->index->segments, object->index->nr_segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return 0;
		}
	}
	return -ENOENT;
}

size_t fst_object__build_id(struct fst_object *object, const uint8_t **id)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(object->elf, &bytes);

	*id = bytes;
	return size > 0 ? size : 0;
}

bool fst_object__is_in(struct fst_object *object, const char *section, uint64_t address)
{
	GElf_Shdr header;

	return fst_elf__section(object->elf, section, &header) &&
	       address - header.sh_addr < header.sh_size;
}

bool fst_object__is_plt(struct fst_object *object, uint64_t address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct fst_object_index *index = object->index;
	GElf_Shdr header;

	for (size_t i = 0; !index->plts_loaded && i < FST_ARRAY_SIZE(names); i++) {
		if (fst_elf__section(object->elf, names[i], &header))
			index->plts[i] = (struct fst_range){ header.sh_addr,
							     header.sh_addr + header.sh_size };
	}
	index->plts_loaded = true;
	return fst_array__find_in(plt, index->plts, fst_range__holds(plt, address));
}

Elf_Scn *fst_elf__section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	GElf_Shdr ignored;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	header = header ?: &ignored;
	while ((section = elf_nextscn(elf, section))) {
		const char *found = gelf_getshdr(section, header) ?
					    elf_strptr(elf, names, header->sh_name) :
					    NULL;

		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

Elf_Data *fst_elf__section_data(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = fst_elf__section(elf, name, header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf && data->d_size ? data : NULL;
}

/* Leaves out an unterminated last string, so that every offset inside is safe to read. */
struct fst_string_table fst_string_table__of(const void *bytes, size_t size)
{
	const char *last = bytes ? memrchr(bytes, '\0', size) : NULL;

	return (struct fst_string_table){ bytes, last ? last + 1 - (const char *)bytes : 0 };
}

const char *fst_string_table__at(const struct fst_string_table *table, uint64_t offset)
{
	return offset < table->size ? table->text + offset : NULL;
}
