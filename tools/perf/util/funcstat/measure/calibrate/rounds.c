// SPDX-License-Identifier: GPL-2.0
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/base/affinity.h"
#include "funcstat/base/clock.h"
#include "funcstat/measure/calibrate/calibration.h"
#include "funcstat/measure/calibrate/sweep.h"

#define CALLS_PER_ROUND 8
#define PARTS_PER_ROUND 8
#define MIN_ROUNDS 9
#define USUAL_NS 12000000
/* Three interruptions spoil the quartiles of nine rounds, and with them every error bar of the run. */
#define DISTURBED_ERROR 0.5
#define DISTURBED_NS 100000000
/* Long enough for every multiplexed event to have had its turn on the PMU. */
#define LONGEST_NS 400000000
#define LONGEST_NS_PER_COUNTER 20000000
#define COLD_ROUNDS 5

struct rounds {
	const struct fst_bpf *bpf;
	const struct fst_stubs *stubs;
	struct fst_event_samples *events;
	int cpu;
	bool wanted[FST_PROBE_TIME + 1]; /* the events that are being calibrated on this CPU */
	uint64_t calls;
};

/* Counts, or differences between them. An event is invalid if it did not count throughout. */
struct counts {
	int64_t values[FST_PROBE_TIME + 1];
	uint64_t stopped_ns[FST_MAX_EVENTS];
	bool invalid[FST_PROBE_TIME + 1];
};

#define for_each_wanted(rounds, e)                \
	for (int e = 0; e <= FST_PROBE_TIME; e++) \
		if ((rounds)->wanted[e])

/* Without branches that depend on the values, which would change the instruction counts. */
static void read_counters(const struct rounds *rounds, struct counts *counts)
{
	const struct fst_config *config = &rounds->bpf->config;

	for (unsigned int e = 0; e < config->nr_events; e++) {
		struct bpf_pmu_reading reading = {};
		int err;

		if (config->events[e].source != FST_SOURCE_COUNTER)
			continue;
		err = bpf_pmu__read(rounds->bpf->options->pmu, config->events[e].counter,
				    rounds->cpu, &reading);
		counts->invalid[e] = err;
		counts->values[e] = (int64_t)reading.count;
		counts->stopped_ns[e] = reading.enabled - reading.running;
	}
}

/* What some calls cost as seen from outside, measured without the BPF code. */
static __attribute__((noinline)) struct counts observe(const struct rounds *rounds,
						       void (*function)(const void *),
						       const void *argument, int times)
{
	const struct fst_config *config = &rounds->bpf->config;
	struct counts before = {}, after = {};
	int64_t time;

	read_counters(rounds, &before);
	time = (int64_t)fst_clock__now();
	for (int i = 0; i < times; i++)
		function(argument);
	time = (int64_t)fst_clock__now() - time;
	read_counters(rounds, &after);

	after.values[FST_PROBE_TIME] = time;
	for (unsigned int e = 0; e < config->nr_events; e++) {
		uint8_t source = config->events[e].source;

		after.values[e] -= before.values[e];
		after.invalid[e] |=
			before.invalid[e] || after.stopped_ns[e] != before.stopped_ns[e];
		if (fst_source__is_time(source))
			after.values[e] = time;
	}
	return after;
}

static size_t own_block(const struct rounds *rounds)
{
	const struct fst_config *config = &rounds->bpf->config;

	return config->calibration_context * config->nr_shards + rounds->cpu % config->nr_shards;
}

/* What the BPF code has charged the calibration context on this CPU so far. */
static struct counts read_charged(const struct rounds *rounds)
{
	const struct fst_bpf *bpf = rounds->bpf;
	const struct fst_config *config = &bpf->config;
	size_t block = own_block(rounds);
	struct counts counts = {};

	for (unsigned int e = 0; e < config->nr_events; e++) {
		const volatile struct fst_accumulator_sums *sums =
			&bpf->sums[block * config->nr_events + e];

		counts.values[e] = (int64_t)sums->raw - fst_cost__round(sums->cost);
		counts.stopped_ns[e] = sums->enabled - sums->running + sums->failed;
	}
	return counts;
}

static void add_sample(struct fst_samples *samples, bool invalid, double value)
{
	if (!invalid && samples->nr < FST_MAX_ROUNDS)
		samples->values[samples->nr++] = (float)value;
}

static bool is_invalid(const struct counts *a, const struct counts *b, int e)
{
	return a->invalid[e] || b->invalid[e];
}

static struct counts call_probed(struct rounds *rounds, const struct fst_stub *stub)
{
	rounds->calls += CALLS_PER_ROUND;
	return observe(rounds, stub->probed, stub->probed_argument, CALLS_PER_ROUND);
}

static void add_excess(struct fst_samples *samples, const struct counts *more,
		       const struct counts *less, int e)
{
	add_sample(samples, is_invalid(more, less, e),
		   (double)(more->values[e] - less->values[e]) / CALLS_PER_ROUND);
}

/* The stubs take turns, so each begins with the caches and predictors of another. */
static void warm_up(struct rounds *rounds, const struct fst_stub *stub)
{
	stub->probed(stub->probed_argument);
	rounds->calls++;
}

/* A round of calls, as their caller sees them and as the BPF code charges them. */
struct seen {
	struct counts whole, inside;
};

static struct seen watch_calls(struct rounds *rounds, const struct fst_stub *stub)
{
	struct counts before = read_charged(rounds);
	struct seen seen;

	seen.whole = call_probed(rounds, stub);
	seen.inside = read_charged(rounds);
	for (unsigned int e = 0; e < rounds->bpf->config.nr_events; e++) {
		bool stopped = seen.inside.stopped_ns[e] != before.stopped_ns[e];

		seen.inside.values[e] -= before.values[e];
		seen.inside.invalid[e] = stopped || seen.whole.invalid[e];
	}
	seen.inside.values[FST_PROBE_TIME] = seen.whole.values[FST_PROBE_TIME];
	return seen;
}

static int first_time_event(const struct fst_config *config)
{
	for (unsigned int e = 0; e < config->nr_events; e++) {
		if (fst_source__is_time(config->events[e].source))
			return (int)e;
	}
	return -1;
}

static void sample_calls(struct rounds *rounds, size_t index)
{
	const struct fst_stub *stub = &rounds->stubs->items[index];
	int time = first_time_event(&rounds->bpf->config);
	struct counts plain;
	struct seen probed;

	warm_up(rounds, stub);
	plain = observe(rounds, stub->plain, stub->plain_argument, CALLS_PER_ROUND);
	probed = watch_calls(rounds, stub);

	for_each_wanted(rounds, e) {
		unsigned int traits;
		double truth = 0;

		add_excess(&rounds->events[e].whole[index], &probed.whole, &plain, e);
		if (e == FST_PROBE_TIME) {
			/* Tells the entry's part from the exit's, for sites that are hit alone. */
			if (time >= 0)
				add_sample(&rounds->events[e].inside[index], false,
					   (double)probed.inside.values[time] / CALLS_PER_ROUND);
			continue;
		}
		rounds->events[e].took_turns |= probed.whole.invalid[e];
		traits = rounds->bpf->config.events[e].traits;
		if (traits & FST_TRAIT_USER_INSTRUCTIONS)
			truth = stub->instructions;
		if (traits & FST_TRAIT_USER_BRANCHES)
			truth = stub->branches;
		add_sample(&rounds->events[e].inside[index], is_invalid(&probed.inside, &plain, e),
			   (double)probed.inside.values[e] / CALLS_PER_ROUND - truth);
	}
}

/* With a call of the context already open, the stub's calls count as recursion. */
static void sample_recursion(struct rounds *rounds)
{
	const struct fst_bpf *bpf = rounds->bpf;
	struct counts outermost = call_probed(rounds, &rounds->stubs->items[0]), recursive;

	fst_bpf__request(bpf, FST_CALIBRATE_BEGIN, -1, bpf->config.calibration_context, 0);
	recursive = call_probed(rounds, &rounds->stubs->items[0]);
	fst_bpf__request(bpf, FST_CALIBRATE_END, -1, bpf->config.calibration_context, 0);
	rounds->calls++;

	for_each_wanted(rounds, e)
		add_excess(&rounds->events[e].accounting, &outermost, &recursive, e);
}

struct repetition {
	const struct fst_bpf *bpf;
	enum fst_request request;
	unsigned int times;
};

static void repeat(const void *argument)
{
	const struct repetition *repetition = argument;

	fst_bpf__request(repetition->bpf, repetition->request, -1, repetition->times, 0);
}

/* What PARTS_PER_ROUND of something that the control program does come to, less the system call. */
static struct counts observe_part(const struct rounds *rounds, enum fst_request request)
{
	struct repetition once = { rounds->bpf, request, 1 },
			  more = { rounds->bpf, request, 1 + PARTS_PER_ROUND };
	struct counts few, many;

	repeat(&once);
	few = observe(rounds, repeat, &once, 1);
	many = observe(rounds, repeat, &more, 1);
	for_each_wanted(rounds, e) {
		many.values[e] -= few.values[e];
		many.invalid[e] |= few.invalid[e];
	}
	return many;
}

static void add_part(struct fst_samples *samples, const struct counts *counts, int e, int times)
{
	add_sample(samples, counts->invalid[e], (double)counts->values[e] / times);
}

static void sample_parts(struct rounds *rounds)
{
	const struct fst_config *config = &rounds->bpf->config;
	struct counts switches = observe_part(rounds, FST_CALIBRATE_SWITCHES), streamed = {},
		      kept = {};

	if (config->streams_calls)
		streamed = observe_part(rounds, FST_CALIBRATE_STREAM);
	if (config->nr_slots)
		kept = observe_part(rounds, FST_CALIBRATE_KEEP);
	for_each_wanted(rounds, e) {
		/* A switch reads the counters twice. */
		add_part(&rounds->events[e].reading, &switches, e, 2 * PARTS_PER_ROUND);
		add_part(&rounds->events[e].streaming, &streamed, e, PARTS_PER_ROUND);
		add_part(&rounds->events[e].keeping, &kept, e, PARTS_PER_ROUND);
	}
}

static void sample_gauge(struct rounds *rounds)
{
	struct counts gauged = observe_part(rounds, FST_CALIBRATE_GAUGE);
	int ns = fst_bpf__request(rounds->bpf, FST_CALIBRATE_GAUGE, -1, PARTS_PER_ROUND, 0);

	for_each_wanted(rounds, e)
		add_part(&rounds->events[e].gauging, &gauged, e, PARTS_PER_ROUND);
	if (rounds->wanted[FST_PROBE_TIME])
		add_sample(&rounds->events[FST_PROBE_TIME].gauge_ns, ns <= 0,
			   (double)ns / PARTS_PER_ROUND);
}

/* Makes every call time the part of its hit that a cold one would. */
static void sample_warm_hit(struct rounds *rounds)
{
	const volatile __u64 *cold_ns = &rounds->bpf->blocks[own_block(rounds)].doubt.cold_ns;
	volatile struct fst_cpu *cpu = &rounds->bpf->cpus[rounds->cpu];
	uint64_t before;

	cpu->cold_gap_ns = 1;
	warm_up(rounds, &rounds->stubs->items[0]);
	before = *cold_ns;
	warm_up(rounds, &rounds->stubs->items[0]);
	cpu->cold_gap_ns = 0;
	add_sample(&rounds->events[FST_PROBE_TIME].warm_ns, false, (double)(*cold_ns - before));
}

static unsigned int fewest_samples(const struct rounds *rounds)
{
	unsigned int fewest = FST_MAX_ROUNDS;

	for_each_wanted(rounds, e) {
		const struct fst_event_samples *samples = &rounds->events[e];

		fewest = MIN(fewest, MIN(samples->accounting.nr, samples->reading.nr));
		for (size_t i = 0; i < rounds->stubs->nr; i++)
			fewest = MIN(fewest, samples->whole[i].nr);
	}
	return fewest;
}

static int64_t longest_ns(const struct rounds *rounds)
{
	return MAX(LONGEST_NS, (int64_t)rounds->bpf->config.nr_counters * LONGEST_NS_PER_COUNTER);
}

static bool is_disturbed(const struct rounds *rounds)
{
	return rounds->wanted[FST_PROBE_TIME] &&
	       fst_costs__solve(&rounds->events[FST_PROBE_TIME], rounds->stubs, 0, NULL).error >
		       DISTURBED_ERROR;
}

static void run_warm(struct rounds *rounds)
{
	const struct fst_config *config = &rounds->bpf->config;
	int64_t start = (int64_t)fst_clock__now();

	for (unsigned int round = 1;; round++) {
		unsigned int samples;
		int64_t spent;

		for (size_t i = 0; i < rounds->stubs->nr; i++)
			sample_calls(rounds, i);
		sample_recursion(rounds);
		if (rounds->wanted[FST_PROBE_TIME])
			sample_warm_hit(rounds);
		sample_parts(rounds);
		if (config->watches_drift)
			sample_gauge(rounds);

		samples = fewest_samples(rounds);
		spent = (int64_t)fst_clock__now() - start;
		if (samples == FST_MAX_ROUNDS ||
		    (samples >= MIN_ROUNDS && spent > USUAL_NS / config->nr_core_types &&
		     (spent > DISTURBED_NS || !is_disturbed(rounds))) ||
		    (round >= MIN_ROUNDS && spent > longest_ns(rounds)))
			return;
	}
}

/* The traits of the events that count misses and need more cold samples, together. */
static unsigned int lacking_cold_samples(const struct rounds *rounds, enum fst_sweep_reach reach)
{
	const struct fst_config *config = &rounds->bpf->config;
	unsigned int traits = 0;

	for (unsigned int e = 0; e < config->nr_events; e++) {
		const struct fst_event_samples *samples = &rounds->events[e];

		if (rounds->wanted[e] && (config->events[e].traits & FST_TRAIT_MISSES) &&
		    samples->whole[0].nr && samples->cold[reach].nr < COLD_ROUNDS)
			traits |= config->events[e].traits;
	}
	return traits;
}

/* One call, after a sweep. The first observation warms only what observing itself needs. */
static void sample_cold(struct rounds *rounds, const struct fst_stub *stub,
			enum fst_sweep_reach reach)
{
	struct counts plain, probed;

	observe(rounds, stub->plain, stub->plain_argument, 1);
	plain = observe(rounds, stub->plain, stub->plain_argument, 1);
	probed = observe(rounds, stub->probed, stub->probed_argument, 1);
	rounds->calls++;
	for_each_wanted(rounds, e)
		add_sample(&rounds->events[e].cold[reach], is_invalid(&probed, &plain, e),
			   (double)(probed.values[e] - plain.values[e]));
}

static void run_cold(struct rounds *rounds, enum fst_sweep_reach reach)
{
	unsigned int traits = lacking_cold_samples(rounds, reach);
	int64_t start = (int64_t)fst_clock__now();
	bool is_far = reach == FST_SWEEP_FAR;
	struct fst_sweep sweep;

	if (!traits || !fst_sweep__init(&sweep, is_far && (traits & FST_TRAIT_CACHES)))
		return;
	for (size_t round = 0; lacking_cold_samples(rounds, reach); round++) {
		if (round >= COLD_ROUNDS && (int64_t)fst_clock__now() - start > longest_ns(rounds))
			break;
		if (is_far)
			fst_sweep__run(&sweep);
		else
			fst_sweep__run_near(&sweep);
		sample_cold(rounds, &rounds->stubs->items[round % rounds->stubs->nr], reach);
	}
	fst_sweep__exit(&sweep);
}

/* Chooses the events that this CPU has, and its core type has not yet been calibrated for. */
static bool choose_events(struct rounds *rounds, const bool *done)
{
	const struct fst_config *config = &rounds->bpf->config;
	bool any = rounds->wanted[FST_PROBE_TIME] = !done[FST_PROBE_TIME];

	for (unsigned int e = 0; e < config->nr_events; e++) {
		const struct fst_event_config *event = &config->events[e];

		rounds->wanted[e] = !done[e] && event->source != FST_SOURCE_NONE &&
				    !fst_source__is_wait(event->source);
		if (event->source == FST_SOURCE_COUNTER)
			rounds->wanted[e] &= fst_cpu__has_counter(&rounds->bpf->cpus[rounds->cpu],
								  event->counter);
		any |= rounds->wanted[e];
	}
	return any;
}

static uint64_t calls_returned(const struct fst_bpf *bpf)
{
	const struct fst_accumulator *blocks =
		&bpf->blocks[(size_t)bpf->config.calibration_context * bpf->config.nr_shards];
	uint64_t returned = 0;

	for (unsigned int i = 0; i < bpf->config.nr_shards; i++)
		returned += blocks[i].tallies[FST_CALLS_RETURNED];
	return returned;
}

bool fst_rounds__run(const struct fst_bpf *bpf, const struct fst_stubs *stubs,
		     struct fst_core_samples *types)
{
	struct rounds rounds = { .bpf = bpf, .stubs = stubs };
	bool done[bpf->config.nr_core_types][FST_PROBE_TIME + 1];
	int first_cpu = sched_getcpu();

	memset(done, 0, sizeof(done));
	for (int i = 0; stubs->nr && i < bpf->nr_cpus; i++) {
		size_t type;

		rounds.cpu = (first_cpu + i) % bpf->nr_cpus;
		type = bpf->cpus[rounds.cpu].core_type;
		rounds.events = types[type].events;
		if (!choose_events(&rounds, done[type]) || !fst_affinity__pin(0, rounds.cpu))
			continue;
		run_warm(&rounds);
		run_cold(&rounds, FST_SWEEP_NEAR);
		run_cold(&rounds, FST_SWEEP_FAR);
		for_each_wanted(&rounds, e)
			done[type][e] = true;
	}
	/* A kernel probe can miss now and then, but a kernel that we misread gets nothing right. */
	return 10 * calls_returned(bpf) >= 9 * rounds.calls;
}
