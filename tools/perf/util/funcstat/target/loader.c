// SPDX-License-Identifier: GPL-2.0
/* Finds libraries by the rules of ld.so(8), or of musl's loader, without running the loader. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/target/target.h"

#define HWCAPS "glibc-hwcaps/"

/* glibc's /etc/ld.so.cache. */
#define OLD_CACHE_MAGIC "ld.so-1.7.0"
#define OLD_HEADER_SIZE 16
#define OLD_ENTRY_SIZE 12
#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
	char magic[sizeof(CACHE_MAGIC) - 1];
	uint32_t nr_entries;
	uint32_t unused[6];
};

struct cache_entry {
	uint32_t flags;
	uint32_t name; /* both are offsets from the header */
	uint32_t path;
	uint32_t unused[3];
};

struct search {
	struct fst_target *target;
	struct fst_program *program;
	const char *name;
	enum fst_arch arch;
};

bool fst_object__is_loader(struct fst_object *object)
{
	return !object->index->dynamic.interpreter && !fst_object__is_executable(object) &&
	       fst_dynamic__find(object, "_dl_debug_state", true);
}

/* The path of the program's loader, if that is musl's; else NULL. */
static const char *musl_loader(const struct fst_program *program)
{
	const struct fst_object *executable = program->executable;
	const char *path = executable ? executable->index->dynamic.interpreter : NULL;

	if (!executable && program->host)
		return musl_loader(program->host);
	return path && fst_text__starts(basename(path), "ld-musl-") ? path : NULL;
}

/* The subfolders that the loader prefers on this CPU, best first, and last of all "". */
static const char *const *subfolders(void)
{
	static const char *const levels[] = { HWCAPS "x86-64-v4/", HWCAPS "x86-64-v3/",
					      HWCAPS "x86-64-v2/", "", NULL };
	int level = 1;

#ifdef __x86_64__
	if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt"))
		level = 2;
	if (level == 2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
	    __builtin_cpu_supports("fma"))
		level = 3;
	if (level == 3 && __builtin_cpu_supports("avx512bw") &&
	    __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
	    __builtin_cpu_supports("avx512vl"))
		level = 4;
#endif
	return levels + 4 - level;
}

/* Like the loader, passes over a file for another architecture. */
static struct fst_object *try_file(const struct search *search, const char *path)
{
	struct fst_object *object;
	int err = fst_target__open(search->target, search->program, path, &object);

	if (err == -EBADMSG)
		fst_strings__add(&search->target->remarks, "%s could not be searched: %s.", path,
				 fst_object__strerror(err));
	return !err && object->arch == search->arch ? object : NULL;
}

/* The length of $NAME or ${NAME} at text, or 0. */
static size_t token_length(const char *text, const char *name)
{
	size_t length = strlen(name);

	if (text[0] != '$')
		return 0;
	if (text[1] == '{')
		return !strncmp(text + 2, name, length) && text[2 + length] == '}' ? length + 3 : 0;
	return !strncmp(text + 1, name, length) && !isalnum((unsigned char)text[1 + length]) ?
		       length + 1 :
		       0;
}

static const char *library_folder(const struct search *search)
{
	const char *multiarch = search->arch == FST_ARCH_X86_64 ? "/lib/x86_64-linux-gnu" :
								  "/lib/aarch64-linux-gnu";

	return access(multiarch, F_OK) ? "lib64" : multiarch + 1;
}

/* The kernel tells the loader an executable's real path; a library's is taken as it was found. */
static void write_origin(const struct search *search, const struct fst_object *owner, FILE *out)
{
	char real[PATH_MAX];
	const char *path = owner->path;

	if (owner == search->program->executable && search->program->root_fd == FST_OUR_ROOT)
		path = realpath(path, real) ?: path;
	if (strchr(path, '/'))
		fwrite(path, 1, basename(path) - path - 1, out);
	else
		fputc('.', out);
}

/* Returns a new string, or NULL. */
static char *expand(const struct search *search, const struct fst_object *owner, const char *text,
		    size_t length)
{
	char *expanded = NULL;
	size_t size, token;
	FILE *out = open_memstream(&expanded, &size);

	if (!out)
		return NULL;
	for (const char *at = text; at < text + length; at += token ?: 1) {
		token = owner ? token_length(at, "ORIGIN") : 0;
		if (token)
			write_origin(search, owner, out);
		else if ((token = token_length(at, "LIB")))
			fputs(library_folder(search), out);
		else if ((token = token_length(at, "PLATFORM")))
			fputs((const char *)getauxval(AT_PLATFORM) ?: "", out);
		else
			fputc(*at, out);
	}
	fclose(out);
	return expanded;
}

static struct fst_object *try_folders(const struct search *search, const struct fst_object *owner,
				      const char *list)
{
	struct fst_object *object = NULL;
	bool is_musl = musl_loader(search->program);
	char path[PATH_MAX];

	for (const char *at = list && *list ? list : NULL; at && !object;) {
		size_t length = strcspn(at, is_musl ? ":\n" : ":;");
		fst_auto_text *folder = expand(search, owner, at, length);

		for (const char *const *sub = subfolders(); folder && *sub && !object; sub++) {
			if (is_musl && (**sub || !length))
				continue;
			if (snprintf(path, sizeof(path), "%s/%s%s", length ? folder : ".", *sub,
				     search->name) < PATH_MAX)
				object = try_file(search, path);
		}
		at = at[length] ? at + length + 1 : NULL;
	}
	return object;
}

static void map_cache(struct fst_program *program)
{
	int fd = fst_open_regular(program->root_fd, "/etc/ld.so.cache");
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *bytes = size > OLD_HEADER_SIZE ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) :
					       MAP_FAILED;

	if (bytes != MAP_FAILED) {
		program->cache = bytes;
		program->cache_size = size;
	}
	if (fd >= 0)
		close(fd);
}

/* Before glibc 2.32, a table in an older format came first. */
static uint64_t header_offset(const uint8_t *cache)
{
	uint32_t nr_old;

	if (memcmp(cache, OLD_CACHE_MAGIC, strlen(OLD_CACHE_MAGIC)))
		return 0;
	memcpy(&nr_old, cache + OLD_HEADER_SIZE - sizeof(nr_old), sizeof(nr_old));
	return (OLD_HEADER_SIZE + (uint64_t)nr_old * OLD_ENTRY_SIZE + 7) & ~7ULL;
}

/* Reads the entries of ld.so.cache one by one; false past the last. */
static bool read_cache(struct fst_program *program, size_t index, const char **name,
		       const char **path)
{
	const struct cache_header *header;
	const struct cache_entry *entry;
	struct fst_string_table strings;
	uint64_t offset;

	if (!program->cache)
		map_cache(program);
	if (!program->cache)
		return false;
	offset = header_offset(program->cache);
	if (offset + sizeof(*header) + (index + 1) * sizeof(*entry) > program->cache_size)
		return false;
	header = (const void *)(program->cache + offset);
	if (memcmp(header->magic, CACHE_MAGIC, sizeof(header->magic)) ||
	    index >= header->nr_entries)
		return false;
	entry = (const struct cache_entry *)(header + 1) + index;
	strings = fst_string_table__of(header, program->cache_size - offset);
	*name = fst_string_table__at(&strings, entry->name);
	*path = fst_string_table__at(&strings, entry->path);
	return *name && *path;
}

static struct fst_object *try_cache(const struct search *search)
{
	struct fst_object *object = NULL;
	const char *name, *path;

	for (const char *const *sub = subfolders(); *sub && !object; sub++) {
		for (size_t i = 0; !object && read_cache(search->program, i, &name, &path); i++) {
			if (!strcmp(name, search->name) &&
			    (**sub ? !!strstr(path, *sub) : !strstr(path, HWCAPS)))
				object = try_file(search, path);
		}
	}
	return object;
}

static struct fst_object *try_rpath(const struct search *search, const struct fst_object *owner)
{
	const struct fst_dynamic *dynamic = owner ? &owner->index->dynamic : NULL;

	return dynamic && !dynamic->runpath ? try_folders(search, owner, dynamic->rpath) : NULL;
}

/* RPATH, unlike RUNPATH, also serves whatever its owner's libraries need. */
static struct fst_object *try_rpaths(const struct search *search, size_t link)
{
	const struct fst_program *program = search->program;
	struct fst_object *object;

	for (;; link = program->links[link].loader) {
		object = try_rpath(search, program->links[link].object);
		if (object || !link)
			break;
	}
	return object ?: program->host ? try_rpath(search, program->host->executable) : NULL;
}

static const char *default_folders(enum fst_arch arch)
{
	/* The last of each is where Debian keeps the libraries for cross-compiling. */
	if (arch == FST_ARCH_X86_64)
		return "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:"
		       "/usr/lib:/usr/x86_64-linux-gnu/lib";
	return "/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib64:/usr/lib64:/lib:"
	       "/usr/lib:/usr/aarch64-linux-gnu/lib";
}

/* PREFIX/lib/ld-musl-ARCH.so.1 reads its folders from PREFIX/etc/ld-musl-ARCH.path. */
static struct fst_object *try_musl_folders(const struct search *search, const char *loader)
{
	const char *name = basename(loader);
	const char *folder = name > loader ? memrchr(loader, '/', name - loader - 1) : NULL;
	char path[PATH_MAX], list[PATH_MAX] = "";
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "%.*s/etc/%.*s.path",
		 *loader == '/' && folder ? (int)(folder - loader) : 0, loader,
		 (int)strcspn(name, "."), name);
	fd = fst_open_regular(search->program->root_fd, path);
	if (fd < 0)
		return try_folders(search, NULL, "/lib:/usr/local/lib:/usr/lib");
	size = read(fd, list, sizeof(list) - 1);
	close(fd);
	return size > 0 ? try_folders(search, NULL, list) : NULL;
}

static struct fst_object *try_musl_path(const struct search *search, const struct fst_object *owner)
{
	const struct fst_dynamic *dynamic = owner ? &owner->index->dynamic : NULL;

	return dynamic ? try_folders(search, owner, dynamic->runpath ?: dynamic->rpath) : NULL;
}

/* The variable always comes first, RUNPATH is inherited as RPATH is, and there is no cache. */
static struct fst_object *search_as_musl(const struct search *search, size_t link,
					 const char *loader)
{
	static const char *const built_in[] = { "libc.",  "libpthread.", "librt.",  "libm.",
						"libdl.", "libutil.",	 "libxnet." };
	const struct fst_program *program = search->program;
	struct fst_object *object;

	if (fst_array__find_in(it, built_in, fst_text__starts(search->name, *it)))
		return try_file(search, loader);
	object = try_folders(search, NULL, fst_program__getenv(program, "LD_LIBRARY_PATH"));
	for (; !object && program->nr_links; link = program->links[link].loader) {
		object = try_musl_path(search, program->links[link].object);
		if (!link)
			break;
	}
	if (!object && program->host)
		object = try_musl_path(search, program->host->executable);
	return object ?: try_musl_folders(search, loader);
}

static struct fst_object *search_disk(const struct search *search, size_t link)
{
	const struct fst_program *program = search->program;
	const struct fst_object *owner = program->nr_links ? program->links[link].object : NULL;
	const char *runpath = owner ? owner->index->dynamic.runpath : NULL;
	struct fst_object *object = NULL;

	if (strchr(search->name, '/')) {
		fst_auto_text *path = expand(search, owner, search->name, strlen(search->name));

		return path ? try_file(search, path) : NULL;
	}
	if (musl_loader(program))
		return search_as_musl(search, link, musl_loader(program));
	if (owner && !runpath)
		object = try_rpaths(search, link);
	if (!object)
		object = try_folders(search, program->executable,
				     fst_program__getenv(program, "LD_LIBRARY_PATH"));
	object = object ?: try_folders(search, owner, runpath);
	object = object ?: try_cache(search);
	return object ?: try_folders(search, NULL, default_folders(search->arch));
}

static bool answers_to(const struct fst_object *object, const char *name)
{
	const char *soname = object->index->dynamic.soname;

	return (soname && !strcmp(soname, name)) || !strcmp(object->path, name) ||
	       !strcmp(basename(object->path), name);
}

static struct fst_object *find_loaded(const struct fst_program *program, const char *name)
{
	for (size_t i = 0; i < program->nr_links; i++) {
		if (answers_to(program->links[i].object, name))
			return program->links[i].object;
	}
	for (size_t i = 0; i < program->nr_mapped; i++) {
		if (answers_to(program->mapped[i].object, basename(name)))
			return program->mapped[i].object;
	}
	return program->host ? find_loaded(program->host, name) : NULL;
}

static struct search new_search(struct fst_target *target, struct fst_program *program,
				const char *name)
{
	return (struct search){ target, program, name,
				program->nr_links ? program->links[0].object->arch :
						    FST_ARCH_NATIVE };
}

struct fst_object *fst_loader__find(struct fst_target *target, struct fst_program *program,
				    const char *name)
{
	struct search search = new_search(target, program, name);

	return find_loaded(program, name) ?: search_disk(&search, 0);
}

bool fst_loader__has_stem(const char *file_name, const char *stem)
{
	const char *rest = file_name + strlen(stem);

	return !strncmp(file_name, stem, strlen(stem)) &&
	       (!*rest || *rest == '.' || (*rest == '-' && isdigit((unsigned char)rest[1])));
}

struct fst_object *fst_loader__find_by_stem(struct fst_target *target, struct fst_program *program,
					    const char *stem)
{
	struct fst_object *object = fst_loader__find(target, program, stem);
	char with_ending[NAME_MAX + 1];
	const char *name, *path;

	snprintf(with_ending, sizeof(with_ending), "%s.so", stem);
	object = object ?: fst_loader__find(target, program, with_ending);
	for (size_t i = 0; !object && read_cache(program, i, &name, &path); i++) {
		if (fst_loader__has_stem(name, stem))
			object = fst_loader__find(target, program, name);
	}
	return object;
}

/* The program's own loader stands in for a library of its name, wherever that would be found. */
static struct fst_object *find_interpreter(const struct search *search)
{
	const struct fst_object *executable = search->program->executable;
	const char *path = executable ? executable->index->dynamic.interpreter : NULL;

	if (!path)
		return NULL;
	return search->program->pid ? find_loaded(search->program, path) : try_file(search, path);
}

static int link_library(struct fst_target *target, struct fst_program *program, const char *name,
			size_t loader, struct fst_object *interpreter)
{
	struct search search = new_search(target, program, name);
	struct fst_object *object = find_loaded(program, name);

	/* musl's loader is its C library too. */
	if (!object && interpreter &&
	    (answers_to(interpreter, name) ||
	     (musl_loader(program) && fst_loader__has_stem(name, "libc"))))
		object = interpreter;
	if (!object && program->pid)
		return 0;
	object = object ?: search_disk(&search, loader);
	if (object)
		return fst_program__link(target, program, object, loader);
	return fst_strings__add(&target->remarks, "%s, which %s needs, was not found.", name,
				program->links[loader].object->name);
}

static int link_preloaded(struct fst_target *target, struct fst_program *program, const char *list)
{
	char *copy = strdup(list ?: ""), *rest = copy, *name;
	int err = copy ? 0 : -ENOMEM;

	while (!err && (name = strsep(&rest, " \t\n:"))) {
		if (*name)
			err = link_library(target, program, name, 0, NULL);
	}
	free(copy);
	return err;
}

static int link_all_preloaded(struct fst_target *target, struct fst_program *program)
{
	int err = link_preloaded(target, program, fst_program__getenv(program, "LD_PRELOAD"));
	int fd = musl_loader(program) ? -1 :
					fst_open_regular(program->root_fd, "/etc/ld.so.preload");
	char list[PATH_MAX] = "";

	if (fd < 0)
		return err;
	if (!err && read(fd, list, sizeof(list) - 1) > 0)
		err = link_preloaded(target, program, list);
	close(fd);
	return err;
}

int fst_loader__link(struct fst_target *target, struct fst_program *program,
		     struct fst_object *first)
{
	int err = fst_program__link(target, program, first, 0);
	struct search search = new_search(target, program, NULL);
	struct fst_object *interpreter = err ? NULL : find_interpreter(&search);

	if (interpreter)
		err = link_all_preloaded(target, program);
	/* Breadth first, which is also the order in which symbols are bound. */
	for (size_t i = 0; !err && i < program->nr_links; i++) {
		const struct fst_dynamic *dynamic = &program->links[i].object->index->dynamic;

		for (size_t j = 0; !err && j < dynamic->nr_needed; j++)
			err = link_library(target, program, dynamic->needed[j], i, interpreter);
	}
	if (!err && interpreter)
		err = fst_program__link(target, program, interpreter, 0);
	return err;
}
