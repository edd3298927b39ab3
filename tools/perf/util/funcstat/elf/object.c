// SPDX-License-Identifier: GPL-2.0
/* Opening an ELF file, and reading its segments and sections. */
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/elf/object.h"

const char *fst_path__base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static int open_handle(int root_fd, const char *path)
{
	/* A container's absolute symbolic links must not lead into our own root. */
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (root_fd == FST_OUR_ROOT)
		return open(path, O_PATH | O_CLOEXEC);
	return syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int fst_open_regular(int root_fd, const char *path)
{
	int handle = open_handle(root_fd, path);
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

const char *fst_object__strerror(int err)
{
	switch (err) {
	case -ENOEXEC:
		return "it is not an ELF executable or shared library";
	case -EBADMSG:
		return "the ELF file is truncated or corrupt";
	case -EOPNOTSUPP:
		return "it is 32-bit code, and only 64-bit code can be measured";
	case -EMEDIUMTYPE:
		return "it is built for another architecture";
	case -ESTALE:
		return "it was deleted or replaced, and opening the old file needs root";
	default:
		return strerror(-err);
	}
}

static bool is_in_file(const struct fst_object_index *index, uint64_t offset, uint64_t size)
{
	return offset <= index->size && size <= index->size - offset;
}

/* Before libelf sees the file, which takes a table that is cut off for an empty one. */
static int check_header(struct fst_object *object)
{
	const struct fst_object_index *index = object->index;
	Elf64_Ehdr header = {};
	ssize_t size = pread(object->fd, &header, sizeof(header), 0);

	if (size < 0)
		return -errno;
	if (memcmp(header.e_ident, ELFMAG, SELFMAG))
		return -ENOEXEC;
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return -EOPNOTSUPP;
	if (size != sizeof(header) || header.e_ident[EI_CLASS] != ELFCLASS64)
		return -EBADMSG;
	if (header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
		return -EMEDIUMTYPE;
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return -ENOEXEC;
	if (!is_in_file(index, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
	    !is_in_file(index, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
		return -EBADMSG;
	object->arch = header.e_machine == EM_X86_64 ? FST_ARCH_X86_64 : FST_ARCH_ARM64;
	return 0;
}

static int add_segment(struct fst_object_index *index, const GElf_Phdr *header)
{
	struct fst_segment *segment;

	if (!header->p_filesz)
		return 0;
	if (!is_in_file(index, header->p_offset, header->p_filesz) ||
	    header->p_vaddr + header->p_filesz < header->p_vaddr)
		return -EBADMSG;
	segment = fst_array__push(index->segments, index->nr_segments);
	if (!segment)
		return -ENOMEM;
	*segment = (struct fst_segment){
		.address = header->p_vaddr,
		.offset = header->p_offset,
		.size = header->p_filesz,
		.executable = header->p_flags & PF_X,
	};
	return 0;
}

static int read_program_headers(struct fst_object *object)
{
	struct fst_object_index *index = object->index;
	GElf_Phdr header, dynamic = {};
	size_t nr;
	int err = 0;

	if (elf_getphdrnum(object->elf, &nr))
		return -EBADMSG;
	for (size_t i = 0; !err && i < nr; i++) {
		if (!gelf_getphdr(object->elf, i, &header))
			return -EBADMSG;
		if (header.p_type == PT_LOAD) {
			err = add_segment(index, &header);
		} else if (header.p_type == PT_DYNAMIC) {
			dynamic = header;
		} else if (header.p_type == PT_GNU_EH_FRAME) {
			index->eh_frame_header = header.p_vaddr;
		} else if (header.p_type == PT_INTERP &&
			   is_in_file(index, header.p_offset, header.p_filesz)) {
			struct fst_string_table path = fst_string_table__of(
				index->image + header.p_offset, header.p_filesz);

			index->dynamic.interpreter = fst_string_table__at(&path, 0);
		}
	}
	if (!err && !index->nr_segments)
		return -EBADMSG;
	return err ?: fst_dynamic__read(object, &dynamic);
}

static int read_object(struct fst_object *object)
{
	struct fst_object_index *index = object->index;
	struct stat status;
	GElf_Shdr header;
	int err;

	if (fstat(object->fd, &status))
		return -errno;
	index->device = status.st_dev;
	index->inode = status.st_ino;
	index->size = status.st_size;
	err = check_header(object);
	if (err)
		return err;

	elf_version(EV_CURRENT);
	/* Mapped writable: the kernel puts other tracers' breakpoints in any read-only mapping. */
	object->elf = elf_begin(object->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (!object->elf || elf_kind(object->elf) != ELF_K_ELF)
		return -EBADMSG;
	index->image = (const uint8_t *)elf_rawfile(object->elf, &index->size);
	if (!index->image)
		return -EBADMSG;
	index->is_go = fst_elf__section(object->elf, ".go.buildinfo", &header) ||
		       fst_elf__section(object->elf, ".gopclntab", &header) ||
		       fst_elf__section(object->elf, ".note.go.buildid", &header);
	return read_program_headers(object);
}

int fst_object__from_fd(int fd, const char *path, int root_fd, struct fst_object **result)
{
	struct fst_object *object = calloc(1, sizeof(*object));
	int err = -ENOMEM;

	if (!object) {
		close(fd);
		return -ENOMEM;
	}
	object->fd = fd;
	object->path = strdup(path);
	object->name = strdup(fst_path__base(path));
	object->index = calloc(1, sizeof(*object->index));
	if (object->path && object->name && object->index) {
		object->index->root_fd = root_fd;
		err = read_object(object);
	}
	if (err) {
		fst_object__close(object);
		return err;
	}
	*result = object;
	return 0;
}

int fst_object__open(const char *path, struct fst_object **object)
{
	int fd = fst_open_regular(FST_OUR_ROOT, path);

	return fd < 0 ? fd : fst_object__from_fd(fd, path, FST_OUR_ROOT, object);
}

static void delete_index(struct fst_object_index *index)
{
	if (!index)
		return;
	fst_dwarf__delete(index->dwarf);
	dwarf_cfi_end(index->cfi);
	fst_debug_file__exit(&index->debug_file);
	fst_debug_file__exit(&index->mini_debug_file);
	fst_symbols__exit(&index->exports);
	fst_symbols__exit(&index->symbols);
	fst_strings__exit(&index->refused_debug_files);
	for (size_t i = 0; i < index->nr_copied_names; i++)
		free(index->copied_names[i]);
	free(index->copied_names);
	free(index->dynamic.needed);
	free(index->segments);
	free(index->frames);
	free(index->ifuncs);
	free(index);
}

void fst_object__close(struct fst_object *object)
{
	if (!object)
		return;
	delete_index(object->index);
	elf_end(object->elf);
	close(object->fd);
	free(object->path);
	free(object->name);
	free(object);
}

static const struct fst_segment *segment_at(const struct fst_object *object, uint64_t address)
{
	for (size_t i = 0; i < object->index->nr_segments; i++) {
		const struct fst_segment *segment = &object->index->segments[i];

		if (address - segment->address < segment->size)
			return segment;
	}
	return NULL;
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
	for (size_t i = 0; i < object->index->nr_segments; i++) {
		const struct fst_segment *segment = &object->index->segments[i];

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

bool fst_object__is_go(struct fst_object *object)
{
	return object->index->is_go;
}

bool fst_object__is_plt(struct fst_object *object, uint64_t address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; i < FST_ARRAY_SIZE(names); i++) {
		if (fst_elf__section(object->elf, names[i], &header) &&
		    address - header.sh_addr < header.sh_size)
			return true;
	}
	return false;
}

Elf_Scn *fst_elf__section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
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
