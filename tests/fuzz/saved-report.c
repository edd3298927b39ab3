// SPDX-License-Identifier: GPL-2.0
/* Any file is refused as a report, or shows no regression against itself. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/diff/compare.h"

static void compare_with_itself(const struct fst_saved *saved)
{
	const struct fst_limit limits[] = { { .statistic = FST_MEAN }, { .statistic = FST_P99 } };
	struct fst_comparison *comparison;
	struct fst_output page;

	if (fst_comparison__new(saved, saved, limits, 2, &comparison) &&
	    fst_comparison__new(saved, saved, limits, 1, &comparison))
		return;
	if (comparison->nr_failures || fst_comparison__print_text(comparison, stdout) ||
	    fst_comparison__print_json(comparison, stdout) ||
	    fst_comparison__print_markdown(comparison, stdout) ||
	    fst_page__open(&page, "/dev/null") || fst_page__write_comparison(&page, comparison))
		abort();
	fst_output__close(&page);
	fst_comparison__delete(comparison);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("report", MFD_CLOEXEC);
	struct fst_saved *saved = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (write(fd, data, size) == (ssize_t)size && !fst_saved__read(path, &saved))
		compare_with_itself(saved);
	fst_saved__delete(saved);
	close(fd);
	return 0;
}
