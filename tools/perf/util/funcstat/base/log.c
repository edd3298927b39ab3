// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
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

#define MOST_DELIVERIES 16

static __thread bool must_not_block;
static atomic_int nr_deliveries;

void fst_log__never_block(void)
{
	must_not_block = true;
}

struct message {
	enum fst_log_level level;
	char *text;
};

static void *deliver(void *data)
{
	struct message *message = data;

	current_sink(message->level, message->text);
	free(message->text);
	free(message);
	nr_deliveries--;
	return NULL;
}

/* Takes the text. The message is lost if many are waiting, or there is no thread for it. */
static void deliver_in_new_thread(enum fst_log_level level, char *text)
{
	struct message *message = text ? malloc(sizeof(*message)) : NULL;
	pthread_t thread;

	if (message)
		*message = (struct message){ level, text };
	if (++nr_deliveries <= MOST_DELIVERIES && message &&
	    !pthread_create(&thread, NULL, deliver, message)) {
		pthread_detach(thread);
		return;
	}
	nr_deliveries--;
	free(message);
	free(text);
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
	if (must_not_block) {
		deliver_in_new_thread(level, safe);
	} else {
		current_sink(level, safe ?: "out of memory");
		free(safe);
	}
	errno = saved_errno;
}
