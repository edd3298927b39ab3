// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/base/number.h"

int fst_number__parse(const char *text, double *number)
{
	locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	char *end;

	if (!c)
		return -ENOMEM;
	*number = strtod_l(text, &end, c);
	freelocale(c);
	return end == text || *end || strpbrk(text, "xX") || !isfinite(*number) ? -EINVAL : 0;
}
