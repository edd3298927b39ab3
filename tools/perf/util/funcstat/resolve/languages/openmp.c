// SPDX-License-Identifier: GPL-2.0
/* An OpenMP region is a function of its own, whose address is given to the runtime's threads. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/resolve/languages/languages.h"

#define MAX_LISTED 6

/* GCC's and LLVM's. Each begins the names of its variants. */
static const char *const launchers[] = { "GOMP_parallel",     "GOMP_task",
					 "GOMP_teams_reg",    "__kmpc_fork_call",
					 "__kmpc_fork_teams", "__kmpc_omp_task_alloc" };

static bool is_launcher(const char *name)
{
	return name && fst_array__find_in(it, launchers, fst_text__starts(name, *it));
}

static bool uses_openmp(struct fst_object *object)
{
	size_t nr = fst_dynamic__nr_symbols(object);
	struct fst_range range;
	Elf64_Sym symbol;

	for (size_t i = 1; i < nr; i++) {
		if (is_launcher(fst_dynamic__symbol(object, i, &symbol)))
			return true;
	}
	return fst_array__find_in(it, launchers, !fst_object__find_symbol(object, *it, &range));
}

/* The function that an instruction calls or jumps to, through the PLT too; or NULL. */
static const char *callee_name(struct fst_image *image, const struct fst_insn *insn)
{
	struct fst_cursor stub;
	struct fst_range range;
	const char *name;

	if (insn->flow == FST_FLOW_INDIRECT_CALL || insn->flow == FST_FLOW_INDIRECT_JUMP)
		return fst_image__slot_name(image, insn->target);
	if (insn->flow != FST_FLOW_CALL && insn->flow != FST_FLOW_JUMP)
		return NULL;
	stub = fst_code__stub_jump(image, insn->target);
	if (stub.code)
		return fst_image__slot_name(image, stub.insn->target);
	return fst_object__function_at(image->object, insn->target, &range, &name) ? NULL : name;
}

/*
 * Adds what -f would call the function at an address, if it may be a region. Without symbols, that
 * is any whose address is taken by a function that starts regions.
 */
static int add_region(struct fst_object *object, uint64_t address, bool launches,
		      struct fst_strings *regions)
{
	struct fst_range range;
	const char *name;

	if (!address || fst_object__function_at(object, address, &range, &name) ||
	    range.start != address)
		return 0;
	if (name ? !strstr(name, "._omp_fn.") && !strstr(name, ".omp_outlined") &&
			    !strstr(name, ".omp_task_entry") :
		   !launches)
		return 0;
	/* Older LLVMs give the regions of every source file the same names. */
	if (name && *name != '.')
		return fst_strings__add(regions, "%s", name);
	return fst_strings__add(regions, "%s:addr=0x%" PRIx64, object->name, address);
}

static int find_regions(struct fst_image *image, const struct fst_body *body,
			struct fst_strings *regions)
{
	const struct fst_code *code = fst_code__get(image, body->range);
	bool launches;
	int err = 0;

	if (!code)
		return -ENOMEM;
	launches = fst_array__find(insn, code->insns, code->nr_insns,
				   is_launcher(callee_name(image, insn)));
	for (size_t i = 0; !err && i < code->nr_insns; i++)
		err = add_region(image->object, fst_insn__reference(&code->insns[i]), launches,
				 regions);
	return err;
}

static int warn(struct fst_image *image, struct fst_function *function)
{
	fst_auto_strings regions = {};
	fst_auto_text *list = NULL;
	int err = 0;

	for (size_t i = 0; !err && i < function->nr_bodies; i++)
		err = find_regions(image, &function->bodies[i], &regions);
	if (err || !regions.nr)
		return err;
	list = fst_strings__abridge(&regions, MAX_LISTED);
	if (!list)
		return -ENOMEM;
	return fst_strings__add(
		&function->warnings,
		"what other threads do in its OpenMP regions is missing; for the work of all threads, measure %s",
		list);
}

int fst_openmp__warn_of_regions(struct fst_image *image, struct fst_function **functions, size_t nr)
{
	int err = 0;

	if (!nr || !uses_openmp(image->object))
		return 0;
	for (size_t i = 0; !err && i < nr; i++) {
		if (functions[i]->object == image->object)
			err = warn(image, functions[i]);
	}
	return err;
}
