/* SPDX-License-Identifier: GPL-2.0 */
/* One line on standard error that says what a long step is doing, if that is a terminal. */
#ifndef FST_BASE_PROGRESS_H
#define FST_BASE_PROGRESS_H

#include <stddef.h>

/*
 * Names the step and how far it is; total is 0 if that is unknown. Cheap enough for a loop. A step
 * with a total shows only once it has taken a moment.
 */
void fst_progress__show(const char *step, size_t done, size_t total);
/* Call before anything else prints, the command included. */
void fst_progress__clear(void);

#endif
