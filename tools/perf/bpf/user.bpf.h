/* SPDX-License-Identifier: GPL-2.0 */
/* The program behind every uprobe. */
#ifndef FST_USER_BPF_H
#define FST_USER_BPF_H

#include "user/goroutines.bpf.h"
#include "user/inlined.bpf.h"
#include "callees/nodes.bpf.h"

static __always_inline __u64 register_value(struct user_registers *regs, __u64 number)
{
	__u64 value = 0, slot = number;

	if (number == FST_NO_REGISTER)
		return 0;
#if defined(__TARGET_ARCH_x86)
	/* The places of ax, cx, dx, bx, sp, bp, si, di and r8 to r15, a byte each. */
	slot = (number & 8 ? 0x0001020306070809ULL : 0x0e0d0413050c0b0aULL) >> (number & 7) * 8;
#endif
	bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)regs + (slot & 0x1f));
	return value;
}

/* If the target cannot be read the jump is taken as local: the call is then lost, not cut short. */
static __always_inline bool jumps_out(struct user_registers *regs, const struct fst_jump *jump)
{
	__u64 target = register_value(regs, jump->base) + jump->displacement +
		       register_value(regs, jump->index) * jump->scale;
	__s64 distance;

	if (jump->in_memory && bpf_probe_read_user(&target, sizeof(target), (void *)target))
		return false;
	distance = target - regs->ip;
	return !(distance >= jump->local[0][0] && distance < jump->local[0][1]) &&
	       !(distance >= jump->local[1][0] && distance < jump->local[1][1]);
}

/* Not inline, so that its stack is not added to that of a switch of coroutines on Linux 6.1. */
VERIFIED_ONCE site_enter(struct thread *thread, struct fst_site *site, __u64 address)
{
	if (!thread || !site || (config.has_tree && !is_root(site->context)))
		return 0;
	thread->instructions_ahead = -site->instructions_before;
	thread->branches_ahead = -site->branches_before;
	/* The exit of a call that is not counted must not revive an older one at its address. */
	if (!frames_enter(thread, USER_LANE, site->context, address, site->flags))
		recall_dropped(FST_NO_CONTEXT, address);
	return 0;
}

/* Starts the pair that has --by or --where at this marker. */
VERIFIED_ONCE site_marker(struct thread *thread, struct fst_site *site)
{
	__u16 others;

	if (!config.has_keys || !config.nr_pairs || !thread || !site)
		return 0;
	others = ~(1 << site->keyed_pair % FST_MAX_PAIRS);
	pair_trigger(thread, site->keyed_pair, examine(thread, site->pair_keys) != FST_ACCEPT);
	clear_block_key(thread);
	thread->triggers.starts &= others;
	thread->triggers.stops &= others;
	return 0;
}

/*
 * A call that is nested in another has a lower frame, or the same one after a tail call. So one
 * that is no lower than any before it is outermost. Go moves its stacks, which hides that.
 */
VERIFIED_ONCE site_count(struct thread *thread, struct fst_site *site, __u64 address)
{
	__u64 *highest;
	__u32 block;

	if (!thread || !site || !is_own_context(thread, site->context) ||
	    !admit(thread, site->context))
		return 0;
	block = choose_block(thread, site->context);
	tally(block, FST_CALLS, 1);
	tally(block, FST_CALLS_OUTERMOST, 1);
	tally(block, FST_CALLS_RETURNED, 1);
	highest = &thread->highest_entry[site->context % ENTRY_SLOTS];
	if (address < *highest || (site->flags & (FST_SITE_GO | FST_SITE_TAIL_CYCLE)))
		tally(block, FST_CALLS_MAYBE_NESTED, 1);
	else
		*highest = address;
	return 0;
}

VERIFIED_ONCE site_exit(struct thread *thread, struct fst_site *site, __u64 address)
{
	if (!thread || !site)
		return 0;
	/* A function of one instruction starts its pairs before it stops them. */
	if (config.nr_pairs && (site->roles & FST_ROLE_ENTER))
		pairs_trigger(thread);
	thread->instructions_ahead = site->instructions_after;
	thread->branches_ahead = site->branches_after;
	thread->cut = !!(site->flags & FST_SITE_CUTS_TAIL);
	if (!frames_return(thread, USER_LANE, address) && (site->flags & FST_SITE_OWN_EXIT))
		recall_dropped(site->context, address);
	thread->cut = false;
	return 0;
}

static long mark_mixed(__u32 nth, struct thread **thread)
{
	struct lane *lane = lane_of(*thread, USER_LANE);
	struct frame *frame = &lane->ring[(lane->depth - 1 - nth) % RING_FRAMES];
	struct record *record;

	if (nth >= lane->depth - lane->spilled)
		return 1;
	record =
		frame->flags & FRAME_HIDDEN ? NULL : find_record(&(*thread)->stack, frame->context);
	if (record && !record->is_mixed) {
		record->is_mixed = true;
		tally(config.has_keys && frame->keys.is_keyed ? frame->keys.block : record->block,
		      FST_CALLS_MIXED, 1);
	}
	return 0;
}

/*
 * A longjmp to a lower address is to another stack, whose work the open calls are now charged. One
 * to a higher stack looks like any other, and shows itself when the calls that it ended return.
 */
VERIFIED_ONCE check_leap(struct thread *thread, __u64 address)
{
	if (!thread)
		return 0;
	if (address < thread->leap_from)
		bpf_loop(RING_FRAMES, mark_mixed, &thread, 0);
	thread->leap_from = 0;
	return 0;
}

VERIFIED_ONCE site_land(struct thread *thread, __u32 roles, __u64 address)
{
	struct fst_place place = { .process = current_process(), .address = address };

	/* Resuming what was never suspended is a jump within the stack, as after getcontext. */
	if ((roles & FST_ROLE_RESUME) && stack_resume(thread, &place))
		return 0;
	return frames_leave(thread, USER_LANE, address, FST_CALLS_UNWOUND, FST_CALLS_UNWOUND);
}

/* The first hit that needs the kernel's page for steps and returns costs the process a fault. */
static __always_inline void charge_first_step(struct thread *thread, struct task_struct *task,
					      const struct fst_site *site)
{
	if (!(site->flags & FST_SITE_RETURN_PROBE) &&
	    (site->insn_kind < FST_INSN_STEPPED ||
	     (site->insn_kind == FST_INSN_NOP && emulates_nop(task))))
		return;
	thread->has_step_page = true;
	if (task->mm->uprobes_state.xol_area)
		return;
	/* The fault comes after this hit, so a pair that starts here must be open to hear of it. */
	if (config.nr_pairs)
		pairs_trigger(thread);
	clock_charge(thread, FST_COST_FIRST_STEP, 1);
}

static __always_inline __u64 holder_address(struct thread *thread, const struct fst_site *site,
					    const struct user_registers *regs)
{
	__u64 sp = READ_ONCE(regs->sp), fp = READ_ONCE(regs->FRAME_REGISTER);

	return frame_address(thread, bpf_get_current_task_btf(),
			     (site->steps.from_frame_pointer ? fp : sp) + site->steps.frame_offset);
}

static __always_inline void site_hit(struct thread *thread, struct fst_site *site, __u32 roles,
				     __u64 address, const struct user_registers *regs)
{
	if (config.has_leaps && !(site->flags & FST_SITE_GO)) {
		if (roles & FST_ROLE_LAND)
			check_leap(thread, address);
		else if (site->flags & FST_SITE_LEAVES)
			thread->leap_from = address;
	}
	if (roles & (FST_ROLE_RESUME | FST_ROLE_LAND))
		site_land(thread, roles, site->flags & FST_SITE_ENDS_STACK ? ALL_FRAMES : address);
	if (config.has_tree && (roles & FST_ROLE_ENTER)) {
		leave_stale_frames(thread, site, address);
		site_choose_callee(thread, site);
		enter_callee(thread, address);
	}
	add_triggers(thread, site->triggers);
	if (config.has_keys && site->pair_keys)
		site_marker(thread, site);
	if (roles & FST_ROLE_ENTER) {
		/* Not in site_enter(): a string takes all the depth that calls may have. */
		if (config.has_keys && site->keys)
			begin_keyed_entry(thread, site->context, site->keys);
		site_enter(thread, site, address);
		if (config.has_keys)
			end_keyed_entry(thread);
	}
	if (config.counts_entries && (roles & FST_ROLE_COUNT))
		site_count(thread, site, address);
	if (config.has_steps && site->steps.nr)
		site_steps(thread, site, holder_address(thread, site, regs),
			   is_taken(regs, site->steps.condition));
	if (roles & FST_ROLE_EXIT)
		site_exit(thread, site, address);
	if (config.has_tail_groups && (roles & FST_ROLE_TAIL) && site->callee_group)
		site_tail(thread, site->callee_group, address);
	if (roles & FST_ROLE_SUSPEND)
		stack_suspend(thread, address);
	if (!thread->has_step_page)
		charge_first_step(thread, bpf_get_current_task_btf(), site);
}

static __always_inline void note_stray_hit(void)
{
	struct fst_cpu *cpu = this_cpu();

	if (cpu && !switches.active &&
	    (switches.everyone || find_unlikely_thread(bpf_get_current_task())))
		atomic_add(cpu->stray_hits, 1);
}

/* Returns 0 always, so that the kernel does not go on to make a perf sample of the hit. */
SEC("?fst_deferred_prog")
int on_uprobe(struct user_registers *regs)
{
	struct thread *thread = hit_begin(FST_LEVEL_TASK);
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_site *site;
	__u32 number, roles;
	__u64 address;

	use_task_stack(regs);
	if (!thread) {
		note_stray_hit();
		/* A thread that is no target pays for an armed group all the same. */
		site = config.has_tail_groups ? array_entry(sites, site_number(task) - 1) : NULL;
		if (site && site->group)
			note_group_hit(site->group);
		return 0;
	}
	note_tracer(thread, task);
	number = site_number(task);
	if (config.nr_slots)
		thread->in_uprobe = true;
	if (number & FST_RETURN_OF_SITE) {
		if (config.has_results)
			note_result(thread, regs->RESULT_REGISTER, 0);
		frames_return(thread, USER_LANE, frame_address(thread, task, regs->sp));
		hit_end(thread, FST_COST_RETURN_PROBE);
		return 0;
	}
	/* Numbers begin at 1, because a failed read gives 0. */
	site = array_entry(sites, number - 1);
	if (!site) {
		miss(FST_MISS_UNREADABLE);
		hit_end(thread, FST_COST_SITE);
		return 0;
	}

	roles = site->roles;
	if ((config.has_gates || config.follows_files) && (roles & FST_ROLE_GATE) &&
	    (!(site->flags & FST_SITE_AFTER_MMAP) || has_mapped_code(regs)))
		site_gate(thread, site->flags, gate_argument(regs, site->flags));
	if (config.has_gates && (site->flags & FST_SITE_PATCHED) && !thread->unpatched)
		roles &= ~(FST_ROLE_ENTER | FST_ROLE_COUNT);
	if ((site->flags & FST_SITE_MAYBE_LOCAL) && !jumps_out(regs, &site->jump))
		roles &= ~FST_ROLE_EXIT;
	if (config.has_tail_groups && !is_taken(regs, site->condition))
		roles &= ~FST_ROLE_TAIL;
	if (config.has_tail_groups && site->group)
		note_group_hit(site->group);
	address = regs->sp + site->frame_offset;
	if (config.has_keys &&
	    (site->keys || site->pair_keys || (config.has_steps && site->steps.nr)))
		note_registers(thread, regs, address);
	if (config.has_results && !(site->flags & FST_SITE_CUTS_TAIL) && !site->lacks_result)
		note_result(thread, regs->RESULT_REGISTER, 0);
	if (!(site->flags & FST_SITE_GO))
		address = frame_address(thread, task, address);
	if (config.has_go && (site->flags & FST_SITE_GO) &&
	    follow_goroutine(thread, site, regs->GOROUTINE_REGISTER, &address))
		miss(FST_MISS_UNREADABLE);
	else
		site_hit(thread, site, roles, address, regs);
	hit_charge(thread, fst_site__cost(site));
	if (config.has_tail_groups && thread->awaited_group)
		begin_hold(thread, address);
	else
		hit_release(thread);
	return 0;
}

#endif
