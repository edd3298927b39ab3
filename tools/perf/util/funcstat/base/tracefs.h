/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's tracing file system, which is mounted on first use, as perf does. */
#ifndef FST_TRACEFS_H
#define FST_TRACEFS_H

/* Opens a path below its root. Returns a descriptor, -ENODEV without tracefs, or another error. */
__attribute__((format(printf, 2, 3))) int fst_tracefs__open(int flags, const char *fmt, ...);

/* Reads a text file whose size is unknown, and closes it. A negative fd is returned as it is. */
int fst_tracefs__slurp(int fd, char **text);

#endif
