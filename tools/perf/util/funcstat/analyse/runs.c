// SPDX-License-Identifier: GPL-2.0
/* Adds runs and intervals up, block by block. */
#include <math.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/analyse/sampled.h"
#include "funcstat/analyse/statistics.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"

/* How long the kernel leaves a multiplexed event on the PMU, at the usual HZ of 250. */
#define MULTIPLEX_SLICE_NS 4e6
#define MANY_CALLS 30

/* Probes follow the measured drift only roughly: at 52%, they slowed by 30 to 69%. */
#define DRIFT_ERROR 0.5

static size_t nr_rows(const struct fst_analysis *analysis)
{
	return FST_NR_CALL_ROWS + analysis->subject.nr_events;
}

struct fst_run_value fst_block_runs__value(const struct fst_analysis *analysis,
					   const struct fst_block_runs *block_runs, size_t run,
					   size_t row)
{
	if (run >= block_runs->nr_runs)
		return (struct fst_run_value){};
	return block_runs->run_values[run * nr_rows(analysis) + row];
}

static bool is_counted(const struct fst_sums *sums)
{
	return sums->calls && (sums->running || !sums->enabled);
}

/* The sums hold only what was counted, of the probes' cost too. */
static double scaled(const struct fst_sums *sums, double count)
{
	return sums->running < sums->enabled ? count * sums->enabled / sums->running : count;
}

/* Calls whose reads failed are taken to be like the others. */
static double with_failed_calls(const struct fst_sums *sums, double total)
{
	return sums->failed ? total * (sums->calls + sums->failed) / sums->calls : total;
}

double fst_sums__total(const struct fst_sums *sums)
{
	if (!is_counted(sums))
		return 0;
	return with_failed_calls(sums, scaled(sums, (double)sums->raw - sums->cost)) *
	       fst_sampled__factor(sums);
}

/*
 * The calls that were seen are taken for a random sample of all. A single one shows no spread, so
 * each of its slices on the PMU is then assumed to vary by as much as it counts.
 */
static double sampling_error(const struct fst_sums *sums, const struct fst_histogram *seen)
{
	double calls = sums->calls + sums->failed, coverage = sums->calls / calls;

	if (sums->running < sums->enabled)
		coverage *= (double)sums->running / sums->enabled;
	if (seen->calls < 2)
		return fst_student_95(INFINITY) * fabs(fst_sums__total(sums)) *
		       sqrt((1 - coverage) / fmax(sums->running / MULTIPLEX_SLICE_NS, 1));
	return fst_student_95(seen->calls - 1) * calls * fst_histogram__deviation(seen) *
	       sqrt((1 - coverage) / seen->calls);
}

/*
 * Scaling by time is off if calls take longer while the event has its turn, as they do when reading
 * it is slow. Where many calls are alike, scaling by their number shows by how much.
 */
static double scaling_error(const struct fst_sums *sums, const struct fst_histogram *seen)
{
	double mean = fst_histogram__mean(seen);

	if (sums->running >= sums->enabled || seen->calls < MANY_CALLS ||
	    fst_histogram__deviation(seen) > mean)
		return 0;
	return fabs(with_failed_calls(sums, mean * sums->calls) - fst_sums__total(sums));
}

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

static struct fst_sums sums_since(const struct fst_sums *now, const struct fst_sums *before)
{
	if (!before)
		return *now;
	return (struct fst_sums){
		.calls = growth(now->calls, before->calls),
		.failed = growth(now->failed, before->failed),
		.raw = growth(now->raw, before->raw),
		.cost = now->cost - before->cost,
		.enabled = growth(now->enabled, before->enabled),
		.running = growth(now->running, before->running),
		.cost_error = fmax(now->cost_error - before->cost_error, 0),
		.sampling = { growth(now->sampling.copies, before->sampling.copies),
			      growth(now->sampling.untimed, before->sampling.untimed),
			      now->sampling.heaviest },
	};
}

/* The relative error that correcting for drift adds to the probes' cost in time. */
static double drift_error(const struct fst_run *run)
{
	const struct fst_totals *now = run->totals, *before = run->since;
	uint64_t hits = growth(now->drift_hits, before ? before->drift_hits : 0);
	double squares = now->drift_squares - (before ? before->drift_squares : 0);

	return hits && squares > 0 ? DRIFT_ERROR * sqrt(squares / hits) : 0;
}

static int add_sums(struct fst_measured *measured, struct fst_run_value *run_value,
		    const struct fst_sums *now, const struct fst_sums *before, double added_error)
{
	struct fst_sums sums = sums_since(now, before);
	struct fst_histogram seen = {};
	double cost_error;
	int err = 0;

	measured->calls += sums.calls;
	measured->failed += sums.failed;
	measured->enabled += sums.enabled;
	measured->running += sums.running;
	if (!is_counted(&sums)) {
		run_value->value = run_value->raw = sums.calls || sums.failed ? NAN : 0;
		return 0;
	}
	measured->counted_calls += sums.calls;
	measured->scaled += scaled(&sums, sums.raw);
	measured->cost += scaled(&sums, sums.cost);
	cost_error = scaled(&sums, hypot(sums.cost_error, added_error * sums.cost));
	measured->cost_error += cost_error;

	run_value->value = fst_sums__total(&sums);
	run_value->raw = with_failed_calls(&sums, scaled(&sums, sums.raw));
	if (sums.failed || sums.running < sums.enabled) {
		err = fst_histogram__add(&seen, now, before);
		run_value->error =
			hypot(sampling_error(&sums, &seen), with_failed_calls(&sums, cost_error)) +
			scaling_error(&sums, &seen);
		fst_histogram__exit(&seen);
	}
	return err ?: fst_histogram__add(&measured->histogram, now, before);
}

static int add_event(struct fst_measured *measured, struct fst_run_value *run_value,
		     const struct fst_sums *now, const struct fst_sums *before, double added_error)
{
	struct fst_sums sums = sums_since(now, before);
	struct fst_histogram seen = {};
	double error;
	int err;

	if (!sums.sampling.untimed && !sums.sampling.copies)
		return add_sums(measured, run_value, now, before, added_error);
	measured->untimed += sums.sampling.untimed;
	if (sums.calls <= sums.sampling.copies) {
		run_value->value = run_value->raw = NAN;
		return 0;
	}
	err = fst_histogram__add(&seen, now, before);
	error = fst_sampled__error(&sums, &seen);
	err = err ?: fst_sampled__normalise(&sums, &seen);
	err = err ?: add_sums(measured, run_value, &sums, NULL, added_error);
	run_value->error = hypot(error, fmax(run_value->error, sums.cost_error));
	free(sums.buckets);
	fst_histogram__exit(&seen);
	return err;
}

static void add_calls(struct fst_block_runs *block_runs, struct fst_run_value *run_values,
		      const struct fst_block_totals *now, const struct fst_block_totals *before)
{
	uint64_t tallies[FST_NR_TALLIES];

	for (size_t i = 0; i < FST_NR_TALLIES; i++) {
		tallies[i] = growth(now->tallies[i], before ? before->tallies[i] : 0);
		block_runs->tallies[i] += tallies[i];
	}
	block_runs->patched_calls += growth(now->patched_calls, before ? before->patched_calls : 0);
	run_values[FST_ROW_CALLS].value += tallies[FST_CALLS];
	run_values[FST_ROW_OUTERMOST].value += tallies[FST_CALLS_OUTERMOST];
	run_values[FST_ROW_UNWOUND].value += tallies[FST_CALLS_UNWOUND];
	run_values[FST_ROW_UNFINISHED].value += tallies[FST_CALLS_UNFINISHED];
	run_values[FST_ROW_UNMATCHED].value += tallies[FST_STOPS_UNMATCHED];
	for (size_t i = FST_FIRST_LOSS; i <= FST_LAST_LOSS; i++)
		run_values[FST_ROW_LOST].value += tallies[i];
}

static void add_waits(const struct fst_subject *subject, struct fst_block_runs *block_runs,
		      const struct fst_block_totals *now, const struct fst_block_totals *before)
{
	const struct fst_waits earlier = before ? before->waits : (struct fst_waits){};

	block_runs->waits.sleep_ns += growth(now->waits.sleep_ns, earlier.sleep_ns);
	block_runs->waits.runqueue_ns += growth(now->waits.runqueue_ns, earlier.runqueue_ns);
	for (size_t i = 0; i < subject->nr_events; i++) {
		struct fst_sums sums;

		if (subject->events[i].source != FST_SOURCE_WALL_TIME)
			continue;
		sums = sums_since(&now->sums[i], before ? &before->sums[i] : NULL);
		block_runs->wall_ns += (double)sums.raw - (double)sums.cost;
		break;
	}
}

static void replace(struct fst_run_value *run_value, const struct fst_estimate *estimate,
		    double factor)
{
	if (isnan(run_value->value))
		return;
	run_value->raw = estimate->value + (run_value->raw - run_value->value) * factor;
	run_value->value = estimate->value;
	run_value->error = hypot(estimate->error, run_value->error * factor);
}

static void apply_estimates(struct fst_run_value *run_values, size_t nr_events,
			    const struct fst_block_estimate *estimate)
{
	double factor = estimate->outermost.value / fmax(run_values[FST_ROW_OUTERMOST].value, 1);

	replace(&run_values[FST_ROW_CALLS], &estimate->calls, 0);
	replace(&run_values[FST_ROW_OUTERMOST], &estimate->outermost, 0);
	for (size_t i = 0; i < nr_events; i++)
		replace(&run_values[FST_NR_CALL_ROWS + i], &estimate->events[i], factor);
}

/* The block's values for the newest run, or NULL without memory. */
static struct fst_run_value *new_run_values(const struct fst_analysis *analysis,
					    struct fst_block_runs *block_runs)
{
	size_t size = nr_rows(analysis) * sizeof(struct fst_run_value);
	char *run_values = reallocarray(block_runs->run_values, analysis->nr_runs, size);

	if (!run_values)
		return NULL;
	memset(run_values + block_runs->nr_runs * size, 0,
	       (analysis->nr_runs - block_runs->nr_runs) * size);
	block_runs->run_values = (struct fst_run_value *)run_values;
	block_runs->nr_runs = analysis->nr_runs;
	return &block_runs->run_values[(analysis->nr_runs - 1) * nr_rows(analysis)];
}

static struct fst_block_runs *find_or_add_block(struct fst_analysis *analysis, size_t nr_sorted,
						const struct fst_block_totals *block)
{
	struct fst_block_runs *block_runs =
		fst_array__search(block, analysis->blocks, nr_sorted, fst_identity__compare);

	if (block_runs)
		return block_runs;
	block_runs = fst_array__push(analysis->blocks, analysis->nr_blocks);
	if (!block_runs)
		return NULL;
	block_runs->id = block->id;
	block_runs->events = calloc(analysis->subject.nr_events + 1, sizeof(*block_runs->events));
	return block_runs->events ? block_runs : NULL;
}

static int add_block(struct fst_analysis *analysis, struct fst_block_runs *block_runs,
		     const struct fst_block_totals *now, const struct fst_block_totals *before,
		     const struct fst_block_estimate *estimate, const struct fst_run *run)
{
	double time_error = drift_error(run);
	const struct fst_event *events = analysis->subject.events;
	struct fst_run_value *run_values = block_runs ? new_run_values(analysis, block_runs) : NULL;
	size_t nr_events = analysis->subject.nr_events;
	int err = 0;

	if (!run_values)
		return -ENOMEM;
	add_calls(block_runs, run_values, now, before);
	add_waits(&analysis->subject, block_runs, now, before);
	for (size_t i = 0; !err && i < nr_events; i++)
		err = add_event(&block_runs->events[i], &run_values[FST_NR_CALL_ROWS + i],
				&now->sums[i], before ? &before->sums[i] : NULL,
				events[i].traits & FST_TRAIT_TIME ? time_error : 0);
	if (estimate && !estimate->is_exact) {
		apply_estimates(run_values, nr_events, estimate);
		block_runs->in_bursts = true;
		if (estimate->basis > block_runs->basis)
			block_runs->basis = estimate->basis;
	}
	fst_check_against_targets(analysis, run, block_runs, &run_values[FST_NR_CALL_ROWS]);
	return err;
}

static int add_blocks(struct fst_analysis *analysis, const struct fst_run *run)
{
	size_t nr_earlier = run->since ? run->since->nr_blocks : 0;
	const struct fst_block_totals *earlier = run->since ? run->since->blocks : NULL;
	size_t nr_sorted = analysis->nr_blocks;
	int err = 0;

	for (size_t i = 0; !err && i < run->totals->nr_blocks; i++) {
		const struct fst_block_totals *now = &run->totals->blocks[i];

		if (analysis->subject.plan->contexts[now->id.context].hidden)
			continue;
		err = add_block(analysis, find_or_add_block(analysis, nr_sorted, now), now,
				fst_array__search(now, earlier, nr_earlier, fst_identity__compare),
				run->estimates ? &run->estimates->blocks[i] : NULL, run);
	}
	fst_array__sort(analysis->blocks, analysis->nr_blocks, fst_identity__compare);
	return err;
}

int fst_analysis__add(struct fst_analysis *analysis, const struct fst_run *run)
{
	static const struct fst_totals nothing;
	const struct fst_totals *now = run->totals, *before = run->since ?: &nothing;
	struct fst_run_facts *facts = fst_array__push(analysis->runs, analysis->nr_runs);

	if (facts)
		*facts = (struct fst_run_facts){
			.times = run->times,
			.probes_missed = growth(now->probes_missed, before->probes_missed) +
					 run->probes_missed,
			.probe_time_ns = growth(now->probe_time_ns, before->probe_time_ns),
			.unfenced_ns = growth(now->unfenced_ns, before->unfenced_ns),
			.gate_time_ns = growth(now->gate_time_ns, before->gate_time_ns),
			.coverage = run->estimates ? run->estimates->coverage : 1,
		};
	analysis->corrected = now->corrected;
	analysis->has_budget |= run->has_budget || run->estimates;
	analysis->explains_slowdown |= run->explains_slowdown;
	analysis->explains_errors |= run->explains_errors;
	analysis->has_crash |= now->has_crash;
	analysis->lacks_run_delay |= now->lacks_run_delay;
	analysis->has_unseen |= now->probes_missed || (run->unseen && run->unseen->nr);
	analysis->is_interval = run->is_interval;
	analysis->timestamp_ns = run->timestamp_ns;
	if (!facts || add_blocks(analysis, run) ||
	    fst_strings__add_all(&analysis->warnings, &now->warnings) ||
	    fst_attach_notes__add_all(&analysis->notes, &now->notes) ||
	    (run->unseen && fst_strings__add_all(&analysis->warnings, run->unseen)) ||
	    (run->warnings && fst_strings__add_all(&analysis->warnings, run->warnings)))
		return fst_error(-ENOMEM, "out of memory while adding up the results");
	return 0;
}

int fst_analysis__new(const struct fst_subject *subject, struct fst_analysis **analysis)
{
	*analysis = calloc(1, sizeof(**analysis));
	if (!*analysis)
		return fst_error(-ENOMEM, "out of memory for the results");
	(*analysis)->subject = *subject;
	return 0;
}

void fst_analysis__delete(struct fst_analysis *analysis)
{
	if (!analysis)
		return;
	fst_array__for_each(block_runs, analysis->blocks, analysis->nr_blocks) {
		for (size_t e = 0; block_runs->events && e < analysis->subject.nr_events; e++)
			fst_histogram__exit(&block_runs->events[e].histogram);
		free(block_runs->events);
		free(block_runs->run_values);
	}
	fst_strings__exit(&analysis->warnings);
	fst_attach_notes__exit(&analysis->notes);
	free(analysis->blocks);
	free(analysis->runs);
	free(analysis);
}
