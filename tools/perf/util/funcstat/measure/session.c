// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/cpus.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/engine.h"
#include "funcstat/measure/merge.h"
#include "funcstat/measure/overhead.h"

#define FIRST_HOLDS_NS (50 * FST_NS_PER_MS)

struct fst_session {
	struct fst_session_options options;
	struct fst_engine **engines;
	size_t nr_engines;
	int nr_cpus;
	uint64_t draining; /* the contexts of fst_session__drain_some() */
	struct fst_overhead overhead;
};

#define for_each_engine(engine, session)                            \
	for (struct fst_engine * engine, **at = (session)->engines; \
	     at < (session)->engines + (session)->nr_engines && (engine = *at); at++)

static int attach_engines(struct fst_session *session)
{
	size_t nr_kept = 0;
	int err = 0;

	for_each_engine(engine, session) {
		if (!err && engine->ops->attach)
			err = engine->ops->attach(engine, session);
		if (err != FST_ENGINE_WITHDRAWS) {
			session->engines[nr_kept++] = engine;
			continue;
		}
		engine->ops->close(engine);
		err = 0;
	}
	session->nr_engines = nr_kept;
	return err;
}

int fst_session__open(const struct fst_session_options *options,
		      const struct fst_engine_ops *const *engines, size_t nr,
		      struct fst_session **result)
{
	struct fst_session *session = calloc(1, sizeof(*session));
	int err;

	if (!session)
		return fst_error(-ENOMEM, "out of memory.");
	session->options = *options;
	session->nr_cpus = fst_cpus__nr_ids();
	session->engines = calloc(nr, sizeof(struct fst_engine *));
	err = session->nr_cpus < 0 ? session->nr_cpus : 0;
	if (!session->engines)
		err = fst_error(-ENOMEM, "out of memory.");
	for (size_t i = 0; !err && i < nr; i++) {
		struct fst_engine *engine = NULL;

		err = engines[i]->open(session, &session->options, &engine);
		if (err || !engine)
			continue;
		engine->ops = engines[i];
		session->engines[session->nr_engines++] = engine;
	}
	err = err ?: attach_engines(session);
	if (err)
		fst_session__delete(session);
	else
		*result = session;
	return err;
}

void fst_session__delete(struct fst_session *session)
{
	if (!session)
		return;
	fst_session__unwatch_overhead(session);
	for (size_t i = session->nr_engines; i--;)
		session->engines[i]->ops->close(session->engines[i]);
	free(session->engines);
	free(session);
}

struct fst_engine *fst_session__engine(struct fst_session *session,
				       const struct fst_engine_ops *ops)
{
	for_each_engine(engine, session) {
		if (engine->ops == ops)
			return engine;
	}
	return NULL;
}

int fst_session__follow(struct fst_session *session, pid_t pid, enum fst_follow how)
{
	int err = 0;

	if (session->options.system_wide)
		return 0;
	for_each_engine(engine, session)
		err = err ?: engine->ops->follow(engine, pid, how);
	return err;
}

int fst_session__start(struct fst_session *session)
{
	int err = 0;

	for_each_engine(engine, session)
		err = err ?: engine->ops->start(engine);
	session->draining = 0;
	if (err)
		fst_session__stop(session);
	return err;
}

void fst_session__drain_some(struct fst_session *session, uint64_t contexts)
{
	session->draining = contexts;
	for_each_engine(engine, session)
		engine->ops->drain(engine, contexts);
}

void fst_session__drain(struct fst_session *session)
{
	fst_session__drain_some(session, FST_ALL_CONTEXTS);
	session->draining = 0;
}

/* One engine's failure must not leave another's probes in. */
static int stop(struct fst_session *session, uint64_t contexts)
{
	int first_err = 0;

	for_each_engine(engine, session) {
		int err = engine->ops->stop(engine, contexts);

		first_err = first_err ?: err;
	}
	return first_err;
}

int fst_session__stop(struct fst_session *session)
{
	return stop(session, FST_ALL_CONTEXTS);
}

int fst_session__stop_drained(struct fst_session *session)
{
	return stop(session, session->draining);
}

uint64_t fst_session__calls(struct fst_session *session, size_t context)
{
	uint64_t calls = 0;

	for_each_engine(engine, session)
		calls += engine->ops->calls(engine, context);
	return calls;
}

int fst_session__nr_cpus(const struct fst_session *session)
{
	return session->nr_cpus;
}

uint64_t fst_session__cpu_probe_time(struct fst_session *session, int cpu)
{
	uint64_t ns = 0;

	for_each_engine(engine, session)
		ns += engine->ops->probe_time(engine, cpu).ns;
	return ns;
}

static struct fst_probe_time probe_time(struct fst_session *session)
{
	struct fst_probe_time sum = {};

	for_each_engine(engine, session) {
		for (int cpu = 0; cpu < session->nr_cpus; cpu++) {
			struct fst_probe_time time = engine->ops->probe_time(engine, cpu);

			sum.ns += time.ns;
			sum.held_ns += time.held_ns;
		}
	}
	return sum;
}

/* Without the first holds, of which a single one can outweigh all that an idle target does. */
static uint64_t lasting_probe_time(struct fst_session *session)
{
	struct fst_probe_time time = probe_time(session);

	return time.ns - (time.held_ns < FIRST_HOLDS_NS ? time.held_ns : FIRST_HOLDS_NS);
}

static void look_at_overhead(void *data)
{
	struct fst_session *session = data;

	fst_overhead__look(&session->overhead, lasting_probe_time(session));
}

static void set_timer(struct fst_session *session, void (*tick)(void *data))
{
	for_each_engine(engine, session) {
		if (engine->ops->set_timer)
			return engine->ops->set_timer(engine, tick, session);
	}
}

void fst_session__watch_overhead(struct fst_session *session, const struct fst_task_clock *clock)
{
	fst_overhead__begin(&session->overhead, clock, lasting_probe_time(session));
	set_timer(session, look_at_overhead);
}

void fst_session__unwatch_overhead(struct fst_session *session)
{
	set_timer(session, NULL);
}

void fst_session__progress(struct fst_session *session, struct fst_progress *progress)
{
	struct fst_probe_time time = probe_time(session);
	uint64_t max_calls = session->options.max_calls;

	*progress = (struct fst_progress){ .probe_time_ns = time.ns, .held_ns = time.held_ns };
	for_each_engine(engine, session) {
		struct fst_progress part = engine->ops->progress(engine);

		progress->open_calls += part.open_calls;
		progress->stray_ns += part.stray_ns;
		progress->probe_time_error =
			fmax(progress->probe_time_error, part.probe_time_error);
		progress->hooks.spent_ns += part.hooks.spent_ns;
		progress->hooks.counting_ns += part.hooks.counting_ns;
		progress->hooks.timing_ns += part.hooks.timing_ns;
		/* An engine also counts the calls that it has turned away. */
		progress->admitted += part.admitted < max_calls ? part.admitted : max_calls;
	}
	progress->limit_reached = max_calls && progress->admitted >= max_calls;
}

void fst_session__enforce_limit(struct fst_session *session)
{
	struct fst_progress progress;

	fst_session__progress(session, &progress);
	if (progress.limit_reached)
		fst_session__drain(session);
}

void fst_session__set_period(struct fst_session *session, uint32_t period)
{
	for_each_engine(engine, session) {
		if (engine->ops->set_period)
			engine->ops->set_period(engine, period);
	}
}

void fst_session__rest(struct fst_session *session)
{
	for_each_engine(engine, session) {
		if (engine->ops->rest)
			engine->ops->rest(engine);
	}
}

/* The engine that has cost the CPU most answers for all. */
double fst_session__recheck(struct fst_session *session, int cpu)
{
	struct fst_engine *costliest = NULL;
	uint64_t most = 0;

	for_each_engine(engine, session) {
		uint64_t ns = engine->ops->probe_time(engine, cpu).ns;

		if (ns >= most) {
			costliest = engine;
			most = ns;
		}
	}
	if (!costliest || !costliest->ops->recheck)
		return 0;
	return costliest->ops->recheck(costliest, cpu);
}

int fst_session__maintain(struct fst_session *session)
{
	int err = 0;

	for_each_engine(engine, session) {
		if (!err && engine->ops->maintain)
			err = engine->ops->maintain(engine);
	}
	return err;
}

static struct fst_totals *new_totals(const struct fst_session *session)
{
	struct fst_totals *totals = calloc(1, sizeof(*totals));

	if (totals) {
		totals->nr_events = session->options.nr_events;
		totals->corrected = !session->options.raw;
	}
	return totals;
}

static int add_engine(struct fst_totals *totals, const struct fst_session *session,
		      struct fst_engine *engine)
{
	struct fst_totals *part = new_totals(session);
	int err = part ? engine->ops->read(engine, part) : -ENOMEM;

	err = err ?: fst_totals__merge(totals, part);
	fst_totals__delete(part);
	return err;
}

int fst_session__read(struct fst_session *session, struct fst_totals **result)
{
	struct fst_totals *totals = new_totals(session);
	int err = totals ? 0 : -ENOMEM;

	if (totals)
		totals->probe_time_ns = probe_time(session).ns;
	for_each_engine(engine, session)
		err = err ?: add_engine(totals, session, engine);
	if (!err && totals->untested_calls)
		err = fst_strings__add(
			&totals->warnings,
			"--where left out %" PRIu64
			" calls that lacked a value to test, as one does that never returns; --by with that value shows them",
			totals->untested_calls);
	if (err) {
		fst_totals__delete(totals);
		return fst_error(err, "cannot read the results: %s.", strerror(-err));
	}
	*result = totals;
	return 0;
}

void fst_session__reset(struct fst_session *session)
{
	for_each_engine(engine, session)
		engine->ops->reset(engine);
}
