/* SPDX-License-Identifier: GPL-2.0 */
/* Works out the BPF object's switches and sizes from a session's options. */
#ifndef FST_MEASURE_BPF_CONFIG_H
#define FST_MEASURE_BPF_CONFIG_H

#include "funcstat/measure/session.h"
#include "state.h"

int fst_config__init(struct fst_config *config, const struct fst_session_options *options,
		     int nr_cpus);

/* Whether the context's calls go to blocks for a thread, a cgroup or a value of --by. */
bool fst_context__is_keyed(const struct fst_context *context,
			   const struct fst_session_options *options);

#endif
