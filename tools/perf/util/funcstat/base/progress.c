// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "funcstat/base/progress.h"
#include "funcstat/base/text.h"

#define ERASE_LINE "\r\033[K"

static bool on_screen;

/* 0 unless standard error is a terminal that can erase a line, and we are in its foreground. */
static int terminal_width(void)
{
	const char *type = getenv("TERM");
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	struct winsize size;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || (type && !strcmp(type, "dumb")) ||
	    (foreground > 0 && foreground != getpgrp()))
		return 0;
	return size.ws_col ?: 80;
}

void fst_progress__show(const char *step)
{
	int width = terminal_width();
	char line[256];

	if (!width)
		return;
	snprintf(line, sizeof(line), "%s...", step);
	/* A line that wraps could not be erased. */
	while (*line && fst_text__width(line) >= width)
		line[strlen(line) - 1] = '\0';
	fputs(ERASE_LINE, stderr);
	fst_put__text(stderr, line);
	on_screen = true;
}

void fst_progress__clear(void)
{
	if (on_screen)
		fputs(ERASE_LINE, stderr);
	on_screen = false;
}
