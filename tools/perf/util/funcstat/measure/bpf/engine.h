/* SPDX-License-Identifier: GPL-2.0 */
/* The engine that measures with BPF programs on uprobes, kernel probes and tracepoints. */
#ifndef FST_MEASURE_BPF_ENGINE_H
#define FST_MEASURE_BPF_ENGINE_H

#include "funcstat/measure/engine.h"

struct fst_bpf;
struct fst_gates;
struct fst_guard;

/* Every session has it, since it takes whatever no other engine does. */
extern const struct fst_engine_ops fst_bpf_engine_ops;

struct fst_bpf *fst_session__bpf(struct fst_session *session);
struct fst_guard *fst_session__guard(struct fst_session *session);
struct fst_gates *fst_session__gates(struct fst_session *session);

#endif
