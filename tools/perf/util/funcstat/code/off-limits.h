/* SPDX-License-Identifier: GPL-2.0 */
/* Code that a breakpoint would break, although it decodes like any other. */
#ifndef FST_CODE_OFF_LIMITS_H
#define FST_CODE_OFF_LIMITS_H

#include "funcstat/code/image.h"

/* Finds the file's text relocations, restartable sequences and checked code, once. */
int fst_image__find_off_limits(struct fst_image *image);
/* Whether the loader writes to any of these bytes. */
bool fst_image__is_relocated(const struct fst_image *image, uint64_t address, size_t size);
/* Whether the instruction is in a restartable sequence. */
bool fst_image__is_restartable(const struct fst_image *image, uint64_t address);
/* Whether the program hashes this code in memory, as FIPS 140 modules do. */
bool fst_image__is_checked(const struct fst_image *image, struct fst_range range, bool is_go);

#endif
