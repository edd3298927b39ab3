// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "funcstat/base/log.h"
#include "funcstat/base/text.h"

static void print_on_stderr(enum fst_log_level level, const char *text)
{
	if (level <= FST_LOG_NOTICE)
		fprintf(stderr, "%s%s\n", level == FST_LOG_ERROR ? "Error: " : "", text);
}

static fst_log_sink current_sink = print_on_stderr;

void fst_log__set_sink(fst_log_sink sink)
{
	current_sink = sink ?: print_on_stderr;
}

void fst_log(enum fst_log_level level, const char *fmt, ...)
{
	int saved_errno = errno;
	char *text, *safe = NULL;
	va_list args;

	va_start(args, fmt);
	if (vasprintf(&text, fmt, args) >= 0) {
		safe = fst_text__printable(text, true);
		free(text);
	}
	va_end(args);
	current_sink(level, safe ?: "out of memory");
	free(safe);
	errno = saved_errno;
}
