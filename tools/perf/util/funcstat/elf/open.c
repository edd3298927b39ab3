// SPDX-License-Identifier: GPL-2.0
/* Opens an ELF file and checks its headers; closes it with all that was read from it. */
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/dwarf-index.h"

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
	struct fst_segment segment = { header->p_vaddr, header->p_offset, header->p_filesz,
				       header->p_flags & PF_X };

	if (!segment.size)
		return 0;
	if (!is_in_file(index, segment.offset, segment.size) ||
	    segment.address + segment.size < segment.address)
		return -EBADMSG;
	return fst_array__add(index->segments, index->nr_segments, segment);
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
	int err;

	if (fstat(object->fd, &status))
		return -errno;
	index->device = status.st_dev;
	index->inode = status.st_ino;
	index->modified = status.st_mtim;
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
	index->is_go = fst_elf__section(object->elf, ".go.buildinfo", NULL) ||
		       fst_elf__section(object->elf, ".gopclntab", NULL) ||
		       fst_elf__section(object->elf, ".note.go.buildid", NULL);
	return read_program_headers(object);
}

int fst_object__from_fd(int fd, const char *path, int root_fd, struct fst_object **result)
{
	struct fst_object *object = calloc(1, sizeof(*object) + sizeof(*object->index));
	int err = -ENOMEM;

	if (!object) {
		close(fd);
		return -ENOMEM;
	}
	object->fd = fd;
	object->path = strdup(path);
	object->name = strdup(basename(path));
	object->index = (void *)(object + 1);
	object->index->root_fd = root_fd;
	if (object->path && object->name)
		err = read_object(object);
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

void fst_object__close(struct fst_object *object)
{
	struct fst_object_index *index = object ? object->index : NULL;

	if (!index)
		return;
	fst_dwarf__delete(index->dwarf);
	dwarf_cfi_end(index->cfi);
	fst_debug_file__exit(&index->debug_file);
	fst_debug_file__exit(&index->mini_debug_file);
	fst_symbols__exit(&index->exports);
	fst_symbols__exit(&index->symbols);
	fst_strings__exit(&index->refused_debug_files);
	fst_strings__exit(&index->copied_names);
	free(index->dynamic.needed);
	free(index->segments);
	free(index->frames);
	free(index->ifuncs);
	elf_end(object->elf);
	close(object->fd);
	free(object->path);
	free(object->name);
	free(object);
}
