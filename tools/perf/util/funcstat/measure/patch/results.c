// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/results.h"

#include <search.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/base/cpus.h"
#include "funcstat/measure/patch/calibrate.h"
#include "funcstat/measure/patch/keys.h"
#include "funcstat/plan/keys/keys.h"

struct book_entry {
	struct fst_identity id; /* first, for fst_identity__compare() */
	struct fst_sampling sampling;
	struct fst_accumulator accumulator;
	struct fst_accumulator_sums sums[];
};

/* All but frames begin a unit. */
#define at(results, offset) fst_hook_memory__at((results)->memory, (offset) & -FST_ARENA_UNIT)

/* Each offset is read once, since a target may change it. */
#define for_each_state(state, results, slot)                                             \
	for (__u32 level__ = 0, next__ = (results)->memory->arena->states[slot];         \
	     next__ && level__ < FST_HOOK_LEVELS && (state = at(results, next__), true); \
	     level__++, next__ = state->next_level)

static struct fst_record *record_of(const struct fst_hook_results *results,
				    const struct fst_hook_state *state, size_t context)
{
	__u32 offset = state->records[context];

	return offset ? at(results, offset) : NULL;
}

static size_t nr_contexts(const struct fst_hook_results *results)
{
	return results->options->plan->nr_contexts;
}

static size_t nr_totals(const struct fst_hook_results *results)
{
	return results->memory->runtime->config.nr_totals;
}

static struct book_entry *find_entry(const struct fst_hook_results *results,
				     struct fst_hook_book *book, struct fst_identity id)
{
	size_t size = sizeof(struct book_entry) +
		      results->options->nr_events * sizeof(struct fst_accumulator_sums);
	struct book_entry **found = tfind(&id, &book->entries, fst_identity__compare), *entry;

	if (found)
		return *found;
	if ((id.tid >= 0 || fst_identity__has_keys(&id)) && book->nr_shards >= FST_MAX_KEYED_BLOCKS)
		return find_entry(results, book,
				  (struct fst_identity){ id.context, .cpu = -1, .tid = -1,
							 .overflow = true });
	entry = aligned_alloc(FST_CACHE_LINE, roundup(size, FST_CACHE_LINE));
	if (!entry)
		return NULL;
	memset(entry, 0, size);
	entry->id = id;
	if (!tsearch(entry, &book->entries, fst_identity__compare)) {
		free(entry);
		return NULL;
	}
	return fst_array__add(book->shards, book->nr_shards,
			      ((struct fst_shard){ id, &entry->accumulator, .sums = entry->sums,
						   .sampling = &entry->sampling })) ?
		       NULL :
		       entry;
}

static void exit_book(struct fst_hook_book *book)
{
	tdestroy(book->entries, free);
	free(book->shards);
	free(book->pages);
	*book = (struct fst_hook_book){};
}

static int add_to_bucket(struct fst_hook_book *book, struct fst_accumulator_sums *sums,
			 __u32 bucket, uint64_t calls)
{
	__u32 *page = &sums->pages[bucket >> FST_BUCKET_BITS];

	if (!bucket || !calls) {
		sums->zeros += calls;
		return 0;
	}
	/* Page 0 is never used. */
	while (!*page) {
		if (!fst_array__push(book->pages, book->nr_pages))
			return -ENOMEM;
		*page = book->nr_pages - 1;
	}
	book->pages[*page].buckets[bucket % FST_BUCKETS_PER_OCTAVE] += calls;
	return 0;
}

static void add_extremes(struct fst_accumulator_sums *sums, uint64_t min, uint64_t max)
{
	if (min && ~min > sums->inverted_min)
		sums->inverted_min = ~min;
	if (max > sums->max)
		sums->max = max;
}

static int add_histogram(const struct fst_hook_results *results, struct fst_hook_book *book,
			 struct fst_accumulator_sums *sums, const struct fst_series *series)
{
	int err = 0;

	if (!series->calls)
		return 0;
	sums->unbucketed += series->unbucketed;
	add_extremes(sums, ~series->inverted_min, series->max);
	for (__u32 octave = 0; octave < FST_NR_OCTAVES; octave++) {
		__u32 page = series->pages[octave];
		const __u64 *buckets = at(results, page);

		for (__u32 step = 0; !err && page && step < FST_BUCKETS_PER_OCTAVE; step++)
			err = add_to_bucket(book, sums, octave * FST_BUCKETS_PER_OCTAVE + step,
					    buckets[step]);
	}
	return err;
}

/* The sums' cost stays in the hooks' unit until the blocks are made. */
static void add_raw(struct fst_accumulator_sums *sums, uint64_t raw, uint64_t cost)
{
	sums->raw += raw;
	sums->cost = (__s64)((__u64)sums->cost + cost);
}

static int add_series(const struct fst_hook_results *results, struct fst_hook_book *book,
		      struct fst_accumulator_sums *sums, const struct fst_series *series)
{
	add_raw(sums, series->raw, series->cost);
	return add_histogram(results, book, sums, series);
}

static int add_call(struct fst_hook_book *book, struct fst_accumulator_sums *sums, uint64_t value,
		    uint64_t weight)
{
	add_extremes(sums, value, value);
	return add_to_bucket(book, sums, fst_bucket__of(value), weight);
}

static void add_times(struct fst_accumulator_sums *sums, const struct fst_event *event,
		      uint64_t enabled, uint64_t running)
{
	if (!(event->traits & FST_TRAIT_MULTIPLEXED))
		return;
	sums->enabled += enabled;
	sums->running += running;
}

/* NULL if the record has none. */
static struct fst_call_counts *counts_of(const struct fst_hook_results *results,
					 const struct fst_record *record, unsigned int counter)
{
	__u32 offset = record->counts;

	return offset ? (struct fst_call_counts *)at(results, offset) + counter : NULL;
}

static int add_counts(const struct fst_hook_results *results, struct fst_hook_book *book,
		      struct fst_accumulator_sums *sums, const struct fst_event *event,
		      const struct fst_call_counts *counts)
{
	if (!counts)
		return 0;
	add_raw(sums, counts->raw, counts->cost);
	add_times(sums, event, counts->enabled, counts->running);
	sums->unbucketed += counts->never_ran;
	sums->failed += counts->failed;
	return add_histogram(results, book, sums, &counts->values);
}

static void clear_series(const struct fst_hook_results *results, struct fst_series *series)
{
	if (!series->calls)
		return;
	for (size_t octave = 0; octave < FST_NR_OCTAVES; octave++) {
		__u32 page = series->pages[octave];

		if (page)
			memset(at(results, page), 0, FST_ARENA_UNIT);
	}
	memset(series, 0, offsetof(struct fst_series, pages));
}

/* Which of a record's series has the event, or -1. */
static int series_of(const struct fst_hook_results *results, const struct fst_event *event)
{
	switch (event->source) {
	case FST_SOURCE_SLEEP_TIME:
		return (int)FST_SERIES_SLEEP(nr_totals(results));
	case FST_SOURCE_RUNQUEUE_TIME:
		return FST_SERIES_RUNQUEUE;
	case FST_SOURCE_WALL_TIME:
		return FST_SERIES_WALL;
	case FST_SOURCE_CPU_TIME:
		return FST_SERIES_CPU;
	case FST_SOURCE_SWITCHES:
		return FST_TOTAL_SWITCHES;
	case FST_SOURCE_MIGRATIONS:
		return FST_TOTAL_MIGRATIONS;
	case FST_SOURCE_COUNTER:
		return FST_TOTAL_COUNTER + (int)event->counter;
	default:
		return -1;
	}
}

/* Those that met an event, but did not leave the CPU. */
static uint64_t calls_without(const volatile struct fst_series *series,
			      const volatile struct fst_series *wait)
{
	uint64_t all = series[FST_SERIES_WALL].calls, waited = wait->calls;

	return all - MIN(waited, all);
}

static int add_ended_calls(const struct fst_hook_results *results, struct fst_hook_book *book,
			   struct book_entry *entry, const struct fst_record *record)
{
	__u32 offset = record->series;
	const struct fst_series *series = at(results, offset);
	int err = 0;

	if (offset) {
		entry->accumulator.waits.sleep_ns +=
			series[FST_SERIES_SLEEP(nr_totals(results))].raw;
		entry->accumulator.waits.runqueue_ns += series[FST_SERIES_RUNQUEUE].raw;
	}
	for (size_t e = 0; !err && e < results->options->nr_events; e++) {
		const struct fst_event *event = &results->options->events[e];
		int which = series_of(results, event),
		    counter = fst_hook_counters__find(results->counters, event);

		if (counter >= 0) {
			entry->sums[e].failed += record->uncounted;
			err = add_counts(results, book, &entry->sums[e], event,
					 counts_of(results, record, counter));
		}
		if (which < 0 || counter >= 0)
			continue;
		if (which <= FST_SERIES_CPU)
			err = add_series(results, book, &entry->sums[e], &record->quiet);
		else
			entry->sums[e].zeros += record->quiet.calls;
		if (!err && offset)
			err = add_series(results, book, &entry->sums[e], &series[which]);
		if (offset && fst_source__is_wait(event->source))
			entry->sums[e].zeros += calls_without(series, &series[which]);
	}
	return err;
}

/* A thread's clocks at its end, or when the hooks were stopped. */
struct last {
	struct fst_stamp stamp;
	struct fst_reading readings[FST_HOOK_MAX_COUNTERS];
};

static struct fst_stamp last_stamp(const struct fst_hook_results *results, __u32 slot)
{
	const volatile struct fst_published *published = results->memory->published;
	const volatile struct fst_thread_totals *thread = &published->threads[slot];
	uint64_t ended_at = thread->ended_at, off_since = thread->off_since;
	struct fst_tsc_time now = results->stopped.ns ? results->stopped : fst_tsc_time__now();
	struct fst_stamp stamp = { .ticks = now.ticks };

	for (size_t i = 0; i < FST_NR_TOTALS; i++)
		stamp.totals[i] = thread->totals[i];
	if (ended_at && ended_at < now.ns) {
		stamp.ticks -= ((unsigned __int128)(now.ns - ended_at) << 32) /
			       results->memory->control->ns_per_tick;
	} else if (off_since && off_since < now.ns && off_since == thread->off_since) {
		stamp.totals[FST_TOTAL_OFF_CPU] += now.ns - off_since;
		if (thread->run_delay == FST_PREEMPTED)
			stamp.totals[FST_TOTAL_RUNQUEUE] += now.ns - off_since;
	}
	return stamp;
}

static int add_open_count(struct fst_hook_results *results, struct fst_accumulator_sums *sums,
			  const struct fst_event *event, const struct fst_record *record,
			  const struct last *last)
{
	int counter = fst_hook_counters__find(results->counters, event);
	const struct fst_call_counts *kept = counts_of(results, record, counter);
	struct fst_call_counts counts = kept ? *kept : (struct fst_call_counts){};
	uint64_t weight = record->weight;
	struct fst_counted_call call;

	if (record->is_counting)
		fst_call_counts__spend(&counts, &last->readings[counter], 0);
	call = fst_reading__as_call(counts.spent);
	if (!kept || call.has_failed) {
		sums->failed += weight;
		return 0;
	}
	add_raw(sums, call.raw * weight, call.cost * weight);
	add_times(sums, event, call.enabled * weight, call.running * weight);
	sums->unbucketed += call.has_value ? 0 : weight;
	return call.has_value ? add_call(&results->book, sums, call.value, weight) : 0;
}

/* Charges the open call up to the stamp, as the exit's hook would. Returns its end, or -ENOMEM. */
static int add_open_call(struct fst_hook_results *results, struct book_entry *entry,
			 const struct fst_record *record, const struct last *last)
{
	struct fst_stamp spent = record->spent;
	uint64_t wall, off_cpu;
	uint64_t values[FST_NR_SERIES(FST_NR_TOTALS)];
	struct fst_waits waits;
	int err = 0;

	if (!record->is_paused) {
		spent.ticks += last->stamp.ticks - record->start.ticks;
		spent.overhead += last->stamp.overhead - record->start.overhead;
		for (size_t i = 0; i < nr_totals(results); i++)
			spent.totals[i] += last->stamp.totals[i] - record->start.totals[i];
	}
	if (spent.totals[FST_TOTAL_UNSEEN])
		return FST_LOST_MISSED_SWITCH;
	wall = fst_ticks_to_ns((__s64)spent.ticks, results->memory->control->ns_per_tick);
	off_cpu = MIN(spent.totals[FST_TOTAL_OFF_CPU], wall);
	waits = fst_waits__split(off_cpu, spent.totals[FST_TOTAL_RUNQUEUE]);
	fst_waits__add(&entry->accumulator.waits, &waits, record->weight);
	memcpy(values, spent.totals, sizeof(spent.totals));
	values[FST_SERIES_WALL] = wall;
	values[FST_SERIES_CPU] = wall - off_cpu;
	values[FST_SERIES_RUNQUEUE] = waits.runqueue_ns;
	values[FST_SERIES_SLEEP(nr_totals(results))] = waits.sleep_ns;
	for (size_t e = 0; !err && e < results->options->nr_events; e++) {
		const struct fst_event *event = &results->options->events[e];
		struct fst_accumulator_sums *sums = &entry->sums[e];
		int which = series_of(results, event);
		uint64_t cost = which <= FST_SERIES_CPU ? spent.overhead : 0;

		if (fst_hook_counters__find(results->counters, event) >= 0) {
			err = add_open_count(results, sums, event, record, last);
		} else if (which >= 0) {
			add_raw(sums, values[which] * record->weight, cost * record->weight);
			err = add_call(&results->book, sums,
				       fst_hook_cost__take_off(values[which], cost),
				       record->weight);
		}
	}
	return err ?: FST_CALLS_UNFINISHED;
}

/* The ends are read first, so that calls that are going on never leave more ends than entries. */
static bool read_tallies(const struct fst_record *record, struct fst_accumulator *into)
{
	for (int i = FST_NR_TALLIES - 1; i >= 0; i--)
		into->tallies[i] = ((const volatile struct fst_record *)record)->tallies[i];
	/* A hook may be between the counts of one entry. */
	if (MAX(into->tallies[FST_CALLS_OUTERMOST], into->tallies[FST_CALLS_RETURNED]) ==
	    into->tallies[FST_CALLS] + 1)
		into->tallies[FST_CALLS]++;
	for (int i = 0; i < FST_NR_TALLIES; i++) {
		if (into->tallies[i] > into->tallies[FST_CALLS] || into->tallies[i] >> 56)
			return false;
	}
	return fst_accumulator__open_calls(into) <= into->tallies[FST_CALLS];
}

static struct fst_identity identity_of(const struct fst_hook_results *results, __u32 slot,
				       size_t context)
{
	const volatile struct fst_thread_totals *thread =
		&results->memory->published->threads[slot];
	struct fst_identity id = { context, .cpu = -1, .tid = -1 };

	if (results->options->split == FST_SPLIT_THREAD) {
		id.tid = (int)thread->tid;
		memcpy(id.comm, (const char *)thread->comm, sizeof(id.comm) - 1);
	}
	return id;
}

/*
 * `open_weight` is that of a timed call that has just been ended as unfinished. The period never
 * returns to 1, so a record's next weight tells whether it has begun to pass over calls.
 */
static void add_sampling(const struct fst_hook_results *results, struct fst_sampling *sampling,
			 const struct fst_record *record, const __u64 *tallies, bool is_last,
			 uint64_t open_weight)
{
	__u32 offset = record->series;
	const struct fst_series *series = at(results, offset);
	uint64_t timed = record->timed + !!open_weight;
	uint64_t weights =
		record->quiet.calls + (offset ? series[FST_SERIES_WALL].calls : 0) + open_weight;
	uint64_t calls = tallies[FST_CALLS_OUTERMOST];
	uint64_t others = timed + (!is_last && record->depth);

	if (results->longest_period <= 1 || record->next_weight <= 1)
		return;
	for (int i = FST_FIRST_LOSS; i <= FST_LAST_LOSS; i++)
		others += tallies[i];
	fst_sampling__add(sampling, &(struct fst_sampling){
					    .copies = weights - MIN(timed, weights),
					    .untimed = calls - MIN(others, calls),
					    .heaviest = MIN(results->longest_period,
							    calls / FST_CALLS_FOR_EACH_TIMED + 1),
				    });
}

static bool needs_results(const struct fst_hook_results *results, size_t context)
{
	const struct fst_plan *plan = results->options->plan;
	const struct fst_key_program *keys = fst_plan__key_program(plan, &plan->contexts[context]);

	return keys && (keys->exit_keys || keys->exit_tests);
}

/* With `last`, the open calls end there. */
static int add_record(struct fst_hook_results *results, struct fst_hook_book *book,
		      struct fst_identity id, const struct fst_record *record,
		      const struct last *last)
{
	struct fst_accumulator tallies;
	struct book_entry *entry;
	uint64_t nr_open, open_weight = 0;

	/* A hook that outlasted a stop may have left an end here, for a call that is in the book. */
	if (!record->tallies[FST_CALLS])
		return 0;
	if (!read_tallies(record, &tallies)) {
		book->nr_damaged++;
		return 0;
	}
	entry = find_entry(results, book, id);
	if (!entry)
		return -ENOMEM;
	nr_open = last ? fst_accumulator__open_calls(&tallies) : 0;
	if (nr_open) {
		int end = record->depth && record->weight ?
				  add_open_call(results, entry, record, last) :
				  FST_CALLS_UNFINISHED;

		if (end < 0)
			return end;
		if (end == FST_CALLS_UNFINISHED && record->depth)
			open_weight = record->weight;
		tallies.tallies[end]++;
		tallies.tallies[FST_CALLS_UNFINISHED] += nr_open - 1;
	}
	for (int i = 0; i < FST_NR_TALLIES; i++)
		entry->accumulator.tallies[i] += tallies.tallies[i];
	entry->accumulator.doubt.cold_ns += MIN(record->gaps_ns, record->timed * FST_COLD_GAP_NS);
	if (last)
		results->calls[id.context] += tallies.tallies[FST_CALLS];
	add_sampling(results, &entry->sampling, record, tallies.tallies, last, open_weight);
	/* Calls are chosen before they return, so a rare return value can have any weight. */
	if (entry->sampling.heaviest && needs_results(results, id.context))
		entry->sampling.heaviest = results->longest_period;
	return add_ended_calls(results, book, entry, record);
}

static int add_keyed(struct fst_hook_results *results, struct fst_hook_book *book, __u32 slot,
		     const struct fst_keyed_record *keyed, const struct last *last)
{
	__u32 context = keyed->key.context, kind = keyed->key.kind;
	struct fst_identity id;

	if (context >= nr_contexts(results) || (kind & FST_RECORD_PENDING) ||
	    !keyed->record.tallies[FST_CALLS])
		return 0;
	if (kind & FST_RECORD_LEFT_OUT) {
		if (kind & FST_RECORD_NO_RESULT)
			book->untested_calls += keyed->record.tallies[FST_CALLS];
		return 0;
	}
	id = identity_of(results, slot, context);
	fst_keyed_record__identify(keyed, results->options,
				   &results->memory->published->threads[slot], &id);
	return add_record(results, book, id, &keyed->record, last);
}

/* What has been allocated stays, for the slot's next thread. */
static void clear_record(const struct fst_hook_results *results, struct fst_record *record)
{
	__u32 offset = record ? record->series : 0, counts = record ? record->counts : 0;

	if (!record ||
	    (!record->tallies[FST_CALLS] && !record->tallies[FST_CALLS_RETURNED] && !record->depth))
		return;
	for (size_t i = 0; offset && i < FST_NR_SERIES(nr_totals(results)); i++)
		clear_series(results, (struct fst_series *)at(results, offset) + i);
	for (size_t i = 0; counts && i < results->counters->nr; i++) {
		struct fst_call_counts *counter = (struct fst_call_counts *)at(results, counts) + i;

		clear_series(results, &counter->values);
		memset(&counter->start, 0,
		       sizeof(*counter) - offsetof(struct fst_call_counts, start));
	}
	clear_series(results, &record->quiet);
	memset(record, 0, offsetof(struct fst_record, quiet));
	record->series = offset;
	record->counts = counts;
}

/* Calls that an unknown jump left long ago must not pass for unfinished, with all that followed. */
static void drop_frames(const struct fst_hook_results *results, struct fst_hook_state *state,
			uint64_t sp)
{
	if (sp - state->signal_stack < state->signal_stack_size)
		sp -= state->signal_stack;
	for (size_t i = 0; i < FST_MAX_FRAMES; i++) {
		const struct fst_hook_frame *frame =
			fst_hook_memory__at(results->memory, state->top);
		struct fst_record *record = at(results, frame->record);
		__u32 calls = frame->repeats + 1;

		if (frame->address == FST_BASE_FRAME || !frame->record)
			break;
		if (frame->address < sp && record->depth >= calls) {
			record->depth -= calls;
			record->tallies[FST_LOST_NO_EXIT] += calls;
		}
		state->top = fst_arena__frame_below(results->memory->arena,
						    results->memory->runtime->config.arena_mask,
						    state->top);
	}
}

static void add_usage(struct fst_hook_usage *usage, const struct fst_record *record)
{
	if (!record)
		return;
	usage->timed += record->timed;
	usage->outermost += record->tallies[FST_CALLS_OUTERMOST];
}

/* A call that is handed over begins in one record, and is timed in the other. */
static void add_keyed_usage(const struct fst_hook_results *results, struct fst_hook_usage *usage,
			    const struct fst_keyed_record *keyed)
{
	if (keyed->key.context >= nr_contexts(results))
		return;
	usage->timed += keyed->record.timed;
	if (!(keyed->key.kind & FST_RECORD_SETTLED))
		usage->outermost += keyed->record.tallies[FST_CALLS_OUTERMOST];
}

static void retire_keyed(struct fst_hook_results *results, __u32 slot,
			 const struct fst_hook_state *state, const struct last *last)
{
	struct fst_keyed_record *keyed;

	fst_hook_keys__for_each(keyed, results->memory, state) {
		add_keyed_usage(results, &results->lanes[slot % results->nr_lanes], keyed);
		fst_keyed_record__settle(keyed, results->options);
		results->err =
			results->err ?: add_keyed(results, &results->book, slot, keyed, last);
		clear_record(results, &keyed->record);
	}
	fst_hook_keys__forget(results->memory, state);
}

void fst_hook_results__retire(struct fst_hook_results *results, __u32 slot)
{
	const volatile struct fst_thread_totals *thread =
		&results->memory->published->threads[slot];
	struct fst_hook_usage *usage = &results->lanes[slot % results->nr_lanes];
	struct last last = { .stamp = last_stamp(results, slot) };
	struct fst_hook_state *state;
	__u32 dropped;

	for (unsigned int i = 0; i < results->counters->nr; i++)
		last.readings[i] =
			fst_hook_counters__read(results->counters, results->memory, slot, i);
	for_each_state(state, results, slot) {
		last.stamp.overhead = state->now.overhead;
		drop_frames(results, state, thread->ended_at ? thread->last_sp : 0);
		for (size_t context = 0; context < nr_contexts(results); context++) {
			struct fst_record *record = record_of(results, state, context);

			if (!record)
				continue;
			results->err = results->err ?:
						      add_record(results, &results->book,
								 identity_of(results, slot, context),
								 record, &last);
			add_usage(usage, record);
			clear_record(results, record);
		}
		retire_keyed(results, slot, state, &last);
		for (size_t i = 0; i < FST_EXTRA_CONTEXTS; i++)
			clear_record(results, record_of(results, state, nr_contexts(results) + i));
		dropped = state->dropped;
		if (dropped)
			memset(at(results, dropped), 0, FST_DROPPED_SIZE);
		usage->hits += state->hits;
		usage->overhead += state->now.overhead;
		state->hits = state->now.overhead = state->now.word = 0;
		if (thread->ended_at)
			state->busy = 0;
	}
}

static int add_live_slot(struct fst_hook_results *results, struct fst_hook_book *book, __u32 slot)
{
	const struct fst_keyed_record *keyed;
	const struct fst_hook_state *state;
	int err = 0;

	for_each_state(state, results, slot) {
		fst_hook_keys__for_each(keyed, results->memory, state)
			err = err ?: add_keyed(results, book, slot, keyed, NULL);
		for (size_t context = 0; !err && context < nr_contexts(results); context++) {
			const struct fst_record *record = record_of(results, state, context);

			if (record)
				err = add_record(results, book, identity_of(results, slot, context),
						 record, NULL);
		}
	}
	return err;
}

static int fold_books(struct fst_totals *totals, const struct fst_hook_book *books[static 2])
{
	struct fst_shard *shards =
		calloc(books[0]->nr_shards + books[1]->nr_shards + 1, sizeof(*shards));
	size_t nr = 0;
	int err;

	if (!shards)
		return -ENOMEM;
	for (int i = 0; i < 2; i++) {
		for (size_t j = 0; j < books[i]->nr_shards; j++) {
			shards[nr] = books[i]->shards[j];
			shards[nr++].pages = books[i]->pages;
		}
	}
	err = fst_totals__fold(totals, shards, nr);
	free(shards);
	for (size_t i = 0; !err && i < totals->nr_blocks; i++) {
		for (size_t e = 0; e < totals->nr_events; e++)
			totals->blocks[i].sums[e].cost >>= FST_HOOK_COST_SHIFT;
	}
	return err;
}

int64_t fst_hook_results__read(struct fst_hook_results *results, struct fst_totals *totals)
{
	struct fst_hook_book live = {};
	const struct fst_hook_book *books[] = { &results->book, &live };
	int64_t result = results->err;

	fst_hook_results__for_each_slot(results, slot)
		result = result ?: add_live_slot(results, &live, slot);
	result = result ?: fold_books(totals, books);
	result = result ?: (int64_t)(results->book.nr_damaged + live.nr_damaged);
	totals->untested_calls = results->book.untested_calls + live.untested_calls;
	exit_book(&live);
	return result;
}

bool fst_hook_results__is_busy(const struct fst_hook_results *results, __u32 slot)
{
	const volatile struct fst_hook_state *state;
	bool is_busy = false;

	for_each_state(state, results, slot)
		is_busy |= state->busy;
	return is_busy;
}

struct fst_hook_usage fst_hook_results__lane(const struct fst_hook_results *results, int lane)
{
	struct fst_hook_usage usage = results->lanes[lane];
	const struct fst_keyed_record *keyed;
	const struct fst_hook_state *state;

	for (__u32 slot = lane ?: results->nr_lanes; slot <= fst_hook_results__last_slot(results);
	     slot += results->nr_lanes) {
		for_each_state(state, results, slot) {
			usage.hits += state->hits;
			usage.overhead += state->now.overhead;
			for (size_t context = 0; context < nr_contexts(results); context++)
				add_usage(&usage, record_of(results, state, context));
			fst_hook_keys__for_each(keyed, results->memory, state)
				add_keyed_usage(results, &usage, keyed);
		}
	}
	return usage;
}

struct fst_hook_usage fst_hook_results__usage(const struct fst_hook_results *results)
{
	struct fst_hook_usage sum = {};

	for (int lane = 0; lane < results->nr_lanes; lane++) {
		struct fst_hook_usage usage = fst_hook_results__lane(results, lane);

		sum.hits += usage.hits;
		sum.overhead += usage.overhead;
		sum.outermost += usage.outermost;
		sum.timed += usage.timed;
	}
	return sum;
}

uint64_t fst_hook_results__calls(const struct fst_hook_results *results, __u32 slot, size_t context,
				 bool only_open)
{
	const struct fst_keyed_record *keyed;
	const struct fst_hook_state *state;
	uint64_t calls = 0;

	for_each_state(state, results, slot) {
		const struct fst_record *record = record_of(results, state, context);

		if (record)
			calls += only_open ? record->depth : record->tallies[FST_CALLS];
		fst_hook_keys__for_each(keyed, results->memory, state) {
			if (keyed->key.context != context ||
			    (keyed->key.kind & FST_RECORD_LEFT_OUT))
				continue;
			if (only_open)
				calls += keyed->record.depth;
			else if (!(keyed->key.kind & FST_RECORD_PENDING))
				calls += keyed->record.tallies[FST_CALLS];
		}
	}
	return calls;
}

void fst_hook_results__reset(struct fst_hook_results *results)
{
	exit_book(&results->book);
	results->longest_period = 0;
	memset(results->lanes, 0, results->nr_lanes * sizeof(*results->lanes));
	memset(results->calls, 0, nr_contexts(results) * sizeof(*results->calls));
}

int fst_hook_results__init(struct fst_hook_results *results,
			   const struct fst_session_options *options,
			   const struct fst_hook_memory *memory,
			   const struct fst_hook_counters *counters)
{
	*results = (struct fst_hook_results){ options, memory, .counters = counters };
	results->calls = calloc(nr_contexts(results), sizeof(*results->calls));
	results->nr_lanes = MAX(fst_cpus__nr_ids(), 1);
	results->lanes = calloc(results->nr_lanes, sizeof(*results->lanes));
	return results->calls && results->lanes ? 0 : -ENOMEM;
}

void fst_hook_results__exit(struct fst_hook_results *results)
{
	exit_book(&results->book);
	free(results->calls);
	free(results->lanes);
}
