// SPDX-License-Identifier: GPL-2.0
#include "funcstat/calls/caller-names.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <perf/event.h>
#include <poll.h>
#include <search.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/base/thread.h"
#include "funcstat/calls/mappings.h"
#include "funcstat/calls/unwind.h"
#include "funcstat/names/name.h"

#define FETCH_PERIOD_MS 50
/* Tasks, mappings and names, about 100 MB. Callers in later processes stay addresses. */
#define MAX_REMEMBERED (1 << 20)

/* All the code that one process has had between a fork or exec and the next exec. */
struct space {
	const struct space *parent;
	size_t nr_inherited;
	struct fst_mapping *items; /* whose paths are keys' texts */
	size_t nr;
	void *names; /* a tsearch() tree */
};

struct name {
	uint64_t address;
	struct fst_key key;
};

struct life {
	uint64_t since;
	struct space *space; /* NULL if it is not known */
};

struct task {
	pid_t tid;
	struct life *lives; /* by time */
	size_t nr_lives;
};

struct fst_caller_names {
	pthread_mutex_t lock;
	pthread_t fetcher;
	int stop_fd;
	struct fst_mappings *mappings;
	struct fst_unwinder unwinder;
	void *tasks; /* a tsearch() tree */
	struct space **spaces;
	size_t nr_spaces;
	size_t nr_remembered;
	uint64_t played_until;
	uint64_t *losses; /* when the kernel dropped records, any of which may have been an exec */
	size_t nr_losses;
};

static int compare_tasks(const void *a, const void *b)
{
	return fst_compare(((const struct task *)a)->tid, ((const struct task *)b)->tid);
}

static int compare_names(const void *a, const void *b)
{
	return fst_compare(((const struct name *)a)->address, ((const struct name *)b)->address);
}

static void delete_task(void *task)
{
	free(((struct task *)task)->lives);
	free(task);
}

static struct task *find_task(struct fst_caller_names *names, pid_t tid)
{
	struct task **found = tfind(&(struct task){ .tid = tid }, &names->tasks, compare_tasks);

	return found ? *found : NULL;
}

/* Nothing here reports a lack of memory: it shows as addresses without names. */
static void begin_life(struct fst_caller_names *names, pid_t tid, struct life life)
{
	struct task *task = find_task(names, tid);

	if (!task && life.space && (task = calloc(1, sizeof(*task)))) {
		task->tid = tid;
		if (!tsearch(task, &names->tasks, compare_tasks)) {
			free(task);
			return;
		}
	}
	if (task && (life.space || (task->nr_lives && task->lives[task->nr_lives - 1].space)))
		names->nr_remembered += !fst_array__add(task->lives, task->nr_lives, life);
}

static struct space *new_space(struct fst_caller_names *names, const struct space *parent)
{
	struct space *space = names->nr_remembered < MAX_REMEMBERED ? malloc(sizeof(*space)) : NULL;

	if (!space || fst_array__add(names->spaces, names->nr_spaces, space)) {
		free(space);
		return NULL;
	}
	*space = (struct space){ parent, .nr_inherited = parent ? parent->nr : 0 };
	return space;
}

static int add_mapping(const struct fst_mapping *mapping, void *data)
{
	struct space *space = data;
	struct fst_mapping kept = *mapping;

	kept.path = fst_key__of_text(mapping->path, strlen(mapping->path)).text;
	/* Each change of a page's protection has a record. */
	if (!fst_array__find(
		    old, space->items, space->nr,
		    old->path == kept.path && old->inode == kept.inode &&
			    old->start <= kept.start && old->end >= kept.end &&
			    (!kept.inode || old->start - old->offset == kept.start - kept.offset)))
		(void)fst_array__add(space->items, space->nr, kept);
	return 0;
}

static uint64_t last_loss(const struct fst_caller_names *names, uint64_t time)
{
	size_t nr = fst_array__bisect(loss, names->losses, names->nr_losses, *loss <= time);

	return nr ? names->losses[nr - 1] : 0;
}

/* `pid` is the thread's process, or 0 if /proc must tell. */
static struct space *space_at(struct fst_caller_names *names, pid_t pid, pid_t tid, uint64_t time)
{
	const struct task *task = find_task(names, tid);
	size_t nr =
		task ? fst_array__bisect(it, task->lives, task->nr_lives, it->since <= time) : 0;
	struct life life = { .since = last_loss(names, time) };

	if (nr && task->lives[nr - 1].since >= life.since)
		return task->lives[nr - 1].space;
	/* It is older than the records. /proc shows the same program, unless there has been another. */
	if ((task && nr < task->nr_lives) || life.since != last_loss(names, UINT64_MAX))
		return NULL;
	pid = pid ?: (pid_t)fst_proc__status_number(tid, "Tgid");
	if (pid && pid != tid)
		life.space = space_at(names, pid, pid, time);
	else if (pid && (life.space = new_space(names, NULL)))
		fst_process__visit_code(tid, add_mapping, life.space);
	begin_life(names, tid, life);
	return life.space;
}

static void play_mmap(struct fst_caller_names *names, const struct perf_record_mmap2 *record,
		      uint64_t time)
{
	struct space *space = space_at(names, (pid_t)record->pid, (pid_t)record->tid, time);

	if (!space)
		return;
	names->nr_remembered -= space->nr;
	add_mapping(&(struct fst_mapping){ record->start, record->start + record->len,
					   record->pgoff, record->ino, .path = record->filename },
		    space);
	names->nr_remembered += space->nr;
	/* Without this mapping, an earlier one could give a wrong name. */
	if (names->nr_remembered > 2 * MAX_REMEMBERED)
		begin_life(names, (pid_t)record->tid, (struct life){ .since = time });
}

static void play(const union perf_event *event, uint64_t time, void *data)
{
	const struct perf_record_fork *task = &event->fork;
	struct fst_caller_names *names = data;
	uint32_t type = event->header.type;
	struct space *space;

	if (type == PERF_RECORD_MMAP2) {
		play_mmap(names, &event->mmap2, time);
	} else if (type == PERF_RECORD_COMM && (event->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
		begin_life(names, (pid_t)event->comm.tid,
			   (struct life){ time, new_space(names, NULL) });
	} else if (type == PERF_RECORD_FORK) {
		space = space_at(names, (pid_t)task->ppid, (pid_t)task->ptid, time);
		if (space && task->pid != task->ppid)
			space = new_space(names, space);
		begin_life(names, (pid_t)task->tid, (struct life){ time, space });
	} else if (type == PERF_RECORD_EXIT && task->pid != task->tid) {
		/* The last chance to learn an old thread's process. */
		space_at(names, (pid_t)task->pid, (pid_t)task->tid, time);
	} else if (type == PERF_RECORD_LOST) {
		(void)fst_array__add(names->losses, names->nr_losses, time);
	}
}

/* Later records may have overtaken one on a CPU whose ring was read first. */
static void catch_up(struct fst_caller_names *names)
{
	if (!names->mappings)
		return;
	names->played_until = fst_clock__now();
	fst_mappings__fetch(names->mappings);
	fst_mappings__take(names->mappings, names->played_until, play, names);
}

static void *fetch(void *data)
{
	struct fst_caller_names *names = data;
	struct pollfd stop = { .fd = names->stop_fd, .events = POLLIN };

	while (poll(&stop, 1, FETCH_PERIOD_MS) <= 0) {
		pthread_mutex_lock(&names->lock);
		catch_up(names);
		pthread_mutex_unlock(&names->lock);
	}
	return NULL;
}

/* A function without a symbol is spelt as -f takes it. */
static int add_name(struct fst_caller_names *names, pid_t tid, const struct fst_mapping *mapping,
		    uint64_t address, struct fst_strings *found)
{
	struct fst_object *object =
		mapping->inode ? fst_unwinder__object(&names->unwinder, tid, mapping) : NULL;
	fst_auto_text *name = NULL;
	const char *symbol = NULL;
	struct fst_range range;

	if (!object ||
	    fst_object__address(object, address - mapping->start + mapping->offset, &address))
		return fst_strings__add(found, "(in %s)",
					strcmp(mapping->path, "//anon") ? basename(mapping->path) :
									  "generated code");
	if (fst_object__function_at(object, address, &range, &symbol))
		return fst_strings__add(found, "(in %s)", object->name);
	if (!symbol)
		return fst_strings__add(found, "%s:0x%" PRIx64, object->name, range.start);
	name = fst_name__display(symbol, fst_object__is_go(object), FST_NAME_SHORT);
	return fst_strings__add(found, "%s", name ?: symbol);
}

/* One library may have taken another's place, and a key does not say which made the calls. */
static struct fst_key look_up(struct fst_caller_names *names, const struct space *space, pid_t tid,
			      uint64_t address)
{
	fst_auto_strings found = {};
	fst_auto_text *text = NULL;

	for (size_t nr = space->nr; space; nr = space->nr_inherited, space = space->parent) {
		fst_array__for_each(mapping, space->items, nr) {
			if (mapping->start < address && address <= mapping->end)
				add_name(names, tid, mapping, address - 1, &found);
		}
	}
	text = found.nr ? fst_strings__join(&found, " or ") : NULL;
	return text ? fst_key__of_text(text, strlen(text)) :
		      (struct fst_key){ FST_KEY_HEX, .number = address };
}

struct fst_key fst_caller_names__key(struct fst_caller_names *names, pid_t tid, uint64_t time,
				     uint64_t address)
{
	struct name name = { address, { FST_KEY_HEX, .number = address } }, **known, *kept;
	struct space *space;

	pthread_mutex_lock(&names->lock);
	if (time > names->played_until)
		catch_up(names);
	space = tid > 0 ? space_at(names, 0, tid, time) : NULL;
	known = space ? tfind(&name, &space->names, compare_names) : NULL;
	if (known) {
		name = **known;
	} else if (space) {
		catch_up(names);
		name.key = look_up(names, space, tid, address);
		/* There are no records of a thread that is older than the run, unless it was named. */
		if (name.key.kind == FST_KEY_HEX && space == space_at(names, 0, tid, UINT64_MAX)) {
			fst_process__visit_code(tid, add_mapping, space);
			name.key = look_up(names, space, tid, address);
		}
		kept = names->nr_remembered++ < MAX_REMEMBERED ? malloc(sizeof(*kept)) : NULL;
		if (kept &&
		    !tsearch(memcpy(kept, &name, sizeof(name)), &space->names, compare_names))
			free(kept);
	}
	pthread_mutex_unlock(&names->lock);
	return name.key;
}

static void forget(struct fst_caller_names *names)
{
	fst_mappings__delete(names->mappings);
	tdestroy(names->tasks, delete_task);
	fst_array__for_each(space, names->spaces, names->nr_spaces) {
		tdestroy((*space)->names, free);
		free((*space)->items);
		free(*space);
	}
	names->mappings = NULL;
	names->tasks = NULL;
	names->nr_spaces = names->nr_losses = names->nr_remembered = 0;
}

int fst_caller_names__follow(struct fst_caller_names *names, const pid_t *tids, size_t nr)
{
	int err;

	pthread_mutex_lock(&names->lock);
	forget(names);
	err = fst_mappings__new(tids, nr, &names->mappings);
	for (size_t i = 0; !err && i < nr; i++)
		space_at(names, 0, tids[i], 0);
	if (err)
		forget(names);
	pthread_mutex_unlock(&names->lock);
	return err;
}

int fst_caller_names__new(struct fst_caller_names **result)
{
	struct fst_caller_names *names = calloc(1, sizeof(*names));
	int err;

	if (!names)
		return fst_error(-ENOMEM, "out of memory");
	pthread_mutex_init(&names->lock, NULL);
	names->stop_fd = eventfd(0, EFD_CLOEXEC);
	err = names->stop_fd < 0 ? -errno : fst_thread__start(&names->fetcher, fetch, names);
	if (!err) {
		*result = names;
		return 0;
	}
	if (names->stop_fd >= 0)
		close(names->stop_fd);
	free(names);
	return fst_error(err, "cannot start a thread to name the callers: %s", strerror(-err));
}

void fst_caller_names__delete(struct fst_caller_names *names)
{
	if (!names)
		return;
	eventfd_write(names->stop_fd, 1);
	pthread_join(names->fetcher, NULL);
	close(names->stop_fd);
	forget(names);
	fst_unwinder__exit(&names->unwinder);
	free(names->spaces);
	free(names->losses);
	free(names);
}
