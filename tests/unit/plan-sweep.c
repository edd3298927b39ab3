// SPDX-License-Identifier: GPL-2.0
/*
 * Plans every function of some large libraries, and checks each exit and site against objdump. Given paths,
 * it sweeps those files instead, and lists what it refuses.
 */
#include "sweep.h"

#include "funcstat/plan/shape.h"

struct sweep {
	struct fst_selection selection;
	struct fst_object *object;
	size_t nr_functions, nr_refused, nr_warned, nr_moved;
	size_t nr_returns, nr_unreached;
};

static const struct fst_plan_options options = { .exit_probe = FST_EXIT_SITES };
static const char *const returns[] = { "ret", "repz ret", "bnd ret", NULL };
static bool verbose;

static const char *disassemble(const struct fst_object *object, uint64_t address)
{
	const struct line *line = line_at(listing_of(object), address);

	return line ? line->text : NULL;
}

static void check_site(const struct fst_user_site *site)
{
	static const char *const unsafe[] = { "v",     "kmov",	"lock", "notrack", "rep ",
					      "sys",   "(bad)", "svc",	"retaa",   "ldxr",
					      "ldaxr", "aut",	".",	"udf",	   NULL };
	const char *text = disassemble(site->object, site->address);
	uint16_t flags = site->site.flags;

	if (!text || begins_with_one_of(text, unsafe))
		fail_msg("a site at 0x%" PRIx64 " in %s is on \"%s\"", site->address,
			 site->object->path, text ?: "no boundary");
	if ((site->site.roles & FST_ROLE_EXIT) && !(flags & FST_SITE_CUTS_TAIL) &&
	    site->site.instructions_after == 1 && !begins_with_one_of(text, returns))
		fail_msg("the exit at 0x%" PRIx64 " is on \"%s\"", site->address, text);
}

/* A return that the planner never reaches would make calls count as lost. */
static void count_returns(struct sweep *sweep, struct fst_routine *routine)
{
	const struct fst_piece *piece = routine->pieces;

	for (size_t i = 0; i < piece->code->nr_insns; i++) {
		if (piece->code->insns[i].flow != FST_FLOW_RETURN)
			continue;
		sweep->nr_returns++;
		sweep->nr_unreached += !piece->visits[i].reached;
		if (verbose && !piece->visits[i].reached)
			printf("unreached: 0x%" PRIx64 " %s\n", piece->code->insns[i].address,
			       piece->code->symbol ?: "");
	}
}

/* A shape lists the true instructions, wherever the probes go. */
static void check_shape(const struct fst_context *context)
{
	const struct fst_body_shape *body = context->shape->bodies;

	if (!body->entry.is_go)
		assert_int_equal(body->entry.at.insn->address,
				 context->function->bodies->range.start);
	for (size_t i = 0; i < body->nr_exits; i++) {
		const struct fst_exit *exit = &body->exits[i];
		const char *text =
			disassemble(exit->at.code->image->object, exit->at.insn->address);

		assert_non_null(text);
		if (!exit->at.insn->thunk_insns)
			assert_int_equal(exit->kind == FST_BY_RETURN,
					 begins_with_one_of(text, returns));
		assert_int_equal(exit->kind == FST_BY_TAIL_CALL, exit->callee != NULL);
	}
}

static void check_context(struct sweep *sweep, const struct fst_context *context)
{
	check_shape(context);
	sweep->nr_functions++;
	sweep->nr_warned += !!context->warnings.nr;
	if (verbose && context->warnings.nr)
		printf("warned: %s: %s\n", context->function->name, context->warnings.items[0]);
	count_returns(sweep, context->shape->bodies->entry.routine);
}

static void count_refusal(struct sweep *sweep, const char *line)
{
	/* Cold parts are no functions. They are swept with the functions that they belong to. */
	if (strstr(line, ": it is a part of a function"))
		return;
	sweep->nr_functions++;
	sweep->nr_refused++;
	if (verbose)
		printf("refused: %s\n", line);
}

/* Asked alone, the first function that was taken and the first that was not get the same answers. */
static void check_first_answers(struct fst_resolver *resolver, const struct sweep *sweep,
				const struct fst_plan *plan)
{
	size_t nr_taken = 0;

	for (size_t i = 0; i < sweep->selection.nr_functions; i++) {
		const struct fst_function *function = sweep->selection.functions[i];
		bool is_taken = nr_taken < plan->nr_contexts &&
				plan->contexts[nr_taken].function == function;
		char *reason, *line;

		if (is_taken ? nr_taken++ : i > nr_taken)
			continue;
		assert_int_equal(fst_plan__check_function(resolver, &options, function, &reason),
				 is_taken ? 0 : -ENOEXEC);
		if (is_taken) {
			assert_null(reason);
			continue;
		}
		assert_true(asprintf(&line, "%s: %s", function->name, reason) > 0);
		assert_string_equal(line, plan->left_out.items[0]);
		free(line);
		free(reason);
	}
}

static void sweep_file(const char *path, size_t least_functions)
{
	struct fst_search_scope scope = { .file = path, .inspect_only = true };
	struct fst_resolver *resolver;
	struct sweep sweep = {};
	struct fst_plan *plan;

	assert_int_equal(fst_resolver__new(&scope, &resolver), 0);
	sweep.object = fst_resolver__object(resolver, 0);
	select_all_functions(&sweep.selection, sweep.object);
	assert_int_equal(fst_plan__of_selection(resolver, &sweep.selection, &options, &plan), 0);
	for (size_t i = 0; i < plan->nr_contexts; i++)
		check_context(&sweep, &plan->contexts[i]);
	for (size_t i = 0; i < plan->left_out.nr; i++)
		count_refusal(&sweep, plan->left_out.items[i]);
	for (size_t i = 0; i < plan->nr_sites; i++) {
		const struct fst_site *site = &plan->sites[i].site;

		check_site(&plan->sites[i]);
		sweep.nr_moved +=
			site->instructions_before && (site->insn_kind == FST_INSN_EMULATED ||
						      site->insn_kind == FST_INSN_EMULATED_BRANCH);
	}
	check_first_answers(resolver, &sweep, plan);

	printf("%s: %zu functions, %zu sites; %zu refused, %zu warned of, %zu entries moved; "
	       "%zu of %zu returns unreached\n",
	       path, sweep.nr_functions, plan->nr_sites, sweep.nr_refused, sweep.nr_warned,
	       sweep.nr_moved, sweep.nr_unreached, sweep.nr_returns);
	assert_true(sweep.nr_functions >= least_functions);
	assert_true(sweep.nr_refused * 100 <= sweep.nr_functions);
	assert_true(sweep.nr_unreached * 100 <= sweep.nr_returns);
	fst_plan__delete(plan);
	free_selection(&sweep.selection);
	fst_resolver__delete(resolver);
}

static void sweep_library(enum fst_arch arch, const char *name)
{
	char path[PATH_MAX];

	find_library(arch, name, path);
	sweep_file(path, 1000);
}

static void test_native(void **name)
{
	sweep_library(FST_ARCH_NATIVE, *name);
}

static void test_arm64(void **name)
{
	sweep_library(FST_ARCH_ARM64, *name);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		{ "libc", test_native, NULL, NULL, "libc.so.6" },
		{ "libstdc++", test_native, NULL, NULL, "libstdc++.so.6" },
		{ "libsqlite3", test_native, NULL, NULL, "libsqlite3.so.0" },
		{ "arm64 libc", test_arm64, NULL, NULL, "libc.so.6" },
		{ "arm64 libstdc++", test_arm64, NULL, NULL, "libstdc++.so.6" },
	};

	verbose = argc > 1;
	for (int i = 1; i < argc; i++)
		sweep_file(argv[i], 1);
	return verbose ? free_listings(NULL) : cmocka_run_group_tests(tests, NULL, free_listings);
}
