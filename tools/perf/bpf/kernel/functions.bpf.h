/* SPDX-License-Identifier: GPL-2.0 */
/* The programs on kernel functions. All are deferred: see measure/bpf/deferred-prog.h. */
#ifndef FST_KERNEL_FUNCTIONS_BPF_H
#define FST_KERNEL_FUNCTIONS_BPF_H

#include "probe.h"
#include "threads.bpf.h"

struct fst_kernel_state kernel_state;

/* Descriptions by function address, for probes that share a tracefs event and so a cookie. */
DEFINE_HASH(kernel_addresses, __u64, sizeof(__u32), 1);

#if defined(__TARGET_ARCH_x86)
#define RETURN_ADDRESS_SIZE 8
/* The places in struct user_registers of those that hold arguments. */
#define ARGUMENT_REGISTERS           \
	{                            \
		14, 13, 12, 11, 9, 8 \
	}
#else
#define RETURN_ADDRESS_SIZE 0
#define ARGUMENT_REGISTERS             \
	{                              \
		0, 1, 2, 3, 4, 5, 6, 7 \
	}
#endif

/* x86 handles a breakpoint in the kernel as an NMI, on top of whatever was running. */
static __always_inline enum fst_level level_under_breakpoint(void)
{
#if defined(__TARGET_ARCH_x86)
	__u32 count = preempt_count(config.preempt_count_from_runqueue);

	if (count & FST_NMI_MASK) {
		count &= ~FST_NMI_MASK;
		count -= config.hardirq_mask & -config.hardirq_mask;
	}
	return level_of(count);
#else
	return current_level();
#endif
}

/*
 * The kernel has only so many return probes. Ours is armed before this program runs, so the return
 * address tells whether the call got one. That is believed only once it has been seen to work.
 */
static __always_inline bool lacks_return_probe(struct user_registers *regs, __u32 mechanism)
{
	__u64 return_address = 0;

	if (mechanism >= FST_NR_MECHANISMS || !kernel_state.trampolines[mechanism])
		return false;
#if defined(__TARGET_ARCH_x86)
	if (bpf_probe_read_kernel(&return_address, sizeof(return_address), (void *)regs->sp))
		return false;
#else
	return_address = regs->x[30];
#endif
	if (return_address != kernel_state.trampolines[mechanism])
		return kernel_state.trampoline_seen[mechanism];
	if (!kernel_state.trampoline_seen[mechanism])
		kernel_state.trampoline_seen[mechanism] = true;
	return false;
}

static __always_inline bool is_muted(__u32 description)
{
	return switches.calibrating && !(description & FST_PROBE_STUB);
}

/* The address is any on the stack that is the same at the return, and lower for inner calls. */
static __always_inline void kernel_enter(struct thread *thread, __u32 description, __u64 address)
{
	/* Any kernel function may end in a tail call. */
	__u32 flags = FST_SITE_TAIL_CALLS | !!(description & FST_PROBE_PART) * FST_SITE_PART;

	if (config.has_keys && description >> FST_PROBE_KEYS_SHIFT)
		begin_keyed_entry(thread, description & FST_PROBE_CONTEXT,
				  description >> FST_PROBE_KEYS_SHIFT);
	frames_enter(thread, KERNEL_LANE, description & FST_PROBE_CONTEXT, address, flags);
	if (config.has_keys)
		end_keyed_entry(thread);
}

/*
 * At a return, arm64's multi links save no stack pointer, only the caller's frame pointer. That is
 * at or above the returning call's address, and below those of the calls around it.
 */
static __always_inline __u64 address_under(struct thread *thread, __u64 frame_pointer)
{
	struct frame *top = top_frame(lane_of(thread, KERNEL_LANE));

	return top && top->address < frame_pointer ? top->address : frame_pointer;
}

/* `partial` is the registers of such a link, or NULL. */
static __always_inline void kernel_return(__u64 address, __u32 mechanism,
					  const struct user_registers *partial, __u64 result,
					  __u64 return_ip)
{
	struct thread *thread = hit_begin(current_level());

	if (!thread)
		return;
	if (partial) {
		address = address_under(thread, address);
		thread->hidden_caller = partial->ip;
	}
	if (config.has_results)
		note_result(thread, result, return_ip);
	frames_return(thread, KERNEL_LANE, address);
	hit_end(thread, FST_RETURN_COST(mechanism));
}

/* Ends the call at once. Left open, it would make the thread's next ones look like recursion. */
static __always_inline void enter_lost(struct thread *thread, __u32 description)
{
	__u32 context = description & FST_PROBE_CONTEXT;
	struct fst_context_config *about = array_entry(contexts, context);
	struct frame *top = top_frame(lane_of(thread, KERNEL_LANE));

	if (!about || ((description & FST_PROBE_PART) && top && top->context == context))
		return;
	add_triggers(thread, about->on_entry);
	if (config.has_keys && description >> FST_PROBE_KEYS_SHIFT) {
		begin_keyed_entry(thread, context, description >> FST_PROBE_KEYS_SHIFT);
		thread->keys.counted_in = thread->keys.call.block;
	}
	if (!about->hidden && !(config.has_keys && thread->keys.is_rejected) &&
	    call_begin(thread, context, true))
		call_end(thread, context, 1, FST_LOST_RETURN_PROBE, true);
	if (config.has_keys)
		end_keyed_entry(thread);
	if (about->on_return.starts | about->on_return.stops)
		atomic_add(kernel_state.lost_triggers, 1);
}

static __always_inline void note_arguments(struct thread *thread, void *arguments)
{
	const __u8 places[] = ARGUMENT_REGISTERS;

	UNROLLED for (__u32 i = 0; i < sizeof(places); i++)
	{
		__u64 value = 0;

		bpf_get_func_arg(arguments, i, &value);
		thread->keys.registers[places[i]] = value;
	}
}

/* The arguments lie in the trampoline's frame, which stays until fexit has run. */
SEC("?fst_deferred_prog")
int on_fentry(void *arguments)
{
	struct thread *thread = is_muted(copy_constant(0)) ? NULL : hit_begin(current_level());

	use_task_stack(arguments);
	if (!thread)
		return 0;
	if (config.has_keys)
		note_arguments(thread, arguments);
	kernel_enter(thread, copy_constant(0), address_of(arguments));
	hit_end(thread, FST_ENTRY_COST(FST_BY_FENTRY));
	return 0;
}

SEC("?fst_deferred_prog")
int on_fexit(void *arguments)
{
	__u64 result = 0;

	use_task_stack(arguments);
	if (config.has_results)
		bpf_get_func_ret(arguments, &result);
	if (!is_muted(copy_constant(0)))
		kernel_return(address_of(arguments), FST_BY_FENTRY, NULL, result, 0);
	return 0;
}

/* Before Linux 6.7, a skipped run shows only as a hit in kprobe_profile that is not counted here. */
static __always_inline void count_run(__u32 mechanism)
{
	struct fst_cpu *cpu = mechanism == FST_BY_KPROBE ? this_cpu() : NULL;

	if (cpu)
		atomic_add(cpu->kprobe_runs, 1);
}

static __always_inline __u32 describe_kprobe(struct user_registers *regs)
{
	__u32 description = bpf_get_attach_cookie(regs), *known;
	__u64 function;

	if (description)
		return description;
	function = bpf_get_func_ip(regs);
	known = bpf_map_lookup_elem(&kernel_addresses, &function);
	return known ? *known : 0;
}

SEC("?fst_deferred_prog")
int on_kprobe(struct user_registers *regs)
{
	__u32 mechanism = copy_constant(0), description;
	__u64 address = regs->sp + RETURN_ADDRESS_SIZE;
	struct thread *thread;
	bool is_lost;

	use_task_stack(regs);
	count_run(mechanism);
	is_lost = lacks_return_probe(regs, mechanism);
	description = describe_kprobe(regs);
	if (!description || is_muted(description))
		return 0;
	thread = hit_begin(kernel_state.breakpoints ? level_under_breakpoint() : current_level());
	if (!thread)
		return 0;
	if (config.has_keys)
		note_registers(thread, regs, address);
	if (is_lost)
		enter_lost(thread, description);
	else
		kernel_enter(thread, description, address);
	hit_end(thread, FST_ENTRY_COST(mechanism));
	return 0;
}

SEC("?fst_deferred_prog")
int on_kretprobe(struct user_registers *regs)
{
	__u32 mechanism = copy_constant(0);

	use_task_stack(regs);
	count_run(mechanism);
	if (is_muted(bpf_get_attach_cookie(regs)))
		return 0;
#if defined(__TARGET_ARCH_x86)
	kernel_return(regs->sp, mechanism, NULL, regs->RESULT_REGISTER, regs->ip);
#else
	if (mechanism == FST_BY_KPROBE_MULTI)
		kernel_return(regs->x[29], mechanism, regs, regs->RESULT_REGISTER, regs->ip);
	else
		kernel_return(regs->sp, mechanism, NULL, regs->RESULT_REGISTER, regs->ip);
#endif
	return 0;
}

#endif
