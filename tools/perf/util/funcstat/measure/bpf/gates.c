// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/gates.h"

#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/proc.h"

/* A process can fork before its turn. Once it is patched, its children are born so. */
#define MAX_PASSES 16

void fst_gates__set_inspector(struct fst_gates *gates, fst_inspector inspect, void *data)
{
	pthread_mutex_lock(gates->lock);
	gates->inspect = inspect;
	gates->data = data;
	pthread_mutex_unlock(gates->lock);
}

void fst_gate__open(const struct fst_gate *gate)
{
	__u32 *answer = &gate->gates->probes->bpf->guard->answers[gate->ticket % FST_GATE_ANSWERS];

	if (gate->ticket && (int32_t)(gate->ticket - *answer) > 0)
		__atomic_store_n(answer, gate->ticket, __ATOMIC_SEQ_CST);
}

void fst_gate__fall_back(const struct fst_gate *gate)
{
	struct fst_task_status status;

	if (!fst_proc__task_status(gate->tid, &status))
		gate->gates->err =
			fst_user_probes__fall_back(gate->gates->probes, status.process) ?:
				gate->gates->err;
}

static bool inspect(const struct fst_gate *gate)
{
	struct fst_gates *gates = gate->gates;

	if (gates->inspect)
		return gates->inspect(gates->data, gate);
	fst_gate__fall_back(gate);
	return true;
}

static bool pass_to_main_thread(struct fst_gates *gates, const struct fst_alert *alert)
{
	__atomic_add_fetch(&gates->nr_waiting, 1, __ATOMIC_SEQ_CST);
	if (write(gates->waiting[1], alert, sizeof(*alert)) == sizeof(*alert))
		return true;
	__atomic_sub_fetch(&gates->nr_waiting, 1, __ATOMIC_SEQ_CST);
	return false;
}

void fst_gates__serve(struct fst_gates *gates, const struct fst_alert *alert)
{
	struct fst_gate gate = { gates, (pid_t)alert->number, alert->ticket, alert->site_flags };
	const struct fst_pids *translators = &gates->probes->translators;

	if (gates->probes->is_started &&
	    !fst_array__contains(translators->items, translators->nr, gate.tid)) {
		if (!gates->waiting[1])
			inspect(&gate);
		else if (pass_to_main_thread(gates, alert))
			return;
	}
	fst_gate__open(&gate);
}

/* Returns 1 if a process that is not in `seen` has been changed. */
static int inspect_new(struct fst_gates *gates, struct fst_pids *seen)
{
	struct fst_pids tids = {};
	int err = fst_bpf_tasks__list_patchable(gates->probes->bpf, &gates->probes->translators,
						&tids);
	bool is_changed = false;

	for (size_t i = 0; !err && i < tids.nr; i++) {
		struct fst_task_status status, leader;

		if (fst_proc__task_status(tids.items[i], &status) ||
		    fst_array__contains(seen->items, seen->nr, status.process))
			continue;
		err = fst_array__add(seen->items, seen->nr, status.process);
		/* Any other thread may end before the inspector has looked at it. */
		if (!fst_proc__task_status(status.process, &leader) && !leader.is_zombie)
			tids.items[i] = status.process;
		is_changed |= inspect(&(struct fst_gate){ gates, .tid = tids.items[i] });
	}
	free(tids.items);
	return err ?: is_changed;
}

int fst_gates__catch_up(struct fst_gates *gates)
{
	struct fst_pids seen = {};
	int result = gates->probes->is_started && gates->probes->bpf->config.has_gates;

	for (int pass = 0; result > 0 && pass < MAX_PASSES; pass++)
		result = inspect_new(gates, &seen);
	free(seen.items);
	if (result > 0)
		__atomic_add_fetch(&gates->probes->bpf->counts->misses[FST_MISS_GATE], 1,
				   __ATOMIC_RELAXED);
	return result < 0 ? result : 0;
}

int fst_gates__inspect_all(struct fst_gates *gates, volatile uint32_t *done)
{
	int err;

	pthread_mutex_lock(gates->lock);
	err = fst_gates__catch_up(gates);
	*done = !err;
	pthread_mutex_unlock(gates->lock);
	return err;
}
