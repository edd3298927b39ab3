// SPDX-License-Identifier: GPL-2.0
/* Has the helper look at a process that is at a gate, and notes what came of it. */
#include <stdio.h>
#include <string.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/patch/state.h"
#include "funcstat/plan/patch/hazards.h"

static bool is_in_call(struct patch_engine *engine, pid_t tid)
{
	fst_hook_results__for_each_slot(&engine->results, slot) {
		const volatile struct fst_thread_totals *thread =
			&engine->memory.published->threads[slot];

		if ((pid_t)thread->tid == tid && !thread->ended_at)
			return open_calls(engine, slot, FST_ALL_CONTEXTS);
	}
	return false;
}

static void note_miss(struct patch_engine *engine, const char *comm, const char *cause,
		      const char *reason)
{
	lock(engine);
	engine->nr_missed++;
	fst_strings__add(&engine->warnings, "some calls in %s may be missing: %s%s; %s", comm,
			 cause, reason, "use --user-probe=uprobe");
	unlock(engine);
}

static void note_refusal(struct patch_engine *engine, const struct fst_helper_message *message)
{
	char reason[sizeof("it ") + sizeof(message->reason)];

	snprintf(reason, sizeof(reason), "it %s", message->reason);
	lock(engine);
	fst_causes__add(&engine->notes.unpatched, reason, message->comm);
	unlock(engine);
}

/* Returns the helper's last message. */
static int follow_helper(struct patch_engine *engine, const struct fst_gate *gate,
			 struct fst_helper_message *message)
{
	struct fst_helper_request request = {
		gate->tid,
		.is_held = gate->ticket,
		.is_tsc_watched = engine->publisher.is_tsc_watched,
		.hazards = gate->site_flags & FST_SITE_SWITCHES ? FST_HAZARD_SWITCHES_STACKS : 0,
	};
	int err = fst_helper__ask(&engine->helper, &request);

	while (!err && !(err = fst_helper__next(&engine->helper, message))) {
		if (message->news >= FST_HELPER_DONE)
			break;
		if (message->news == FST_HELPER_SEIZED) {
			fst_gate__open(gate);
			continue;
		}
		if (message->news == FST_HELPER_MAY_DROP_TSC) {
			fst_publisher__watch_tsc(&engine->publisher);
			request.is_tsc_watched = engine->publisher.is_tsc_watched;
			err = fst_helper__ask(&engine->helper, &request);
			continue;
		}
		fst_verbose("Process %d (%s) gets uprobes, because it %s.", message->pid,
			    message->comm, message->reason);
		if (message->err)
			fst_debug("the last error there: %s", strerror(-message->err));
		note_refusal(engine, message);
		fst_gate__fall_back(gate);
		err = fst_helper__ask(&engine->helper, &request);
	}
	return err;
}

bool fst_patch_engine__inspect(void *data, const struct fst_gate *gate)
{
	struct patch_engine *engine = data;
	struct fst_helper_message message = {};
	bool was_in_call = is_in_call(engine, gate->tid);
	uint64_t since = fst_clock__now();
	int err = follow_helper(engine, gate, &message);

	fst_debug("process %d was looked at for %.2f ms, and stopped for %.2f", message.pid,
		  (double)(fst_clock__now() - since) / FST_NS_PER_MS,
		  (double)message.stopped_ns / FST_NS_PER_MS);
	if (err)
		note_miss(engine, "a process", "perf's helper has been killed", "");
	else if (message.news == FST_HELPER_STUCK)
		note_miss(engine, message.comm,
			  "its patches could not be brought up to date, because it ",
			  message.reason);
	else if (message.has_changed && (gate->site_flags & FST_SITE_LATE))
		note_miss(
			engine, message.comm,
			"its loader is unknown, so nothing was measured before a file's own start",
			"");
	lock(engine);
	/* Without a refusal, the process has patches. */
	engine->notes.walks_from_signals |= message.hazards & FST_HAZARD_SAMPLES_ITSELF &&
					    message.hazards & FST_HAZARD_HANDLES_SIGNALS &&
					    !message.reason[0];
	engine->gate_time_ns += message.cpu_ns;
	engine->held_in_calls_ns += was_in_call ? fst_clock__now() - since : 0;
	unlock(engine);
	return message.has_changed;
}
