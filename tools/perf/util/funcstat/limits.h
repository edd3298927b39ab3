/* SPDX-License-Identifier: GPL-2.0 */
/* What one run can hold. Asking for more is refused before the command starts. */
#ifndef FST_LIMITS_H
#define FST_LIMITS_H

#define FST_MAX_FUNCTIONS 4096
#define FST_MAX_CALLEE_DEPTH 32
#define FST_MAX_PAIRS 16
#define FST_MAX_EVENTS 128
#define FST_MAX_CGROUPS 16
#define FST_MAX_KEYS 4 /* of --by */
#define FST_MAX_OPERANDS 8 /* the values that --by and --where read */
#define FST_MAX_KEY_PROGRAMS 8191 /* entries of functions that differ in where those are */
#define FST_MAX_SLOWEST 1000
#define FST_MAX_INLINED_SITES 16384 /* places at which calls of inlined copies begin or end */

/* These cannot be known beforehand. What goes past them is counted, and reported as lost. */
#define FST_MAX_THREADS 65536
#define FST_MAX_LATE_FUNCTIONS 1024 /* that *:NAME finds */
#define FST_MAX_LATE_SITES 16384
#define FST_MAX_SUSPENDED 65536 /* coroutines and goroutines that are suspended in a call */
#define FST_MAX_FRAMES (1 << 20) /* open calls, beyond the 32 that each stack holds itself */
#define FST_MAX_KEYED_BLOCKS 16384 /* for threads, cgroups and values of --by */
#define FST_MAX_KEY_PREFIXES 65536 /* distinct pieces of strings of --by, less the last of each */
#define FST_MAX_KEY_LENGTH 4095 /* the longest path; a longer string is cut */

#endif
