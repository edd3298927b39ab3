/* SPDX-License-Identifier: GPL-2.0 */
/* The values of --by, from the form that the BPF programs keep them in. */
#ifndef FST_MEASURE_BPF_KEYS_H
#define FST_MEASURE_BPF_KEYS_H

#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/identity.h"

struct fst_key fst_bpf__key(const struct fst_bpf *bpf, const struct fst_block_key *key);

#endif
