// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/code.h"

#include <search.h>

#include "funcstat/base/array.h"
#include "funcstat/code/off-limits.h"
#include "funcstat/names/name.h"

#define MAX_CODE_SIZE (16 << 20)
#define MAX_EXCLUSIVE_INSNS 32
#define MAX_STUB_INSNS 6
#define NR_REGISTERS 32
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
#define RET_OPCODE 0xc3

/* lea 8(%rsp),%rsp; ret: a call to this returns to the caller's caller. */
static bool drops_return_address(struct fst_object *object, uint64_t address)
{
	const uint8_t *bytes = fst_object__bytes(object, address, 6);

	return bytes && !memcmp(bytes, "\x48\x8d\x64\x24\x08\xc3", 6);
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

/* -mfunction-return replaces each ret with a jump to a thunk, or with the call that begins one. */
static void find_thunk_return(struct fst_insn *insn, struct fst_image *image)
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

/* The kernel would run the file's copy of the instruction, without what the loader wrote there. */
static void mark_relocated(struct fst_insn *insn)
{
	insn->traits |= FST_UNPROBEABLE;
	insn->target = 0;
	if (insn->flow == FST_FLOW_CALL)
		insn->flow = FST_FLOW_INDIRECT_CALL;
	else if (insn->flow == FST_FLOW_JUMP)
		insn->flow = FST_FLOW_INDIRECT_JUMP;
}

static bool decode_one(struct fst_image *image, const uint8_t *bytes, size_t size, uint64_t address,
		       struct fst_insn *insn)
{
	*insn = (struct fst_insn){ .address = address,
				   .dest = FST_NO_REGISTER,
				   .base = FST_NO_REGISTER,
				   .index = FST_NO_REGISTER,
				   .addends = { FST_NO_REGISTER, FST_NO_REGISTER } };
	if (!image->isa->decode(bytes, size, insn))
		return false;
	if ((insn->traits & FST_ABSOLUTE) && image->is_position_independent)
		insn->target = 0;
	/* Older kernels push nothing on a shadow stack for a probed call, so its return faults. */
	if (fst_insn__is_call(insn) && image->uses_shadow_stack)
		insn->traits |= FST_UNPROBEABLE;
	/* A probed instruction runs at another address, where the kernel would not restart it. */
	if (fst_image__is_restartable(image, address))
		insn->traits |= FST_UNPROBEABLE;
	if (fst_image__is_relocated(image, address, insn->length))
		mark_relocated(insn);
	else if (image->object->arch == FST_ARCH_X86_64)
		find_thunk_return(insn, image);
	return true;
}

/* arm64 forms an address in two steps, and branches through memory in a third. */
static void join_addresses(struct fst_code *code)
{
	uint64_t pages[NR_REGISTERS] = {}, slots[NR_REGISTERS] = {};

	fst_array__for_each(insn, code->insns, code->nr_insns) {
		if (insn->base < NR_REGISTERS && insn->index == FST_NO_REGISTER) {
			if (insn->flow != FST_FLOW_NEXT)
				insn->target = slots[insn->base];
			else if (pages[insn->base])
				insn->target = pages[insn->base] + insn->offset;
		}
		if (insn->flow != FST_FLOW_NEXT)
			memset(slots, 0, sizeof(slots));
		if (insn->dest < NR_REGISTERS) {
			pages[insn->dest] = insn->traits & FST_PAGE ? insn->target : 0;
			slots[insn->dest] = insn->traits & FST_ACCESSES ? insn->target : 0;
		}
	}
}

/* A trap between an exclusive load and its store makes the store fail, and the loop endless. */
static void guard_exclusives(struct fst_code *code)
{
	size_t left = 0;

	fst_array__for_each(insn, code->insns, code->nr_insns) {
		if (insn->traits & FST_OPENS_EXCLUSIVE)
			left = MAX_EXCLUSIVE_INSNS;
		else if ((insn->traits & FST_CLOSES_EXCLUSIVE) || insn->flow == FST_FLOW_RETURN)
			left = 0;
		if (left) {
			insn->traits |= FST_UNPROBEABLE;
			left--;
		}
	}
}

static bool leads_to_exclusive_store(const struct fst_insn *insn)
{
	const uint32_t store = FST_CLOSES_EXCLUSIVE | FST_ACCESSES;

	return insn &&
	       ((insn->traits & FST_BEFORE_EXCLUSIVE_STORE) || (insn->traits & store) == store);
}

/* A compiler may put the store's block anywhere, so the order of addresses does not show them all. */
static void guard_exclusive_stores(struct fst_code *code)
{
	const uint32_t ends = FST_OPENS_EXCLUSIVE | FST_CLOSES_EXCLUSIVE;
	bool has_grown =
		fst_array__find(insn, code->insns, code->nr_insns, leads_to_exclusive_store(insn));

	while (has_grown) {
		has_grown = false;
		for (size_t i = code->nr_insns; i--;) {
			struct fst_insn *insn = &code->insns[i];

			if ((insn->traits & (ends | FST_BEFORE_EXCLUSIVE_STORE)) ||
			    fst_insn__is_call(insn))
				continue;
			if ((fst_insn__falls_through(insn) &&
			     leads_to_exclusive_store(fst_code__next(code, insn))) ||
			    (fst_insn__is_direct_jump(insn) &&
			     leads_to_exclusive_store(fst_code__insn_at(code, insn->target)))) {
				insn->traits |= FST_BEFORE_EXCLUSIVE_STORE | FST_UNPROBEABLE;
				has_grown = true;
			}
		}
	}
}

static void mark_literals(struct fst_code *code)
{
	for (size_t i = 0; i < code->nr_insns; i++) {
		const struct fst_insn load = code->insns[i];

		if (!(load.traits & FST_ACCESSES) || (load.traits & FST_LITERAL))
			continue;
		for (uint64_t at = load.target; at < load.target + load.size; at += 4) {
			const struct fst_insn *word = fst_code__insn_over(code, at);

			if (word)
				code->insns[word - code->insns].traits |=
					FST_LITERAL | FST_UNPROBEABLE;
		}
	}
}

static bool decode_all(struct fst_code *code)
{
	struct fst_image *image = code->image;
	uint64_t start = code->range.start, size = code->range.end - start;
	const uint8_t *bytes = fst_object__bytes(image->object, start, size);
	uint64_t done = 0;

	if (!image->isa)
		code->flaw = (struct fst_flaw){ "this build has no decoder for the code", start };
	else if (!bytes || !size || size > MAX_CODE_SIZE)
		code->flaw = (struct fst_flaw){ "the code has no believable size", start };
	else if (fst_image__is_checked(image, code->range, fst_code__is_go(code)))
		code->flaw = (struct fst_flaw){
			"a breakpoint would fail the program's integrity check of its code", start
		};
	/* Its CFI begins a byte early on purpose, in the middle of another instruction. */
	else if (!code->symbol && fst_object__cfa_at(image->object, start) == FST_CFA_SIGNAL)
		code->flaw = (struct fst_flaw){ "the code is a signal trampoline", start };
	while (!code->flaw.reason && done < size) {
		struct fst_insn *insn = fst_array__push(code->insns, code->nr_insns);

		if (!insn)
			return false;
		if (!decode_one(image, bytes + done, size - done, start + done, insn)) {
			code->nr_insns--;
			code->flaw = (struct fst_flaw){ "there is data or an unknown instruction",
							start + done };
		}
		done += insn->length;
	}
	/* Code is kept for the whole run, so give back what the array has not used. */
	if (code->nr_insns)
		code->insns = reallocarray(code->insns, code->nr_insns, sizeof(*code->insns)) ?:
				      code->insns;
	if (image->object->arch == FST_ARCH_ARM64) {
		join_addresses(code);
		guard_exclusives(code);
		guard_exclusive_stores(code);
		mark_literals(code);
	}
	return true;
}

static int compare_codes(const void *left, const void *right)
{
	const struct fst_range *a = &((const struct fst_code *)left)->range;
	const struct fst_range *b = &((const struct fst_code *)right)->range;

	return fst_compare(a->start, b->start) ?: fst_compare(a->end, b->end);
}

const struct fst_code *fst_code__get(struct fst_image *image, struct fst_range range)
{
	struct fst_code key = { .image = image, .range = range }, *code;
	struct fst_code **found = tfind(&key, &image->codes, compare_codes);
	struct fst_range named;

	if (found)
		return *found;
	code = fst_image__find_off_limits(image) ? NULL : malloc(sizeof(*code));
	if (!code)
		return NULL;
	*code = key;
	if (fst_object__function_at(image->object, range.start, &named, &code->symbol) ||
	    named.start != range.start)
		code->symbol = NULL;
	if (!decode_all(code) || !tsearch(code, &image->codes, compare_codes)) {
		fst_code__delete(code);
		return NULL;
	}
	return code;
}

const struct fst_code *fst_code__around(struct fst_image *image, uint64_t address)
{
	struct fst_range range;

	if (fst_object__is_plt(image->object, address) ||
	    fst_object__function_at(image->object, address, &range, NULL))
		return NULL;
	return fst_code__get(image, range);
}

void fst_code__delete(void *code)
{
	free(((struct fst_code *)code)->insns);
	free(code);
}

const struct fst_insn *fst_code__insn_over(const struct fst_code *code, uint64_t address)
{
	size_t i;

	if (!fst_range__holds(&code->range, address))
		return NULL;
	i = fst_array__bisect(insn, code->insns, code->nr_insns, fst_insn__end(insn) <= address);
	return i < code->nr_insns ? &code->insns[i] : NULL;
}

const struct fst_insn *fst_code__insn_at(const struct fst_code *code, uint64_t address)
{
	const struct fst_insn *insn = fst_code__insn_over(code, address);

	return insn && insn->address == address ? insn : NULL;
}

/* Go's linker writes no .eh_frame, and C that it links in has no package in its names. */
bool fst_code__is_go(const struct fst_code *code)
{
	struct fst_object *object = code->image->object;
	const struct fst_range *frame;

	if (!fst_object__is_go(object) || (code->symbol && !strchr(code->symbol, '.')))
		return false;
	frame = fst_object__frame_from(object, code->range.start);
	return !frame || frame->start > code->range.start;
}

bool fst_code__is_cold(const struct fst_code *code)
{
	if (!code->symbol || !fst_name__parse(code->symbol, false).is_cold)
		return false;
	/* In Go, main.cold is a function of its own. */
	return !fst_object__is_go(code->image->object) ||
	       fst_object__cfa_at(code->image->object, code->range.start) != FST_CFA_UNKNOWN;
}

const char *fst_code__callee_name(const struct fst_code *code, const struct fst_insn *insn)
{
	struct fst_range range;
	const char *symbol;

	if (insn->flow != FST_FLOW_CALL ||
	    fst_object__function_at(code->image->object, insn->target, &range, &symbol))
		return "";
	return symbol ?: "";
}

const char *fst_code__why_unsafe(struct fst_cursor at)
{
	if (fst_image__is_relocated(at.code->image, at.insn->address, at.insn->length))
		return ", because of a text relocation";
	if (fst_image__is_restartable(at.code->image, at.insn->address))
		return ", because of a restartable sequence";
	if (fst_insn__is_call(at.insn) && at.code->image->uses_shadow_stack)
		return ", because a probed call breaks a shadow stack";
	return "";
}

struct fst_cursor fst_code__stub_jump(struct fst_image *image, uint64_t address)
{
	enum {
		MAX_JUMP_SIZE = 8
	};
	struct fst_range range = { address, address };
	const struct fst_code *code;
	struct fst_insn insn;

	if (!image->isa || !fst_object__is_plt(image->object, address))
		return (struct fst_cursor){};
	for (int i = 0; i < MAX_STUB_INSNS; i++) {
		size_t size = MAX_JUMP_SIZE;
		const uint8_t *bytes = NULL;

		/* The last stub may end with its segment. */
		while (size && !(bytes = fst_object__bytes(image->object, range.end, size)))
			size--;
		if (!size || !decode_one(image, bytes, size, range.end, &insn))
			break;
		range.end += insn.length;
		if (insn.flow == FST_FLOW_NEXT)
			continue;
		code = insn.flow == FST_FLOW_INDIRECT_JUMP ? fst_code__get(image, range) : NULL;
		if (code && !code->flaw.reason)
			return (struct fst_cursor){ code, &code->insns[code->nr_insns - 1] };
		break;
	}
	return (struct fst_cursor){};
}

bool fst_code__is_fragment(const struct fst_code *code)
{
	return fst_code__is_cold(code) ||
	       (!code->symbol && code->image->isa &&
		fst_object__cfa_at(code->image->object, code->range.start) == FST_CFA_IN_FRAME);
}
