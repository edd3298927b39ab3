/* SPDX-License-Identifier: GPL-2.0 */
/* x86's return thunks, with which -mfunction-return replaces each ret. */
#ifndef FST_CODE_THUNKS_H
#define FST_CODE_THUNKS_H

#include "funcstat/code/image.h"

/* Makes a return of a jump to a thunk, or of the call that begins one. */
void fst_insn__find_thunk_return(struct fst_insn *insn, struct fst_image *image);

#endif
