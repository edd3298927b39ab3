// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/calls/mappings.h"
#include "funcstat/calls/slowest.h"

struct fst_slowest {
	struct fst_call_reader *reader;
	struct fst_unwinder unwinder;
	struct fst_mappings *mappings;
	uint64_t updated_at;
	size_t nr_slots;
	struct fst_slow_entry *entries; /* one for each slot */
	struct fst_slow_entry **sorted;
	struct fst_slow_call scratch;
};

int fst_slowest__new(struct fst_call_reader *reader, struct fst_slowest **result)
{
	struct fst_slowest *slowest = *result = calloc(1, sizeof(*slowest));

	if (slowest) {
		slowest->reader = reader;
		slowest->nr_slots = fst_call_reader__nr_slots(reader);
		slowest->entries = calloc(slowest->nr_slots, sizeof(*slowest->entries));
		slowest->sorted = calloc(slowest->nr_slots, sizeof(struct fst_slow_entry *));
	}
	if (slowest && slowest->entries && slowest->sorted)
		return 0;
	return fst_error(-ENOMEM, "out of memory");
}

static void exit_callers(struct fst_callers *callers)
{
	fst_array__for_each(caller, callers->items, callers->nr) {
		free(caller->function);
		free(caller->object);
		free(caller->line);
	}
	free(callers->items);
}

void fst_slowest__delete(struct fst_slowest *slowest)
{
	if (!slowest)
		return;
	for (size_t i = 0; slowest->entries && i < slowest->nr_slots; i++) {
		struct fst_slow_entry *entry = &slowest->entries[i];

		exit_callers(&entry->callers);
		exit_callers(&entry->sleep_callers);
		free(entry->layout.files);
	}
	fst_mappings__delete(slowest->mappings);
	fst_unwinder__exit(&slowest->unwinder);
	free(slowest->entries);
	free(slowest->sorted);
	free(slowest);
}

int fst_slowest__follow(struct fst_slowest *slowest, const pid_t *tids, size_t nr_tids)
{
	fst_mappings__delete(slowest->mappings);
	return fst_mappings__new(tids, nr_tids, &slowest->mappings);
}

/* When the last of its stacks was copied. The process of an unfinished call may be gone by its end. */
static uint64_t copied_at(const struct fst_slow_entry *entry)
{
	const struct fst_slow_call *slow = &entry->copy;

	return !slow->stack.nr_pages && slow->sleep.length ? slow->sleep.began :
							     slow->call.end_time;
}

static int compare_ends(const void *left, const void *right)
{
	uint64_t a = copied_at(*(struct fst_slow_entry *const *)left);
	uint64_t b = copied_at(*(struct fst_slow_entry *const *)right);

	return fst_compare(a, b);
}

static int compare_ranks(const void *left, const void *right)
{
	uint64_t a = (*(struct fst_slow_entry *const *)left)->rank;
	uint64_t b = (*(struct fst_slow_entry *const *)right)->rank;

	return a == b ? compare_ends(left, right) : fst_compare(b, a);
}

static size_t take_new_calls(struct fst_slowest *slowest)
{
	size_t nr = 0;

	for (size_t i = 0; i < slowest->nr_slots; i++) {
		struct fst_slow_entry *entry = &slowest->entries[i];

		if (!fst_call_reader__copy_slot(slowest->reader, i, &entry->rank, &slowest->scratch,
						&entry->id))
			continue;
		entry->copy = slowest->scratch;
		slowest->sorted[nr++] = entry;
	}
	qsort(slowest->sorted, nr, sizeof(struct fst_slow_entry *), compare_ends);
	return nr;
}

void fst_slowest__update(struct fst_slowest *slowest)
{
	uint64_t now = fst_clock__now();
	size_t nr = take_new_calls(slowest);

	/* After the calls, so that no record from before one of them is yet to come. */
	fst_mappings__fetch(slowest->mappings);
	for (size_t i = 0; i < nr; i++) {
		struct fst_slow_entry *entry = slowest->sorted[i];
		const struct fst_call_start *start = &entry->copy.call.start;
		const struct fst_mapping *mappings = NULL;
		size_t nr_mappings = 0;

		fst_mappings__advance(slowest->mappings, copied_at(entry));
		if ((entry->copy.stack.nr_pages || entry->copy.sleep.length) && start->pid)
			nr_mappings = fst_mappings__of(slowest->mappings, (pid_t)start->pid,
						       (pid_t)start->tid, &mappings);
		fst_unwinder__lay_out(&slowest->unwinder, (pid_t)start->tid, mappings, nr_mappings,
				      &entry->layout);
	}
	/* No further: a slot that was being filled just now has a call from before now. */
	fst_mappings__advance(slowest->mappings, slowest->updated_at);
	slowest->updated_at = now;
}

int fst_slowest__finish(struct fst_slowest *slowest, struct fst_slow_entry ***entries, size_t *nr)
{
	size_t wanted = *nr;

	for (size_t i = 0; i < slowest->nr_slots; i++)
		slowest->sorted[i] = &slowest->entries[i];
	qsort(slowest->sorted, slowest->nr_slots, sizeof(struct fst_slow_entry *), compare_ranks);
	*entries = slowest->sorted;
	for (*nr = 0; *nr < wanted && slowest->sorted[*nr]->rank; ++*nr) {
		struct fst_slow_entry *entry = slowest->sorted[*nr];

		if (fst_unwinder__unwind(&slowest->unwinder, &entry->layout, &entry->copy.stack,
					 &entry->callers) ||
		    (entry->copy.sleep.length &&
		     fst_unwinder__unwind(&slowest->unwinder, &entry->layout,
					  &entry->copy.sleep.stack, &entry->sleep_callers)))
			return fst_error(-ENOMEM, "out of memory");
	}
	return fst_call_reader__highest_left_out(slowest->reader) <=
	       slowest->sorted[wanted - 1]->rank;
}
