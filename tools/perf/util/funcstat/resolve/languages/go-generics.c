// SPDX-License-Identifier: GPL-2.0
/*
 * Go compiles a generic once for each shape of its type arguments. Most callers call that code. An
 * interface or a function value calls a wrapper for the very types, which calls it in turn.
 */
#include "funcstat/base/array.h"
#include "funcstat/resolve/languages/languages.h"

/* For a pointer receiver, and then for the types. */
#define MAX_WRAPPERS 2

static bool is_wrapper(const struct fst_symbol *symbol)
{
	/* Up to Go 1.20, the runtime's table has no type arguments. */
	if (strstr(symbol->name, FST_GO_ANY_TYPES))
		return symbol->go_wrapper;
	return strchr(symbol->name, '[') && !strstr(symbol->name, FST_GO_SHAPE);
}

/* Without type arguments or a receiver's star. Returns a new string, or NULL. */
static char *plain_name(const struct fst_symbol *symbol)
{
	char *name = strdup(symbol->name);

	if (name) {
		fst_spelling__simplify(name, true);
		fst_spelling__plain_method(name, true);
	}
	return name;
}

/* NULL if the wrapper has the generic's code inlined. */
static const struct fst_symbol *find_wrapped(struct fst_image *image,
					     const struct fst_symbol *wrapper)
{
	const struct fst_code *code = fst_code__around(image, wrapper->address);
	fst_auto_text *own = plain_name(wrapper);

	for (size_t i = 0; code && own && i < code->nr_insns; i++) {
		const struct fst_insn *insn = &code->insns[i];
		const struct fst_symbol *callee;
		fst_auto_text *name = NULL;
		struct fst_range range;

		if ((insn->flow != FST_FLOW_CALL && insn->flow != FST_FLOW_JUMP) ||
		    fst_range__holds(&code->range, insn->target) ||
		    fst_object__symbol_at(image->object, insn->target, &range, &callee) || !callee)
			continue;
		name = plain_name(callee);
		if (name && strchr(callee->name, '[') && !strcmp(name, own))
			return callee;
	}
	return NULL;
}

const struct fst_symbol *fst_go__unwrap(struct fst_image *image, const struct fst_symbol *symbol)
{
	for (int i = 0; i < MAX_WRAPPERS && fst_object__is_go(image->object) && is_wrapper(symbol);
	     i++)
		symbol = find_wrapped(image, symbol) ?: symbol;
	return symbol;
}

int fst_go__warn_of_shape(const struct fst_name_pattern *pattern, struct fst_function *function)
{
	if (pattern->as_glob || !strchr(pattern->name, '[') ||
	    strstr(pattern->name, FST_GO_ANY_TYPES) || strstr(pattern->name, FST_GO_SHAPE) ||
	    !strstr(function->name, FST_GO_SHAPE))
		return 0;
	return fst_strings__add(
		&function->warnings,
		"its code is shared with any other type arguments of the same shape, whose calls are counted too");
}
