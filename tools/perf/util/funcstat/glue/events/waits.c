// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/events/waits.h"

#include <stdio.h>
#include <string.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/event.h"
#include "util/evsel.h"

#define SEPARATORS ",{} "

static const struct wait_event {
	const char *name;
	enum fst_source source;
} wait_events[] = {
	{ FST_SLEEP_TIME, FST_SOURCE_SLEEP_TIME },
	{ FST_RUNQUEUE_TIME, FST_SOURCE_RUNQUEUE_TIME },
};

static const struct wait_event *find_event(const char *name, size_t length)
{
	return fst_array__find_in(event, wait_events,
				  strlen(event->name) == length &&
					  !strncmp(event->name, name, length));
}

char *fst_waits__respell(const char *events)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	while (*events) {
		size_t length = strcspn(events, SEPARATORS) ?: 1;
		size_t name_length = strcspn(events, SEPARATORS ":");
		const struct wait_event *event = find_event(events, name_length);
		size_t skipped = event ? name_length + (name_length < length) : 0;

		if (event)
			fprintf(out, "dummy/name=%s/", event->name);
		fwrite(events + skipped, 1, length - skipped, out);
		events += length;
	}
	if (!fclose(out))
		return text;
	free(text);
	return NULL;
}

enum fst_source fst_evsel__wait_source(struct evsel *evsel)
{
	const struct wait_event *event = evsel__is_dummy_event(evsel) && evsel->name ?
						 find_event(evsel->name, strlen(evsel->name)) :
						 NULL;

	return event ? event->source : FST_SOURCE_NONE;
}
