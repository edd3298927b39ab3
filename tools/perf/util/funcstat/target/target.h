/* SPDX-License-Identifier: GPL-2.0 */
/* The files that the measured programs run, found without running them. */
#ifndef FST_TARGET_TARGET_H
#define FST_TARGET_TARGET_H

#include "funcstat/elf/object.h"

/* A file that a target has mapped during the run, or is about to execute. */
struct fst_late_file {
	int fd;
	const char *path;
	pid_t tid; /* gives the root, the environment and a library's program; it may have exited */
};

/* Where names are looked up. With nothing set, a name needs a WHERE or is the kernel's. */
struct fst_search_scope {
	const char *const *argv; /* a command that is yet to be run, NULL-terminated */
	const pid_t *pids; /* running processes or threads */
	size_t nr_pids;
	size_t nr_descendants; /* the last of those, which nobody named, and which may have exited */
	const struct fst_late_file *late_file;
	const char *file; /* one ELF file and the libraries it needs */
	bool inspect_only; /* nothing will be measured: take any architecture, read all DWARF */
	bool with_inlined; /* a function's inlined copies count, even if it has another */
	bool run_nothing; /* not even an IFUNC's resolver in its sandbox */
	bool follows_files; /* the caller looks at each file that turns up, as *:NAME needs */
};

struct fst_link {
	struct fst_object *object;
	size_t loader; /* the index of the link that needed it; its own for the first */
};

/* Where a running process has a file. */
struct fst_mapped {
	struct fst_object *object;
	uint64_t bias; /* run-time address less file address */
};

/* One executable and its libraries; or a library that is loaded later, and those it needs. */
struct fst_program {
	struct fst_link *links; /* in the loader's order */
	size_t nr_links;
	struct fst_object *executable; /* or NULL */
	struct fst_program *host; /* the program that would load this library, or NULL */
	bool searched; /* for bare names */
	struct fst_strings environment; /* NAME=VALUE */
	char *directory; /* the working directory, if it is not ours */
	int root_fd;
	pid_t pid; /* one of its live threads, or 0 unless it is running */
	pid_t process;
	struct fst_mapped *mapped;
	size_t nr_mapped;
	const uint8_t *cache; /* ld.so.cache */
	size_t cache_size;
};

struct fst_target {
	struct fst_program **programs; /* never empty: the first has the environment to use */
	size_t nr_programs;
	struct fst_object **opened; /* owned */
	size_t nr_opened;
	struct fst_object **objects; /* those that some program links */
	size_t nr_objects;
	bool any_arch;
	struct fst_object *late_file; /* the scope's */
	bool withheld_ifuncs; /* an answer needed a resolver to be run, and it was not */
	char *failure; /* why the executable cannot be searched, or NULL */
	int error; /* goes with failure */
	struct fst_strings remarks; /* may explain why a name is not found */
};

/* load.c */

int fst_target__init(struct fst_target *target, const struct fst_search_scope *scope);
/* Makes an object that no program links yet part of the target, with its libraries. */
int fst_target__include(struct fst_target *target, struct fst_object *object);

/* target.c */

void fst_target__exit(struct fst_target *target);
/* Adds a program with no files, and the model's root, directory and environment, or ours. */
struct fst_program *fst_target__add_program(struct fst_target *target,
					    const struct fst_program *model);
/* Takes the descriptor. One file is one object, by whatever path it is reached. */
int fst_target__adopt(struct fst_target *target, int fd, const char *path, int root_fd,
		      struct fst_object **object);
int fst_target__open(struct fst_target *target, const struct fst_program *program, const char *path,
		     struct fst_object **object);
/* The first program that links the object, or NULL. */
struct fst_program *fst_target__program_of(const struct fst_target *target,
					   const struct fst_object *object);
/* Keeps the first failure, which matters only if a name is looked for there. Returns 0. */
__attribute__((format(printf, 3, 4))) int fst_target__fail(struct fst_target *target, int err,
							   const char *fmt, ...);
int fst_program__link(struct fst_target *target, struct fst_program *program,
		      struct fst_object *object, size_t loader);
const char *fst_program__getenv(const struct fst_program *program, const char *name);

/* loader.c */

/* Adds the program's first link, and what the loader would load for it. */
int fst_loader__link(struct fst_target *target, struct fst_program *program,
		     struct fst_object *first);
/* What dlopen(name) in the program would give, or NULL. */
struct fst_object *fst_loader__find(struct fst_target *target, struct fst_program *program,
				    const char *name);
/* The same, for a name that may lack its ending: libz. */
struct fst_object *fst_loader__find_by_stem(struct fst_target *target, struct fst_program *program,
					    const char *stem);
bool fst_loader__has_stem(const char *file_name, const char *stem);
/* Whether the file is itself a dynamic loader, such as ld.so. */
bool fst_object__is_loader(struct fst_object *object);

/* command.c */

int fst_command__load(struct fst_target *target, const char *const *argv);
/* Looks in PATH as execvp() does. Returns a new string, or NULL. */
char *fst_command__find(const struct fst_program *program, const char *name);

/* process.c */

struct fst_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	ino_t inode;
	const char *path; /* without " (deleted)" */
	bool is_writable;
	bool is_executable;
	bool is_shared;
};

static inline bool fst_mapping__is_code(const struct fst_mapping *mapping)
{
	return mapping->is_executable && mapping->path[0] == '/';
}

/* These two visit all mappings, or those that are code, until a visit returns non-zero. */
int fst_process__visit_mappings(pid_t pid, int (*visit)(const struct fst_mapping *, void *context),
				void *context);
int fst_process__visit_code(pid_t pid, int (*visit)(const struct fst_mapping *, void *context),
			    void *context);
/* Opens the file through /proc/PID/map_files, which needs CAP_SYS_ADMIN. */
int fst_mapping__open(const struct fst_mapping *mapping, pid_t pid);
/* Returns fd if it is an error or the mapped file; otherwise closes it and returns -ESTALE. */
int fst_mapping__check_inode(const struct fst_mapping *mapping, int fd);
int fst_mapping__bias(const struct fst_mapping *mapping, struct fst_object *object, uint64_t *bias);
/* Reads a link of /proc into PATH_MAX bytes, without " (deleted)". */
bool fst_process__read_link(const char *link, char *target);
/* An optional process is passed over if it has exited, or cannot be read. */
int fst_process__load(struct fst_target *target, pid_t pid, bool is_optional);
/* Gives a program the root, directory and environment of a process, or leaves it ours. */
int fst_process__read_surroundings(struct fst_program *program, pid_t pid);
/* Shortens a library's name to its soname, where it has that stem. */
void fst_object__name_by_soname(struct fst_object *object);
/* Whether the process's JIT compiler lists such a name in its perf map. */
bool fst_process__has_jit_symbol(const struct fst_program *program, const char *name);

/* place.c */

struct fst_objects {
	struct fst_object **items;
	size_t nr;
};

static inline void fst_objects__exit(struct fst_objects *objects)
{
	free(objects->items);
}

#define fst_auto_objects __attribute__((cleanup(fst_objects__exit))) struct fst_objects
#define fst_objects__add(objects, object) \
	fst_array__add_once((objects)->items, (objects)->nr, object)

/* Whether the path names a file of the target's, or one on the disk. */
bool fst_place__is_file(struct fst_target *target, const char *path);
/* The file that the target has mapped under this path, or else the one on the disk. */
int fst_place__open(struct fst_target *target, const char *path, struct fst_object **object);
bool fst_place__is_linked(struct fst_target *target, const char *where);
/* The objects that a WHERE names. Returns -ENOENT if there is none, or fails with a refusal. */
int fst_place__find(struct fst_target *target, const char *where, struct fst_objects *objects,
		    char **refusal);
/* The last resort for a WHERE: a program in PATH. */
int fst_place__find_program(struct fst_target *target, const char *where,
			    struct fst_objects *objects, char **refusal);

/* ifunc.c */

/*
 * Reads a running process's bindings, and otherwise asks a sandbox if may_run. Returns NULL, or the
 * reason why the implementation is not known.
 */
const char *fst_ifunc__resolve(struct fst_target *target, struct fst_object *object,
			       uint64_t resolver, bool may_run, uint64_t *implementation);

/* ifunc-call.c */

/* Fills in what it can of the object's unknown choices. Returns NULL, or why it could not. */
const char *fst_ifunc__call_resolvers(const struct fst_program *program, struct fst_object *object);

/* sandbox.c */

/*
 * Starts an executable that can only read files and map them, and has no privilege but that. It is
 * left stopped under ptrace before its first instruction. Returns its pid.
 */
pid_t fst_sandbox__start(const struct fst_program *program, const struct fst_object *executable,
			 const char *argument);
/* Lets it run. Returns the signal that next stops it, or 0 if it is gone. */
int fst_sandbox__resume(pid_t *pid);
void fst_sandbox__end(pid_t pid);

#endif
