// SPDX-License-Identifier: GPL-2.0
#include "funcstat/follow/any-file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/bpf/late.h"
#include "funcstat/measure/bpf/tasks.h"
#include "funcstat/plan/gates.h"
#include "funcstat/plan/late.h"
#include "funcstat/resolve/sought.h"

#define MOST_NAMED 4
#define MOST_AT_ONCE 64

/* One version of one file that has been looked at. */
struct file {
	struct stat status;
	char *path;
	const char *name; /* the first that it defines, or NULL */
	struct fst_resolver *resolver; /* these two: NULL unless it has been planned */
	struct fst_plan *plan;
	const struct fst_object *probed;
	bool is_new; /* records that were written before its probes went in may yet be unread */
	struct fst_pids unheld; /* threads that mapped it before then, and were seen at no gate */
};

struct fst_any_file {
	const struct fst_sought *sought;
	struct fst_resolver *resolver;
	struct fst_plan *plan;
	struct fst_plan_options options;
	struct fst_session *session;
	struct file **files;
	size_t nr_files;
	size_t nr_probed;
	bool *is_found; /* by name */
	struct fst_strings gone; /* before they could be read */
	struct fst_strings failures;
};

struct fst_any_file *fst_any_file__new(struct fst_resolver *resolver, struct fst_plan *plan,
				       const struct fst_plan_options *options,
				       struct fst_session *session)
{
	const struct fst_sought *sought = fst_resolver__sought(resolver);
	struct fst_any_file *any = calloc(1, sizeof(*any) + sought->nr * sizeof(bool));

	if (!any)
		return NULL;
	*any = (struct fst_any_file){ sought,	resolver, plan,
				      *options, session,  .is_found = (bool *)(any + 1) };
	any->options.holds_translators = false;
	/* They matter only to return probes, and may have exited. */
	any->options.nr_pids = 0;
	return any;
}

void fst_any_file__delete(struct fst_any_file *any)
{
	if (!any)
		return;
	for (size_t i = 0; i < any->nr_files; i++) {
		struct file *file = any->files[i];

		fst_plan__delete(file->plan);
		fst_resolver__delete(file->resolver);
		free(file->unheld.items);
		free(file->path);
		free(file);
	}
	fst_strings__exit(&any->gone);
	fst_strings__exit(&any->failures);
	free(any->files);
	free(any);
}

/* A probed file stays the same, whatever its times say, until a writer has cost it its probes. */
static bool is_current(struct fst_any_file *any, const struct file *file, const struct stat *now)
{
	if (file->probed && !fst_late__has_left(any->session, file->probed))
		return true;
	return file->status.st_size == now->st_size &&
	       !memcmp(&file->status.st_ctim, &now->st_ctim, sizeof(now->st_ctim));
}

/* The latest with that inode, on any device if `status` is NULL. */
static struct file *find_file(struct fst_any_file *any, ino_t inode, const struct stat *status)
{
	for (size_t i = any->nr_files; i--;) {
		struct file *file = any->files[i];

		if (file->status.st_ino == inode &&
		    (!status || file->status.st_dev == status->st_dev))
			return !status || is_current(any, file, status) ? file : NULL;
	}
	return NULL;
}

static int note_failure(struct fst_any_file *any, const struct file *file, const char *reason)
{
	return fst_strings__add(&any->failures, "partial: calls in %s are missing: %s", file->path,
				reason);
}

static const char *explain(int err)
{
	if (err == -E2BIG)
		return "the run has no room for more functions; narrow the name, or give the file's path in place of *";
	if (err == -ESTALE)
		return "it was being written as it was mapped; give its path in place of *";
	return strerror(-err);
}

static int probe(struct fst_any_file *any, struct file *file, int fd, pid_t tid)
{
	const struct fst_late_file late = { fd, file->path, tid };
	fst_auto_strings refusals = {};
	int err = fst_resolver__of_late_file(any->resolver, &late, &file->resolver);

	err = err   ?:
		      fst_plan__of_late_file(any->plan, file->resolver, &any->options, &file->plan,
					     &refusals);
	if (!err && (file->plan->nr_contexts || !file->name)) {
		file->probed = fst_resolver__late_file(file->resolver);
		err = fst_late__add(any->session, any->plan, file->plan);
		file->is_new = file->name;
		any->nr_probed++;
	}
	if (err)
		return note_failure(any, file, explain(err));
	if (file->probed && file->name)
		fst_verbose("%s defines %s, and now has probes.", file->path, file->name);
	if (refusals.nr) {
		fst_auto_text *reasons = fst_strings__abridge(&refusals, MOST_NAMED);

		return reasons ? note_failure(any, file, reasons) : -ENOMEM;
	}
	return 0;
}

static bool lacks_gates(const struct fst_plan *plan, struct fst_object *object)
{
	return fst_object__needs_file_gates(object) &&
	       !fst_array__find(site, plan->sites, plan->nr_sites,
				(site->site.roles & FST_ROLE_GATE) &&
					fst_object__is_twin(site->object, object));
}

static int look_inside(struct fst_any_file *any, struct file *file, int fd, pid_t tid)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0), err;
	struct fst_object *object;
	bool is_wanted;

	err = copy < 0 ? -EMFILE : fst_object__from_fd(copy, file->path, FST_OUR_ROOT, &object);
	/* A script, or a JIT compiler's file. */
	if (err == -ENOEXEC)
		return 0;
	if (err)
		return note_failure(any, file, fst_object__strerror(err));
	for (size_t i = any->sought->nr; object->arch == FST_ARCH_NATIVE && i--;) {
		const struct fst_sought_name *name = &any->sought->items[i];

		if (name->reach != FST_IN_ANY_FILE || !fst_sought_name__is_in(name, object))
			continue;
		any->is_found[i] = true;
		file->name = name->spec.name;
	}
	is_wanted =
		file->name || (object->arch == FST_ARCH_NATIVE && lacks_gates(any->plan, object));
	fst_object__close(object);
	return is_wanted ? probe(any, file, fd, tid) : 0;
}

/* Takes the descriptor. *result is NULL if that is an error. */
static int take_file(struct fst_any_file *any, int fd, pid_t tid, struct file **result)
{
	char link[32], path[PATH_MAX];
	struct stat status;
	struct file *file;
	int err = 0;

	*result = NULL;
	if (fd < 0)
		return 0;
	if (fstat(fd, &status) || (*result = find_file(any, status.st_ino, &status)))
		goto out;
	file = calloc(1, sizeof(*file));
	err = file ? fst_array__add(any->files, any->nr_files, file) : -ENOMEM;
	if (err) {
		free(file);
		goto out;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	fst_process__read_link(link, path);
	file->status = status;
	file->path = strdup(path);
	*result = file;
	fst_late__set_busy(any->session, true);
	err = file->path ? look_inside(any, file, fd, tid) : -ENOMEM;
	fst_late__set_busy(any->session, false);
out:
	close(fd);
	return err;
}

int fst_any_file__look_ahead(struct fst_any_file *any)
{
	struct fst_object *object;
	struct file *file;
	int err = 0;

	for (size_t i = 0; !err && (object = fst_resolver__object(any->resolver, i)); i++) {
		char link[32];

		if (object->index->dynamic.interpreter || fst_object__has_changed(object) ||
		    !(fst_object__is_executable(object) || fst_object__is_loader(object)))
			continue;
		/* Opened anew, since a lease belongs to the open file. */
		snprintf(link, sizeof(link), "/proc/self/fd/%d", object->fd);
		err = take_file(any, fst_open_regular(FST_OUR_ROOT, link), 0, &file);
	}
	return err;
}

int fst_any_file__look(struct fst_any_file *any, const struct fst_map_record *record)
{
	int fd = fst_map_record__open(record);
	struct file *file;
	int err = take_file(any, fd, record->tid, &file);

	if (err || fd == -ENOEXEC)
		return err;
	file = file ?: find_file(any, record->mapping.inode, NULL);
	if (!fst_session__bpf(any->session)->switches->active)
		return 0;
	if (!file)
		return fst_strings__add(&any->gone, "%s", record->mapping.path);
	return file->is_new ?
		       fst_array__add_once(file->unheld.items, file->unheld.nr, record->tid) :
		       0;
}

/* As the thread would find it. */
static int open_as(pid_t tid, const char *path)
{
	char link[PATH_MAX + 32];
	int fd, root_fd;

	if (*path != '/') {
		snprintf(link, sizeof(link), "/proc/%d/cwd/%s", tid, path);
		return fst_open_regular(FST_OUR_ROOT, link);
	}
	snprintf(link, sizeof(link), "/proc/%d/root", tid);
	root_fd = open(link, O_PATH | O_CLOEXEC);
	if (root_fd < 0)
		return -errno;
	fd = fst_open_regular(root_fd, path);
	close(root_fd);
	return fd;
}

static int open_program(pid_t tid, uint64_t path_address)
{
	char link[32], path[PATH_MAX] = "";
	int fd;

	snprintf(link, sizeof(link), "/proc/%d/mem", tid);
	fd = open(link, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (pread(fd, path, sizeof(path) - 1, (off_t)path_address) <= 0)
		*path = '\0';
	close(fd);
	return open_as(tid, path);
}

/*
 * The file whose code an execve() runs first. A program with a loader is left for that loader's gate,
 * where the environment that finds its libraries is known.
 */
static int open_first_code(pid_t tid, uint64_t path_address)
{
	int fd = open_program(tid, path_address);
	struct fst_object *program;
	const char *loader;

	if (fd < 0 || fst_object__from_fd(fd, "", FST_OUR_ROOT, &program))
		return -ENOEXEC;
	loader = program->index->dynamic.interpreter;
	fd = loader ? open_as(tid, loader) : fcntl(program->fd, F_DUPFD_CLOEXEC, 0);
	fst_object__close(program);
	return fd;
}

/* The file that the thread is held for. */
static int open_held(const struct fst_alert *alert)
{
	pid_t tid = (pid_t)alert->number;
	char link[64];

	if (alert->site_flags & FST_SITE_BEFORE_EXEC)
		return open_first_code(tid, alert->argument);
	if (alert->site_flags & FST_SITE_AFTER_MMAP)
		snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, (int)alert->argument);
	else
		snprintf(link, sizeof(link), "/proc/%d/exe", tid);
	return fst_open_regular(FST_OUR_ROOT, link);
}

struct held {
	struct fst_alert alert;
	struct file *file; /* or NULL */
};

static void release(struct fst_any_file *any, const struct held *held)
{
	struct fst_pids *unheld = held->file ? &held->file->unheld : NULL;
	pid_t *found;

	if (!fst_late__release(any->session, &held->alert) || !unheld)
		return;
	found = fst_array__find(it, unheld->items, unheld->nr, *it == (pid_t)held->alert.number);
	if (found)
		*found = unheld->items[--unheld->nr];
}

/*
 * A mapping's record is written before its thread reaches the gate. So once the records have been
 * read with no new file among them, each thread that has run ahead of its probes is in `unheld`, and
 * those that were held all along can be taken out.
 */
int fst_any_file__serve(struct fst_any_file *any, int (*read_records)(void *data), void *data)
{
	struct held held[MOST_AT_ONCE];
	size_t nr = 0, nr_probed;
	int err = 0;

	while (nr < MOST_AT_ONCE && fst_late__next(any->session, &held[nr].alert)) {
		held[nr].file = NULL;
		err = err   ?:
			      take_file(any, open_held(&held[nr].alert),
					(pid_t)held[nr].alert.number, &held[nr].file);
		nr++;
	}
	do {
		nr_probed = any->nr_probed;
		err = err ?: read_records(data);
	} while (nr_probed != any->nr_probed);
	for (size_t i = 0; i < any->nr_files; i++)
		any->files[i]->is_new = false;
	for (size_t i = 0; i < nr; i++)
		release(any, &held[i]);
	return err;
}

size_t fst_any_file__nr_missed(const struct fst_any_file *any)
{
	size_t nr = any->failures.nr + any->gone.nr;

	for (size_t i = 0; i < any->nr_files; i++)
		nr += !!any->files[i]->unheld.nr;
	return nr;
}

static int warn_of_unheld(const struct fst_any_file *any, struct fst_strings *warnings)
{
	const struct file *first = NULL;
	fst_auto_strings paths = {};
	fst_auto_text *named = NULL;

	fst_array__for_each(file, any->files, any->nr_files) {
		if (!(*file)->unheld.nr)
			continue;
		first = first ?: *file;
		if (fst_strings__add(&paths, "%s", (*file)->path))
			return -ENOMEM;
	}
	if (!first)
		return 0;
	named = fst_strings__abridge(&paths, MOST_NAMED);
	if (!named)
		return -ENOMEM;
	return fst_strings__add(
		warnings,
		"partial: %s%s ran before its probes were in, so its first calls may be missing: perf was too slow, or no C library's execve() or known loader brought it in; use -f '%s:%s'",
		paths.nr > 1 ? "each of " : "", named, first->path, first->name);
}

int fst_any_file__warn(const struct fst_any_file *any, bool is_final, struct fst_strings *warnings)
{
	int err = fst_strings__add_all(warnings, &any->failures);
	fst_auto_text *gone = fst_strings__abridge(&any->gone, MOST_NAMED);

	err = err ?: warn_of_unheld(any, warnings);
	if (!err && any->gone.nr)
		err = fst_strings__add(
			warnings,
			"partial: a target ran code that was gone before perf could look at it: %s; keep such a file, and give its path in place of *",
			gone ?: "");
	for (size_t i = 0; !err && is_final && i < any->sought->nr; i++) {
		const struct fst_sought_name *name = &any->sought->items[i];

		if (name->reach == FST_IN_ANY_FILE && !any->is_found[i])
			err = fst_strings__add(
				warnings,
				"no file that the targets mapped has a symbol for '%s'; it may be inlined or stripped, which `perf funcstat list PATH:%s` tells",
				name->spec.name, name->spec.name);
	}
	return err;
}
