/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc says of tasks, and lists of their ids. */
#ifndef FST_PROC_H
#define FST_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define FST_PROC_VALUE_SIZE 4096

/* Copies the first value of that name. Returns false if there is none. */
bool fst_proc__field(const char *path, const char *name, char value[static FST_PROC_VALUE_SIZE]);
/* The same for /proc/PID/status. */
bool fst_proc__status(pid_t pid, const char *name, char value[static FST_PROC_VALUE_SIZE]);
/* The last number in such a value, or 0. */
long fst_proc__status_number(pid_t pid, const char *name);

/* A sleeping thread's call and six arguments, or just -1; then its stack and instruction pointers. */
#define FST_PROC_SYSCALL_WORDS 9
/* Returns how many there are: none if it is running. */
int fst_proc__syscall(pid_t tid, uint64_t words[static FST_PROC_SYSCALL_WORDS]);

struct fst_task_status {
	pid_t process;
	int nr_threads;
	bool is_zombie;
};

/* Returns -ESRCH if there is no such task. */
int fst_proc__task_status(pid_t tid, struct fst_task_status *status);

/* These three append to an array of base/array.h, which the caller frees, after a failure too. */

/* The threads that a process has now. One that has gone has none, which is no error. */
int fst_proc__threads(pid_t pid, pid_t **tids, size_t *nr);
/* Its children, but for perf and those in the array. -EOPNOTSUPP without CONFIG_PROC_CHILDREN. */
int fst_proc__children(pid_t pid, pid_t **pids, size_t *nr);
/* Parses ID[,ID...]. Returns -EINVAL, and logs nothing, for anything else. */
int fst_proc__parse_pids(const char *text, pid_t **pids, size_t *nr);

#endif
