/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A trap's cost changes with the clock speed and with what else shares the core: by 40% from one
 * second to the next in a virtual machine. So the rehearsal's child can stay, and time a few more
 * calls on the CPU where a burst has just run.
 */
#ifndef FST_MEASURE_CALIBRATE_RECHECK_H
#define FST_MEASURE_CALIBRATE_RECHECK_H

#include "funcstat/measure/calibrate/child.h"

/* In the child: sends a byte, and then answers on the socket until that is closed. */
void fst_recalibration__serve(int socket, const struct fst_stubs *routines);
/* The mean time of a routine's call on a CPU, or 0 if the child did not get to run there at once. */
double fst_recalibration__run(struct fst_rehearsal *rehearsal, size_t routine, int cpu);

#endif
