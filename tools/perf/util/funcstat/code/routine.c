// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/routine.h"

#include "funcstat/base/array.h"

struct fst_piece *fst_routine__piece(struct fst_routine *routine, const struct fst_code *code)
{
	return fst_array__find(piece, routine->pieces, routine->nr_pieces, piece->code == code);
}

struct fst_visit *fst_routine__visit(struct fst_routine *routine, struct fst_cursor at)
{
	return &fst_routine__piece(routine, at.code)->visits[at.insn - at.code->insns];
}

bool fst_routine__next(struct fst_routine *routine, struct fst_cursor *cursor)
{
	struct fst_piece *piece = routine->pieces;
	size_t i = 0;

	if (cursor->code) {
		piece = fst_routine__piece(routine, cursor->code);
		i = cursor->insn - cursor->code->insns + 1;
	}
	for (; piece < routine->pieces + routine->nr_pieces; piece++, i = 0) {
		for (; i < piece->code->nr_insns; i++) {
			if (!piece->visits[i].reached)
				continue;
			*cursor = (struct fst_cursor){ piece->code, &piece->code->insns[i] };
			return true;
		}
	}
	return false;
}

void fst_routine__delete(void *item)
{
	struct fst_routine *routine = item;

	for (size_t i = 0; i < routine->nr_pieces; i++)
		free(routine->pieces[i].visits);
	free(routine->departures);
	free(routine);
}

void fst_routine__set_flaw(struct fst_routine *routine, const char *reason, uint64_t address)
{
	if (!routine->flaw.reason)
		routine->flaw = (struct fst_flaw){ reason, address };
}
