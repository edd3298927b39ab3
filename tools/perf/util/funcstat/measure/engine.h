/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An engine is one way of measuring calls. A session gives each of its engines the same options and
 * requests, and adds up what they count. So each call must be counted by one engine alone, but two
 * may serve one context, in different processes.
 */
#ifndef FST_MEASURE_ENGINE_H
#define FST_MEASURE_ENGINE_H

#include "funcstat/measure/session.h"

/* An engine embeds this in its own state. */
struct fst_engine {
	const struct fst_engine_ops *ops;
};

/* What an engine has cost the targets on one CPU. */
struct fst_probe_time {
	uint64_t ns;
	uint64_t held_ns; /* the part of that which they spent waiting at tail calls */
};

#define FST_ENGINE_WITHDRAWS 1

/* Where no comment says otherwise, each does what the session's function of its name does. */
struct fst_engine_ops {
	/*
	 * Leaves *engine NULL if the plan has nothing for it. The session has the engines before it
	 * in the list, and the options outlive the engine.
	 */
	int (*open)(struct fst_session *session, const struct fst_session_options *options,
		    struct fst_engine **engine);
	/*
	 * May be NULL. It comes once all engines are open, so that the kernel can verify one's programs
	 * while the next opens. Returns FST_ENGINE_WITHDRAWS if the others are to do its work.
	 */
	int (*attach)(struct fst_engine *engine, struct fst_session *session);
	/* Stops if need be, removes every probe, and frees the engine. */
	void (*close)(struct fst_engine *engine);
	int (*follow)(struct fst_engine *engine, pid_t pid, enum fst_follow how);
	/* Also ends any drain. */
	int (*start)(struct fst_engine *engine);
	/* These take a set of contexts, or FST_ALL_CONTEXTS. Only that ends open calls. */
	void (*drain)(struct fst_engine *engine, uint64_t contexts);
	int (*stop)(struct fst_engine *engine, uint64_t contexts);
	/* Fills all but probe_time_ns, in totals that are zero but for nr_events and corrected. */
	int (*read)(struct fst_engine *engine, struct fst_totals *totals);
	void (*reset)(struct fst_engine *engine);

	/* These three make no system call. The first leaves out the limit, and what the last gives. */
	struct fst_progress (*progress)(struct fst_engine *engine);
	uint64_t (*calls)(struct fst_engine *engine, size_t context);
	struct fst_probe_time (*probe_time)(struct fst_engine *engine, int cpu);

	/* The rest may be NULL. */
	double (*recheck)(struct fst_engine *engine, int cpu);
	void (*set_period)(struct fst_engine *engine, uint32_t period);
	void (*rest)(struct fst_engine *engine);
	int (*maintain)(struct fst_engine *engine);
	/* Has a thread of the engine's call tick every FST_OVERHEAD_PERIOD_MS. NULL ends that. */
	void (*set_timer)(struct fst_engine *engine, void (*tick)(void *data), void *data);
};

/* Opens the engines in this order. fst_session__new() passes all that there are. */
int fst_session__open(const struct fst_session_options *options,
		      const struct fst_engine_ops *const *engines, size_t nr,
		      struct fst_session **session);
/* For what only one engine offers. Returns NULL if the session lacks it. */
struct fst_engine *fst_session__engine(struct fst_session *session,
				       const struct fst_engine_ops *ops);

#endif
