// SPDX-License-Identifier: GPL-2.0
/*
 * Plans every function of some large libraries, and checks each exit and site against objdump. Given paths,
 * it sweeps those files instead, and lists what it refuses.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/object.h"
#include "funcstat/plan/plan.h"
#include "funcstat/plan/shape.h"

#define MAX_LISTINGS 32

struct line {
	uint64_t address;
	char text[24];
};

struct listing {
	char *path;
	struct line *lines;
	size_t nr_lines;
};

struct sweep {
	struct fst_selection selection;
	struct fst_object *object;
	size_t nr_functions, nr_refused, nr_warned, nr_moved;
	size_t nr_returns, nr_unreached;
};

static const struct fst_plan_options options = { .exit_probe = FST_EXIT_SITES };
static const char *const returns[] = { "ret", "repz ret", "bnd ret", NULL };
static struct listing listings[MAX_LISTINGS];
static bool verbose;

static const char *triplet(enum fst_arch arch)
{
	return arch == FST_ARCH_ARM64 ? "aarch64-linux-gnu" : "x86_64-linux-gnu";
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void read_listing(struct listing *listing, const struct fst_object *object)
{
	char *command, *text = NULL, *end;
	size_t size = 0;
	FILE *pipe;

	listing->path = strdup(object->path);
	assert_true(asprintf(&command, "%s-objdump -dz --no-show-raw-insn '%s'",
			     triplet(object->arch), object->path) > 0);
	pipe = popen(command, "r");
	while (getline(&text, &size, pipe) > 0) {
		uint64_t address = strtoull(text, &end, 16);
		struct line *line;

		if (strncmp(end, ":\t", 2))
			continue;
		line = fst_array__push(listing->lines, listing->nr_lines);
		line->address = address;
		snprintf(line->text, sizeof(line->text), "%.*s", (int)strcspn(end + 2, "\n"),
			 end + 2);
	}
	assert_int_equal(pclose(pipe), 0);
	qsort(listing->lines, listing->nr_lines, sizeof(struct line), compare_lines);
	free(command);
	free(text);
}

/* What objdump reads at an address, or NULL if no instruction begins there. */
static const char *disassemble(const struct fst_object *object, uint64_t address)
{
	struct line key = { .address = address }, *line;
	struct listing *listing = listings;

	while (listing->path && strcmp(listing->path, object->path))
		assert_true(++listing < listings + MAX_LISTINGS);
	if (!listing->path)
		read_listing(listing, object);
	line = bsearch(&key, listing->lines, listing->nr_lines, sizeof(key), compare_lines);
	return line ? line->text : NULL;
}

static bool begins_with_one_of(const char *text, const char *const *words)
{
	if (!text)
		return false;
	while (*words && strncmp(text, *words, strlen(*words)))
		words++;
	return *words;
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

static void select_function(struct sweep *sweep, struct fst_range range, const char *symbol)
{
	struct fst_selection *selection = &sweep->selection;
	struct fst_function *function = calloc(1, sizeof(*function));

	assert_true(asprintf(&function->name, "0x%" PRIx64 " %s", range.start, symbol ?: "") > 0);
	function->object_name = sweep->object->name;
	function->object = sweep->object;
	function->from_glob = true;
	fst_array__push(function->bodies, function->nr_bodies)->range = range;
	assert_int_equal(fst_array__add(selection->functions, selection->nr_functions, function),
			 0);
}

static void free_selection(struct fst_selection *selection)
{
	for (size_t i = 0; i < selection->nr_functions; i++) {
		free(selection->functions[i]->name);
		free(selection->functions[i]->bodies);
		free(selection->functions[i]);
	}
	free(selection->functions);
}

static void select_all_functions(struct sweep *sweep)
{
	const struct fst_symbols *symbols = fst_object__symbols(sweep->object);
	uint64_t address = 0;

	for (;;) {
		const struct fst_range *frame = fst_object__frame_from(sweep->object, address);
		size_t next = fst_symbols__lower_bound(symbols, address);
		uint64_t start = frame && frame->start >= address ? frame->start : UINT64_MAX;
		struct fst_range range;
		const char *symbol;

		if (next < symbols->nr && symbols->items[next].address < start)
			start = symbols->items[next].address;
		if (frame && frame->start < address && frame->end < start)
			start = frame->end;
		if (start == UINT64_MAX)
			return;
		address = start + 1;
		if (!fst_object__is_plt(sweep->object, start) &&
		    !fst_object__function_at(sweep->object, start, &range, &symbol) &&
		    range.start == start)
			select_function(sweep, range, symbol);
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
	select_all_functions(&sweep);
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
	char command[128], path[4096];
	FILE *pipe;

	snprintf(command, sizeof(command), "%s-gcc -print-file-name=%s", triplet(arch), name);
	pipe = popen(command, "r");
	assert_non_null(fgets(path, sizeof(path), pipe));
	assert_int_equal(pclose(pipe), 0);
	path[strcspn(path, "\n")] = '\0';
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

static int free_listings(void **state __attribute__((unused)))
{
	for (size_t i = 0; i < MAX_LISTINGS; i++) {
		free(listings[i].path);
		free(listings[i].lines);
	}
	return 0;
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
