/* SPDX-License-Identifier: GPL-2.0 */
/* The engine that measures user functions with jumps to hooks inside the target. */
#ifndef FST_MEASURE_PATCH_ENGINE_H
#define FST_MEASURE_PATCH_ENGINE_H

#include "funcstat/measure/engine.h"

/* It comes after the BPF engine, whose gates tell it of each process. */
extern const struct fst_engine_ops fst_patch_engine_ops;

#endif
