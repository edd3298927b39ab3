/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Programs that run another's code by reading it: Valgrind, qemu-user, and rr, which replays it. They
 * take the kernel's breakpoint for one of the program's own, and the program dies of SIGTRAP.
 */
#ifndef FST_TARGET_TRANSLATOR_H
#define FST_TARGET_TRANSLATOR_H

#include "funcstat/target/target.h"

/* The names under which they are installed; NULL past the last. */
const char *fst_translator__program(size_t index);

/* Each returns the translator's name, or NULL. */

/* A command, looked up in the program's PATH. */
const char *fst_translator__in_path(const struct fst_program *program, const char *command);
/* A process that is one, or that rr is recording. */
const char *fst_translator__of_process(pid_t pid);
/* Any such process on the machine. */
const char *fst_translator__find_running(pid_t *pid);

#endif
