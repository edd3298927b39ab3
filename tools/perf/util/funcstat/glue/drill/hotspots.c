// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <linux/err.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/addr_location.h"
#include "util/build-id.h"
#include "util/callchain.h"
#include "util/data.h"
#include "util/dso.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/sample.h"
#include "util/session.h"
#include "util/strlist.h"
#include "util/symbol.h"
#include "util/tool.h"
#include "util/vdso.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/progress.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/drill/hotspots.h"
#include "funcstat/names/name.h"

#define MAX_FRAMES 1024
#define DELETED " (deleted)"
/* In percent: of all samples for a holder to be looked into, and of its own for a copy to count. */
#define LEAST_HOLDER_PCT 1
#define LEAST_COPY_PCT 5
/* A holder that is nearly all one copy tells as much, and is counted exactly. */
#define WHOLE_COPY_PCT 80

/* An instruction that has been looked up before. */
struct place {
	const struct dso *dso;
	uint64_t offset;
	struct fst_hotspot *hotspot; /* NULL if it is filtered out */
	size_t insn; /* its place among the hotspot's, if that has an object */
};

struct reader {
	struct perf_tool tool;
	const struct fst_hotspot_options *options;
	struct fst_hotspots *hotspots;
	struct fst_resolver *resolver;
	struct perf_session *session;
	struct strlist *dsos;
	struct strlist *symbols;
	struct evsel *event; /* the one that is ranked */
	bool follows_chains;
	void *places; /* a tree of tsearch() */
	int err;
};

/* What is known of an instruction, in strings that belong to others. */
struct finding {
	const char *where;
	const char *object;
	const char *symbol; /* or NULL */
	char address[32]; /* "addr=0x...", or empty to go by the symbol */
	const char *obstacle;
	struct fst_object *file; /* with an address */
	uint64_t entry;
	bool in_kernel;
	bool rebuilt; /* the file is not the recorded one, so only the name connects the two */
};

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return fst_compare(a->dso, b->dso) ?: fst_compare(a->offset, b->offset);
}

static int compare_names(const void *left, const void *right)
{
	const struct fst_hotspot *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(a->where, b->where);
}

static int compare_periods(const void *left, const void *right)
{
	const struct fst_hotspot *a = *(struct fst_hotspot *const *)left;
	const struct fst_hotspot *b = *(struct fst_hotspot *const *)right;

	return fst_compare(b->period, a->period) ?: compare_names(a, b);
}

static bool has_other_build_id(struct dso *dso, const uint8_t *id, size_t size)
{
	const struct build_id *recorded = dso__bid(dso);

	if (!build_id__is_defined(recorded))
		return false;
	/* Old recordings pad a short id with zeros. */
	size = size < recorded->size ? size : recorded->size;
	return !size || memcmp(recorded->data, id, size) != 0;
}

static void find_in_kernel(struct dso *dso, struct finding *found)
{
	struct build_id running = {};

	found->in_kernel = true;
	if (dso__kernel(dso) == DSO_SPACE__KERNEL &&
	    !is_kernel_module(dso__long_name(dso), PERF_RECORD_MISC_KERNEL)) {
		found->where = found->object = "kernel";
		found->rebuilt = !sysfs__read_build_id("/sys/kernel/notes", &running) &&
				 has_other_build_id(dso, running.data, running.size);
	}
	if (dso__binary_type(dso) == DSO_BINARY_TYPE__BPF_PROG_INFO ||
	    dso__binary_type(dso) == DSO_BINARY_TYPE__BPF_IMAGE ||
	    dso__binary_type(dso) == DSO_BINARY_TYPE__OOL)
		found->obstacle = "it is code that the kernel generated";
	else if (!found->symbol)
		found->obstacle = "the kernel's symbols do not say which function this is";
}

static void find_in_file(struct reader *reader, struct dso *dso, uint64_t offset,
			 struct finding *found)
{
	struct fst_object *object;
	const uint8_t *id;
	uint64_t start;
	size_t id_size;
	bool has_symbol;

	if (*found->where != '/' || dso__is_vdso(dso) || is_anon_memory(found->where) ||
	    is_perf_pid_map_name(found->where)) {
		found->obstacle = "its code is in no file, and only files can be probed";
		return;
	}
	if (fst_resolver__open(reader->resolver, found->where, &object)) {
		found->obstacle = "its file is gone, or is no 64-bit program for this machine";
		return;
	}
	id_size = fst_object__build_id(object, &id);
	found->rebuilt = has_other_build_id(dso, id, id_size);
	if (found->rebuilt) {
		if (!found->symbol)
			found->obstacle = "its file's build-id has changed; record again";
		return;
	}
	if (fst_object__entry_for(object, offset, &start, &has_symbol)) {
		found->obstacle = "neither a symbol nor .eh_frame says which function this is";
		return;
	}
	snprintf(found->address, sizeof(found->address), "addr=0x%" PRIx64, start);
	found->file = object;
	found->entry = start;
	/* Perf stretches a stripped file's few symbols over the code between them. */
	if (!has_symbol && !fst_object__is_plt(object, start))
		found->symbol = NULL;
}

static const char *shown_name(const struct finding *found)
{
	return found->symbol ?: *found->address ? strchr(found->address, '=') + 1 : "[unknown]";
}

static bool is_listed(struct strlist *list, const char *one, const char *other)
{
	return !list || strlist__has_entry(list, one) || strlist__has_entry(list, other);
}

static void delete_hotspot(void *item)
{
	struct fst_hotspot *hotspot = item;

	if (!hotspot)
		return;
	free(hotspot->where);
	free(hotspot->name);
	free(hotspot->label);
	free(hotspot->insns);
	free(hotspot->callers);
	free(hotspot);
}

/* perf shows a module as [ext4], and the rarely run part of a function as f.cold. */
static struct fst_hotspot *new_hotspot(const struct finding *found)
{
	struct fst_hotspot *hotspot = calloc(1, sizeof(*hotspot));
	const char *name = *found->address ? found->address : shown_name(found);
	const char *where =
		found->in_kernel ? found->object + (*found->object == '[') : found->where;

	if (!hotspot)
		return NULL;
	hotspot->obstacle = found->obstacle;
	hotspot->in_kernel = found->in_kernel;
	hotspot->object = found->file;
	hotspot->entry = found->entry;
	hotspot->where = strndup(where, found->in_kernel ? strcspn(where, "]") : strlen(where));
	hotspot->name = strndup(name, fst_name__parse(name, false).warm_length);
	fst_text__set(&hotspot->label, "%s (%s)", shown_name(found), found->object);
	if (hotspot->where && hotspot->name && hotspot->label)
		return hotspot;
	delete_hotspot(hotspot);
	return NULL;
}

static int find_hotspot(struct fst_hotspots *hotspots, const struct finding *found,
			struct fst_hotspot **result)
{
	struct fst_hotspot *hotspot = new_hotspot(found);
	struct fst_hotspot **node =
		hotspot ? tsearch(hotspot, &hotspots->by_name, compare_names) : NULL;

	*result = node ? *node : NULL;
	if (node && *node == hotspot)
		return fst_array__add(hotspots->items, hotspots->nr, hotspot);
	delete_hotspot(hotspot);
	return node ? 0 : -ENOMEM;
}

static int add_insn(struct place *place)
{
	struct fst_hotspot *hotspot = place->hotspot;
	struct fst_sampled_insn insn = {};

	if (!hotspot->object)
		return 0;
	fst_object__address(hotspot->object, place->offset, &insn.address);
	place->insn = hotspot->nr_insns;
	return fst_array__add(hotspot->insns, hotspot->nr_insns, insn);
}

static int identify(struct reader *reader, struct dso *dso, const struct symbol *symbol,
		    struct place *place)
{
	char path[PATH_MAX], name[PATH_MAX];
	struct finding found = { path, name, .symbol = symbol ? symbol->name : NULL };

	snprintf(path, sizeof(path), "%s", dso ? dso__long_name(dso) : "");
	snprintf(name, sizeof(name), "%s", dso ? dso__short_name(dso) : "[unknown]");
	/* The resolver knows such a file by its old path, and reads it through the process. */
	fst_text__cut(path, DELETED);
	fst_text__cut(name, DELETED);
	if (!is_listed(reader->dsos, found.object, found.where))
		return 0;
	if (dso && dso__kernel(dso))
		find_in_kernel(dso, &found);
	else
		find_in_file(reader, dso, place->offset, &found);
	if (!is_listed(reader->symbols, shown_name(&found), symbol ? symbol->name : ""))
		return 0;
	if (found.rebuilt &&
	    fst_strings__add(
		    &reader->hotspots->warnings,
		    "%s has changed since it was recorded (its build-id differs), so the shares of samples are the old build's",
		    found.where))
		return -ENOMEM;
	return find_hotspot(reader->hotspots, &found, &place->hotspot) ?: add_insn(place);
}

/* `address` is relative to the map's file. Returns NULL without memory. */
static struct place *find_place(struct reader *reader, struct map *map, const struct symbol *symbol,
				uint64_t address)
{
	struct dso *dso = map ? map__dso(map) : NULL;
	struct place key = { .dso = dso, .offset = map ? address : 0 };
	struct place **node = tfind(&key, &reader->places, compare_places), *place;

	if (node)
		return *node;
	place = identify(reader, dso, symbol, &key) ? NULL : malloc(sizeof(*place));
	if (place)
		*place = key;
	if (place && tsearch(place, &reader->places, compare_places))
		return place;
	free(place);
	return NULL;
}

/* A function that is on a stack twice is charged once. */
static void charge(struct reader *reader, const struct place *place, uint64_t period, bool is_own)
{
	struct fst_hotspot *hotspot = place->hotspot;

	if (!hotspot || hotspot->last_sample == reader->hotspots->nr_samples)
		return;
	hotspot->last_sample = reader->hotspots->nr_samples;
	hotspot->whole_period += period;
	hotspot->period += is_own || reader->options->children ? period : 0;
	if (is_own && hotspot->object)
		hotspot->insns[place->insn].period += period;
}

static int add_caller(struct fst_hotspot *callee, struct fst_hotspot *hotspot, uint64_t period)
{
	struct fst_hot_caller *known;

	if (!callee || !hotspot || callee == hotspot)
		return 0;
	known = fst_array__find(caller, callee->callers, callee->nr_callers,
				caller->hotspot == hotspot);
	if (!known)
		return fst_array__add(callee->callers, callee->nr_callers,
				      ((struct fst_hot_caller){ hotspot, period }));
	known->period += period;
	return 0;
}

struct frame {
	struct fst_hotspot *hotspot;
	const char *symbol;
	const struct dso *dso;
};

static bool is_start_up(const char *symbol)
{
	static const char *const names[] = { "main",	       "_start",
					     "start_thread",   "runtime.main",
					     "runtime.goexit", "runtime.goexit.abi0",
					     "clone",	       "clone3",
					     "__clone",	       "__clone3",
					     "__GI___clone3",  "thread_start" };

	return fst_array__find_in(name, names, !strcmp(*name, symbol)) ||
	       fst_text__starts(symbol, "__libc_start_") || strstr(symbol, "rt::lang_start") ||
	       strstr(symbol, "__rust_begin_short_backtrace");
}

/* Innermost first. In a stripped program, main() is what the C library's start-up code calls. */
static void mark_start_up(const struct frame *frames, size_t nr)
{
	size_t first = 0;
	bool calls_main;

	while (first < nr && !is_start_up(frames[first].symbol))
		first++;
	calls_main = first < nr && fst_text__starts(frames[first].symbol, "__libc_start_");
	while (calls_main && first && frames[first - 1].dso == frames[first].dso &&
	       fst_text__starts(frames[first].symbol, "__libc_start_main"))
		first--;
	/* A sample in clone() itself is a call like any other. */
	if (!first && nr && strcmp(frames->symbol, "main"))
		return;
	for (size_t i = first - calls_main; i < nr; i++) {
		if (frames[i].hotspot)
			frames[i].hotspot->is_start_up = true;
	}
}

/* perf's own mapping of addresses changes its meaning once it has read the file's symbols. */
static uint64_t file_offset(struct map *map, uint64_t ip)
{
	return !map || dso__kernel(map__dso(map)) ? ip : ip - map__start(map) + map__pgoff(map);
}

static int charge_callers(struct reader *reader, struct perf_sample *sample, struct evsel *evsel,
			  struct addr_location *location)
{
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	uint64_t period = sample->period ?: 1;
	struct frame frames[MAX_FRAMES];
	struct callchain_cursor_node *node;
	size_t nr = 0;
	int err = 0;

	if (!cursor)
		return -ENOMEM;
	/* A stack that cannot be unwound to its end still has its first frames. */
	callchain_cursor_reset(cursor);
	fst_compat__resolve_callchain(location->thread, cursor, evsel, sample, MAX_FRAMES);
	callchain_cursor_commit(cursor);
	for (; !err && nr < MAX_FRAMES && (node = callchain_cursor_current(cursor));
	     callchain_cursor_advance(cursor)) {
		struct map *map = node->ms.map;
		struct place *place;

		if (!map)
			continue;
		place = find_place(reader, map, node->ms.sym, file_offset(map, node->ip));
		if (!place) {
			err = -ENOMEM;
			break;
		}
		charge(reader, place, period, false);
		err = nr ? add_caller(frames[nr - 1].hotspot, place->hotspot, period) : 0;
		frames[nr++] = (struct frame){ place->hotspot,
					       node->ms.sym ? node->ms.sym->name : "", place->dso };
	}
	mark_start_up(frames, nr);
	callchain_cursor_reset(cursor);
	return err;
}

static int choose_event(struct reader *reader)
{
	struct evlist *evlist = reader->session->evlist;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (!reader->event && !evsel__is_dummy_event(evsel))
			reader->event = evsel;
	}
	if (!reader->event)
		return 0;
	reader->follows_chains = evsel__has_callchain(reader->event) &&
				 (reader->options->children || reader->options->wants_callers);
	if (!reader->follows_chains && !reader->options->children)
		return 0;
	if (!reader->follows_chains)
		return fst_error(-EINVAL,
				 "--children needs call chains, and %s has none; record with -g",
				 reader->options->name);
	symbol_conf.use_callchain = true;
	symbol_conf.inline_name = false;
	callchain_param.order = ORDER_CALLEE;
	fst_compat__set_up_callchains(reader->session, reader->event->core.attr.sample_type);
	return 0;
}

/* A hybrid CPU records one event as several, one for each kind of core. */
static bool is_ranked(const struct reader *reader, const struct evsel *evsel)
{
	const struct perf_event_attr *a = &reader->event->core.attr, *b = &evsel->core.attr;

	return evsel == reader->event ||
	       (a->type == PERF_TYPE_HARDWARE && b->type == PERF_TYPE_HARDWARE &&
		a->config != b->config && (uint32_t)a->config == (uint32_t)b->config);
}

static int take_sample(const struct perf_tool *tool, union perf_event *event __maybe_unused,
		       FST_SAMPLE_PARAMETERS, struct machine *machine)
{
	struct reader *reader = container_of(tool, struct reader, tool);
	struct evsel *evsel = FST_SAMPLE_EVSEL;
	struct fst_hotspots *hotspots = reader->hotspots;
	struct addr_location location;
	int err = 0;

	/* A recording from a pipe names its events among its samples. */
	if (!reader->event)
		reader->err = choose_event(reader);
	if (reader->err || !reader->event)
		return reader->err;
	if (!is_ranked(reader, evsel))
		return reader->err = fst_strings__add(&hotspots->warnings,
						      "functions are ranked by %s alone",
						      evsel__name(reader->event));
	addr_location__init(&location);
	if (machine__resolve(machine, &location, sample) >= 0) {
		struct place *place = find_place(reader, location.map, location.sym,
						 file_offset(location.map, sample->ip));

		hotspots->nr_samples++;
		hotspots->period += sample->period ?: 1;
		err = place ? 0 : -ENOMEM;
		if (place)
			charge(reader, place, sample->period ?: 1, true);
		if (place && reader->follows_chains && sample->callchain)
			err = charge_callers(reader, sample, evsel, &location);
	}
	addr_location__exit(&location);
	reader->err = err ? fst_error(err, "out of memory") : 0;
	return reader->err;
}

static void init_tool(struct perf_tool *tool)
{
	perf_tool__init(tool, /*ordered_events=*/true);
	tool->ordering_requires_timestamps = true;
	tool->sample = take_sample;
	tool->mmap = perf_event__process_mmap;
	tool->mmap2 = perf_event__process_mmap2;
	tool->comm = perf_event__process_comm;
	tool->fork = perf_event__process_fork;
	tool->exit = perf_event__process_exit;
	tool->attr = perf_event__process_attr;
	tool->build_id = perf_event__process_build_id;
}

/* Like perf report, we trust only our own files and root's; but also those of who ran sudo. */
static int check_file(const char *path)
{
	const char *sudo_uid = getenv("SUDO_UID");
	struct stat status;

	if (stat(path, &status) || access(path, R_OK))
		return fst_error(-EINVAL, "cannot read %s: %m; perf record makes such a file",
				 path);
	if (!status.st_uid || status.st_uid == geteuid() ||
	    (sudo_uid && status.st_uid == strtoul(sudo_uid, NULL, 10)))
		return 0;
	return fst_error(-EPERM, "%s belongs to another user; if you trust it, use a copy", path);
}

static int read_list(const char *option, const char *text, struct strlist **list)
{
	*list = text ? strlist__new(text, NULL) : NULL;
	return text && !*list ?
		       fst_error(-EINVAL, "cannot read the list of %s, '%s'", option, text) :
		       0;
}

static int read_samples(struct reader *reader)
{
	const char *name = reader->options->name;
	struct perf_data data = {
		.path = reader->options->path,
		.mode = PERF_DATA_MODE_READ,
		.force = true,
	};
	int err;

	init_tool(&reader->tool);
	reader->session = perf_session__new(&data, &reader->tool);
	if (IS_ERR(reader->session))
		return fst_error(-EINVAL, "%s is not a whole recording; make one with perf record",
				 name);
	fst_progress__show("Reading the samples");
	err = symbol__init(&reader->session->header.env) ?:
		      perf_session__process_events(reader->session);
	fst_progress__clear();
	perf_session__delete(reader->session);
	if (err && !reader->err)
		return fst_error(-EINVAL, "%s is damaged; record again", name);
	return reader->err;
}

static int move_to_copy(struct fst_hotspots *hotspots, struct fst_hotspot *holder,
			const struct fst_hot_copy *copy)
{
	struct finding found = { holder->where, holder->object->name, .symbol = copy->symbol };
	fst_auto_text *name = fst_name__display(copy->symbol, false, FST_NAME_SHORT);
	struct fst_hotspot *hotspot;

	if (!name || find_hotspot(hotspots, &found, &hotspot))
		return -ENOMEM;
	hotspot->is_inlined = true;
	hotspot->period += copy->period;
	holder->period -= copy->period;
	return fst_text__set(&hotspot->label, "%s (%s)", name, found.object);
}

static int split_holder(struct fst_hotspots *hotspots, struct fst_hotspot *holder)
{
	double pct = holder->period / 100.0;
	struct fst_hot_copies hot;
	int err = fst_hot_copies__find(&hot, holder->object, holder->entry, holder->insns,
				       holder->nr_insns);
	bool is_whole = !hot.in_main && fst_array__find(copy, hot.items, hot.nr,
							copy->period >= WHOLE_COPY_PCT * pct);

	fst_array__for_each(copy, hot.items, hot.nr) {
		if (!err && !is_whole && copy->period >= LEAST_COPY_PCT * pct)
			err = move_to_copy(hotspots, holder, copy);
	}
	fst_hot_copies__exit(&hot);
	return err;
}

/* Gives inlined functions the samples that they took in their holders. */
static int split_holders(struct fst_hotspots *hotspots)
{
	size_t nr = hotspots->nr;

	for (size_t i = 0; i < nr; i++) {
		struct fst_hotspot *holder = hotspots->items[i];

		if (holder->object && holder->period >= hotspots->period / 100 * LEAST_HOLDER_PCT &&
		    split_holder(hotspots, holder))
			return fst_error(-ENOMEM, "out of memory");
	}
	return 0;
}

/* Such as a mere caller, or a holder whose samples have all gone to its copies. */
static void drop_unsampled(struct fst_hotspots *hotspots)
{
	size_t kept = 0;

	fst_array__for_each(hotspot, hotspots->items, hotspots->nr) {
		if ((*hotspot)->period)
			hotspots->items[kept++] = *hotspot;
	}
	hotspots->nr = kept;
}

static int check_found(const struct fst_hotspots *hotspots, const char *name)
{
	if (!hotspots->nr_samples)
		return fst_error(-ENODATA,
				 "%s has no samples; the program must run for some milliseconds",
				 name);
	if (!hotspots->nr)
		return fst_error(
			-ENODATA,
			"no sample of %s matches --dsos and --symbols; perf report shows the names",
			name);
	return 0;
}

int fst_hotspots__read(struct fst_hotspots *hotspots, const struct fst_hotspot_options *options,
		       struct fst_resolver *resolver)
{
	struct reader reader = { .options = options, .hotspots = hotspots, .resolver = resolver };
	int err = check_file(options->path);

	*hotspots = (struct fst_hotspots){};
	err = err ?: read_list("--dsos", options->dsos, &reader.dsos);
	err = err ?: read_list("--symbols", options->symbols, &reader.symbols);
	err = err ?: read_samples(&reader) ?: check_found(hotspots, options->name);
	if (!err && !options->children && !options->symbols)
		err = split_holders(hotspots);
	drop_unsampled(hotspots);
	fst_array__sort(hotspots->items, hotspots->nr, compare_periods);
	tdestroy(reader.places, free);
	strlist__delete(reader.dsos);
	strlist__delete(reader.symbols);
	return err;
}

void fst_hotspots__exit(struct fst_hotspots *hotspots)
{
	tdestroy(hotspots->by_name, delete_hotspot);
	free(hotspots->items);
	fst_strings__exit(&hotspots->warnings);
	*hotspots = (struct fst_hotspots){};
}
