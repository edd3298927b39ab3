// SPDX-License-Identifier: GPL-2.0
/*
 * The engine. Each header below holds programs; what they share is, from the bottom up:
 *
 *	maps	the state		clock	per-stack counters	blocks	sums and histograms
 *	calls	begin and end		frames	functions' calls	pairs	starts and stops
 *	stacks	coroutines		single	single calls		tails	holding at tail calls
 *	threads	targets and hits	drift	the CPU's speed		hazards	alerts for the guard
 */
#include "control.bpf.h"
#include "kernel.bpf.h"
#include "sampling.bpf.h"
#include "tasks.bpf.h"
#include "tracepoint.bpf.h"
#include "user.bpf.h"

char LICENSE[] SEC("license") = "GPL";
