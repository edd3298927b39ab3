// SPDX-License-Identifier: GPL-2.0
/* perf funcstat: options and subcommands. */
#include "builtin.h"

#include "funcstat/glue/builtin.h"

int cmd_funcstat(int argc, const char **argv)
{
	return cmd_stat(argc, argv);
}
