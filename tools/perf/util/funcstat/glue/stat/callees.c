// SPDX-License-Identifier: GPL-2.0
/* What --callees cannot be combined with. */
#include <errno.h>

#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/stat/state.h"

#define SPLITS "which would split the tree"
#define CUTS_SHORT "which would measure a caller and its callees in different calls"

int fst_stat__check_callees(const struct fst_stat *stat)
{
	const struct fst_stat_request *request = stat->request;
	const struct {
		bool is_given;
		const char *option;
		const char *reason;
	} rivals[] = {
		{ stat->client->chooses_functions, "drill", "which chooses its own functions" },
		{ request->probe.nr_pairs, "--start and --stop", "which have no code to read" },
		{ request->probe.by || request->probe.where, "--by or --where", SPLITS },
		{ stat->config->aggr_mode == AGGR_NONE, "-A", SPLITS },
		{ stat->config->aggr_mode == AGGR_THREAD, "--per-thread", SPLITS },
		{ stat->scope.nr_cgroups, "cgroups", SPLITS },
		{ request->self, "--self", "as it gives each function's self anyway" },
		{ request->max_calls, "--max-calls", CUTS_SHORT },
		{ request->max_overhead_pct > 0, "--max-overhead", CUTS_SHORT },
		{ fst_stat_request__has_single_calls(request),
		  "--per-call, --trace-json or --slowest",
		  "which do not tell a function's paths apart" },
		{ request->probe.exit_probe == FST_EXIT_RETURN, "--exit-probe=return",
		  "which could harm a callee that nobody has named" },
	};

	for (size_t i = 0; request->probe.callee_depth && i < FST_ARRAY_SIZE(rivals); i++) {
		if (rivals[i].is_given)
			return fst_error(
				-EINVAL,
				"--callees does not work with %s, %s; use them in separate runs",
				rivals[i].option, rivals[i].reason);
	}
	return 0;
}
