// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/progress.h"
#include "funcstat/report/format.h"

#define QUIET_NS (250 * FST_NS_PER_MS)
#define REDRAW_NS (100 * FST_NS_PER_MS)
#define ERASE_LINE "\r\033[K"

/* There is one terminal, so there is one of these. */
static struct {
	char step[128];
	uint64_t next_draw;
	bool on_screen;
} progress;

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

void fst_progress__show(const char *step, size_t done, size_t total)
{
	uint64_t now = fst_clock__now();
	char line[256];
	int width;

	if (strncmp(progress.step, step, sizeof(progress.step) - 1)) {
		snprintf(progress.step, sizeof(progress.step), "%s", step);
		progress.next_draw = total && !progress.on_screen ? now + QUIET_NS : now;
	}
	if (now < progress.next_draw)
		return;
	progress.next_draw = now + REDRAW_NS;
	width = terminal_width();
	if (!width)
		return;
	if (total)
		snprintf(line, sizeof(line), "%s: %zu of %zu", progress.step, done, total);
	else
		snprintf(line, sizeof(line), "%s...", progress.step);
	/* A line that wraps could not be erased. */
	while (*line && fst_text__width(line) >= width)
		line[strlen(line) - 1] = '\0';
	fputs(ERASE_LINE, stderr);
	fst_put__text(stderr, line);
	progress.on_screen = true;
}

void fst_progress__clear(void)
{
	if (progress.on_screen)
		fputs(ERASE_LINE, stderr);
	progress.on_screen = false;
	progress.step[0] = '\0';
}
