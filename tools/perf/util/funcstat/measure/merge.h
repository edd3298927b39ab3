/* SPDX-License-Identifier: GPL-2.0 */
/* Adds one engine's totals to those of the others. */
#ifndef FST_MEASURE_MERGE_H
#define FST_MEASURE_MERGE_H

#include "funcstat/measure/totals.h"

/*
 * Both must have the same events. Blocks with one identity are added up, and the rest are moved,
 * so `from` is fit only to be deleted afterwards.
 */
int fst_totals__merge(struct fst_totals *into, struct fst_totals *from);

#endif
