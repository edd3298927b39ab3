/* SPDX-License-Identifier: GPL-2.0 */
/* The tasks whose calls count. The BPF code keeps the list, and adds children to it by itself. */
#ifndef FST_TARGETS_H
#define FST_TARGETS_H

#include "funcstat/measure/engine.h"
#include "funcstat/measure/uprobes.h"

int fst_targets__add(struct fst_engine *engine, pid_t pid, enum fst_follow how);
/* The rehearsal's child, whose calls count for calibration alone. */
int fst_targets__add_calibrator(struct fst_engine *engine, pid_t pid);
/* Places the user probes in every task that is a target by now. */
int fst_targets__cover(struct fst_engine *engine, struct fst_uprobes *uprobes);
/* Ends all open calls as unfinished. The engine must no longer be active. */
int fst_targets__finish_calls(struct fst_engine *engine);

#endif
