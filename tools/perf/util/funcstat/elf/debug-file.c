// SPDX-License-Identifier: GPL-2.0
/* Finds the symbols and DWARF that were split off an object. */
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/elf/object.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_BUILD_ID 64
#define MAX_UNPACKED_SIZE (256 << 20)

void fst_debug_file__exit(struct fst_debug_file *file)
{
	if (!file->elf)
		return;
	elf_end(file->elf);
	if (file->image)
		free(file->image);
	else
		close(file->fd);
	*file = (struct fst_debug_file){};
}

/* Why the file does not describe the object, or NULL. */
static const char *find_mismatch(struct fst_object *object, Elf *elf)
{
	const uint8_t *id;
	size_t id_size = fst_object__build_id(object, &id), size;
	const void *other_id, *bytes;
	GElf_Word checksum;

	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return "it is not an ELF file";
	if (id_size) {
		if (dwelf_elf_gnu_build_id(elf, &other_id) == (ssize_t)id_size &&
		    !memcmp(id, other_id, id_size))
			return NULL;
		return "its build-id is another";
	}
	bytes = elf_rawfile(elf, &size);
	if (bytes && dwelf_elf_gnu_debuglink(object->elf, &checksum) &&
	    crc32_z(0, bytes, size) == checksum)
		return NULL;
	return "its checksum is another";
}

bool fst_object__adopt_debug_file(struct fst_object *object, int fd, const char *path)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	const char *mismatch = find_mismatch(object, elf);

	if (mismatch) {
		fst_strings__add(&object->index->refused_debug_files,
				 "The debug file %s was refused for %s: %s.", path, object->name,
				 mismatch);
	} else if (fst_elf__section_data(elf, ".symtab", NULL) ||
		   fst_elf__section_data(elf, ".debug_info", NULL)) {
		fst_verbose("%s: symbols from %s", object->path, path);
		object->index->debug_file = (struct fst_debug_file){ .elf = elf, .fd = fd };
		return true;
	}
	elf_end(elf);
	close(fd);
	return false;
}

/* Tries the path as the target sees it, then as we do. */
__attribute__((format(printf, 2, 3))) static bool try_path(struct fst_object *object,
							   const char *fmt, ...)
{
	int root_fd = object->index->root_fd, fd;
	char path[PATH_MAX];
	va_list args;

	va_start(args, fmt);
	vsnprintf(path, sizeof(path), fmt, args);
	va_end(args);
	fd = fst_open_regular(root_fd, path);
	if (fd >= 0 && fst_object__adopt_debug_file(object, fd, path))
		return true;
	fd = root_fd == FST_OUR_ROOT ? -1 : fst_open_regular(FST_OUR_ROOT, path);
	return fd >= 0 && fst_object__adopt_debug_file(object, fd, path);
}

static bool try_build_id(struct fst_object *object)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	char hex[2 * MAX_BUILD_ID + 1], folder[PATH_MAX];
	const uint8_t *id;
	size_t size = fst_object__build_id(object, &id);

	if (size < 2 || size > MAX_BUILD_ID)
		return false;
	for (size_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", id[i]);
	if (try_path(object, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2))
		return true;

	/* perf exports the folder of its cache, wherever that was configured. */
	if (!cache && !home)
		return false;
	snprintf(folder, sizeof(folder), "%s%s/.build-id/%.2s/%s", cache ?: home,
		 cache ? "" : "/.debug", hex, hex + 2);
	return try_path(object, "%s/debug", folder) || try_path(object, "%s/elf", folder) ||
	       try_path(object, "%s.debug", folder);
}

static bool try_debuglink(struct fst_object *object, const char *path)
{
	int length = basename(path) - path;
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(object->elf, &checksum);

	if (!link)
		return false;
	link = basename(link);
	return (strcmp(link, path + length) && try_path(object, "%.*s%s", length, path, link)) ||
	       try_path(object, "%.*s.debug/%s", length, path, link) ||
	       try_path(object, DEBUG_ROOT "%.*s%s", length, path, link);
}

Elf *fst_object__debug_file(struct fst_object *object)
{
	struct fst_object_index *index = object->index;
	char real_path[PATH_MAX];

	if (index->debug_file_sought)
		return index->debug_file.elf;
	index->debug_file_sought = true;
	if (!try_debuglink(object, object->path) &&
	    !(index->root_fd == FST_OUR_ROOT && realpath(object->path, real_path) &&
	      strcmp(real_path, object->path) && try_debuglink(object, real_path)))
		try_build_id(object);
	return index->debug_file.elf;
}

static void *unpack_xz(const Elf_Data *packed, size_t *size)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_UNPACKED_SIZE, 0);
	uint8_t *image = NULL;

	for (size_t room = 1 << 16; status == LZMA_OK && room <= MAX_UNPACKED_SIZE; room *= 2) {
		uint8_t *larger = realloc(image, room);

		if (!larger)
			break;
		image = larger;
		stream.next_out = image + stream.total_out;
		stream.avail_out = room - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	*size = stream.total_out;
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return image;
	free(image);
	return NULL;
}

Elf *fst_object__mini_debug_file(struct fst_object *object)
{
	struct fst_debug_file *file = &object->index->mini_debug_file;
	Elf_Data *packed = fst_elf__section_data(object->elf, ".gnu_debugdata", NULL);
	void *image;
	size_t size;

	if (file->elf || !packed)
		return file->elf;
	image = unpack_xz(packed, &size);
	file->elf = image ? elf_memory(image, size) : NULL;
	if (file->elf)
		file->image = image;
	else
		free(image);
	return file->elf;
}
