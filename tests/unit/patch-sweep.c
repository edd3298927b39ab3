// SPDX-License-Identifier: GPL-2.0
/*
 * Plans patches for the functions of some large libraries, alone and all together, and checks each
 * window against objdump. Alone, it takes a sample. Given paths, it takes every function of those
 * files instead, lists what it refuses, and demands no share.
 */
#include "sweep.h"

#include <time.h>

#include "funcstat/plan/patch/patch.h"

#define SAMPLE_SIZE 100
#define GLOB_SIZE 1000
#define LEAST_PERCENT 95
#define DISPATCH_LINES 6
/* Of a trampoline's call of a hook. */
#define HOOK_INSNS 6
#define MOV_TO_EDI 0xbf

struct sweep {
	struct fst_plan *plan;
	struct fst_gate_sites gates;
};

static const char *const jumps[] = { "jmp",	"ret",	       "repz ret", "bnd ret",
				     "bnd jmp", "notrack jmp", NULL };
static const char *const fixed[] = { "call", "sys",  "int",   "ud",	"hlt",	 "endbr", "div ",
				     "idiv", "loop", "jrcxz", "xbegin", "(bad)", NULL };
static const char *const fillers[] = { "nop",		"xchg   %ax,%ax", "cs nop", "data16 cs nop",
				       "data16 data16", "int3",		  NULL };
static bool verbose;

static void mark_target(struct listing *listing, uint64_t address)
{
	struct line *line = line_at(listing, address);

	if (line)
		line->is_target = true;
}

/* The address after "# ", or 0. */
static uint64_t address_formed(const struct line *line)
{
	const char *comment = strstr(line->text, "# ");

	return comment && !strncmp(line->text, "lea", 3) ? strtoull(comment + 2, NULL, 16) : 0;
}

static bool begins_dispatch(const struct listing *listing, const struct line *line)
{
	for (const struct line *next = line + 1;
	     next < line + DISPATCH_LINES && next < listing->lines + listing->nr_lines; next++) {
		if (!strncmp(next->text, "movslq (", 8) && strstr(next->text, ",4)"))
			return true;
	}
	return false;
}

/* A table of distances goes on until the next address that any code forms. */
static void mark_table(struct listing *listing, struct fst_object *object, uint64_t table,
		       const uint64_t *formed, size_t nr_formed)
{
	uint64_t end = UINT64_MAX;
	int32_t distance;

	for (size_t i = 0; i < nr_formed; i++)
		end = formed[i] > table && formed[i] < end ? formed[i] : end;
	for (uint64_t at = table; at < end && fst_object__read(object, at, &distance, 4) &&
				  line_at(listing, table + distance);
	     at += 4)
		mark_target(listing, table + distance);
}

static void mark_targets(struct listing *listing, struct fst_object *object)
{
	uint64_t *formed = NULL;
	size_t nr_formed = 0;

	fst_array__for_each(line, listing->lines, listing->nr_lines) {
		if (line->text[0] == 'j' || !strncmp(line->text, "call", 4))
			mark_target(listing,
				    strtoull(line->text + strcspn(line->text, " "), NULL, 16));
		if (address_formed(line)) {
			mark_target(listing, address_formed(line));
			assert_int_equal(fst_array__add(formed, nr_formed, address_formed(line)),
					 0);
		}
	}
	fst_array__for_each(line, listing->lines, listing->nr_lines) {
		if (address_formed(line) && begins_dispatch(listing, line))
			mark_table(listing, object, address_formed(line), formed, nr_formed);
	}
	free(formed);
	listing->has_targets = true;
}

static void expect(bool holds, const struct fst_window *window, const char *fault)
{
	if (!holds)
		fail_msg("the window at 0x%" PRIx64 " %s", window->start, fault);
}

/* All of it must be filler that follows a jump or a return, with no way in. */
static void check_padding(const struct listing *listing, const struct fst_window *window,
			  uint64_t start, uint64_t end)
{
	size_t nr = fst_array__bisect(it, listing->lines, listing->nr_lines, it->address < end);
	const struct line *line = &listing->lines[nr - 1];

	for (; begins_with_one_of(line->text, fillers); line--)
		expect(!line->is_target, window, "uses padding that is jumped to");
	expect(begins_with_one_of(line->text, jumps) && line[1].address <= start, window,
	       "uses padding that is none");
}

static void check_window(const struct listing *listing, const struct fst_patched_file *file,
			 const struct fst_window *window)
{
	const struct line *first = line_at(listing, window->start), *line = first;
	uint64_t jump_end = window->start + (window->hop ? FST_SHORT_JUMP_SIZE : FST_JUMP_SIZE);
	const struct fst_window *host;

	expect(first, window, "begins inside an instruction");
	for (; line->address < window->end; line++) {
		expect(line == first || !line->is_target, window, "holds a target");
		expect(line == first || !begins_with_one_of(line[-1].text, jumps), window,
		       "goes on after a jump");
		expect(!begins_with_one_of(line->text, fixed), window, "holds what cannot move");
	}
	if (jump_end > window->end)
		check_padding(listing, window, window->end, jump_end);
	if (window + 1 < file->windows + file->nr_windows)
		expect(window[1].start >= window->end && window[1].start >= jump_end, window,
		       "overlaps the next");
	if (!window->hop)
		return;
	host = fst_array__find(it, file->windows, file->nr_windows,
			       it->start < window->hop + FST_JUMP_SIZE && window->hop < it->end);
	if (host)
		expect(!host->hop && window->hop >= host->start + FST_JUMP_SIZE &&
			       window->hop + FST_JUMP_SIZE <= host->end,
		       window, "has its hop in another's way");
	else
		check_padding(listing, window, window->hop, window->hop + FST_JUMP_SIZE);
}

/* Returns how many of the plan's functions are patched. */
static size_t patch(const struct sweep *sweep, const struct fst_plan *plan, bool may_move_faults,
		    double *seconds)
{
	const struct fst_patch_options options = { &sweep->gates, true,
						   .may_move_faults = may_move_faults };
	struct fst_patch_plan *patches;
	clock_t start = clock();
	size_t nr;

	assert_int_equal(fst_patch_plan__new(plan, &options, &patches), 0);
	*seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
	assert_true(may_move_faults || !patches->moves_faults);
	fst_array__for_each(file, patches->files, patches->nr_files) {
		struct listing *listing = listing_of(file->object);

		if (!listing->has_targets)
			mark_targets(listing, file->object);
		fst_array__for_each(window, file->windows, file->nr_windows)
			check_window(listing, file, window);
	}
	if (verbose && may_move_faults && plan->nr_contexts == 1 && patches->nr_refused)
		printf("refused: %s: %s\n", plan->contexts->function->name, patches->refusals[0]);
	nr = plan->nr_contexts - patches->nr_refused;
	fst_patch_plan__delete(patches);
	return nr;
}

/* Instructions and branches on one way through a trampoline, less those that its hooks are told of. */
struct way {
	uint32_t offset;
	uint32_t site;
	int instructions;
	int branches;
};

static struct fst_insn decode(const uint8_t *bytes, uint64_t address)
{
	struct fst_insn insn = { .address = address };

	assert_true(fst_isa_x86_64.decode(bytes, 15, &insn));
	return insn;
}

/* A way that leaves the trampoline must have just the program's own left. */
static void check_way_out(const struct fst_patched_file *file, const struct fst_window *window,
			  struct way way)
{
	for (uint64_t at = window->start; at < window->end;) {
		const struct fst_moved_insn *moved =
			fst_array__find(it, file->moved, file->nr_moved, it->address == at);
		struct fst_insn insn = decode(fst_object__bytes(file->object, at, 1), at);

		if (at != window->start && moved->copy > way.offset)
			break;
		way.instructions--;
		way.branches -= insn.flow != FST_FLOW_NEXT;
		at = fst_insn__end(&insn);
	}
	expect(!way.instructions && !way.branches, window, "has a way out that miscounts");
}

static void follow_way(const struct fst_patch_plan *patches, const struct fst_patched_file *file,
		       const struct fst_window *window, struct way way)
{
	for (;;) {
		const uint8_t *bytes = file->block + way.offset;
		struct fst_insn insn = decode(bytes, way.offset);

		way.instructions++;
		way.branches += insn.flow != FST_FLOW_NEXT;
		if (!fst_insn__falls_through(&insn))
			return check_way_out(file, window, way);
		way.offset += insn.length;
		if (insn.flow == FST_FLOW_BRANCH)
			follow_way(patches, file, window,
				   (struct way){ insn.target, 0, way.instructions, way.branches });
		if (*bytes == MOV_TO_EDI)
			memcpy(&way.site, bytes + 1, sizeof(way.site));
		if (insn.flow != FST_FLOW_NEXT && insn.flow != FST_FLOW_BRANCH) {
			struct fst_added_insns added = patches->sites[way.site].added;
			int jumps = added.jumps_before + added.jumps_after;

			way.instructions -=
				HOOK_INSNS + jumps + added.others_before + added.others_after;
			way.branches -= 1 + jumps;
		}
	}
}

static void sweep_for_instructions(const struct sweep *sweep)
{
	const struct fst_patch_options options = { &sweep->gates, true, true,
						   .counts_instructions = true };
	struct fst_patch_plan *patches;

	assert_int_equal(fst_patch_plan__new(sweep->plan, &options, &patches), 0);
	assert_true(verbose || patches->nr_refused * 100 <= patches->nr_contexts * 15);
	fst_array__for_each(file, patches->files, patches->nr_files) {
		fst_array__for_each(window, file->windows, file->nr_windows) {
			int jumps = window->hop ? 2 : 1;

			follow_way(patches, file, window,
				   (struct way){ window->trampoline, 0, jumps, jumps });
		}
	}
	fst_patch_plan__delete(patches);
}

/* A function alone has no uprobes beside it, so its context and the landings are its whole plan. */
static void sweep_alone(const struct sweep *sweep, const char *name)
{
	size_t step = verbose ? 1 : sweep->plan->nr_contexts / SAMPLE_SIZE ?: 1;
	size_t nr = 0, nr_patched = 0, nr_without_faults = 0;
	double seconds;

	for (size_t i = 0; i < sweep->plan->nr_contexts; i += step, nr++) {
		struct fst_plan alone = *sweep->plan;
		size_t is_patched;

		alone.contexts += i;
		alone.nr_contexts = 1;
		alone.nr_sites = 0;
		is_patched = patch(sweep, &alone, true, &seconds);
		nr_patched += is_patched;
		nr_without_faults += is_patched && patch(sweep, &alone, false, &seconds);
	}
	printf("%s: of %zu functions alone, %.1f%% patched; %.1f%% if no moved instruction may fault\n",
	       name, nr, 100.0 * nr_patched / nr, 100.0 * nr_without_faults / nr);
	assert_true(verbose || nr_patched * 100 >= nr * LEAST_PERCENT);
}

/* Those that are refused need uprobes, at the landings too. That must not cost the rest theirs. */
static void sweep_together(const struct sweep *sweep, const char *name)
{
	size_t nr = sweep->plan->nr_contexts, nr_patched, nr_without_faults;
	double seconds;

	nr_without_faults = patch(sweep, sweep->plan, false, &seconds);
	nr_patched = patch(sweep, sweep->plan, true, &seconds);
	printf("%s: of %zu functions together, %zu patched in %.2f s; %zu if no moved instruction may fault\n",
	       name, nr, nr_patched, seconds, nr_without_faults);
	assert_true(verbose || nr_patched * 100 >= nr * 85);
	assert_true(verbose || nr_without_faults * 2 >= nr);
}

static void sweep_selection(struct fst_resolver *resolver, const struct fst_selection *selection,
			    bool also_alone)
{
	const struct fst_plan_options options = { .exit_probe = FST_EXIT_AUTO };
	const char *name = selection->nr_functions ? selection->functions[0]->object_name : NULL;
	struct fst_placer placer = { .options = &options };
	struct sweep sweep = {};

	assert_non_null(name);
	assert_int_equal(fst_plan__of_selection(resolver, selection, &options, &sweep.plan), 0);
	placer.plan = sweep.plan;
	assert_int_equal(fst_gate_sites__find(&sweep.gates, &placer), 0);
	sweep_together(&sweep, name);
	sweep_for_instructions(&sweep);
	if (also_alone)
		sweep_alone(&sweep, name);
	free(sweep.gates.items);
	fst_plan__delete(sweep.plan);
}

static void sweep_file(const char *path)
{
	struct fst_search_scope scope = { .file = path, .inspect_only = true };
	struct fst_selection selection = {}, glob;
	struct fst_resolver *resolver;

	assert_int_equal(fst_resolver__new(&scope, &resolver), 0);
	select_all_functions(&selection, fst_resolver__object(resolver, 0));
	if (verbose && selection.nr_functions > GLOB_SIZE) {
		glob = selection;
		glob.functions += (selection.nr_functions - GLOB_SIZE) / 2;
		glob.nr_functions = GLOB_SIZE;
		sweep_selection(resolver, &glob, false);
	}
	sweep_selection(resolver, &selection, true);
	free_selection(&selection);
	fst_resolver__delete(resolver);
}

static void test_library(void **name)
{
	char path[PATH_MAX];

	find_library(FST_ARCH_NATIVE, *name, path);
	sweep_file(path);
}

static void test_path(void **path)
{
	sweep_file(*path);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		{ "libc", test_library, NULL, NULL, "libc.so.6" },
		{ "libstdc++", test_library, NULL, NULL, "libstdc++.so.6" },
		{ "libsqlite3", test_library, NULL, NULL, "libsqlite3.so.0" },
		{ "liblzma", test_library, NULL, NULL, "liblzma.so.5" },
	};
	int failed = 0;

	verbose = argc > 1;
	if (!verbose)
		failed = cmocka_run_group_tests(tests, NULL, NULL);
	for (int i = 1; i < argc; i++) {
		const struct CMUnitTest one[] = { { argv[i], test_path, NULL, NULL, argv[i] } };

		failed += cmocka_run_group_tests(one, NULL, NULL);
	}
	free_listings(NULL);
	return failed;
}
