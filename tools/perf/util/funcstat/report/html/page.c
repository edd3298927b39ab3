// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <string.h>

#include "funcstat-version.h"
#include "funcstat/base/log.h"
#include "funcstat/base/output-file.h"
#include "funcstat/report/html/page.h"
#include "funcstat/report/printers.h"
#include "tally.h"

#define UNFOLDED_FUNCTIONS 10

/* The drawing's own units. */
#define CHART_WIDTH 360
#define CHART_HEIGHT 100
#define LINE_HEIGHT 12
#define MARKS_HEIGHT (3 * LINE_HEIGHT + 6)
#define CHART_BARS 40
#define FEWEST_BARS 9

#define EMBED(symbol, path)         \
	extern const char symbol[]; \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(fst_page_style, "funcstat/report/html/page.css");
EMBED(fst_page_script, "funcstat/report/html/page.js");

int fst_page__open(struct fst_output *page, const char *path)
{
	int err = fst_output__open_path(page, path, false);

	return err ? fst_error(err, "--html: cannot write %s: %s", path, strerror(-err)) : 0;
}

int fst_page__begin(struct fst_buffer *buffer, const char *title, const char *subject)
{
	int err = fst_buffer__open(buffer);

	if (err)
		return err;
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
	      buffer->out);
	fst_put__htmlf(buffer->out, "<title>%s: %s", title, subject);
	fprintf(buffer->out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n<h1>%s</h1>\n",
		fst_page_style, title);
	return 0;
}

int fst_page__end(struct fst_output *page, struct fst_buffer *buffer, int err)
{
	fprintf(buffer->out,
		"<footer>perf funcstat %s</footer>\n<script>\n%s</script>\n</body>\n</html>\n",
		FST_VERSION, fst_page_script);
	err = err ?: fst_output__begin(page, false);
	err = fst_buffer__send(buffer, page->file, err);
	/* So that closing removes a new file that holds only part of a page. */
	page->begun = !err;
	return err;
}

void fst_html__fact(FILE *out, const char *name, const char *text)
{
	fst_put__htmlf(out, "<dt>%s</dt>\n<dd>%s</dd>\n", name, text);
}

void fst_html__machine(FILE *out, const char *name, const struct fst_machine *machine)
{
	char text[512];

	snprintf(text, sizeof(text), "%s: Linux %s, %s, %d CPUs%s%s", machine->host,
		 machine->kernel, machine->arch, machine->nr_cpus, *machine->cpu ? ", " : "",
		 machine->cpu);
	fst_html__fact(out, name, text);
}

void fst_html__list(FILE *out, const char *kind, const struct fst_strings *items)
{
	if (!items->nr)
		return;
	fprintf(out, "<ul class=\"%s\">\n", kind);
	for (size_t i = 0; i < items->nr; i++)
		fst_put__htmlf(out, "<li>%s</li>\n", items->items[i]);
	fputs("</ul>\n", out);
}

void fst_html__open_function(FILE *out, size_t index, const char *function, const char *object,
			     const char *key, const char *cgroup, const char *place)
{
	const char *details[] = { object, key, cgroup, place };

	fprintf(out, "<details%s><summary>", index < UNFOLDED_FUNCTIONS ? " open" : "");
	fst_put__htmlf(out, "<code>%s</code>\n", function);
	for (size_t i = 0; i < sizeof(details) / sizeof(*details); i++) {
		if (details[i] && *details[i])
			fst_put__htmlf(out, "<span>%s</span>\n", details[i]);
	}
	fputs("</summary>\n", out);
}

struct series {
	const char *class;
	const struct fst_histogram *histogram;
	uint64_t calls[CHART_BARS];
};

/* Heights are shares of the series' calls, so that runs of different lengths compare. */
static void put_bars(FILE *out, const struct fst_quantity *quantity, const struct fst_axis *axis,
		     const struct series *series, double tallest)
{
	double width = (double)CHART_WIDTH / axis->nr_bars;

	for (size_t bar = 0; bar < axis->nr_bars; bar++) {
		double share = (double)series->calls[bar] / fmax(series->histogram->calls, 1);
		/* A single slow call stays visible. */
		int height = fmax(CHART_HEIGHT * share / tallest, 2);

		if (!series->calls[bar])
			continue;
		fprintf(out,
			"<rect class=\"%s\" x=\"%.0f\" y=\"%d\" width=\"%.0f\" height=\"%d\"><title>",
			series->class, bar * width, CHART_HEIGHT - height, floor(width) - 1,
			height);
		fst_put__htmlf(
			out, "%s to %s",
			fst_format__amount(quantity, fst_axis__low(axis, bar), true).text,
			fst_format__amount(quantity, fst_axis__low(axis, bar + 1) - 1, true).text);
		fprintf(out, ": %s calls</title></rect>",
			fst_format__count(series->calls[bar], 0, true).text);
	}
}

/* Few bars of one value each are named at their middles; else the edges are. */
static void put_ticks(FILE *out, const struct fst_quantity *quantity, const struct fst_axis *axis)
{
	bool are_values =
		fst_axis__low(axis, axis->nr_bars) - fst_axis__low(axis, 0) == axis->nr_bars;
	size_t last = axis->nr_bars - are_values, step = (last + 3) / 4 ?: 1;

	for (size_t bar = 0; bar <= last; bar += step) {
		double x = (bar + are_values * 0.5) * CHART_WIDTH / axis->nr_bars;

		fprintf(out, "<path d=\"M%.0f %dv4\"/><text x=\"%.0f\" y=\"%d\">", x, CHART_HEIGHT,
			x, CHART_HEIGHT + 16);
		fst_put__htmlf(out, "%s</text>",
			       fst_format__amount(quantity, fst_axis__low(axis, bar), true).text);
	}
	fprintf(out, "<path d=\"M0 %dh%d\"/>", CHART_HEIGHT, CHART_WIDTH);
}

/* The share of the calls that the tallest bar and half of it stand for. */
static void put_scale(FILE *out, double tallest)
{
	for (int half = 0; half < 2; half++) {
		int y = half * CHART_HEIGHT / 2;

		fprintf(out,
			"<path class=\"grid\" d=\"M0 %dh%d\"/><text class=\"scale\" x=\"-4\" y=\"%d\">%s%%</text>",
			y, CHART_WIDTH, y + 4,
			fst_format__count(100 * tallest / (half + 1), 0, false).text);
	}
}

/* Each label has a line of its own, since the marks may coincide. */
static void put_percentiles(FILE *out, const struct fst_quantity *quantity,
			    const struct fst_axis *axis, const struct fst_histogram *histogram)
{
	static const int percents[] = { 50, 90, 99 };

	for (size_t i = 0; histogram->calls && i < FST_ARRAY_SIZE(percents); i++) {
		double value = fst_histogram__percentile(histogram, percents[i]);
		double bucket = fst_bucket__of((uint64_t)value) - axis->first_bucket + 0.5;
		double x = bucket / axis->buckets_per_bar * CHART_WIDTH / axis->nr_bars;
		int y = (int)i * LINE_HEIGHT - MARKS_HEIGHT + LINE_HEIGHT;
		bool is_left = x < CHART_WIDTH * 0.75;

		fprintf(out,
			"<path class=\"mark\" d=\"M%.0f %dV%d\"/><text class=\"%s\" x=\"%.0f\" y=\"%d\">p%d ",
			x, y - LINE_HEIGHT + 3, CHART_HEIGHT, is_left ? "right" : "left",
			x + (is_left ? 3 : -3), y, percents[i]);
		fst_put__htmlf(out, "%s</text>", fst_format__amount(quantity, value, true).text);
	}
}

void fst_html__histogram(FILE *out, const struct fst_quantity *quantity,
			 const struct fst_histogram *histogram, const struct fst_histogram *before)
{
	struct fst_axis axis = fst_axis__for(histogram, before, CHART_BARS);
	struct series series[] = { { .class = "before", .histogram = before },
				   { .class = "after", .histogram = histogram } };
	double tallest = 0;

	if (!histogram->calls && !(before && before->calls))
		return;
	axis.nr_bars = fmax(axis.nr_bars, FEWEST_BARS);
	for (size_t i = !before; i < 2; i++)
		tallest =
			fmax(tallest, fst_axis__count(&axis, series[i].histogram, series[i].calls) /
					      fmax(series[i].histogram->calls, 1));
	fst_put__htmlf(out, "<figure><figcaption>%s", quantity->name);
	fprintf(out, " per call%s</figcaption>\n<svg role=\"img\" viewBox=\"-36 -%d %d %d\">",
		before ? " <span class=\"before\">before</span><span class=\"after\">after</span>" :
			 "",
		MARKS_HEIGHT, CHART_WIDTH + 64, MARKS_HEIGHT + CHART_HEIGHT + 22);
	put_scale(out, tallest);
	for (size_t i = !before; i < 2; i++)
		put_bars(out, quantity, &axis, &series[i], tallest);
	put_ticks(out, quantity, &axis);
	put_percentiles(out, quantity, &axis, histogram);
	fputs("</svg></figure>\n", out);
}
