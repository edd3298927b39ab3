// SPDX-License-Identifier: GPL-2.0
/* perf funcstat: options and subcommands. */
#include <errno.h>
#include <linux/compiler.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "builtin.h"
#include "util/header.h"

#include "funcstat-version.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/number.h"
#include "funcstat/glue/builtin.h"
#include "funcstat/glue/check.h"
#include "funcstat/glue/compare/compare.h"
#include "funcstat/glue/diff.h"
#include "funcstat/glue/drill/drill.h"
#include "funcstat/glue/list.h"
#include "funcstat/glue/options.h"
#include "funcstat/glue/record.h"
#include "funcstat/glue/stat/hook.h"
#include "funcstat/glue/stat/state.h"

static struct fst_stat_request request;
static struct fst_compare_request compare_request;
static struct fst_drill_request drill_request = { .top = 5 };

static int parse_function(const struct option *option __maybe_unused, const char *text,
			  int unset __maybe_unused)
{
	int err = fst_strings__add(&request.probe.functions, "%s", text);

	return err ? fst_error(err, "out of memory") : 0;
}

static const char **pair_field(size_t pair, const struct option *option)
{
	return (void *)((char *)&request.probe.pairs[pair] + option->defval);
}

/* An option fills in the last pair; if that has one already, it begins the next. */
static int parse_pair_field(const struct option *option, const char *text, int unset __maybe_unused)
{
	size_t *nr = &request.probe.nr_pairs;

	if (!*nr || *pair_field(*nr - 1, option)) {
		if (*nr == FST_MAX_PAIRS)
			return fst_error(-E2BIG,
					 "one run takes at most %d --start and --stop pairs",
					 FST_MAX_PAIRS);
		++*nr;
	}
	*pair_field(*nr - 1, option) = text;
	return 0;
}

/* The three values of an enum, as the option's help lists them. */
static int parse_choice(const struct option *option, const char *text, int unset __maybe_unused)
{
	char names[3][8];

	sscanf(option->argh, "%7[^|]|%7[^|]|%7s", names[0], names[1], names[2]);
	for (unsigned int i = 0; i < FST_ARRAY_SIZE(names); i++) {
		if (!strcmp(text, names[i])) {
			*(unsigned int *)option->value = i;
			return 0;
		}
	}
	return fst_error(-EINVAL, "--%s takes %s, %s or %s, not '%s'", option->long_name, names[0],
			 names[1], names[2], text);
}

static int parse_count(const struct option *option, const char *text, int unset __maybe_unused)
{
	uint64_t *count = option->value;

	errno = 0;
	*count = strtoull(text, NULL, 10);
	if (errno || !*count || text[strspn(text, "0123456789")])
		return fst_error(-EINVAL, "--%s takes a whole number above 0, not '%s'",
				 option->long_name, text);
	return 0;
}

static int parse_slowest(const struct option *option, const char *text, int unset)
{
	const char *colon = strchrnul(text, ':');
	fst_auto_text *count = strndup(text, colon - text);
	int err = count ? parse_count(option, count, unset) : -ENOMEM;

	request.rank_event = *colon ? colon + 1 : NULL;
	if (!err && *colon && !colon[1])
		return fst_error(-EINVAL, "--slowest takes an event after ':', as in 3:sleep_time");
	if (!err && request.nr_slowest > FST_MAX_SLOWEST)
		return fst_error(-E2BIG, "--slowest lists at most %d calls; --per-call lists all",
				 FST_MAX_SLOWEST);
	return err;
}

static int parse_depth(const struct option *option, const char *text, int unset)
{
	int err = parse_count(option, text ?: "1", unset);

	if (!err && request.probe.callee_depth > FST_MAX_CALLEE_DEPTH)
		return fst_error(-E2BIG, "--callees goes at most %d calls deep",
				 FST_MAX_CALLEE_DEPTH);
	return err;
}

static int parse_top(const struct option *option, const char *text, int unset)
{
	int err = parse_count(option, text, unset);

	if (!err && drill_request.top > FST_MAX_FUNCTIONS)
		return fst_error(-E2BIG, "--top takes at most %d functions", FST_MAX_FUNCTIONS);
	return err;
}

/* Returns what follows the number, or NULL if the text starts with none. */
static const char *read_decimal(const char *text, double *number)
{
	size_t length = strspn(text, "0123456789.");
	char *digits = strndup(text, length);
	int err = digits ? fst_number__parse(digits, number) : -ENOMEM;

	free(digits);
	return err ? NULL : text + length;
}

static int parse_percent(const struct option *option, const char *text, int unset __maybe_unused)
{
	double *percent = option->value;
	const char *rest = read_decimal(text, percent);

	if (!strcmp(text, "none"))
		*percent = FST_NO_BUDGET;
	else if (!rest || (*rest && strcmp(rest, "%")) || *percent <= 0 || *percent > 100)
		return fst_error(-EINVAL,
				 "--%s takes none, or a percentage above 0 and up to 100, not '%s'",
				 option->long_name, text);
	return 0;
}

static int parse_duration(const struct option *option, const char *text, int unset __maybe_unused)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double ns;
	const char *unit = read_decimal(text, &ns);

	for (size_t i = 0; unit && ns < 1e18 && i < FST_ARRAY_SIZE(units); i++) {
		if (!strcmp(unit, units[i])) {
			*(uint64_t *)option->value = (uint64_t)(ns + 0.5);
			return 0;
		}
		ns *= 1000;
	}
	return fst_error(-EINVAL, "--%s takes a time in ns, us, ms or s, such as 250us, not '%s'",
			 option->long_name, text);
}

#define OPT_PARSED(s, l, v, a, h, f)                                                        \
	{                                                                                   \
		.type = OPTION_CALLBACK, .short_name = (s), .long_name = (l), .value = (v), \
		.argh = (a), .help = (h), .callback = (f), .flags = PARSE_OPT_NONEG         \
	}
#define OPT_PAIR_FIELD(field, a, h)                                                            \
	{                                                                                      \
		.type = OPTION_CALLBACK, .long_name = #field, .argh = (a), .help = (h),        \
		.callback = parse_pair_field, .defval = offsetof(struct fst_pair_spec, field), \
		.flags = PARSE_OPT_NONEG                                                       \
	}

static struct option probe_options[] = {
	OPT_PARSED('f', "func", NULL, "[where:]name,...", "measure only inside these functions",
		   parse_function),
	OPT_PAIR_FIELD(start, "event", "measure from this tracepoint, function, line or marker"),
	OPT_PAIR_FIELD(stop, "event", "where the last --start ends"),
	OPT_PAIR_FIELD(by, "key,...",
		       "split by arguments, retval or caller, or by a field of the --start"),
	OPT_PAIR_FIELD(where, "filter",
		       "count only the calls whose arguments, retval or fields match"),
	OPT_BOOLEAN(0, "inline", &request.probe.with_inlined,
		    "also measure the functions' inlined copies"),
	OPT_PARSED(0, "exit-probe", &request.probe.exit_probe, "auto|sites|return",
		   "how to see user functions end", parse_choice),
	OPT_PARSED(0, "kernel-probe", &request.probe.kernel_probe, "auto|fentry|kprobe",
		   "how to probe kernel functions", parse_choice),
	OPT_END(),
};

static struct option stat_options[] = {
	OPT_BOOLEAN(0, "raw", &request.raw, "with -f: leave the probes' own cost in"),
	OPT_BOOLEAN(0, "self", &request.self,
		    "with -f: leave out measured functions that are called inside"),
	{ .type = OPTION_CALLBACK,
	  .long_name = "callees",
	  .value = &request.probe.callee_depth,
	  .argh = "depth",
	  .help = "with -f: also measure what the functions call, as a tree",
	  .callback = parse_depth,
	  .flags = PARSE_OPT_NONEG | PARSE_OPT_OPTARG },
	OPT_BOOLEAN(0, "tree", &request.tree,
		    "with -f: include the descendants of -p, and measure until the last has ended"),
	OPT_STRING_OPTARG_SET(0, "hist", &request.hist_event, &request.hist, "event",
			      "with -f: draw the histogram of single calls", NULL),
	OPT_STRING(0, "html", &request.html, "file",
		   "with -f: also write the report as a web page"),
	OPT_PARSED(0, "max-calls", &request.max_calls, "n",
		   "with -f: remove the probes after this many calls", parse_count),
	OPT_PARSED(0, "max-overhead", &request.max_overhead_pct, "percent",
		   "with -f: slow the target by no more than this, by measuring in bursts",
		   parse_percent),
	OPT_STRING_OPTARG_SET(0, "per-call", &request.per_call_file, &request.per_call, "file",
			      "with -f: print a record for each call", NULL),
	OPT_STRING(0, "trace-json", &request.trace_json, "file",
		   "with -f: write each call as a trace event, for Perfetto"),
	OPT_PARSED(
		0, "slowest", &request.nr_slowest, "n[:event]",
		"with -f: list the slowest calls, or those with the most of an event, with their stacks",
		parse_slowest),
	OPT_PARSED(0, "min-duration", &request.min_duration_ns, "time",
		   "with those three: leave out quicker calls", parse_duration),
	OPT_PARSED(0, "user-probe", &request.user_probe, "auto|patch|uprobe",
		   "with -f: how to probe user functions", parse_choice),
	OPT_PAIR_FIELD(label, "name", "name the pair, so that diff finds it after it has moved"),
	OPT_BOOLEAN(0, "simulate", &request.simulate,
		    "with -f: count under Valgrind, which needs no PMU and no root"),
	OPT_PARENT(probe_options),
};

static struct option drill_options[] = {
	OPT_PARSED(0, "top", &drill_request.top, "n",
		   "measure this many of the hottest functions (5)", parse_top),
	OPT_STRING(0, "input", &drill_request.input, "file",
		   "take the samples from this recording, and run the command once"),
	OPT_STRING(0, "dsos", &drill_request.dsos, "dso[,dso...]",
		   "choose only among the functions of these files"),
	OPT_STRING(0, "symbols", &drill_request.symbols, "symbol[,symbol...]",
		   "choose only among these functions"),
	OPT_BOOLEAN(0, "children", &drill_request.children,
		    "rank functions with their callees' samples included"),
	OPT_PARENT(stat_options),
};

static struct option compare_options[] = {
	FST_DIFF_OPTIONS(&compare_request.diff),
	OPT_PARSED(0, "max-time", &compare_request.max_time_ns, "time",
		   "stop after this long, even if the verdict is not sure (25s)", parse_duration),
	OPT_STRING(0, "save-old", &compare_request.save[FST_OLD], "file",
		   "save the reports of the old command's runs"),
	OPT_STRING(0, "save-new", &compare_request.save[FST_NEW], "file",
		   "save the reports of the new command's runs"),
	OPT_PARENT(stat_options),
};

const struct fst_options fst_record_options = { probe_options, &request };
const struct fst_options fst_stat_options = { stat_options, &request };

static int cmd_funcstat_stat(int argc, const char **argv)
{
	return fst_stat__main(argc, argv,
			      &(struct fst_stat_client){ .options = &fst_stat_options });
}

static int cmd_funcstat_drill(int argc, const char **argv)
{
	return fst_drill__main(argc, argv, &(struct fst_options){ drill_options, &request },
			       &drill_request);
}

static int cmd_funcstat_compare(int argc, const char **argv)
{
	return fst_compare__main(argc, argv, &(struct fst_options){ compare_options, &request },
				 &compare_request);
}

static const struct subcommand {
	const char *name;
	int (*run)(int argc, const char **argv);
	const char *summary;
} subcommands[] = {
	{ "stat", cmd_funcstat_stat, "count events inside functions (the default)" },
	{ "drill", cmd_funcstat_drill, "measure the hottest functions of a recording" },
	{ "compare", cmd_funcstat_compare, "run two commands in turns, and compare them" },
	{ "diff", fst_cmd_diff, "compare two JSON reports" },
	{ "list", fst_cmd_list, "show what a name matches, and how it would be probed" },
	{ "record", fst_cmd_record, "sample only inside functions" },
	{ "check", fst_cmd_check, "show what this machine supports" },
};

static int print_usage(void)
{
	fputs("\n Usage: perf funcstat [stat] -f <function> [<options>] [--] [<command>]\n"
	      "    or: perf funcstat <subcommand> [<options>]\n\n",
	      stderr);
	for (size_t i = 0; i < FST_ARRAY_SIZE(subcommands); i++)
		fprintf(stderr, "    %-8s %s\n", subcommands[i].name, subcommands[i].summary);
	fputs("\n 'perf funcstat <subcommand> -h' lists the options.\n\n", stderr);
	return FST_EXIT_USAGE;
}

int cmd_funcstat(int argc, const char **argv)
{
	if (argc < 2 || (argc == 2 && !strcmp(argv[1], "-h")))
		return print_usage();
	if (!strcmp(argv[1], "--version")) {
		printf("perf-funcstat version %s (perf version %s)\n", FST_VERSION,
		       perf_version_string);
		return 0;
	}
	for (size_t i = 0; i < FST_ARRAY_SIZE(subcommands); i++) {
		if (!strcmp(argv[1], subcommands[i].name))
			return subcommands[i].run(argc - 1, argv + 1);
	}
	return cmd_funcstat_stat(argc, argv);
}
