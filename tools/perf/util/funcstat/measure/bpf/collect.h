/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the engine's results into totals. */
#ifndef FST_MEASURE_BPF_COLLECT_H
#define FST_MEASURE_BPF_COLLECT_H

#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/calibrate/costs.h"

/* Fills the blocks. costs has one element for each event. */
int fst_totals__collect(struct fst_totals *totals, const struct fst_bpf *bpf,
			const struct fst_costs *costs);
/* For single calls: sets *name to a new string if the block has a cgroup or a value of --by. */
int fst_block_id__name(const struct fst_block_id *id, const struct fst_bpf *bpf, char **name);

#endif
