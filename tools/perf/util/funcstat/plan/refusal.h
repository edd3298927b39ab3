/* SPDX-License-Identifier: GPL-2.0 */
/* Hands the reason why something cannot be measured to the caller, who decides what to say. */
#ifndef FST_PLAN_REFUSAL_H
#define FST_PLAN_REFUSAL_H

/* Replaces *refusal, which is NULL or allocated. Returns -ENOEXEC, or -ENOMEM. */
__attribute__((format(printf, 2, 3))) int fst_refuse(char **refusal, const char *fmt, ...);

#endif
