// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/refusal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "funcstat/base/log.h"

void fst_refusal__set(char **refusal, const char *fmt, ...)
{
	va_list args;

	free(*refusal);
	va_start(args, fmt);
	if (vasprintf(refusal, fmt, args) < 0)
		*refusal = NULL;
	va_end(args);
}

void fst_refusal__log(char **refusal)
{
	if (*refusal)
		fst_log(FST_LOG_ERROR, "%s", *refusal);
	free(*refusal);
	*refusal = NULL;
}
