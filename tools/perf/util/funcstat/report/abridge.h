/* SPDX-License-Identifier: GPL-2.0 */
/* Shortens long C++ and Rust names for people. Each returns a new string, or NULL without memory. */
#ifndef FST_REPORT_ABRIDGE_H
#define FST_REPORT_ABRIDGE_H

#include <stddef.h>

/* Columns that a name may take in a title or a sentence. */
#define FST_NAME_WIDTH 72

/* Gives up the least telling parts first, until the name fits. Other text loses its middle. */
char *fst_name__abridge(const char *name, int width);
/* Replaces each of these allocated names. Those that differed still do. Returns 0 or -ENOMEM. */
int fst_names__abridge(char **names, size_t nr, int width);
/* Shortens the names in a sentence, except where they are quoted for a command. */
char *fst_sentence__abridge(const char *text);

#endif
