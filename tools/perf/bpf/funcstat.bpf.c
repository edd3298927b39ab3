// SPDX-License-Identifier: GPL-2.0
/*
 * The BPF object. Each header below holds programs. What they share is, from the bottom up:
 *
 *	maps	the state		clock	per-stack counters	blocks	sums and histograms
 *	single	single calls		calls	begin and end		frames	functions' calls
 *	pairs	starts and stops	stacks	coroutines		drift	the CPU's speed
 *	threads	targets and hits	guard	alerts and holds
 */
#include "control.bpf.h"
#include "kernel/functions.bpf.h"
#include "sampling.bpf.h"
#include "tasks.bpf.h"
#include "kernel/tracepoint.bpf.h"
#include "user.bpf.h"

char LICENSE[] SEC("license") = "GPL";
