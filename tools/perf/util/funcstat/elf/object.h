/* SPDX-License-Identifier: GPL-2.0 */
/* An ELF file and what is read from it. Nothing in a file is trusted to be well formed. */
#ifndef FST_ELF_OBJECT_H
#define FST_ELF_OBJECT_H

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "funcstat/base/text.h"

enum fst_arch {
	FST_ARCH_X86_64,
	FST_ARCH_ARM64,
};

/* Addresses of user code are the file's own virtual addresses, as nm prints them. */
struct fst_range {
	uint64_t start;
	uint64_t end;
};

static inline bool fst_range__holds(const struct fst_range *range, uint64_t address)
{
	return address >= range->start && address < range->end;
}

/* An open ELF file. */
struct fst_object {
	char *path; /* as the target sees it */
	char *name; /* as the report shows it: libc.so.6 */
	int fd; /* the very inode that the target maps; probes are placed through it */
	Elf *elf;
	enum fst_arch arch;
	struct fst_object_index *index;
};

#ifdef __aarch64__
#define FST_ARCH_NATIVE FST_ARCH_ARM64
#else
#define FST_ARCH_NATIVE FST_ARCH_X86_64
#endif

/* In place of a descriptor for a target's root directory: the target shares ours. */
#define FST_OUR_ROOT (-1)

struct fst_segment {
	uint64_t address;
	uint64_t offset;
	uint64_t size; /* in the file */
	bool executable;
};

struct fst_string_table {
	const char *text;
	size_t size;
};

struct fst_symbol {
	const char *name;
	const char *version; /* or NULL */
	const char *source; /* a static's source file, or NULL */
	uint64_t address;
	uint64_t size;
	uint32_t unit; /* tells source files of one name apart; 0 without a source */
	bool global : 1;
	bool exported : 1;
	bool old_version : 1;
	bool ifunc : 1;
	bool untyped : 1; /* an assembly label */
	bool go_wrapper : 1; /* known only in a stripped program */
	bool data : 1; /* among the code; it only bounds its neighbours */
};

struct fst_symbols {
	struct fst_symbol *items;
	size_t nr;
	uint32_t *slots; /* a hash table by name, of indexes plus one */
	size_t nr_slots;
	bool loaded;
};

/* What the loader reads. */
struct fst_dynamic {
	const struct fst_dynamic_entry *entries;
	size_t nr_entries;
	struct fst_string_table strings;
	uint64_t symbols; /* the addresses of four tables, or 0 */
	uint64_t symbol_versions;
	uint64_t defined_versions;
	uint64_t needed_versions;
	const char *interpreter; /* each of these four may be NULL */
	const char *soname;
	const char *rpath;
	const char *runpath;
	const char **needed;
	size_t nr_needed;
};

struct fst_frame {
	struct fst_range range;
	uint64_t previous; /* the start of the one before it in .eh_frame, or 0 */
	uint64_t lsda; /* the address of its exception table, or 0 */
};

/* A file that holds another's symbols or DWARF. */
struct fst_debug_file {
	Elf *elf;
	int fd;
	void *image; /* of an unpacked .gnu_debugdata, in place of fd */
};

struct fst_ifunc_choice {
	uint64_t resolver;
	uint64_t implementation; /* 0 until known */
	bool elsewhere; /* it picks code outside the file */
	bool at_start; /* the resolver runs as the file is relocated */
};

struct fst_object_index {
	const uint8_t *image;
	size_t size;
	dev_t device;
	ino_t inode;
	struct timespec modified;
	int root_fd; /* borrowed */
	struct fst_segment *segments;
	size_t nr_segments;
	uint64_t eh_frame_header;
	struct fst_dynamic dynamic;
	bool is_go;

	/* The rest is read when it is first needed. */
	struct fst_symbols exports;
	struct fst_symbols symbols; /* all of them, by address */
	struct fst_strings copied_names;
	struct fst_frame *frames; /* by address */
	size_t nr_frames;
	struct fst_range plts[4]; /* each kind of section; empty if there is none */
	struct Dwarf_CFI_s *cfi;
	struct fst_debug_file debug_file;
	struct fst_debug_file mini_debug_file;
	struct fst_strings refused_debug_files; /* a sentence each */
	struct fst_dwarf *dwarf;
	struct fst_ifunc_choice *ifuncs;
	size_t nr_ifuncs;
	const char *sandbox_failure;
	bool has_all_symbols; /* not stripped, or the symbols were found elsewhere */
	bool frames_loaded;
	bool plts_loaded;
	bool cfi_loaded;
	bool debug_file_sought;
	bool debuginfod_asked;
	bool ifuncs_loaded;
	bool sandbox_tried;
};

static inline bool fst_object__is_go(const struct fst_object *object)
{
	return object->index->is_go;
}

/* open.c */

/* Takes the descriptor, on failure too. */
int fst_object__from_fd(int fd, const char *path, int root_fd, struct fst_object **object);
int fst_object__open(const char *path, struct fst_object **object);
void fst_object__close(struct fst_object *object);
/* Explains a failure to open. */
const char *fst_object__strerror(int err);

/* object.c */

/* Returns a descriptor. It never opens a device or waits for a FIFO. */
int fst_open_regular(int root_fd, const char *path);
bool fst_file__is_on_overlay(int fd);
/* Whether the file has been written to since it was opened. */
bool fst_object__has_changed(const struct fst_object *object);
/* Whether two objects are one version of one inode, so that a uprobe in either is in both. */
bool fst_object__is_twin(const struct fst_object *a, const struct fst_object *b);
/* Returns the length of the build-id, which is 0 without one. */
size_t fst_object__build_id(struct fst_object *object, const uint8_t **id);
/* The inverse of fst_object__file_offset(). */
int fst_object__address(struct fst_object *object, uint64_t offset, uint64_t *address);
bool fst_object__is_in(struct fst_object *object, const char *section, uint64_t address);
/* Whether the address is in a PLT section. */
bool fst_object__is_plt(struct fst_object *object, uint64_t address);
/* The file's bytes at [address, address + size), or NULL unless one segment holds them all. */
const uint8_t *fst_object__bytes(struct fst_object *object, uint64_t address, uint64_t size);
int fst_object__file_offset(struct fst_object *object, uint64_t address, uint64_t *offset);
bool fst_object__is_code(struct fst_object *object, uint64_t address);
/* The bytes from an address to the end of its segment. */
const uint8_t *fst_object__bytes_from(struct fst_object *object, uint64_t address, uint64_t *size);
bool fst_object__read(struct fst_object *object, uint64_t address, void *value, size_t size);
/* `header` may be NULL, here and in the next. */
Elf_Scn *fst_elf__section(Elf *elf, const char *name, GElf_Shdr *header);
/* NULL for a section that is absent or has no bytes. */
Elf_Data *fst_elf__section_data(Elf *elf, const char *name, GElf_Shdr *header);
struct fst_string_table fst_string_table__of(const void *bytes, size_t size);
const char *fst_string_table__at(const struct fst_string_table *table, uint64_t offset);

/* dynamic.c */

int fst_dynamic__read(struct fst_object *object, const GElf_Phdr *header);
/* The value of a tag, or 0. */
uint64_t fst_dynamic__value(const struct fst_object *object, int64_t tag);
bool fst_dynamic__has(const struct fst_object *object, int64_t tag);
/* As opposed to a shared library, which may be runnable too, as libc.so.6 is. */
bool fst_object__is_executable(struct fst_object *object);
size_t fst_dynamic__nr_symbols(struct fst_object *object);
/* Returns the symbol's name, or NULL. */
const char *fst_dynamic__symbol(struct fst_object *object, size_t index, Elf64_Sym *symbol);
/* The version that a symbol has or asks for, or NULL. */
const char *fst_dynamic__version(struct fst_object *object, size_t index, bool *is_old);
/* The index of the symbol that imports the name, or with `defined` that has it; or 0. */
size_t fst_dynamic__find(struct fst_object *object, const char *name, bool defined);

/* The two architectures give their relocations different numbers. */
#define fst_relocation__is(relocation, type)                      \
	(ELF64_R_TYPE((relocation)->r_info) == R_X86_64_##type || \
	 ELF64_R_TYPE((relocation)->r_info) == R_AARCH64_##type)
/* Any other kind with a symbol fills a variable, which the program may change. */
#define fst_relocation__is_import(relocation) \
	(fst_relocation__is(relocation, JUMP_SLOT) || fst_relocation__is(relocation, GLOB_DAT))

typedef int (*fst_relocation_visitor)(struct fst_object *object, const Elf64_Rela *relocation,
				      void *context);
/* Visits the loader's relocations, or a static program's own, until a visit returns non-zero. */
int fst_dynamic__visit_relocations(struct fst_object *object, fst_relocation_visitor visit,
				   void *context);

/* symbols.c */

struct fst_symbols *fst_object__exports(struct fst_object *object);
struct fst_symbols *fst_object__symbols(struct fst_object *object);
void fst_symbols__exit(struct fst_symbols *symbols);
/* Visits the symbols of one name. *cursor starts at 0. */
const struct fst_symbol *fst_symbols__next_named(struct fst_symbols *symbols, const char *name,
						 size_t *cursor);
/* The index of the first symbol at or above an address. */
size_t fst_symbols__lower_bound(const struct fst_symbols *symbols, uint64_t address);
/* Orders aliases: negative if a is the better name to show. */
int fst_symbol__compare_preference(const struct fst_symbol *a, const struct fst_symbol *b);

/* bounds.c */

/* The function symbol with exactly this name, local ones included. */
int fst_object__find_symbol(struct fst_object *object, const char *symbol, struct fst_range *range);
/* The function around an address, by symbol or else by .eh_frame, when *name is NULL. */
int fst_object__function_at(struct fst_object *object, uint64_t address, struct fst_range *range,
			    const char **name);
/* Fails with -ERANGE if nothing says where the function ends. */
int fst_object__symbol_range(struct fst_object *object, const struct fst_symbol *symbol,
			     struct fst_range *range);
/* fst_object__function_at(), for those who need the whole symbol. */
int fst_object__symbol_at(struct fst_object *object, uint64_t address, struct fst_range *range,
			  const struct fst_symbol **symbol);

/* eh-frame.c */

/* The first entry of .eh_frame that ends above the address, or NULL. */
const struct fst_frame *fst_object__frame(struct fst_object *object, uint64_t address);
/* Only its range. */
const struct fst_range *fst_object__frame_from(struct fst_object *object, uint64_t address);

enum fst_cfa {
	FST_CFA_UNKNOWN,
	FST_CFA_ENTRY, /* the stack is as a call leaves it */
	FST_CFA_IN_FRAME, /* the function has put something on it */
	FST_CFA_SIGNAL, /* a signal handler returns here */
};

/* What the unwind tables say of the stack at an address. */
enum fst_cfa fst_object__cfa_at(struct fst_object *object, uint64_t address);

/* go-table.c */

/* Adds the functions of Go's own table, which stripping leaves in place. */
int fst_go_table__read(struct fst_object *object, struct fst_symbols *symbols);

/* debug-file.c */

/* The separate debug file, if one is on this machine. */
Elf *fst_object__debug_file(struct fst_object *object);
Elf *fst_object__mini_debug_file(struct fst_object *object);
/* Uses the file if it matches the object. Takes the descriptor. */
bool fst_object__adopt_debug_file(struct fst_object *object, int fd, const char *path);
void fst_debug_file__exit(struct fst_debug_file *file);

/* debuginfod.c */

/* Asks debuginfod, once. On success, pointers to the object's symbols are no longer valid. */
bool fst_object__download_debug_file(struct fst_object *object);

#endif
