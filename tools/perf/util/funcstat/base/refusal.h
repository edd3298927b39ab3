/* SPDX-License-Identifier: GPL-2.0 */
/* An error message that is returned, not logged, because the caller may choose to go on. */
#ifndef FST_REFUSAL_H
#define FST_REFUSAL_H

/* Replaces *refusal, which is NULL or allocated. Without memory it becomes NULL. */
__attribute__((format(printf, 2, 3))) void fst_refusal__set(char **refusal, const char *fmt, ...);

/* Like fst_error(). */
#define fst_refuse(refusal, err, ...) (fst_refusal__set(refusal, __VA_ARGS__), (err))

/* Logs the message, if there is one, and clears it. */
void fst_refusal__log(char **refusal);

#endif
