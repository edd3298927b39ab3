// SPDX-License-Identifier: GPL-2.0
/* perf funcstat list: what -f would measure, and with which probes. */
#include "funcstat/glue/list.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <subcmd/parse-options.h>

#include "util/debug.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/messages.h"
#include "funcstat/plan/plan.h"

#define MAX_EXITS_SHOWN 6

struct list_request {
	struct fst_strings patterns;
	pid_t *pids;
	size_t nr_pids;
	bool names_only;
	bool run_resolvers;
};

__printf(1, 2) static void print_line(const char *fmt, ...)
{
	char *text, *safe;
	va_list args;
	int length;

	va_start(args, fmt);
	length = vasprintf(&text, fmt, args);
	va_end(args);
	if (length < 0)
		return;
	safe = fst_text__printable(text, false);
	puts(safe ?: "");
	free(safe);
	free(text);
}

static void print_labelled(const char *label, const struct fst_strings *lines)
{
	for (size_t i = 0; i < lines->nr; i++)
		print_line("    %-8s %s", label, lines->items[i]);
}

static bool is_in_function(const struct fst_function *function, const struct fst_user_site *site)
{
	for (size_t i = 0; site->object == function->object && i < function->nr_bodies; i++) {
		const struct fst_range *range = &function->bodies[i].range;

		if (range->start <= site->address && site->address < range->end)
			return true;
	}
	return false;
}

static bool serves(const struct fst_plan *plan, size_t context, const struct fst_user_site *site,
		   enum fst_role role)
{
	if (!(site->site.roles & role))
		return false;
	if (role == FST_ROLE_ENTER || (site->site.flags & FST_SITE_OWN_EXIT))
		return site->site.context == context;
	return is_in_function(plan->contexts[context].function, site);
}

/* Returns the addresses as a new string, or NULL. */
static char *list_sites(const struct fst_plan *plan, size_t context, enum fst_role role)
{
	struct fst_strings addresses = {};
	char *text;

	for (size_t i = 0; i < plan->nr_sites; i++) {
		if (serves(plan, context, &plan->sites[i], role))
			fst_strings__add(&addresses, "0x%" PRIx64, plan->sites[i].address);
	}
	text = fst_strings__abridge(&addresses, verbose > 0 ? SIZE_MAX : MAX_EXITS_SHOWN);
	fst_strings__exit(&addresses);
	return text;
}

static void print_user_probes(const struct fst_plan *plan, size_t index)
{
	const struct fst_context *context = &plan->contexts[index];
	char *entries = list_sites(plan, index, FST_ROLE_ENTER);
	char *exits = list_sites(plan, index, FST_ROLE_EXIT);

	print_line("    entry    uprobe at %s", entries ?: "");
	if (context->exit_probe == FST_EXIT_RETURN)
		print_line("    exit     return probe");
	else if (exits && *exits)
		print_line("    exit     sites at %s", exits);
	else
		print_line("    exit     sites, none of them in its own code");
	if (context->exit_reason)
		print_line("    reason   %s", context->exit_reason);
	free(entries);
	free(exits);
}

static void print_function(const struct fst_plan *plan, size_t index)
{
	const struct fst_function *function = plan->contexts[index].function;

	print_line("%s (%s%s%s)", function->name, function->object_name, function->key ? ", " : "",
		   function->key ?: "");
	for (size_t i = 0; i < function->nr_bodies; i++) {
		const struct fst_body *body = &function->bodies[i];

		if (function->object)
			print_line("    code     0x%" PRIx64 "-0x%" PRIx64 " %s", body->range.start,
				   body->range.end, body->symbol);
		else
			print_line("    code     0x%" PRIx64 " %s", body->range.start,
				   body->symbol);
	}
	if (function->object)
		print_user_probes(plan, index);
	else
		print_line(
			"    probes   fentry and fexit if they load, else a kprobe and a kretprobe");
	print_labelled("note", &function->notes);
	print_labelled("warning", &function->warnings);
	print_labelled("warning", &plan->contexts[index].warnings);
	putchar('\n');
}

/* The count includes the sites that follow tail calls, exceptions and coroutines. */
static void print_files(struct fst_resolver *resolver, const struct fst_plan *plan)
{
	struct fst_object *object;

	for (size_t i = 0; (object = fst_resolver__object(resolver, i)); i++) {
		size_t nr = 0;

		for (size_t j = 0; j < plan->nr_sites; j++)
			nr += plan->sites[j].object == object;
		if (nr)
			print_line("%zu %s in %s", nr, nr == 1 ? "site" : "sites", object->path);
	}
}

static void print_left_out(const struct fst_strings *left_out)
{
	for (size_t i = 0; i < left_out->nr; i++)
		print_line("Left out: %s", left_out->items[i]);
}

static int print_plan(struct fst_resolver *resolver, const struct list_request *request)
{
	const struct fst_selection *selection = fst_resolver__selection(resolver);
	const struct fst_plan_options options = { .pids = request->pids,
						  .nr_pids = request->nr_pids };
	struct fst_plan *plan = NULL;
	int err = selection->nr_functions ? fst_plan__new(resolver, &options, &plan) : 0;

	if (err)
		return err;
	for (size_t i = 0; plan && i < plan->nr_contexts; i++)
		print_function(plan, i);
	if (plan)
		print_files(resolver, plan);
	print_left_out(plan ? &plan->left_out : &selection->left_out);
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
		.run_nothing = !request->run_resolvers,
	};
	struct fst_resolver *resolver = NULL;
	int err = fst_resolver__new(&scope, &resolver);

	for (size_t i = 0; !err && i < request->patterns.nr; i++) {
		const char *pattern = request->patterns.items[i];

		err = request->names_only ?
			      fst_resolver__visit_names(resolver, pattern, print_name, NULL) :
			      fst_resolver__add_functions(resolver, pattern);
	}
	if (!err && !request->names_only)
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
	const char *at = text ?: "";
	char *end;

	do {
		long pid = strtol(at, &end, 10);
		pid_t *slot;

		if (pid <= 0 || pid > INT_MAX || (*end && *end != ','))
			return fst_error(-EINVAL, "-%c takes ids with commas between, not '%s'",
					 option->short_name, text ?: "");
		slot = fst_array__push(request->pids, request->nr_pids);
		if (!slot)
			return -ENOMEM;
		*slot = pid;
		at = end + 1;
	} while (*end);
	return 0;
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
		OPT_BOOLEAN(0, "names", &request.names_only,
			    "print only the names that match, one a line"),
		OPT_BOOLEAN(0, "run-resolvers", &request.run_resolvers,
			    "run IFUNC resolvers in a sandbox, as perf stat does"),
		OPT_INCR('v', "verbose", &verbose,
			 "show every exit site, and where symbols come from"),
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
