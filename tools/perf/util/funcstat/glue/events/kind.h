/* SPDX-License-Identifier: GPL-2.0 */
/* What one of perf's events counts, and whether a thread can be charged it. */
#ifndef FST_GLUE_EVENTS_KIND_H
#define FST_GLUE_EVENTS_KIND_H

#include <stdbool.h>

#include "source.h"

struct evsel;

/* Reports why, and fails, if calls cannot be charged the event. */
int fst_evsel__check(struct evsel *evsel);
/* FST_SOURCE_COUNTER says nothing yet about whether the machine has it. */
enum fst_source fst_evsel__source(struct evsel *evsel);
/* FST_TRAIT_MULTIPLEXED is for the event alone: it may also get that from its group. */
unsigned int fst_evsel__traits(struct evsel *evsel);
/* If perf divides one by the other, as instructions by cycles, what it calls that; else NULL. */
const char *fst_evsel__ratio_unit(struct evsel *numerator, struct evsel *denominator);
/* Whether it counts on only one type of a hybrid CPU's cores. */
bool fst_evsel__has_core_type(struct evsel *evsel);
bool fst_evsel__is_uprobe(struct evsel *evsel);
bool fst_evsel__is_dynamic_probe(struct evsel *evsel);

#endif
