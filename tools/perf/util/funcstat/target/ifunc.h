/* SPDX-License-Identifier: GPL-2.0 */
/* Which implementation an IFUNC picks in the target. */
#ifndef FST_TARGET_IFUNC_H
#define FST_TARGET_IFUNC_H

#include "funcstat/target/target.h"

/*
 * Reads a running process's bindings, and otherwise asks a sandbox if may_run. Returns NULL, or the
 * reason why the implementation is not known.
 */
const char *fst_ifunc__resolve(struct fst_target *target, struct fst_object *object,
			       uint64_t resolver, bool may_run, uint64_t *implementation);

/* ifunc-call.c */

/* Fills in what it can of the object's unknown choices. Returns NULL, or why it could not. */
const char *fst_ifunc__call_resolvers(const struct fst_program *program, struct fst_object *object);

/* sandbox.c */

/*
 * Starts an executable that can only read files and map them, and has no privilege but that. It is
 * left stopped under ptrace before its first instruction. Returns its pid.
 */
pid_t fst_sandbox__start(const struct fst_program *program, const struct fst_object *executable,
			 const char *argument);
/* Lets it run. Returns the signal that next stops it, or 0 if it is gone. */
int fst_sandbox__resume(pid_t *pid);
void fst_sandbox__end(pid_t pid);

#endif
