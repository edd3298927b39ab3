// SPDX-License-Identifier: GPL-2.0
#include <sys/resource.h>

#include "funcstat/base/fd-limit.h"

/* The default of fs.nr_open, above which not even root may go. */
#define MOST_DESCRIPTORS (1024 * 1024)

void fst_fd_limit__raise(void)
{
	const struct rlimit most = { MOST_DESCRIPTORS, MOST_DESCRIPTORS };
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) ||
	    (limit.rlim_max < most.rlim_max && !setrlimit(RLIMIT_NOFILE, &most)))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}
