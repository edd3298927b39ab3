// SPDX-License-Identifier: GPL-2.0
/*
 * The formulas. A slice is a stretch of time with the probes in, and a gap one with them out. A
 * drain follows a burst's last slice: open calls may end, but none may begin. Times are the targets'
 * CPU time. Each count of each block (calls, outermost calls, every event) is estimated alone.
 *
 * How much the probes slow the callers, for each slice (update_load):
 *
 *   share     = drift * probe_ns / min(cpu_ns, max(busy_cpus, 1) * wall_ns), as a moving average of
 *               up to MOST_AVERAGED slices, which restarts when a slice differs by SAME_SHARE
 *   e         = share * sqrt(r^2 + d^2 + TRAP_ERROR^2), the error of the share; under patches with
 *               HOOK_ERROR. With sd the relative standard deviation of those n slices,
 *               r = 2 * sd / sqrt(n) if the drift was measured, and else max(2 * sd, probe_error).
 *               d is the relative error of the time that was removed from the slice's calls
 *   own       = 1 - share, less min(TRAP_EXCESS * share, MOST_CORRECTION * own) once a drift has
 *               been measured
 *   slowdown  = 1 / max(own, min(e / 4, 1)); under patches with e for e / 4
 *   error     = e / max(own - e, min(e / 4, 1)), relative to the slowdown; for traps, added in
 *               quadrature to COLD_ERROR * share
 *
 * The rate of a count in a slice, in which it grew by `growth` (advance_track):
 *
 *   own_ns    = cpu_ns / slowdown, plus the drain for a recursive function
 *   rate      = growth / own_ns
 *   rate_bias = max(|rate| * error, |growth of the error of the probes' cost| / own_ns)
 *
 * A thread is also preempted during a probe, half of which is inside the call. So for wall time,
 * switches and migrations, `error` grows by share / 2 times the part of the slice spent off the CPU.
 *
 * What a gap of g ns, with its drain (unfilled_ns), adds between slices a and b (fill):
 *
 *   value    += g * (rate_a + rate_b) / 2
 *   bias     += g * (rate_bias_a + rate_bias_b) / 2
 *   variance += (g * (rate_b - rate_a))^2 / 2
 *
 * If a is in the run's first burst, value and bias use b alone. If there is no b yet, they use a alone,
 * and the variance uses the difference across the last gap, or failing that rate_a (fill_open_gap).
 *
 * The result (take_estimate), with Student's 95% quantile t and the number of closed gaps k:
 *
 *   estimate  = measured + value +- sqrt(t(max(k, 3))^2 * variance + bias^2)
 *   coverage  = probed / (probed + gaps + drains), where probed is the sum of cpu_ns / slowdown
 *
 * A block with under FEW_CALLS in the later bursts is not scaled (basis_of). Its estimate is what was
 * measured, and `value` goes into the error; or with none in them, and few just before the first
 * gap, it has no error.
 */
#include <math.h>
#include <search.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/budget/estimate.h"

/*
 * A recheck runs in a tight loop. In a burst a trap costs 3 to 6% more even in such a loop, as
 * perf's readings interrupt it.
 */
#define TRAP_EXCESS 0.05
#define TRAP_ERROR 0.12
/* Between traps the target runs on disturbed caches, which slows an interpreter by up to a third. */
#define COLD_ERROR 0.4
/* Calls that leave the callers next to no time of their own keep the caches warm. */
#define MOST_CORRECTION 0.12
/* A hook can run in the shadow of the function's own instructions, or miss the cache. */
#define HOOK_ERROR 0.5
/* Slices whose probe shares differ by less than this part are averaged as alike. */
#define SAME_SHARE 0.22
#define MOST_AVERAGED 12
/* An error bar this wide, as a part of the estimate, needs an explanation. */
#define WIDE_ERROR 0.4
/* So does this part of the gaps, if it was filled from a saturated load. */
#define MANY_GAPS 0.25
/* A slice in which the targets ran for less than this shows no rate. */
#define LEAST_SLICE_NS 300e3
/* In cold code a probe can cost half as much again as in calibration, which would leave nothing. */
#define SATURATED_SHARE (2.0 / 3)
#define FEW_GAPS 10
/* Fewer may be all that there were, as of a function that sets something up. */
#define FEW_CALLS 4

enum {
	SERIES_CALLS,
	SERIES_OUTERMOST,
	SERIES_EVENTS
};

/* What gaps have added to a count. */
struct gap_fill {
	double value;
	double variance; /* from rates that vary */
	double bias; /* a half-width, from the error of the probes' cost */
};

/* One count of one block, through the slices. */
struct series {
	double total, total_cost_error; /* at the end of the last slice */
	double rate, rate_bias; /* in the last slice */
	double step; /* how the rate differed across the last gap */
	double interval_total; /* at the end of the last interval */
	struct gap_fill whole, interval;
};

struct track {
	struct fst_identity id; /* first, for fst_identity__compare() */
	bool recursive;
	double closing_calls; /* outermost, in the last slice before its first gap */
	double later_calls; /* outermost, since that gap */
	bool has_gap;
	double seen_ns; /* the start of the present gap, for which its probes were still in */
	struct series series[];
};

/* The targets' own CPU time. */
struct cpu_times {
	double probed_ns;
	double unprobed_ns;
};

/* The probes' share of the calling threads' CPU time, over recent slices that were alike. */
struct load {
	double share;
	double calibrated_share; /* the same, at the calibrated cost without the drift */
	double drift; /* the last that was measured */
	bool is_rechecked; /* the probes are traps, and one has been */
	double variance; /* of single slices, relative to the share */
	int nr_slices;
	double slowdown; /* how many times slower the calling threads ran */
	double error; /* a half-width, as a part of that */
	bool is_saturated; /* the callers' own time may be next to nothing: the slowdown has no bound */
};

struct fst_bursts {
	const struct fst_event *events;
	size_t nr_series;
	struct track **tracks;
	size_t nr_tracks;
	void *index;

	struct fst_slice slice; /* slices that were too short, until they add up to one */
	size_t nr_closed_gaps; /* those with a slice on either side */
	double drain_ns, gap_ns; /* not filled yet */
	struct cpu_times whole, interval;
	struct load load;
	double cost_ns, cost_error_ns; /* removed from all calls, up to the last slice */
	double gap_error_ns; /* the sum of each gap times the error of its slowdown */
	double saturated_ns; /* the gaps that were filled from a saturated load */
	bool saw_unfinished;
	uint64_t exempt; /* contexts whose probes have never been out */

	struct fst_estimates estimates;
	struct fst_estimate *values;
};

int fst_bursts__new(const struct fst_event *events, size_t nr_events, struct fst_bursts **bursts)
{
	*bursts = calloc(1, sizeof(**bursts));
	if (!*bursts)
		return fst_error(-ENOMEM, "out of memory");
	(*bursts)->events = events;
	(*bursts)->nr_series = SERIES_EVENTS + nr_events;
	return 0;
}

void fst_bursts__delete(struct fst_bursts *bursts)
{
	if (!bursts)
		return;
	tdestroy(bursts->index, free);
	free(bursts->tracks);
	free(bursts->estimates.blocks);
	free(bursts->values);
	free(bursts);
}

/* Blocks appear as keys and threads do, so their places in the totals change. */
static struct track *track_of(struct fst_bursts *bursts, const struct fst_block_totals *block)
{
	struct track *track, **slot = tfind(&block->id, &bursts->index, fst_identity__compare);

	if (slot)
		return *slot;
	track = calloc(1, sizeof(*track) + bursts->nr_series * sizeof(track->series[0]));
	if (!track)
		return NULL;
	track->id = block->id;
	if (!tsearch(track, &bursts->index, fst_identity__compare)) {
		free(track);
		return NULL;
	}
	return fst_array__add(bursts->tracks, bursts->nr_tracks, track) ? NULL : track;
}

static double total_of(const struct fst_block_totals *block, size_t series)
{
	if (series >= SERIES_EVENTS)
		return fst_sums__total(&block->sums[series - SERIES_EVENTS]);
	return block->tallies[series == SERIES_CALLS ? FST_CALLS : FST_CALLS_OUTERMOST];
}

static double cost_error_of(const struct fst_block_totals *block, size_t series)
{
	return series >= SERIES_EVENTS ? block->sums[series - SERIES_EVENTS].cost_error : 0;
}

/*
 * Busy threads that make no calls run at full speed, so their time must not dilute the share: the
 * callers had at most the CPUs on which probes were hit.
 */
double fst_slice__probe_share(const struct fst_slice *slice)
{
	double callers_ns = fmin(slice->cpu_ns, fmax(slice->busy_cpus, 1) * slice->wall_ns);

	return callers_ns > 0 ? slice->probe_ns / callers_ns : 0;
}

static bool is_near(double share, double usual)
{
	return fabs(share - usual) < SAME_SHARE * usual;
}

/*
 * The callers' own time is what the probes leave, and for a short function that is a small difference
 * of large numbers. The drift is measured beside a burst, not in it, so the share is averaged before
 * it is inverted. A change in the machine's speed moves only one of the two shares (which one depends
 * on whether the drift caught it), so the average restarts only if both moved. Without a drift, the
 * error of calibration is the same in every slice, and averaging does not reduce it.
 */
static void update_load(struct load *load, const struct fst_slice *slice, double doubt)
{
	double calibrated = fst_slice__probe_share(slice), share, error, own, least_own;

	load->is_rechecked = !slice->has_hooks && (load->is_rechecked || slice->drift);
	load->drift = slice->drift ?: load->drift ?: 1;
	share = calibrated * load->drift;
	if (!is_near(share, load->share) && !is_near(calibrated, load->calibrated_share)) {
		load->share = share;
		load->calibrated_share = calibrated;
		load->nr_slices = 1;
	} else {
		double deviation = share / load->share - 1;

		load->variance += (deviation * deviation - load->variance) / load->nr_slices;
		load->nr_slices += load->nr_slices < MOST_AVERAGED;
		load->share += (share - load->share) / load->nr_slices;
		load->calibrated_share += (calibrated - load->calibrated_share) / load->nr_slices;
	}
	error = 2 * sqrt(load->variance);
	error = slice->drift ? error / sqrt(load->nr_slices) : fmax(error, slice->probe_error);
	error = load->share *
		hypot(hypot(error, doubt), slice->has_hooks ? HOOK_ERROR : TRAP_ERROR);
	least_own = fmin(error / 4, 1);
	own = 1 - load->share;
	if (load->is_rechecked)
		own -= fmin(TRAP_EXCESS * load->share, MOST_CORRECTION * own);
	load->slowdown = 1 / fmax(own, slice->has_hooks ? fmin(error, 1) : least_own);
	load->is_saturated = load->share >= SATURATED_SHARE;
	/* Taken at the share's upper bound, which moves the slowdown more than the lower. */
	load->error = error / fmax(own - error, least_own);
	if (!slice->has_hooks)
		load->error = hypot(load->error, COLD_ERROR * load->share);
}

/* The engines widen this where they find signs of a dearer probe, such as cold caches. */
static double take_doubt(struct fst_bursts *bursts, const struct fst_totals *totals)
{
	size_t nr_events = bursts->nr_series - SERIES_EVENTS, time = 0;
	double cost = 0, error = 0, doubt;

	while (time < nr_events && !(bursts->events[time].traits & FST_TRAIT_TIME))
		time++;
	for (size_t b = 0; time < nr_events && b < totals->nr_blocks; b++) {
		cost += (double)totals->blocks[b].sums[time].cost;
		error += totals->blocks[b].sums[time].cost_error;
	}
	doubt = cost > bursts->cost_ns ?
			(error - bursts->cost_error_ns) / (cost - bursts->cost_ns) :
			0;
	bursts->cost_ns = cost;
	bursts->cost_error_ns = error;
	return doubt;
}

/* Relative to a count's rate in the slice. */
static double rate_error(const struct fst_bursts *bursts, size_t series,
			 const struct fst_slice *slice)
{
	enum fst_source source =
		series >= SERIES_EVENTS ? bursts->events[series - SERIES_EVENTS].source : 0;
	double on_cpu = slice->cpu_ns / fmax(fmax(slice->busy_cpus, 1) * slice->wall_ns, 1);

	if (source != FST_SOURCE_WALL_TIME && source != FST_SOURCE_SWITCHES &&
	    source != FST_SOURCE_MIGRATIONS && !fst_source__is_wait(source))
		return bursts->load.error;
	return bursts->load.error + bursts->load.share / 2 * fmax(1 - on_cpu, 0);
}

static bool is_exempt(const struct fst_bursts *bursts, const struct track *track)
{
	return track->id.context < 64 && (bursts->exempt >> track->id.context & 1);
}

/*
 * A drain lets no call begin, so it is part of the gap. Not so with recursion: what goes on inside
 * the open calls stands in for what was missed of those that were open when the burst began.
 */
static double unfilled_ns(const struct fst_bursts *bursts, const struct track *track)
{
	if (is_exempt(bursts, track))
		return 0;
	return fmax(bursts->gap_ns + (track->recursive ? 0 : bursts->drain_ns) - track->seen_ns, 0);
}

int fst_bursts__set_exempt(struct fst_bursts *bursts, uint64_t contexts,
			   const struct fst_totals *totals)
{
	for (size_t b = 0; b < totals->nr_blocks; b++) {
		struct track *track = track_of(bursts, &totals->blocks[b]);

		if (!track)
			return fst_error(-ENOMEM, "out of memory");
		if (!is_exempt(bursts, track))
			continue;
		track->seen_ns = bursts->gap_ns + bursts->drain_ns;
		for (size_t i = 0; i < bursts->nr_series; i++) {
			track->series[i].total = total_of(&totals->blocks[b], i);
			track->series[i].total_cost_error = cost_error_of(&totals->blocks[b], i);
		}
	}
	bursts->exempt = contexts;
	return 0;
}

static void fill(struct series *series, double gap_ns, double rate, double rate_bias, double spread)
{
	struct gap_fill *fills[] = { &series->whole, &series->interval };

	for (size_t i = 0; i < FST_ARRAY_SIZE(fills); i++) {
		fills[i]->value += gap_ns * rate;
		fills[i]->bias += gap_ns * rate_bias;
		/* The square of the difference of two samples is twice their variance. */
		fills[i]->variance += pow(gap_ns * spread, 2) / 2;
	}
}

static void advance_track(struct fst_bursts *bursts, struct track *track,
			  const struct fst_block_totals *block, const struct fst_slice *slice)
{
	double gap_ns = unfilled_ns(bursts, track);
	/* The first burst holds the start-up, and so says nothing about what follows. */
	double last_weight = bursts->nr_closed_gaps ? 0.5 : 0;
	double calls = total_of(block, SERIES_OUTERMOST) - track->series[SERIES_OUTERMOST].total;
	double own_ns;

	track->has_gap |= gap_ns > 0;
	if (track->has_gap)
		track->later_calls += calls;
	else
		track->closing_calls = calls;
	track->recursive |= block->tallies[FST_CALLS] > block->tallies[FST_CALLS_OUTERMOST];
	own_ns = fmax(slice->cpu_ns / bursts->load.slowdown +
			      (track->recursive ? slice->drain_ns : 0),
		      1);
	for (size_t i = 0; i < bursts->nr_series; i++) {
		struct series *series = &track->series[i];
		double total = total_of(block, i), cost_error = cost_error_of(block, i);
		double rate = (total - series->total) / own_ns;
		double rate_bias = fmax(fabs(rate) * rate_error(bursts, i, slice),
					fabs(cost_error - series->total_cost_error) / own_ns);

		if (gap_ns > 0) {
			series->step = rate - series->rate;
			fill(series, gap_ns, rate + last_weight * (series->rate - rate),
			     rate_bias + last_weight * (series->rate_bias - rate_bias),
			     series->step);
		}
		series->total = total;
		series->total_cost_error = cost_error;
		series->rate = rate;
		series->rate_bias = rate_bias;
	}
	track->seen_ns = 0;
}

static void add_cpu_time(struct fst_bursts *bursts, double probed_ns, double unprobed_ns)
{
	bursts->whole.probed_ns += probed_ns;
	bursts->whole.unprobed_ns += unprobed_ns;
	bursts->interval.probed_ns += probed_ns;
	bursts->interval.unprobed_ns += unprobed_ns;
}

static void weigh_gap(struct fst_bursts *bursts)
{
	bursts->gap_error_ns += bursts->gap_ns * bursts->load.error;
	bursts->saturated_ns += bursts->load.is_saturated ? bursts->gap_ns : 0;
}

static int finish_slice(struct fst_bursts *bursts, const struct fst_totals *totals)
{
	fst_array__for_each(block, totals->blocks, totals->nr_blocks) {
		struct track *track = track_of(bursts, block);

		if (!track)
			return fst_error(-ENOMEM, "out of memory");
		advance_track(bursts, track, block, &bursts->slice);
		bursts->saw_unfinished |=
			!is_exempt(bursts, track) && block->tallies[FST_CALLS_UNFINISHED];
	}
	weigh_gap(bursts);
	bursts->nr_closed_gaps += bursts->gap_ns + bursts->drain_ns > 0;
	bursts->gap_ns = 0;
	bursts->drain_ns = bursts->slice.drain_ns;
	add_cpu_time(bursts, bursts->slice.cpu_ns / bursts->load.slowdown, bursts->slice.drain_ns);
	bursts->slice = (struct fst_slice){};
	return 0;
}

int fst_bursts__add_slice(struct fst_bursts *bursts, const struct fst_slice *slice,
			  const struct fst_totals *totals)
{
	struct fst_slice earlier = bursts->slice;

	bursts->slice = *slice;
	bursts->slice.wall_ns += earlier.wall_ns;
	bursts->slice.cpu_ns += earlier.cpu_ns;
	bursts->slice.probe_ns += earlier.probe_ns;
	bursts->slice.drain_ns += earlier.drain_ns;
	if (bursts->slice.cpu_ns < LEAST_SLICE_NS)
		return 0;
	update_load(&bursts->load, &bursts->slice, take_doubt(bursts, totals));
	return finish_slice(bursts, totals);
}

void fst_bursts__add_gap(struct fst_bursts *bursts, double cpu_ns)
{
	bursts->gap_ns += cpu_ns;
	add_cpu_time(bursts, 0, cpu_ns);
}

/* No slice follows this gap yet, so it is filled at the last rate. */
static void fill_open_gap(struct fst_bursts *bursts)
{
	for (size_t t = 0; t < bursts->nr_tracks; t++) {
		struct track *track = bursts->tracks[t];

		track->has_gap |= unfilled_ns(bursts, track) > 0;
		fst_array__for_each(series, track->series, bursts->nr_series)
			fill(series, unfilled_ns(bursts, track), series->rate, series->rate_bias,
			     bursts->nr_closed_gaps ? series->step : series->rate);
		track->seen_ns = 0;
	}
	weigh_gap(bursts);
	bursts->gap_ns = bursts->drain_ns = 0;
}

static enum fst_basis basis_of(const struct fst_bursts *bursts, const struct track *track)
{
	if (!track->has_gap || track->later_calls >= FEW_CALLS)
		return FST_BASIS_SCALED;
	if (track->closing_calls < FEW_CALLS)
		return track->later_calls ? FST_BASIS_FEW_CALLS : FST_BASIS_FIRST_BURST;
	/* With no second burst yet, nothing says that the calls have stopped. */
	return bursts->nr_closed_gaps ? FST_BASIS_FEW_CALLS : FST_BASIS_SCALED;
}

static struct fst_estimate take_estimate(const struct fst_bursts *bursts, struct series *series,
					 double total, enum fst_basis basis, bool is_interval)
{
	struct gap_fill gap_fill = is_interval ? series->interval : series->whole;
	double spread = fst_student_95(fmax(bursts->nr_closed_gaps, 3)) * sqrt(gap_fill.variance);
	double seen = total - (is_interval ? series->interval_total : 0);

	if (is_interval) {
		series->interval_total = total;
		series->interval = (struct gap_fill){};
	}
	spread = hypot(spread, gap_fill.bias);
	if (basis == FST_BASIS_SCALED)
		return (struct fst_estimate){ seen + gap_fill.value, spread };
	return (struct fst_estimate){ seen, basis == FST_BASIS_FEW_CALLS ?
						    fabs(gap_fill.value) + spread :
						    0 };
}

static int make_room(struct fst_bursts *bursts, size_t nr_blocks)
{
	free(bursts->estimates.blocks);
	free(bursts->values);
	bursts->estimates.blocks = calloc(nr_blocks + 1, sizeof(*bursts->estimates.blocks));
	bursts->values = calloc(nr_blocks * bursts->nr_series + 1, sizeof(*bursts->values));
	return bursts->estimates.blocks && bursts->values ? 0 : fst_error(-ENOMEM, "out of memory");
}

int fst_bursts__estimate(struct fst_bursts *bursts, struct fst_run *run)
{
	const struct fst_totals *totals = run->totals;
	struct cpu_times cpu_times = run->is_interval ? bursts->interval : bursts->whole;
	int err = make_room(bursts, totals->nr_blocks);

	if (err)
		return err;
	fill_open_gap(bursts);
	for (size_t b = 0; b < totals->nr_blocks; b++) {
		struct fst_estimate *values = &bursts->values[b * bursts->nr_series];
		struct track *track = track_of(bursts, &totals->blocks[b]);

		if (!track)
			return fst_error(-ENOMEM, "out of memory");
		for (size_t i = 0; i < bursts->nr_series; i++)
			values[i] = take_estimate(bursts, &track->series[i],
						  total_of(&totals->blocks[b], i),
						  basis_of(bursts, track), run->is_interval);
		bursts->estimates.blocks[b] = (struct fst_block_estimate){
			.calls = values[SERIES_CALLS],
			.outermost = values[SERIES_OUTERMOST],
			.events = &values[SERIES_EVENTS],
			.is_exact = is_exempt(bursts, track),
			.basis = basis_of(bursts, track),
		};
	}
	if (run->is_interval)
		bursts->interval = (struct cpu_times){};
	run->estimates = NULL;
	if (cpu_times.unprobed_ns > 0) {
		bursts->estimates.coverage =
			cpu_times.probed_ns / (cpu_times.probed_ns + cpu_times.unprobed_ns);
		run->estimates = &bursts->estimates;
	}
	return 0;
}

static bool is_saturated(const struct fst_bursts *bursts)
{
	return bursts->saturated_ns > MANY_GAPS * bursts->whole.unprobed_ns;
}

static bool is_rough(const struct fst_bursts *bursts)
{
	return bursts->gap_error_ns > WIDE_ERROR * bursts->whole.unprobed_ns;
}

bool fst_bursts__explains_errors(const struct fst_bursts *bursts)
{
	return bursts->whole.unprobed_ns > 0 &&
	       (bursts->nr_closed_gaps < FEW_GAPS || is_saturated(bursts) || is_rough(bursts));
}

int fst_bursts__warn(const struct fst_bursts *bursts, struct fst_strings *warnings)
{
	int err = 0;

	if (bursts->whole.unprobed_ns <= 0)
		return 0;
	if (bursts->nr_closed_gaps < FEW_GAPS)
		err = fst_strings__add(
			warnings,
			"the estimates rest on fewer than %d bursts, which can miss whole phases; run for longer, or raise --max-overhead",
			FEW_GAPS);
	if (!err && is_saturated(bursts))
		err = fst_strings__add(
			warnings,
			"the estimated totals may be many times too low or too high, whatever their error bars: calls are so frequent that the probes took most of each burst; measure a caller instead");
	else if (!err && is_rough(bursts))
		err = fst_strings__add(
			warnings,
			"the estimates are rough: calls are so frequent that the probes took most of each burst, and their cost is not steady enough to subtract; measure a caller");
	if (!err && bursts->saw_unfinished)
		err = fst_strings__add(
			warnings,
			"calls that outlasted their burst are unfinished, so the estimated costs of those functions are too low; measure long functions apart from frequent ones");
	if (!err && fst_array__find(track, bursts->tracks, bursts->nr_tracks,
				    (*track)->recursive && !is_exempt(bursts, *track)))
		err = fst_strings__add(
			warnings,
			"a burst that begins inside a recursion takes inner calls for outermost ones, so calls-outermost and the figures per call can be off");
	return err;
}
