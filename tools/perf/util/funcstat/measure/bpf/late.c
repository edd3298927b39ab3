// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/late.h"

#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/bpf/guard.h"
#include "funcstat/measure/bpf/own-code.h"
#include "funcstat/plan/late.h"

int fst_late__fd(struct fst_session *session)
{
	return fst_session__gates(session)->waiting[0];
}

bool fst_late__next(struct fst_session *session, struct fst_alert *alert)
{
	return read(fst_late__fd(session), alert, sizeof(*alert)) == sizeof(*alert);
}

bool fst_late__release(struct fst_session *session, const struct fst_alert *alert)
{
	struct fst_gates *gates = fst_session__gates(session);
	struct fst_guard_state *shared = fst_session__bpf(session)->guard;
	__u32 given_up = __atomic_load_n(&shared->given_up[alert->ticket % FST_GATE_ANSWERS],
					 __ATOMIC_SEQ_CST);

	fst_gate__open(&(struct fst_gate){ gates, .ticket = alert->ticket });
	if (!__atomic_sub_fetch(&gates->nr_waiting, 1, __ATOMIC_SEQ_CST))
		__atomic_store_n(&shared->unanswered, false, __ATOMIC_SEQ_CST);
	return (int32_t)(given_up - alert->ticket) < 0;
}

void fst_late__set_busy(struct fst_session *session, bool is_busy)
{
	__atomic_store_n(&fst_session__gates(session)->busy_since, is_busy ? fst_clock__now() : 0,
			 __ATOMIC_SEQ_CST);
}

/* The leases come first, so that no write falls between this look and them. */
static int secure_files(struct fst_guard *guard, const struct fst_plan *late)
{
	int err = fst_guard__watch_files(guard, late);

	if (!err && fst_array__find(site, late->sites, late->nr_sites,
				    fst_object__has_changed(site->object)))
		return -ESTALE;
	return err;
}

int fst_late__add(struct fst_session *session, struct fst_plan *plan, struct fst_plan *late)
{
	struct fst_guard *guard = fst_session__guard(session);
	struct fst_bpf *bpf = fst_session__bpf(session);
	size_t first_context = plan->nr_contexts, first_site = plan->nr_sites;
	struct fst_gates *gates = fst_guard__gates(guard);
	clockid_t placer = 0;
	int err;

	if (!bpf->config.scoped)
		fst_own_code__unprobe(late);
	pthread_getcpuclockid(pthread_self(), &placer);
	__atomic_store_n(&gates->placer, placer, __ATOMIC_SEQ_CST);
	fst_guard__lock(guard);
	err = secure_files(guard, late) ?: fst_plan__append(plan, late);
	if (!err) {
		fst_bpf__copy_plan(bpf, first_context, first_site);
		err = fst_user_probes__add(gates->probes, first_site);
	}
	fst_guard__unlock(guard);
	__atomic_store_n(&gates->placer, 0, __ATOMIC_SEQ_CST);
	return err;
}

bool fst_late__has_left(struct fst_session *session, const struct fst_object *object)
{
	struct fst_guard *guard = fst_session__guard(session);
	bool has_left;

	fst_guard__lock(guard);
	has_left = fst_guard__has_let_go(guard, object);
	fst_guard__unlock(guard);
	return has_left;
}
