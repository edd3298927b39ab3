/* SPDX-License-Identifier: GPL-2.0 */
/* --by and --where: what the BPF programs are given, and what their keys say. */
#ifndef FST_MEASURE_BPF_KEYS_H
#define FST_MEASURE_BPF_KEYS_H

#include "funcstat/measure/bpf/object.h"

/* Gives an identity, which has its context, the keys of a keyed block. */
void fst_bpf__set_keys(const struct fst_bpf *bpf, const struct fst_accumulator *block,
		       struct fst_identity *id);
int fst_bpf__warn_of_keys(const struct fst_bpf *bpf, struct fst_totals *totals);

#endif
