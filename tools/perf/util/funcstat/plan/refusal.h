/* SPDX-License-Identifier: GPL-2.0 */
/* Hands the reason why something cannot be measured to the caller, who decides what to say. */
#ifndef FST_PLAN_REFUSAL_H
#define FST_PLAN_REFUSAL_H

#include <errno.h>

#include "funcstat/base/text.h"

/* Replaces *refusal, which is NULL or allocated. Returns -ENOEXEC, or -ENOMEM. */
#define fst_refuse(refusal, ...) (fst_text__set(refusal, __VA_ARGS__) ?: -ENOEXEC)

#endif
