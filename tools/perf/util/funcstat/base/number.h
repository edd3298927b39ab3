/* SPDX-License-Identifier: GPL-2.0 */
/* Reads numbers the same way in every locale. */
#ifndef FST_NUMBER_H
#define FST_NUMBER_H

/* The whole text as a finite decimal number, with a point whatever the locale; or -EINVAL. */
int fst_number__parse(const char *text, double *number);

#endif
