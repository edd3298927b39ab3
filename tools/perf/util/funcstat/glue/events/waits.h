/* SPDX-License-Identifier: GPL-2.0 */
/* sleep_time and runqueue_time. perf's parser does not know them, so it gets named dummy events. */
#ifndef FST_GLUE_EVENTS_WAITS_H
#define FST_GLUE_EVENTS_WAITS_H

#include "source.h"

struct evsel;

/* A list of events as for -e, in words that perf can parse. Free it; NULL without memory. */
char *fst_waits__respell(const char *events);
/* FST_SOURCE_NONE for any other event. */
enum fst_source fst_evsel__wait_source(struct evsel *evsel);

#endif
