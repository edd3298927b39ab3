/* SPDX-License-Identifier: GPL-2.0 */
/* Recognises Go's stack checks, and the code in which no goroutine can be identified. */
#ifndef FST_CODE_GO_H
#define FST_CODE_GO_H

#include "funcstat/code/routine.h"

/* Why a probe could not tell which goroutine runs the routine, or NULL. */
const char *fst_routine__go_hazard(struct fst_routine *routine);
/* The first instruction that does not run again when the stack has to grow. */
const struct fst_insn *fst_routine__go_start(struct fst_routine *routine);
/* The function by which a goroutine enters the scheduler, or NULL. */
struct fst_routine *fst_image__go_mcall(struct fst_image *image);

#endif
