// SPDX-License-Identifier: GPL-2.0
/* An async fn only makes a future. Its body is the future's poll, which is named like a closure. */
#include <dwarf.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/names/name.h"
#include "funcstat/resolve/languages/languages.h"

#define RESUMED_TEXT "`async fn` resumed after"
#define RESUMED_PANIC "panic_const_async_fn_resumed"

/* Newer compilers call a function of the library; older ones pass it the text. */
static bool is_resumed_panic(struct fst_image *image, const struct fst_insn *insn)
{
	uint64_t target = insn->target;
	const uint8_t *text = fst_object__bytes(image->object, target, strlen(RESUMED_TEXT));
	const char *name = NULL;
	struct fst_range range;

	if (text && !memcmp(text, RESUMED_TEXT, strlen(RESUMED_TEXT)))
		return true;
	if (insn->flow == FST_FLOW_INDIRECT_CALL || (insn->traits & FST_ACCESSES)) {
		name = fst_image__slot_name(image, target);
		if (!name && !fst_image__read_pointer(image, target, &target))
			return false;
	}
	if (!name && fst_object__function_at(image->object, target, &range, &name))
		return false;
	return name && strstr(name, RESUMED_PANIC);
}

static bool is_async(const struct fst_origin *origin)
{
	Dwarf_Die die = origin->die;

	return fst_text__starts(fst_dwarf__string(&die, DW_AT_name) ?: "", "{async_");
}

/* Without DWARF, a poll shows itself by the panic for a future that has already finished. */
static bool is_poll(struct fst_image *image, uint64_t address)
{
	struct fst_object *object = image->object;
	struct fst_dwarf *dwarf =
		fst_object__dwarf_is_slow(object) ? NULL : fst_object__dwarf(object);
	const struct fst_code *code;
	struct fst_origin origin;

	if (dwarf && !fst_dwarf__origin_at(dwarf, address, &origin))
		return is_async(&origin);
	code = fst_code__around(image, address);
	return code && fst_array__find(insn, code->insns, code->nr_insns,
				       insn->target && is_resumed_panic(image, insn));
}

enum fst_match fst_rust__match_async_body(const struct fst_name_pattern *pattern,
					  struct fst_image *image, const struct fst_symbol *symbol)
{
	enum fst_match match = fst_name_pattern__match_closure(pattern, symbol->name);

	return match && is_poll(image, symbol->address) ? match : FST_MATCH_NONE;
}

enum fst_match fst_rust__match_async_origin(const struct fst_name_pattern *pattern,
					    const struct fst_origin *origin)
{
	enum fst_match match = fst_name_pattern__match_closure(pattern, origin->name);

	return match && is_async(origin) ? match : FST_MATCH_NONE;
}

static int describe_body(struct fst_function *body, size_t length, struct fst_function **functions,
			 size_t nr)
{
	int err = fst_strings__add(&body->notes, "the async body of %.*s; each poll is a call",
				   (int)length, body->name);

	fst_array__for_each(it, functions, nr) {
		if (!err && strlen((*it)->name) == length &&
		    !strncmp((*it)->name, body->name, length))
			err = fst_strings__add(&(*it)->notes,
					       "its async body runs when it is polled, as %s",
					       body->name);
	}
	return err;
}

int fst_rust__describe_async(struct fst_image *image, struct fst_function **functions, size_t nr)
{
	int err = 0;

	fst_array__for_each(it, functions, nr) {
		size_t length = (*it)->from_glob ? 0 : fst_name__closure_parent((*it)->name);

		if (!err && length && (*it)->object == image->object &&
		    is_poll(image, (*it)->bodies[0].range.start))
			err = describe_body(*it, length, functions, nr);
	}
	return err;
}
