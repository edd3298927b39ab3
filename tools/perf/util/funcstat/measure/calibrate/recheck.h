/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A trap's cost changes with the clock speed and with what else shares the core: by 40% from one
 * second to the next in a virtual machine. So the calibration child can stay, and time a few more
 * calls on the CPU where a burst has just run.
 */
#ifndef FST_MEASURE_CALIBRATE_RECHECK_H
#define FST_MEASURE_CALIBRATE_RECHECK_H

#include "funcstat/measure/calibrate/samples.h"

/* The request, and with call_ns filled in, the answer. */
struct fst_recheck {
	size_t stub;
	double call_ns;
};

/* In the child: sends a byte, and then answers on the socket until that is closed. */
void fst_recheck__serve(int socket, const struct fst_stubs *stubs);

#endif
