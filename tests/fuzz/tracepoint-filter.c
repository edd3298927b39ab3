// SPDX-License-Identifier: GPL-2.0
/* Any text is refused as --where, or compiles to tests that only lead forwards. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/base/log.h"
#include "funcstat/kernel/tracepoint.h"

static const char format[] = "name: event\nID: 1\nformat:\n"
			     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			     "\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n"
			     "\tfield:char s[16];\toffset:12;\tsize:16;\tsigned:0;\n"
			     "\tfield:const char * p;\toffset:32;\tsize:8;\tsigned:0;\n\n"
			     "print fmt: \"\"\n";

static void discard(enum fst_log_level level __attribute__((unused)),
		    const char *text __attribute__((unused)))
{
}

static void check(const struct fst_tracepoint *tracepoint, unsigned int index)
{
	const struct fst_test *test = &tracepoint->filter.tests[index];

	if (test->comparison == FST_MATCHES && test->value >= tracepoint->nr_patterns)
		abort();
	for (int holds = 0; holds < 2; holds++) {
		unsigned int next = test->next[holds];

		if (next != FST_ACCEPT && next != FST_REJECT &&
		    (next <= index || next >= tracepoint->filter.nr_tests))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *where = strndup((const char *)data, size);
	struct fst_tracepoint *tracepoint = NULL;

	fst_log__set_sink(discard);
	if (where && !fst_tracepoint__parse("x:event", format, NULL, where, &tracepoint)) {
		for (unsigned int i = 0; i < tracepoint->filter.nr_tests; i++)
			check(tracepoint, i);
	}
	fst_tracepoint__delete(tracepoint);
	free(where);
	return 0;
}
