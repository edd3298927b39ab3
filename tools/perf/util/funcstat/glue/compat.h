/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between the versions of perf that we build with. */
#ifndef FST_GLUE_COMPAT_H
#define FST_GLUE_COMPAT_H

#define FST_COMPAT_SAMPLE_HANDLER(name, take)                                                     \
	static int name(const struct perf_tool *tool, union perf_event *event __maybe_unused,     \
			struct perf_sample *sample, struct evsel *evsel, struct machine *machine) \
	{                                                                                         \
		return take(tool, sample, evsel, machine);                                        \
	}

#define fst_compat__kernel_build_id(id) sysfs__read_build_id("/sys/kernel/notes", id)
#define fst_compat__set_up_callchains(session, sample_type) \
	callchain_param_setup(sample_type, perf_env__arch(&(session)->header.env))

#endif
