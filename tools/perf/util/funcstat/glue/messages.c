// SPDX-License-Identifier: GPL-2.0
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/debug.h"

#include "funcstat/base/log.h"
#include "funcstat/base/progress.h"
#include "funcstat/glue/messages.h"

static bool has_shown_error;

static bool is_shown(enum fst_log_level level)
{
	if (level == FST_LOG_ERROR)
		return true;
	return !quiet && verbose >= (int)level - FST_LOG_NOTICE;
}

static void print_message(enum fst_log_level level, const char *text)
{
	if (!is_shown(level))
		return;
	has_shown_error |= level == FST_LOG_ERROR;
	fst_progress__clear();
	fprintf(stderr, "%s%s\n", level == FST_LOG_ERROR ? "Error: " : "", text);
}

/* libbpf warns of every trial that fails, and of a real failure with the verifier's whole log. */
__printf(2, 0) static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	enum fst_log_level ours = level == LIBBPF_WARN ? FST_LOG_VERBOSE : FST_LOG_DEBUG;
	char *text;
	int length;

	if (!is_shown(ours) || (level == LIBBPF_DEBUG && verbose < 3))
		return 0;
	length = vasprintf(&text, fmt, args);
	if (length < 0)
		return 0;
	fst_log(ours, "%.*s", length - (length && text[length - 1] == '\n'), text);
	free(text);
	return length;
}

void fst_messages__init(void)
{
	fst_log__set_sink(print_message);
	libbpf_set_print(print_libbpf);
}

int fst_messages__conclude(int err)
{
	return err == -ENOMEM && !has_shown_error ? fst_error(err, "out of memory") : err;
}
