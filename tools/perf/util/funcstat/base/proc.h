/* SPDX-License-Identifier: GPL-2.0 */
/* The "NAME: VALUE" files of /proc. */
#ifndef FST_PROC_H
#define FST_PROC_H

#include <stdbool.h>
#include <sys/types.h>

#define FST_PROC_VALUE_SIZE 4096

/* Copies the first value of that name. Returns false if there is none. */
bool fst_proc__field(const char *path, const char *name, char value[static FST_PROC_VALUE_SIZE]);
/* The same for /proc/PID/status. */
bool fst_proc__status(pid_t pid, const char *name, char value[static FST_PROC_VALUE_SIZE]);
/* The last number in such a value, or 0. */
long fst_proc__status_number(pid_t pid, const char *name);

#endif
