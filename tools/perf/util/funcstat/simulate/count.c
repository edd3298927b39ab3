// SPDX-License-Identifier: GPL-2.0
/* Adds up the arcs that enter each function. Its cost is that of the outermost ones. */
#include <inttypes.h>
#include <stdarg.h>

#include "funcstat/base/array.h"
#include "funcstat/simulate/simulation.h"

/* What is known of one function, besides its totals. */
struct evidence {
	pid_t *callers; /* the processes that have made an outermost call */
	size_t nr_callers;
	bool is_inherited; /* the dump at hand has a call that a parent began */
	bool has_nested; /* and it has nested calls */
	bool is_file_seen;
	bool may_overlap;
	bool lacks_children;
};

struct counter {
	struct fst_simulation *simulation;
	struct fst_totals *totals;
	struct evidence *evidence; /* for each context */
	int64_t *unexplained; /* for each entry: runs of its first instruction, less its arcs */
	size_t nr_missing; /* dumps */
};

/* How a node of the call graph can be reached, as far as one function goes. */
enum reach {
	HAS_CALLER = 1 << 0,
	IS_OWN = 1 << 1,
	FROM_INSIDE = 1 << 2,
	FROM_OUTSIDE = 1 << 3,
};

static struct fst_object *open_object(const char *path, void *data)
{
	struct counter *counter = data;
	const struct fst_plan *plan = &counter->simulation->plan;
	struct fst_object *object;

	if (fst_resolver__open(counter->simulation->resolver, path, &object))
		return NULL;
	for (size_t i = 0; i < plan->nr_contexts; i++)
		counter->evidence[i].is_file_seen |= plan->contexts[i].function->object == object;
	return object;
}

static void note_instruction(struct fst_object *object, uint64_t address, uint64_t times,
			     void *data)
{
	struct counter *counter = data;
	const struct fst_body_entry *entry =
		fst_simulation__entry(counter->simulation, object, address);

	if (entry)
		counter->unexplained[entry - counter->simulation->entries] += times;
}

static const struct fst_body_entry *entry_of(const struct counter *counter,
					     const struct fst_arc *arc)
{
	return fst_simulation__entry(counter->simulation, arc->to.object, arc->to.address);
}

/* Marks what each marked node calls, but for the function's own nodes. */
static void spread(uint8_t *nodes, const struct fst_profile *profile, enum reach mark)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		fst_array__for_each(arc, profile->arcs, profile->nr_arcs) {
			if (nodes[arc->from.node] & mark &&
			    !(nodes[arc->to.node] & (mark | IS_OWN))) {
				nodes[arc->to.node] |= mark;
				has_grown = true;
			}
		}
	}
}

/*
 * callgrind tells that a call is nested only in one of the same clone. Between clones, the graph
 * tells: a caller that can be reached only through the function is inside it.
 */
static int nest_clones(struct counter *counter, size_t context, struct fst_profile *profile)
{
	uint8_t *nodes = calloc(profile->nr_nodes, sizeof(*nodes));

	if (!nodes)
		return -ENOMEM;
	fst_array__for_each(arc, profile->arcs, profile->nr_arcs) {
		const struct fst_body_entry *entry = entry_of(counter, arc);

		nodes[arc->to.node] |= HAS_CALLER;
		if (entry && entry->context == context)
			nodes[arc->to.node] |= IS_OWN | FROM_INSIDE;
	}
	for (size_t i = 0; i < profile->nr_nodes; i++)
		nodes[i] |= nodes[i] ? 0 : FROM_OUTSIDE;
	spread(nodes, profile, FROM_INSIDE);
	spread(nodes, profile, FROM_OUTSIDE);
	fst_array__for_each(arc, profile->arcs, profile->nr_arcs) {
		if (arc->is_nested || !(nodes[arc->to.node] & IS_OWN) ||
		    !(nodes[arc->from.node] & FROM_INSIDE))
			continue;
		arc->is_nested = !(nodes[arc->from.node] & FROM_OUTSIDE);
		counter->evidence[context].may_overlap |= !arc->is_nested;
	}
	free(nodes);
	return 0;
}

static int nest_all_clones(struct counter *counter, struct fst_profile *profile)
{
	size_t nr = counter->simulation->plan.nr_contexts;
	/* For each context: an entry that was called, or `several`. */
	const struct fst_body_entry **called = calloc(nr, sizeof(*called)), several = {};
	int err = 0;

	if (!called)
		return -ENOMEM;
	for (size_t i = 0; !err && i < profile->nr_arcs; i++) {
		const struct fst_body_entry *entry = entry_of(counter, &profile->arcs[i]);
		const struct fst_body_entry **first = entry ? &called[entry->context] : NULL;

		if (!first || *first == entry || *first == &several)
			continue;
		err = *first ? nest_clones(counter, entry->context, profile) : 0;
		*first = *first ? &several : entry;
	}
	free(called);
	return err;
}

/* A function that goes on in its .part clone, or jumps back to its start, makes no new call. */
static bool is_new_call(struct counter *counter, const struct fst_body_entry *entry,
			const struct fst_arc *arc)
{
	const struct fst_function *function =
		counter->simulation->plan.contexts[entry->context].function;

	if (entry->is_part && arc->from.object == entry->object &&
	    fst_array__find(body, function->bodies, function->nr_bodies,
			    !body->is_part && fst_range__holds(&body->range, arc->from.address)))
		return false;
	return !fst_simulation__is_loop(counter->simulation, entry, arc);
}

static int add_calls(struct counter *counter, const struct fst_body_entry *entry,
		     const struct fst_arc *arc, pid_t pid)
{
	uint64_t *tallies = counter->totals->blocks[entry->context].tallies;
	struct evidence *evidence = &counter->evidence[entry->context];

	tallies[FST_CALLS] += arc->calls;
	tallies[FST_CALLS_RETURNED] += arc->calls;
	evidence->has_nested |= arc->is_nested;
	if (arc->is_nested)
		return 0;
	tallies[FST_CALLS_OUTERMOST] += arc->calls;
	return fst_array__add_once(evidence->callers, evidence->nr_callers, pid);
}

static void add_costs(struct counter *counter, const struct fst_body_entry *entry,
		      const struct fst_arc *arc)
{
	const struct fst_simulation *simulation = counter->simulation;
	struct fst_sums *sums = counter->totals->blocks[entry->context].sums;

	for (size_t i = 0; i < simulation->nr_events; i++) {
		sums[i].calls += arc->calls;
		for (size_t cost = 0; cost < FST_NR_SIMULATED; cost++)
			sums[i].raw += simulation->events[i] & 1u << cost ? arc->costs[cost] : 0;
	}
}

static int add_arc(struct counter *counter, const struct fst_arc *arc, pid_t pid)
{
	const struct fst_body_entry *entry = entry_of(counter, arc);
	struct evidence *evidence;

	if (!entry)
		return 0;
	evidence = &counter->evidence[entry->context];
	counter->unexplained[entry - counter->simulation->entries] -= arc->calls;
	if (!is_new_call(counter, entry, arc))
		return 0;
	if (arc->calls && add_calls(counter, entry, arc, pid))
		return -ENOMEM;
	/* A forked child has its parent's frames, but the calls remain the parent's. */
	if (!arc->is_nested && fst_array__contains(evidence->callers, evidence->nr_callers, pid))
		add_costs(counter, entry, arc);
	else if (!arc->is_nested)
		evidence->is_inherited = true;
	return 0;
}

static int add_profile(struct counter *counter, struct fst_profile *profile, pid_t pid)
{
	int err = nest_all_clones(counter, profile);

	for (size_t i = 0; !err && i < profile->nr_arcs; i++)
		err = add_arc(counter, &profile->arcs[i], pid);
	fst_array__for_each(evidence, counter->evidence, counter->simulation->plan.nr_contexts) {
		evidence->lacks_children |= evidence->is_inherited && evidence->has_nested;
		evidence->is_inherited = evidence->has_nested = false;
	}
	return err;
}

static int read_dump(struct counter *counter, const struct fst_dump *dump,
		     struct fst_profile *profile)
{
	const struct fst_profile_client client = { open_object,
						   counter->unexplained ? note_instruction : NULL,
						   counter };
	FILE *in = fopen(dump->path, "re");
	int err;

	*profile = (struct fst_profile){};
	if (!in)
		return -ENODATA;
	err = fst_profile__read(profile, in, &client);
	fclose(in);
	return err;
}

/* Any dump may be the one that shows where an IFUNC leads, so this comes before all counting. */
static int bind_ifuncs(struct counter *counter, const struct fst_valgrind *valgrind)
{
	int err = 0;

	if (!fst_simulation__has_ifuncs(counter->simulation))
		return 0;
	for (size_t i = 0; err != -ENOMEM && i < valgrind->nr_dumps; i++) {
		struct fst_profile profile;

		err = read_dump(counter, &valgrind->dumps[i], &profile) ?:
			      fst_simulation__bind_ifuncs(counter->simulation, &profile,
							  &counter->totals->notes);
		free(profile.arcs);
	}
	return err == -ENOMEM ? err : 0;
}

static int add_dumps(struct counter *counter, const struct fst_valgrind *valgrind, pid_t command)
{
	bool has_command = false;
	int err = 0;

	for (size_t i = 0; !err && i < valgrind->nr_dumps; i++) {
		const struct fst_dump *dump = &valgrind->dumps[i];
		struct fst_profile profile;

		err = read_dump(counter, dump, &profile) ?:
							   add_profile(counter, &profile, dump->pid);
		free(profile.arcs);
		if (dump->pid == command)
			has_command = !err;
		if (err == -ENODATA && !counter->nr_missing++)
			fst_valgrind__show_log(valgrind, dump->pid, FST_LOG_NOTICE);
		err = err == -ENODATA ? 0 : err;
	}
	if (err || has_command)
		return err;
	return fst_error(
		-ENODATA,
		"Valgrind wrote no counts: the command was killed, or Valgrind cannot run it. "
		"If it cannot read the debug information, build with -gdwarf-4");
}

__attribute__((format(printf, 3, 4))) static int warn(struct counter *counter, size_t context,
						      const char *fmt, ...)
{
	struct fst_context_notes *notes = fst_attach_notes__edit(&counter->totals->notes, context);
	fst_auto_text *text = NULL;
	va_list args;

	va_start(args, fmt);
	if (vasprintf(&text, fmt, args) < 0)
		text = NULL;
	va_end(args);
	return notes && text ? fst_strings__add(&notes->warnings, "%s", text) : -ENOMEM;
}

static int warn_about_functions(struct counter *counter)
{
	struct fst_simulation *simulation = counter->simulation;
	int err = 0;

	for (size_t i = 0; !err && i < simulation->nr_entries; i++) {
		const struct fst_body_entry *entry = &simulation->entries[i];

		if (counter->unexplained[i] > 0 &&
		    !fst_simulation__loops_at_entry(simulation, entry))
			err = warn(
				counter, entry->context,
				"%" PRId64
				" of its calls are missing, with their cost: Valgrind sees no call in a "
				"signal's delivery, or in a jump to code without a symbol; measure a "
				"callee, or build with symbols",
				counter->unexplained[i]);
	}
	for (size_t i = 0; !err && i < simulation->plan.nr_contexts; i++) {
		const struct evidence *evidence = &counter->evidence[i];

		if (!evidence->is_file_seen)
			err = warn(
				counter, i,
				"Valgrind saw no code of its file run: the file was not loaded, or "
				"Valgrind cannot read its symbols; -v shows its messages");
		if (!err && evidence->may_overlap)
			err = warn(
				counter, i,
				"its clones may be called inside one another, and such calls are "
				"counted twice; measure a caller");
		if (!err && evidence->lacks_children)
			err = warn(
				counter, i,
				"it forks, and the cost of the calls that the child makes before it "
				"leaves the function is missing; measure a callee");
	}
	return err;
}

static int warn_about_run(struct counter *counter, const struct fst_valgrind *valgrind)
{
	size_t nr = counter->nr_missing + valgrind->nr_overwritten;

	if (!nr)
		return 0;
	return fst_strings__add(
		&counter->totals->warnings,
		"the counts of %zu process%s are missing: Valgrind writes them as a process "
		"ends, unless SIGKILL ends it; have the command wait for its children",
		nr, nr == 1 ? "" : "es");
}

static struct fst_totals *new_totals(const struct fst_simulation *simulation)
{
	struct fst_totals *totals = calloc(1, sizeof(*totals));

	if (!totals)
		return NULL;
	totals->nr_events = simulation->nr_events;
	totals->corrected = true;
	for (size_t i = 0; i < simulation->plan.nr_contexts; i++) {
		struct fst_block_totals *block = fst_array__push(totals->blocks, totals->nr_blocks);

		if (block) {
			block->id = (struct fst_identity){ .context = i, .cpu = -1, .tid = -1 };
			block->sums = calloc(simulation->nr_events + 1, sizeof(*block->sums));
		}
		if (!block || !block->sums) {
			totals->nr_blocks -= !!block;
			fst_totals__delete(totals);
			return NULL;
		}
	}
	return totals;
}

int fst_simulation__count(struct fst_simulation *simulation, const struct fst_valgrind *valgrind,
			  pid_t command, struct fst_totals **totals)
{
	struct counter counter = {
		.simulation = simulation,
		.totals = new_totals(simulation),
		.evidence = calloc(simulation->plan.nr_contexts, sizeof(*counter.evidence)),
	};
	int err = counter.totals && counter.evidence ? bind_ifuncs(&counter, valgrind) : -ENOMEM;

	counter.unexplained = calloc(simulation->nr_entries + 1, sizeof(*counter.unexplained));
	err = err ?: counter.unexplained ? add_dumps(&counter, valgrind, command) : -ENOMEM;
	err = err ?: warn_about_functions(&counter) ?: warn_about_run(&counter, valgrind);
	for (size_t i = 0; counter.evidence && i < simulation->plan.nr_contexts; i++)
		free(counter.evidence[i].callers);
	free(counter.evidence);
	free(counter.unexplained);
	*totals = counter.totals;
	return err;
}
