// SPDX-License-Identifier: GPL-2.0
/* perf funcstat list: what -f would measure, and with which probes. */
#include "funcstat/glue/list.h"

#include <bpf/btf.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <subcmd/parse-options.h>

#include "util/debug.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/glue/messages.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/patch/patch.h"

#define MAX_EXITS_SHOWN 6

struct list_request {
	struct fst_strings patterns;
	pid_t *pids;
	size_t nr_pids;
	bool names_only;
	bool with_inlined;
	bool run_resolvers;
};

/* One of a function's actions, and the site that has it. */
struct use {
	const struct fst_user_site *site;
	const struct fst_action *action;
};

struct uses {
	const struct use *items;
	size_t nr;
};

__printf(1, 2) static void print_line(const char *fmt, ...)
{
	fst_auto_text *safe = NULL;
	char *text;
	va_list args;
	int length;

	va_start(args, fmt);
	length = vasprintf(&text, fmt, args);
	va_end(args);
	if (length < 0)
		return;
	safe = fst_text__printable(text, false);
	puts(safe ?: "");
	free(text);
}

static void print_labelled(const char *label, const struct fst_strings *lines)
{
	for (size_t i = 0; i < lines->nr; i++)
		print_line("%s%s", label, lines->items[i]);
}

static const char *holder_of(struct fst_object *object, uint64_t address)
{
	const char *symbol = NULL;
	struct fst_range range;

	fst_object__function_at(object, address, &range, &symbol);
	return symbol ?: "code without a symbol";
}

static bool is_in_function(const struct fst_function *function, const struct fst_object *object,
			   uint64_t address)
{
	return object == function->object &&
	       fst_array__find(body, function->bodies, function->nr_bodies,
			       body->range.start <= address && address < body->range.end);
}

static void print_abridged(const char *lead, const struct fst_strings *items)
{
	fst_auto_text *text = fst_strings__abridge(items, verbose > 0 ? SIZE_MAX : MAX_EXITS_SHOWN);

	print_line("    %s%s", lead, text ?: "");
}

static void print_site(const struct fst_user_site *site, const char *what)
{
	print_line("    site     0x%" PRIx64 " in %s (%s): %s%s", site->address,
		   holder_of(site->object, site->address), site->object->name, what,
		   site->site.group ? ", armed once a call jumps there" : "");
}

static void print_user_probes(const struct fst_function *function, struct uses uses)
{
	fst_auto_strings entries = {};
	fst_auto_strings exits = {};
	fst_auto_strings holders = {}; /* the other functions that hold its sites */

	for (const struct use *use = uses.items; use < uses.items + uses.nr; use++) {
		if (use->action->crossing)
			continue;
		if (!is_in_function(function, use->site->object, use->site->address))
			fst_strings__add(&holders, "%s",
					 holder_of(use->site->object, use->site->address));
		else if (use->action->role == FST_ACTION_ENTER)
			fst_strings__add(&entries, "0x%" PRIx64, use->site->address);
		else if (use->action->role == FST_ACTION_EXIT)
			fst_strings__add(&exits, "0x%" PRIx64, use->site->address);
	}
	if (function->nr_bodies)
		print_abridged("entry    uprobe at ", &entries);
	if (exits.nr)
		print_abridged("exit     sites at ", &exits);
	else if (function->nr_bodies)
		print_line("    exit     sites, none of them in its own code");
	if (holders.nr)
		print_abridged("also in  ", &holders);
	for (size_t i = 0; verbose > 0 && i < uses.nr; i++) {
		enum fst_action_role role = uses.items[i].action->role;

		if (role != FST_ACTION_STEP)
			print_site(uses.items[i].site, role == FST_ACTION_ENTER ? "entry" :
						       role == FST_ACTION_EXIT	? "exit" :
										  "tail call");
	}
}

static void print_crossing(const struct fst_crossing *crossing)
{
	static const char *const steps[] = {
		[FST_STEP_END] = "a call ends",
		[FST_STEP_UNWIND] = "a call is unwound",
		[FST_STEP_BEGIN] = "a call begins",
		[FST_STEP_BEGIN_UNLESS_OPEN] = "a call begins, unless one is open",
		[FST_STEP_PASS] = "a call is counted",
	};
	const char *condition = "";

	if (crossing->at.insn->flow == FST_FLOW_BRANCH && crossing->when != FST_BEFORE)
		condition = crossing->when == FST_IF_TAKEN ? ", if the branch is taken" :
							     ", unless the branch is taken";
	print_line("    site     0x%" PRIx64 " in %s (%s): %s%s", crossing->at.insn->address,
		   crossing->copy->holder, crossing->at.code->image->object->name,
		   steps[crossing->step], condition);
}

static void print_copies(const struct fst_copies *copies)
{
	static const char *const verdicts[] = { [FST_COPY_EXACT] = "exact",
						[FST_COPY_APPROXIMATE] = "approximate, because ",
						[FST_COPY_LEFT_OUT] = "left out, because " };

	fst_array__for_each(copy, copies->items, copies->nr) {
		print_line("    inlined  0x%" PRIx64 " in %s: %s%s", copy->inlined->address,
			   copy->place, verdicts[copy->verdict], copy->why ?: "");
		fst_array__for_each(crossing, copies->for_uprobes.items, copies->for_uprobes.nr) {
			if (verbose > 0 && crossing->copy == copy)
				print_crossing(crossing);
		}
	}
}

static void print_window(const struct fst_patched_file *file, const struct fst_window *window)
{
	char hop[48] = "";

	if (window->hop)
		snprintf(hop, sizeof(hop), ", by way of a jump at 0x%" PRIx64, window->hop);
	print_line("    window   0x%" PRIx64 "-0x%" PRIx64 " in %s (%s)%s", window->start,
		   window->end, holder_of(file->object, window->start), file->object->name, hop);
}

static bool is_in_any_function(const struct fst_plan *plan, const struct fst_object *object,
			       uint64_t address)
{
	return fst_array__find(context, plan->contexts, plan->nr_contexts,
			       is_in_function(context->function, object, address));
}

/* Those in the function's own code; without one, those in no listed function's. */
static void print_windows(const struct fst_plan *plan, const struct fst_function *function)
{
	bool has_title = function;

	if (verbose <= 0 || !plan->patches)
		return;
	fst_array__for_each(file, plan->patches->files, plan->patches->nr_files) {
		fst_array__for_each(window, file->windows, file->nr_windows) {
			if (function ? !is_in_function(function, file->object, window->start) :
				       is_in_any_function(plan, file->object, window->start))
				continue;
			if (!has_title)
				puts("Patches in other code, where calls end after a tail call or an unwind");
			has_title = true;
			print_window(file, window);
		}
	}
	if (has_title && !function)
		putchar('\n');
}

static void print_patches(const struct fst_plan *plan, const struct fst_context *context)
{
	if (context->is_patched)
		print_line("    patch    yes, in place of those uprobes");
	else
		print_line("    patch    no, because %s", context->why_unpatched);
	print_windows(plan, context->function);
}

static bool is_only_a_gate(const struct fst_user_site *site)
{
	return !fst_array__find(action, site->actions, site->nr_actions,
				action->role != FST_ACTION_GATE);
}

/* Why a site that no one function asked for is there, or NULL. */
static const char *shared_purpose(const struct fst_site *site)
{
	if (site->roles & FST_ROLE_LAND)
		return "an exception or a long jump lands";
	if (site->roles & (FST_ROLE_RESUME | FST_ROLE_SUSPEND))
		return "a coroutine is switched";
	if (site->roles & (FST_ROLE_ENTER | FST_ROLE_EXIT | FST_ROLE_TAIL) || site->steps.nr)
		return NULL;
	if ((site->flags & (FST_SITE_GO | FST_SITE_LEAVES)) == FST_SITE_LEAVES)
		return "a long jump sets out, perhaps for another stack";
	return site->flags & FST_SITE_GO ? "a goroutine is switched" :
					   "a translator starts, and loses its probes";
}

static void print_shared_sites(const struct fst_plan *plan)
{
	bool any = false;

	for (size_t i = 0; i < plan->nr_sites; i++) {
		const struct fst_user_site *site = &plan->sites[i];
		const char *purpose = is_only_a_gate(site) ? NULL : shared_purpose(&site->site);

		if (purpose && !any)
			puts("For all of them");
		if (purpose)
			print_site(site, purpose);
		any |= !!purpose;
	}
	if (any)
		putchar('\n');
}

static void print_gates(const struct fst_plan *plan)
{
	if (!plan->patches)
		return;
	puts("Uprobes at which a process waits for its patches");
	fst_array__for_each(site, plan->sites, plan->nr_sites) {
		if (site->site.roles & FST_ROLE_GATE)
			print_line("    gate     0x%" PRIx64 " in %s (%s)", site->address,
				   holder_of(site->object, site->address), site->object->name);
	}
	putchar('\n');
}

/* Each body's, since a clone may have lost some. A glob does not wait for packed DWARF. */
static void print_signature(const struct fst_function *function, size_t body, struct btf **vmlinux)
{
	struct fst_signature signature = {};
	fst_auto_text *text = NULL;

	if (function->from_glob && function->object && fst_object__dwarf_is_slow(function->object))
		return;
	if (!fst_signature__of_body(&signature, function, body, vmlinux) && signature.is_known)
		text = fst_signature__text(&signature);
	if (text)
		print_line("    type     %s", text);
	fst_signature__exit(&signature);
}

static void print_function(const struct fst_plan *plan, const struct fst_context *context,
			   struct uses uses, struct btf **vmlinux)
{
	const struct fst_function *function = context->function;

	print_line("%s (%s%s%s)", function->name, function->object_name, function->key ? ", " : "",
		   function->key ?: "");
	fst_array__for_each(body, function->bodies, function->nr_bodies) {
		if (function->object)
			print_line("    code     0x%" PRIx64 "-0x%" PRIx64 " %s", body->range.start,
				   body->range.end, body->symbol);
		else
			print_line("    code     0x%" PRIx64 " %s", body->range.start,
				   body->symbol);
		print_signature(function, body - function->bodies, vmlinux);
	}
	if (context->copies)
		print_copies(context->copies);
	if (function->object) {
		print_user_probes(function, uses);
		print_patches(plan, context);
	} else {
		print_line(
			"    probes   fentry and fexit if they load, else a kprobe and a kretprobe");
	}
	print_labelled("    note     ", &function->notes);
	print_labelled("    warning  ", &function->warnings);
	if (!context->copies || function->nr_bodies)
		print_labelled("    warning  ", &context->warnings);
	putchar('\n');
}

/* Functions are planned one after another, so in the order of planning their actions are too. */
static int print_functions(const struct fst_plan *plan)
{
	struct use *all = calloc(plan->nr_actions + 1, sizeof(*all));
	const struct use *next = all;
	struct btf *vmlinux = NULL;

	if (!all)
		return fst_error(-ENOMEM, "out of memory");
	fst_array__for_each(site, plan->sites, plan->nr_sites) {
		for (size_t j = 0; j < site->nr_actions; j++)
			all[site->actions[j].serial] = (struct use){ site, &site->actions[j] };
	}
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		struct uses uses = { next, 0 };

		for (; next->action && next->action->context == i; next++)
			uses.nr++;
		print_function(plan, &plan->contexts[i], uses, &vmlinux);
	}
	btf__free(vmlinux);
	free(all);
	return 0;
}

/* The count includes the sites that follow tail calls, exceptions and coroutines. */
static void print_files(const struct fst_plan *plan)
{
	fst_auto_strings paths = {};

	for (size_t i = 0; i < plan->nr_sites; i++) {
		if (!is_only_a_gate(&plan->sites[i]))
			fst_strings__add(&paths, "%s", plan->sites[i].object->path);
	}
	for (size_t i = 0; i < paths.nr; i++) {
		size_t nr = 0;

		for (size_t j = 0; j < plan->nr_sites; j++)
			nr += !strcmp(plan->sites[j].object->path, paths.items[i]) &&
			      !is_only_a_gate(&plan->sites[j]);
		print_line("%zu %s in %s", nr, nr == 1 ? "site" : "sites", paths.items[i]);
	}
}

static int print_plan(struct fst_resolver *resolver, const struct list_request *request)
{
	const struct fst_selection *selection = fst_resolver__selection(resolver);
	const struct fst_plan_options options = {
		.patches = true,
		.is_continuous = true,
		.holds_translators = verbose > 0,
		.shadow_stacks = fst_shadow_stacks__find(request->pids, request->nr_pids),
	};
	struct fst_plan *plan = NULL;
	int err = selection->nr_functions ? fst_plan__new(resolver, &options, &plan) : 0;

	if (plan)
		err = print_functions(plan);
	if (err) {
		fst_plan__delete(plan);
		return err;
	}
	if (plan && verbose > 0) {
		print_shared_sites(plan);
		print_windows(plan, NULL);
		print_gates(plan);
	}
	if (plan)
		print_files(plan);
	print_labelled("Left out: ", plan ? &plan->left_out : &selection->left_out);
	fst_plan__delete(plan);
	if (fst_resolver__withheld_ifuncs(resolver))
		puts("An IFUNC is involved, and a real run would ask its resolver in a sandbox.\n"
		     "--run-resolvers does that here too, and shows the probes that follow from it.");
	else if (!selection->nr_functions)
		return -ENOENT;
	return 0;
}

static void print_name(const char *name, void *data __maybe_unused)
{
	print_line("%s", name);
}

static int print_marker(const char *name, const struct fst_point *point, void *data)
{
	const struct list_request *request = data;
	struct fst_signature signature;
	fst_auto_text *text = NULL;

	if (request->names_only) {
		print_name(name, NULL);
		return 0;
	}
	if (!fst_signature__of_marker(&signature, point->object->arch, point->arguments))
		text = fst_signature__text(&signature);
	print_line("%s (%s)", name, point->object->name);
	print_line("    marker   0x%" PRIx64 " in %s", point->address,
		   holder_of(point->object, point->address));
	print_line("    type    %s", text ?: "");
	putchar('\n');
	fst_signature__exit(&signature);
	return 0;
}

static bool is_elf_file(const char *path)
{
	struct fst_object *object = NULL;
	int err = fst_object__open(path, &object);

	fst_object__close(object);
	return !err || err == -EBADMSG || err == -EOPNOTSUPP || err == -EMEDIUMTYPE;
}

static int list(const struct list_request *request, int argc, const char **argv)
{
	bool is_file = argc == 1 && is_elf_file(argv[0]);
	const struct fst_search_scope scope = {
		.argv = argc && !is_file ? argv : NULL,
		.file = is_file ? argv[0] : NULL,
		.pids = request->pids,
		.nr_pids = request->nr_pids,
		.inspect_only = true,
		.with_inlined = request->with_inlined,
		.run_nothing = !request->run_resolvers,
	};
	struct fst_resolver *resolver = NULL;
	int err = fst_resolver__new(&scope, &resolver);
	bool has_functions = false;

	for (size_t i = 0; !err && i < request->patterns.nr; i++) {
		const char *pattern = request->patterns.items[i];

		err = fst_resolver__visit_markers(resolver, pattern, print_marker, (void *)request);
		if (err) {
			err = err < 0 ? err : 0;
			continue;
		}
		has_functions = true;
		err = request->names_only ?
			      fst_resolver__visit_names(resolver, pattern, print_name, NULL) :
			      fst_resolver__add_functions(resolver, pattern);
	}
	if (!err && has_functions && !request->names_only)
		err = print_plan(resolver, request);
	fst_resolver__delete(resolver);
	if (!err && (fflush(stdout) || ferror(stdout)))
		err = fst_error(-EIO, "cannot write the list: %s", strerror(errno));
	return err;
}

static int parse_pattern(const struct option *option, const char *text, int unset __maybe_unused)
{
	return fst_strings__add(option->value, "%s", text ?: "");
}

static int parse_pids(const struct option *option, const char *text, int unset __maybe_unused)
{
	struct list_request *request = option->value;
	int err = fst_proc__parse_pids(text ?: "", &request->pids, &request->nr_pids);

	if (err == -EINVAL)
		return fst_error(err, "-%c takes ids with commas between, not '%s'",
				 option->short_name, text ?: "");
	return err;
}

int fst_cmd_list(int argc, const char **argv)
{
	const char *const usage[] = {
		"perf funcstat list [<options>] <pattern> [<file> | [--] <command>]", NULL
	};
	struct list_request request = {};
	const struct option options[] = {
		OPT_CALLBACK('f', "func", &request.patterns, "pattern",
			     "the pattern, as perf stat takes it", parse_pattern),
		OPT_CALLBACK('p', "pid", &request, "pid", "look in running processes", parse_pids),
		OPT_CALLBACK('t', "tid", &request, "tid", "look in running threads", parse_pids),
		OPT_BOOLEAN(0, "inline", &request.with_inlined,
			    "show the inlined copies too, as perf stat --inline measures them"),
		OPT_BOOLEAN(0, "names", &request.names_only,
			    "print only the names that match, one a line"),
		OPT_BOOLEAN(0, "run-resolvers", &request.run_resolvers,
			    "run IFUNC resolvers in a sandbox, as perf stat does"),
		OPT_INCR('v', "verbose", &verbose,
			 "show every site and window, and where symbols come from"),
		OPT_END(),
	};
	int err = 0;

	argc = parse_options(argc, argv, options, usage, PARSE_OPT_STOP_AT_NON_OPTION);
	if (!request.patterns.nr) {
		if (!argc)
			usage_with_options(usage, options);
		/* Options may follow the pattern, which now stands where the subcommand's name did. */
		err = fst_strings__add(&request.patterns, "%s", argv[0]);
		argc = parse_options(argc, argv, options, usage, PARSE_OPT_STOP_AT_NON_OPTION);
	}
	fst_messages__init();
	if (!err)
		err = list(&request, argc, argv);
	fst_strings__exit(&request.patterns);
	free(request.pids);
	return err ? 1 : 0;
}
