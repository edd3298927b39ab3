// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/user-probes.h"

#include <errno.h>
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"

/*
 * Each tracefs event makes perf's exit slower by some grace periods. When this many tail groups have
 * one, all the others share the next, and stay armed.
 */
#define MAX_TAIL_EVENTS 32
/* In a run with patches, this and the tail groups' events are for unpatched processes alone. */
#define FALLBACK_EVENT FST_MAX_TAIL_GROUPS
/* Roles that serve every context, so that one site on an instruction is enough. */
#define COMMON_ROLES (FST_ROLE_RESUME | FST_ROLE_LAND | FST_ROLE_SUSPEND | FST_ROLE_GATE)

static const struct fst_plan *plan_of(const struct fst_user_probes *probes)
{
	return probes->bpf->options->plan;
}

static bool is_in_event(const struct fst_user_probes *probes, const struct fst_user_site *site,
			unsigned int event)
{
	if (plan_of(probes)->patches && !site->is_fallback)
		return !event;
	if (site->site.group)
		return event && event == probes->events[site->site.group];
	return event == (site->is_fallback ? FALLBACK_EVENT : 0);
}

/* Event 0 is in every target. */
static int define_from(struct fst_user_probes *probes, unsigned int event, size_t first)
{
	const struct fst_plan *plan = plan_of(probes);

	for (size_t i = first; i < plan->nr_sites; i++) {
		const struct fst_user_site *site = &plan->sites[i];
		struct fst_uprobe probe = {
			.file_fd = site->object->fd,
			.file_offset = site->file_offset,
			.semaphore_offset = site->semaphore_offset,
			.index = i,
			.needed_by = probes->bpf->options->has_exempt ? site->needed_by : 0,
			.group = event,
			.with_return = site->site.flags & FST_SITE_RETURN_PROBE,
		};
		int err;

		if (probes->is_dropped[i] || !is_in_event(probes, site, event))
			continue;
		err = fst_uprobes__define(probes->uprobes, &probe);
		if (err)
			return fst_error(err, "cannot define a probe at 0x%" PRIx64 " in %s: %s.",
					 site->address, site->object->path, strerror(-err));
	}
	return 0;
}

static int define_sites(struct fst_user_probes *probes, unsigned int event)
{
	return define_from(probes, event, 0);
}

int fst_user_probes__init(struct fst_user_probes *probes, struct fst_bpf *bpf)
{
	const struct fst_plan *plan = bpf->options->plan;

	probes->bpf = bpf;
	probes->is_dropped =
		calloc(plan->nr_sites + plan->spare_sites, sizeof(*probes->is_dropped));
	probes->events = calloc(FST_MAX_TAIL_GROUPS, sizeof(*probes->events));
	if (!probes->is_dropped || !probes->events)
		return fst_error(-ENOMEM, "out of memory.");
	return fst_uprobes__new(&probes->uprobes) ?: define_sites(probes, 0);
}

int fst_user_probes__attach(struct fst_user_probes *probes, pid_t holder)
{
	int programs[FST_MAX_UPROBE_PROGRAMS];
	size_t nr;

	if (!probes->uprobes)
		return 0;
	nr = fst_bpf__uprobe_programs(probes->bpf, programs);
	return fst_uprobes__attach(probes->uprobes, programs, nr, holder);
}

void fst_user_probes__exit(struct fst_user_probes *probes)
{
	fst_uprobes__delete(probes->uprobes);
	free(probes->is_dropped);
	free(probes->events);
	free(probes->translators.items);
	*probes = (struct fst_user_probes){};
}

static void bump_arm_seq(struct fst_user_probes *probes)
{
	__atomic_add_fetch(&probes->bpf->guard->arm_seq, 1, __ATOMIC_SEQ_CST);
}

static int arm_chosen(struct fst_user_probes *probes)
{
	int err;

	bump_arm_seq(probes);
	err = probes->bpf->config.scoped ?
		      fst_bpf_tasks__arm(probes->bpf, probes->uprobes, 0, &probes->translators) :
		      fst_uprobes__arm_everyone(probes->uprobes);
	fst_uprobes__end_arming(probes->uprobes);
	bump_arm_seq(probes);
	return err;
}

int fst_user_probes__start(struct fst_user_probes *probes)
{
	if (!probes->uprobes)
		return 0;
	probes->is_started = true;
	fst_uprobes__choose_all(probes->uprobes);
	return arm_chosen(probes);
}

/* Each late plan has the C library's longjmp and the loader's gates again. They must act once. */
static void yield_to_earlier(struct fst_user_probes *probes, size_t index, size_t nr_earlier)
{
	const struct fst_user_site *sites = plan_of(probes)->sites, *late = &sites[index];
	struct fst_site *site = &probes->bpf->sites[index];

	if (site->roles && !(site->roles & COMMON_ROLES))
		return;
	for (size_t i = 0; i < nr_earlier; i++) {
		if (sites[i].address != late->address || sites[i].site.group ||
		    (site->flags & ~sites[i].site.flags & FST_SITE_LEAVES) ||
		    probes->is_dropped[i] || !fst_object__is_twin(sites[i].object, late->object))
			continue;
		site->roles &= ~(probes->bpf->sites[i].roles & COMMON_ROLES);
		probes->is_dropped[index] = !site->roles && !site->steps.nr;
	}
}

int fst_user_probes__add(struct fst_user_probes *probes, size_t first)
{
	int err;

	if (!probes->uprobes)
		return -ECANCELED;
	for (size_t i = first; i < plan_of(probes)->nr_sites; i++)
		yield_to_earlier(probes, i, first);
	err = define_from(probes, 0, first) ?: fst_user_probes__attach(probes, 0);
	if (!err && probes->is_started)
		err = fst_user_probes__start(probes);
	return err;
}

void fst_user_probes__stop(struct fst_user_probes *probes, uint64_t contexts)
{
	if (probes->uprobes)
		fst_uprobes__disarm(probes->uprobes, contexts);
	probes->is_started &= contexts != FST_ALL_CONTEXTS;
}

static void set_state(struct fst_user_probes *probes, unsigned int group, enum fst_tail_state state)
{
	__atomic_store_n(&probes->bpf->tail_groups[group].state, state, __ATOMIC_SEQ_CST);
}

static int define_group(struct fst_user_probes *probes, unsigned int group)
{
	if (probes->nr_events++ < MAX_TAIL_EVENTS) {
		probes->events[group] = group;
	} else {
		for (size_t i = 1; i < plan_of(probes)->nr_tail_groups; i++)
			probes->events[i] = probes->events[i] ?: FALLBACK_EVENT + probes->nr_events;
	}
	return define_sites(probes, probes->events[group]) ?: fst_user_probes__attach(probes, 0);
}

int fst_user_probes__arm_group(struct fst_user_probes *probes, unsigned int group)
{
	unsigned int event;
	int err;

	if (!probes->uprobes) {
		set_state(probes, group, FST_TAIL_FAILED);
		return 0;
	}
	err = probes->events[group] ? 0 : define_group(probes, group);
	event = probes->events[group];
	if (!err)
		fst_uprobes__choose_group(probes->uprobes, event);
	if (!err && probes->is_started)
		err = arm_chosen(probes);
	if (err)
		fst_uprobes__disarm_group(probes->uprobes, event);
	for (size_t i = 1; i < plan_of(probes)->nr_tail_groups; i++) {
		if (probes->events[i] == event)
			set_state(probes, i, err ? FST_TAIL_FAILED : FST_TAIL_ARMED);
	}
	return err;
}

void fst_user_probes__disarm_if_idle(struct fst_user_probes *probes, unsigned int group)
{
	struct fst_tail_group *shared = &probes->bpf->tail_groups[group];

	if (probes->events[group] != group || shared->state != FST_TAIL_ARMED ||
	    shared->idle_hits < FST_IDLE_HITS || shared->calls_inside)
		return;
	/* A call that jumps now either is counted below, or finds this state and waits. */
	set_state(probes, group, FST_TAIL_DISARMED);
	if (__atomic_load_n(&shared->calls_inside, __ATOMIC_SEQ_CST)) {
		set_state(probes, group, FST_TAIL_ARMED);
		return;
	}
	bump_arm_seq(probes);
	fst_uprobes__disarm_group(probes->uprobes, group);
	bump_arm_seq(probes);
}

int fst_user_probes__arm_new_task(struct fst_user_probes *probes, pid_t tid)
{
	int err;

	if (!probes->uprobes || !probes->is_started || !tid)
		return 0;
	fst_uprobes__choose_armed(probes->uprobes, false);
	err = fst_bpf_tasks__arm(probes->bpf, probes->uprobes, tid, &probes->translators);
	fst_uprobes__end_arming(probes->uprobes);
	return err;
}

static int define_fallback(struct fst_user_probes *probes)
{
	int err = define_sites(probes, FALLBACK_EVENT) ?: fst_user_probes__attach(probes, 0);

	probes->has_fallback = true;
	if (!err)
		fst_uprobes__choose_group(probes->uprobes, FALLBACK_EVENT);
	return err;
}

int fst_user_probes__fall_back(struct fst_user_probes *probes, pid_t pid)
{
	int err = fst_bpf_tasks__mark_unpatched(probes->bpf, pid);
	pid_t *tids = NULL;
	size_t nr = 0;

	if (err || !probes->uprobes)
		return err;
	if (!probes->has_fallback)
		return define_fallback(probes) ?: arm_chosen(probes);
	if (!probes->bpf->config.scoped)
		return 0;
	bump_arm_seq(probes);
	err = fst_proc__threads(pid, &tids, &nr);
	for (size_t i = 0; !err && i < nr; i++)
		err = fst_user_probes__arm_new_task(probes, tids[i]);
	bump_arm_seq(probes);
	free(tids);
	return err;
}

/* An inherited event cannot be taken from one task, so all the others get new ones. */
int fst_user_probes__leave_process(struct fst_user_probes *probes, pid_t pid)
{
	if (fst_array__add(probes->translators.items, probes->translators.nr, pid))
		return fst_error(-ENOMEM, "out of memory.");
	if (!probes->uprobes || !probes->is_started)
		return 0;
	fst_uprobes__choose_armed(probes->uprobes, true);
	return arm_chosen(probes);
}

/* Returns whether any site is left. */
static bool drop_sites(struct fst_user_probes *probes, const struct fst_object *object)
{
	const struct fst_plan *plan = plan_of(probes);
	bool any_left = false;

	for (size_t i = 0; i < plan->nr_sites; i++) {
		probes->is_dropped[i] |= !object || plan->sites[i].object == object;
		any_left |= !probes->is_dropped[i];
	}
	for (size_t i = 1; i < plan->nr_tail_groups; i++) {
		probes->events[i] = 0;
		set_state(probes, i, FST_TAIL_DISARMED);
	}
	probes->nr_events = 0;
	/* A call that jumps into a callee without probes must end at the jump. */
	for (size_t i = 0; i < plan->nr_sites; i++) {
		if (probes->is_dropped[i] && plan->sites[i].site.group)
			set_state(probes, plan->sites[i].site.group, FST_TAIL_FAILED);
	}
	return any_left;
}

/*
 * While a probe is defined the kernel keeps its copy of the old instruction, and a tracefs event can
 * only be removed whole. So the other files' probes are defined anew.
 */
int fst_user_probes__leave_file(struct fst_user_probes *probes, const struct fst_object *object)
{
	struct fst_bpf *bpf = probes->bpf;
	bool was_active;
	int err;

	if (!probes->uprobes)
		return 0;
	fst_uprobes__disarm(probes->uprobes, FST_ALL_CONTEXTS);
	was_active = __atomic_exchange_n(&bpf->switches->active, false, __ATOMIC_SEQ_CST);
	err = was_active ? fst_bpf_tasks__finish_calls(bpf) : 0;
	fst_uprobes__delete(probes->uprobes);
	probes->uprobes = NULL;
	probes->was_redefined = true;

	if (drop_sites(probes, object) && !err)
		err = fst_uprobes__new(&probes->uprobes) ?:
			      define_sites(probes, 0)	 ?:
							   fst_user_probes__attach(probes, 0);
	if (!err && probes->uprobes && probes->has_fallback)
		err = define_fallback(probes);
	if (!err && probes->is_started)
		err = fst_user_probes__start(probes);
	if (err) {
		fst_uprobes__delete(probes->uprobes);
		probes->uprobes = NULL;
	}
	__atomic_store_n(&bpf->switches->active, was_active, __ATOMIC_SEQ_CST);
	return err;
}
