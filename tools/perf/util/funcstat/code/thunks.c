// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/thunks.h"

#include <string.h>

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
#define RET_OPCODE 0xc3

static bool has_bytes(struct fst_object *object, uint64_t address, const char *wanted)
{
	const uint8_t *bytes = fst_object__bytes(object, address, strlen(wanted));

	return bytes && !memcmp(bytes, wanted, strlen(wanted));
}

/* lea 8(%rsp),%rsp; ret: a call to this returns to the caller's caller. */
static bool drops_return_address(struct fst_object *object, uint64_t address)
{
	return has_bytes(object, address, "\x48\x8d\x64\x24\x08\xc3");
}

/* Returns how many instructions the thunk at an address runs, or 0 if there is none. */
static int thunk_length(struct fst_object *object, uint64_t address)
{
	const uint8_t *bytes = fst_object__bytes(object, address, 1);
	struct fst_range range;
	int32_t distance;

	/* With thunk-extern the program brings its own, which may be a plain return. */
	if (bytes && *bytes == RET_OPCODE)
		return !fst_object__find_symbol(object, "__x86_return_thunk", &range) &&
		       range.start == address;
	bytes = fst_object__bytes(object, address, CALL_SIZE);
	if (!bytes || *bytes != CALL_OPCODE)
		return 0;
	memcpy(&distance, bytes + 1, sizeof(distance));
	return drops_return_address(object, address + CALL_SIZE + distance) ? 3 : 0;
}

void fst_insn__find_thunk_return(struct fst_insn *insn, struct fst_image *image)
{
	int length = 0;

	if (insn->flow == FST_FLOW_JUMP)
		length = thunk_length(image->object, insn->target);
	else if (insn->flow == FST_FLOW_CALL && drops_return_address(image->object, insn->target))
		length = 2;
	if (!length)
		return;
	insn->flow = FST_FLOW_RETURN;
	insn->target = 0;
	insn->thunk_insns = length;
}
