// SPDX-License-Identifier: GPL-2.0
/* What --start and --stop name. */
#include <limits.h>
#include <stdio.h>

#include "funcstat/base/log.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/kernel/tracepoint.h"
#include "funcstat/names/suggest.h"
#include "funcstat/resolve/lookup.h"

#define SDT_PREFIX "sdt_"
#define MAX_MARKERS_LISTED 12

static int refuse_marker(const char *marker, const struct fst_objects *objects,
			 const struct fst_strings *known)
{
	fst_auto_text *files = fst_objects__list(objects);
	fst_auto_text *markers = fst_strings__abridge(known, MAX_MARKERS_LISTED);

	if (!objects->nr)
		return fst_error(-ENOENT, "say which file has the marker: PATH:%s", marker);
	return fst_error(-ENOENT, "there is no SDT marker %s\nSearched: %s\nMarkers there: %s",
			 marker, files ?: "", known->nr && markers ? markers : "none");
}

/* marker points into text, after any WHERE. A provider's markers may be in several files. */
static int find_marker(struct fst_resolver *resolver, const char *text, const char *marker,
		       struct fst_endpoint *endpoint)
{
	char *where = marker > text ? strndup(text, marker - text - 1) : NULL;
	fst_auto_objects objects = {};
	fst_auto_strings known = {};
	int err = fst_lookup__objects(resolver, where, &objects);

	endpoint->kind = FST_ENDPOINT_POINTS;
	for (size_t i = 0; !err && i < objects.nr; i++)
		err = fst_sdt__find(objects.items[i], marker, endpoint, &known);
	if (!err && !endpoint->nr_points)
		err = refuse_marker(marker, &objects, &known);
	free(where);
	return err;
}

/* Where sdt_PROVIDER:NAME starts in the text, or NULL. */
static const char *marker_in(struct fst_resolver *resolver, const char *text)
{
	const char *colon = strrchr(text, ':'), *start = colon;
	char provider[NAME_MAX + 1];

	if (!colon)
		return NULL;
	while (start > text && start[-1] != ':')
		start--;
	snprintf(provider, sizeof(provider), "%.*s", (int)(colon - start), start);
	if (strncmp(provider, SDT_PREFIX, strlen(SDT_PREFIX)) || strpbrk(provider, "./"))
		return NULL;
	/* A program may be called sdt_demo; its markers then need a WHERE. */
	for (size_t i = 0; start == text && i < resolver->target.nr_objects; i++) {
		struct fst_object *object = resolver->target.objects[i];
		struct fst_range range;

		if (!strcmp(object->name, provider) &&
		    !fst_object__find_symbol(object, colon + 1, &range))
			return NULL;
	}
	return start;
}

static int refuse_line(const char *file, int line, const struct fst_objects *objects,
		       const int near[2])
{
	fst_auto_text *files = fst_objects__list(objects);

	if (near[0] && near[1])
		return fst_error(
			-ENOENT,
			"no code starts at %s:%d; the nearest lines that have some are %d and %d",
			file, line, near[0], near[1]);
	if (near[0] || near[1])
		return fst_error(-ENOENT,
				 "no code starts at %s:%d; the nearest line that has some is %d",
				 file, line, near[0] ?: near[1]);
	if (!objects->nr)
		return fst_error(-ENOENT, "say which binary has the line: PATH:%s:%d", file, line);
	if (fst_object__dwarf(objects->items[0]))
		return fst_error(-ENOENT, "no line table has code from %s\nSearched: %s", file,
				 files ?: "");
	return fst_error(-ENOENT,
			 "no line table has code from %s\nSearched: %s\n"
			 "%s has no DWARF: build it with -g, or install its debug symbols.",
			 file, files ?: "", objects->items[0]->name);
}

static int find_line(struct fst_resolver *resolver, const struct fst_spec *spec,
		     struct fst_endpoint *endpoint, struct fst_strings *warnings)
{
	const char *file = spec->source ?: spec->where;
	long line = strtol(spec->name, NULL, 10);
	fst_auto_objects objects = {};
	int near[2] = {}, err;

	if (line < 1 || line > INT_MAX)
		return fst_error(-EINVAL, "'%s' has no valid line number", spec->text);
	err = fst_lookup__objects(resolver, spec->source ? spec->where : NULL, &objects);
	endpoint->kind = FST_ENDPOINT_POINTS;
	/* The first object that has the file decides; debuginfod is asked only if none has. */
	for (size_t i = 0; !err && i < 2 * objects.nr && !endpoint->nr_points &&
			   !endpoint->nr_functions && !near[0] && !near[1];
	     i++) {
		struct fst_object *object = objects.items[i < objects.nr ? i : i - objects.nr];

		if (i < objects.nr || fst_object__download_debug_file(object))
			err = fst_line__find(object, file, line, endpoint, warnings, near);
		if (!err && !endpoint->nr_points && (near[0] || near[1]))
			err = fst_lookup__take_inlined_call(resolver, object, file, line, endpoint);
	}
	if (!err && !endpoint->nr_points && !endpoint->nr_functions)
		err = refuse_line(file, line, &objects, near);
	return err;
}

static int find_functions(struct fst_resolver *resolver, const struct fst_spec *spec,
			  struct fst_endpoint *endpoint, struct fst_strings *warnings)
{
	fst_auto_lookup lookup = {};
	int err = fst_lookup__run(&lookup, resolver, spec);

	for (size_t i = 0; !err && i < lookup.nr_functions; i++) {
		const struct fst_function *function = lookup.functions[i];

		for (size_t j = 0; !err && j < function->warnings.nr; j++)
			err = fst_strings__add(warnings, "%s: %s", function->name,
					       function->warnings.items[j]);
	}
	endpoint->functions = lookup.functions;
	endpoint->nr_functions = lookup.nr_functions;
	lookup.functions = NULL;
	return err;
}

/* Fails if the text is a misspelt tracepoint, rather than a function in some file or module. */
static int refuse_tracepoint(struct fst_resolver *resolver, const struct fst_spec *spec)
{
	struct fst_suggestions suggestions;
	fst_auto_text *nearest = NULL;
	bool is_group;

	if (!spec->where || fst_place__is_linked(&resolver->target, spec->where) ||
	    fst_place__is_file(&resolver->target, spec->where) ||
	    fst_kernel__is_place(&resolver->kernel, spec->where))
		return 0;
	fst_suggestions__init(&suggestions, spec->text);
	is_group =
		fst_tracepoint__for_each_sibling(spec->text, fst_suggestions__visit, &suggestions);
	nearest = fst_suggestions__finish(&suggestions);
	if (is_group)
		fst_log(FST_LOG_ERROR, "there is no tracepoint %s\n%s%s", spec->text,
			nearest ? "Nearest names: " : "`perf list tracepoint` shows them all.",
			nearest ?: "");
	return is_group ? -ENOENT : 0;
}

static int find_in_code(struct fst_resolver *resolver, const char *text, bool is_function,
			struct fst_endpoint *endpoint, struct fst_strings *warnings)
{
	struct fst_spec_reader reader = fst_resolver__reader(resolver, text);
	struct fst_spec spec;
	int err = fst_spec__read(&reader, &spec);

	if (err == -EINVAL || (!err && reader.rest))
		err = fst_error(
			-EINVAL,
			"'%s' is not one event. Give a tracepoint, FUNC, FUNC%%return, FILE:LINE or sdt_PROVIDER:NAME",
			text);
	else if (!err && !is_function && (spec.source || spec.where) &&
		 !spec.name[strspn(spec.name, "0123456789")] && strlen(spec.name) < 16)
		err = find_line(resolver, &spec, endpoint, warnings);
	else if (!err)
		err = (is_function ? 0 : refuse_tracepoint(resolver, &spec)) ?:
			      find_functions(resolver, &spec, endpoint, warnings);
	fst_spec__exit(&spec);
	return err;
}

static int find_endpoint(struct fst_resolver *resolver, const char *given, const char *by,
			 const char *where, struct fst_endpoint *endpoint,
			 struct fst_strings *warnings)
{
	/* perf probe writes a marker as %sdt_provider:name. */
	char *text = strdup(given + !strncmp(given, "%" SDT_PREFIX, strlen("%" SDT_PREFIX)));
	const char *marker;
	bool is_function;
	int err;

	if (!text)
		return -ENOMEM;
	endpoint->kind = fst_text__cut(text, "%return") ? FST_ENDPOINT_RETURN : FST_ENDPOINT_ENTRY;
	is_function = endpoint->kind == FST_ENDPOINT_RETURN || fst_text__cut(text, "%entry");
	marker = is_function ? NULL : marker_in(resolver, text);
	if (marker) {
		err = find_marker(resolver, text, marker, endpoint);
	} else if (!is_function && fst_tracepoint__exists(text)) {
		endpoint->kind = FST_ENDPOINT_TRACEPOINT;
		err = fst_tracepoint__new(text, by, where, &endpoint->tracepoint);
	} else {
		err = find_in_code(resolver, text, is_function, endpoint, warnings);
	}
	free(text);
	if (!err && (by || where) && !marker && endpoint->kind != FST_ENDPOINT_TRACEPOINT)
		return fst_error(
			-EINVAL,
			"%s needs the fields of a tracepoint or the arguments of an SDT marker, and --start %s is neither",
			by ? "--by" : "--where", given);
	return err;
}

/* Reports tell their blocks apart by name. */
static int check_label(const struct fst_selection *selection, const char *label)
{
	if (!*label)
		return fst_error(-EINVAL, "--label needs a name");
	if (fst_array__find(pair, selection->pairs, selection->nr_pairs,
			    !strcmp(pair->name, label)) ||
	    fst_array__find(function, selection->functions, selection->nr_functions,
			    !strcmp((*function)->name, label)))
		return fst_error(-EINVAL, "--label %s names two things in this run; choose another",
				 label);
	return 0;
}

int fst_resolver__add_pair(struct fst_resolver *resolver, const struct fst_pair_spec *spec)
{
	struct fst_selection *selection = &resolver->selection;
	struct fst_pair pair = { .by = spec->by, .where = spec->where };
	int err;

	if (selection->nr_pairs == FST_MAX_PAIRS)
		return fst_error(-E2BIG, "one run measures at most %d pairs of --start and --stop",
				 FST_MAX_PAIRS);
	if (spec->label && check_label(selection, spec->label))
		return -EINVAL;
	if (spec->label ? fst_text__set(&pair.name, "%s", spec->label) :
			  fst_text__set(&pair.name, "%s..%s", spec->start, spec->stop))
		return fst_error(-ENOMEM, "out of memory");
	err = find_endpoint(resolver, spec->start, spec->by, spec->where, &pair.start,
			    &pair.warnings);
	err = err ?: find_endpoint(resolver, spec->stop, NULL, NULL, &pair.stop, &pair.warnings);
	err = err ?: fst_resolver__assign_keys(resolver);
	err = err ?: fst_array__add(selection->pairs, selection->nr_pairs, pair);
	if (!err)
		return 0;
	fst_refusal__log(&resolver->refusal);
	fst_pair__exit(&pair);
	return err == -ENOMEM ? fst_error(err, "out of memory") : err;
}
