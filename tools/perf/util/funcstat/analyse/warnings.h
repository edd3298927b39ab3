/* SPDX-License-Identifier: GPL-2.0 */
/* Inside the analyse stage: warnings about incomplete or imprecise results. */
#ifndef FST_WARNINGS_H
#define FST_WARNINGS_H

#include "funcstat/analyse/runs.h"

/* The block's rows must be complete. */
int fst_warn_about_block(const struct fst_analysis *analysis,
			 const struct fst_block_runs *block_runs, const struct fst_results *results,
			 struct fst_block *block);
/* probe_time_ns is the mean of one run. */
int fst_warn_about_run(const struct fst_analysis *analysis, double probe_time_ns,
		       struct fst_results *results);

#endif
