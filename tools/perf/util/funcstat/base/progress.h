/* SPDX-License-Identifier: GPL-2.0 */
/* One line on standard error that says what a long step is doing, if that is a terminal. */
#ifndef FST_BASE_PROGRESS_H
#define FST_BASE_PROGRESS_H

/* Replaces the line. */
void fst_progress__show(const char *step);
/* Call before anything else prints, the command included. */
void fst_progress__clear(void);

#endif
