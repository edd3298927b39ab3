// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <traceevent/event-parse.h>
#include <unistd.h>

#include "funcstat/base/log.h"
#include "funcstat/base/text.h"
#include "funcstat/base/tracefs.h"
#include "funcstat/kernel/tracepoint.h"

/* The length of SYSTEM in SYSTEM:NAME, or 0 if the text cannot be a tracepoint's name. */
static int system_length(const char *text)
{
	size_t length = strcspn(text, ":");

	if (!text[length] || length > NAME_MAX || strpbrk(text, "/.") ||
	    strchr(text + length + 1, ':'))
		return 0;
	return length;
}

static int open_format(const char *text)
{
	int length = system_length(text);

	if (!length)
		return -ENOENT;
	return fst_tracefs__open(O_RDONLY, "events/%.*s/%s/format", length, text,
				 text + length + 1);
}

bool fst_tracepoint__exists(const char *text)
{
	int fd = open_format(text);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

bool fst_tracepoint__for_each_sibling(const char *text, void (*visit)(const char *name, void *data),
				      void *data)
{
	int length = system_length(text);
	int fd = length ? fst_tracefs__open(O_DIRECTORY, "events/%.*s", length, text) : -1;
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;

	if (!directory) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	while ((entry = readdir(directory))) {
		char name[2 * NAME_MAX + 2];

		if (entry->d_type != DT_DIR || *entry->d_name == '.')
			continue;
		snprintf(name, sizeof(name), "%.*s:%s", length, text, entry->d_name);
		visit(name, data);
	}
	closedir(directory);
	return true;
}

static int compile(struct fst_tracepoint *tracepoint, struct tep_event *format, const char *by,
		   const char *where)
{
	tracepoint->id = format->id;
	tracepoint->is_dynamic =
		tep_find_field(format, "__probe_ip") || tep_find_field(format, "__probe_func");
	if (!strncmp(tracepoint->text, "ftrace:", 7))
		return fst_error(-EINVAL, "%s is a record of ftrace's own, not a tracepoint",
				 tracepoint->text);
	if (tracepoint->is_dynamic && (by || where))
		return fst_error(
			-EINVAL,
			"%s is a dynamic probe, whose fields the kernel keeps from BPF; leave out --by and --where",
			tracepoint->text);
	return fst_tracepoint__compile(tracepoint, format, by, where);
}

int fst_tracepoint__parse(const char *text, const char *format, const char *by, const char *where,
			  struct fst_tracepoint **result)
{
	struct fst_tracepoint *tracepoint = calloc(1, sizeof(*tracepoint));
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	/* Only the fields matter, and libtraceevent trips over some kernels' print formats. */
	const char *print = strstr(format, "\nprint fmt:") ?: strchr(format, '\0');
	fst_auto_text *fields = NULL;
	int err = -ENOMEM;

	fst_text__set(&fields, "%.*s\nprint fmt: \"\"\n", (int)(print - format), format);
	if (tracepoint)
		tracepoint->text = strdup(text);
	if (tep && fields && tracepoint && tracepoint->text) {
		tracepoint->name = tracepoint->text + system_length(text) + 1;
		tep_set_long_size(tep, sizeof(long));
		if (tep_parse_format(tep, &event, fields, strlen(fields), "") || !event)
			err = fst_error(-EINVAL, "cannot understand the format of %s", text);
		else
			err = compile(tracepoint, event, by, where);
	}
	tep_free(tep);
	if (err)
		fst_tracepoint__delete(tracepoint);
	*result = err ? NULL : tracepoint;
	return err;
}

int fst_tracepoint__new(const char *text, const char *by, const char *where,
			struct fst_tracepoint **tracepoint)
{
	fst_auto_text *format = NULL;
	int err = fst_tracefs__slurp(open_format(text), &format);

	*tracepoint = NULL;
	if (err)
		return fst_error(err, "cannot read the format of %s from tracefs: %s", text,
				 strerror(-err));
	return fst_tracepoint__parse(text, format, by, where, tracepoint);
}

void fst_tracepoint__delete(struct fst_tracepoint *tracepoint)
{
	if (!tracepoint)
		return;
	free(tracepoint->patterns);
	free(tracepoint->text);
	free(tracepoint);
}
