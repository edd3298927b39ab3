// SPDX-License-Identifier: GPL-2.0
/* The list of engines. It is apart from session.c, so that a session links without any. */
#include "funcstat/base/array.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/patch/engine.h"

int fst_session__new(const struct fst_session_options *options, struct fst_session **session)
{
	static const struct fst_engine_ops *const engines[] = {
		&fst_bpf_engine_ops,
		&fst_patch_engine_ops,
	};

	return fst_session__open(options, engines, FST_ARRAY_SIZE(engines), session);
}
