/* SPDX-License-Identifier: GPL-2.0 */
/* What call chains tell of a hotspot's place in the program. */
#ifndef FST_GLUE_DRILL_STAND_INS_H
#define FST_GLUE_DRILL_STAND_INS_H

#include "funcstat/glue/drill/hotspots.h"

/* Whether its samples show calls of about a microsecond or less. */
bool fst_hotspot__is_short(const struct fst_hotspot *hotspot);
/* Whether it holds nearly all that its thread does, and so may never be called again. */
bool fst_hotspot__may_be_running(const struct fst_hotspot *hotspot);
/* The nearest of its usual callers that is not short, or NULL. Never a running thread's main loop. */
struct fst_hotspot *fst_hotspot__long_caller(const struct fst_hotspot *hotspot, bool is_running);

#endif
