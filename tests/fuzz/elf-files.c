// SPDX-License-Identifier: GPL-2.0
/* The input is an ELF file, in which every kind of name is looked up and planned. None of its code is run. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/plan.h"
#include "funcstat/resolve/resolve.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(enum fst_log_level level, const char *text)
{
	(void)level;
	(void)text;
}

static void look_up(struct fst_resolver *resolver, const char *path)
{
	static const char *const names[] = { "*",      "turn@V1", "helper", "north.c:helper",
					     "absent", "0x4a0",	  "0x520" };
	static const char *const events[] = { "sdt_shop:open", "inlined.c:9" };
	char text[128];

	for (size_t i = 0; i < FST_ARRAY_SIZE(names); i++) {
		snprintf(text, sizeof(text), "%s:%s", path, names[i]);
		fst_resolver__add_functions(resolver, text);
	}
	for (size_t i = 0; i < FST_ARRAY_SIZE(events); i++) {
		snprintf(text, sizeof(text), "%s:%s", path, events[i]);
		fst_resolver__add_pair(resolver,
				       &(struct fst_pair_spec){ .start = text, .stop = text });
	}
}

/* What later stages rely on: a body's bytes are all in the file, and no two share an entry. */
static void check(const struct fst_selection *selection)
{
	for (size_t i = 0; i < selection->nr_functions; i++) {
		const struct fst_function *function = selection->functions[i];

		assert(function->name && function->nr_bodies);
		for (size_t j = 0; j < function->nr_bodies; j++) {
			const struct fst_range *range = &function->bodies[j].range;

			assert(range->start < range->end);
			assert(fst_object__bytes(function->object, range->start,
						 range->end - range->start));
			for (size_t k = 0; k < i; k++)
				assert(selection->functions[k]->bodies[0].range.start !=
				       range->start);
		}
	}
}

/* A probe is only ever placed on bytes of the file. */
static void plan(struct fst_resolver *resolver)
{
	const struct fst_plan_options options = { .exit_probe = FST_EXIT_AUTO };
	struct fst_plan *made;

	if (fst_plan__new(resolver, &options, &made))
		return;
	for (size_t i = 0; i < made->nr_sites; i++)
		assert(fst_object__bytes(made->sites[i].object, made->sites[i].address, 1));
	fst_plan__delete(made);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char path[32];
	const struct fst_search_scope scope = { .file = path,
						.inspect_only = true,
						.run_nothing = true };
	struct fst_resolver *resolver;
	int fd = memfd_create("input", MFD_CLOEXEC);

	unsetenv("DEBUGINFOD_URLS");
	fst_log__set_sink(ignore);
	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!fst_resolver__new(&scope, &resolver)) {
		look_up(resolver, path);
		check(fst_resolver__selection(resolver));
		plan(resolver);
		fst_resolver__delete(resolver);
	}
	close(fd);
	return 0;
}
