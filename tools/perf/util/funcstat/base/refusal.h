/* SPDX-License-Identifier: GPL-2.0 */
/* An error message that is returned, not logged, because the caller may choose to go on. */
#ifndef FST_REFUSAL_H
#define FST_REFUSAL_H

#include "funcstat/base/log.h"
#include "funcstat/base/text.h"

#define fst_refusal__set(refusal, ...) ((void)fst_text__set(refusal, __VA_ARGS__))
/* Like fst_error(). */
#define fst_refuse(refusal, err, ...) (fst_refusal__set(refusal, __VA_ARGS__), (err))

/* Logs the message, if there is one, and clears it. */
static inline void fst_refusal__log(char **refusal)
{
	if (*refusal)
		fst_log(FST_LOG_ERROR, "%s", *refusal);
	free(*refusal);
	*refusal = NULL;
}

#endif
