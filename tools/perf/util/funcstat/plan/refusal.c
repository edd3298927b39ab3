// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/refusal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int fst_refuse(char **refusal, const char *fmt, ...)
{
	va_list args;
	int length;

	free(*refusal);
	va_start(args, fmt);
	length = vasprintf(refusal, fmt, args);
	va_end(args);
	if (length < 0)
		*refusal = NULL;
	return length < 0 ? -ENOMEM : -ENOEXEC;
}
