/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Programs that are loaded after the skeleton, as often as needed and as whichever type works.
 *
 * fentry needs one loaded program for each function, and older raw tracepoints have no cookies. So
 * these programs are in SEC("?fst_template"): when the skeleton loads, each is put aside, linked and
 * relocated, and the kernel gets a stub instead.
 */
#ifndef FST_TEMPLATE_H
#define FST_TEMPLATE_H

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdint.h>

#include "probe.h"

struct fst_template {
	struct bpf_program *program;
	struct fst_template *next_waiting;
	struct bpf_insn *insns;
	size_t nr_insns;
	void *func_info;
	struct bpf_prog_load_opts options;
};

struct fst_template_copy {
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	uint32_t numbers[FST_TEMPLATE_NUMBERS]; /* what template_number() gives */
	uint32_t attach_btf_id;
	int attach_btf_fd; /* of a module, or 0 */
	bool is_needed; /* else a refusal is only a trial that failed */
};

/* A template that is loaded once, as it is. */
struct fst_template_job {
	struct fst_template template;
	enum bpf_prog_type type;
	int fd;
	pthread_t loader;
	bool has_loader;
};

/* Call before the skeleton is opened. */
int fst_template__register_section(void);
/* Call before it is loaded. The template must not move until then. */
void fst_template__request(struct fst_template *template, struct bpf_program *program);
/* Returns a program's descriptor, or a negative errno. */
int fst_template__load(const struct fst_template *template, const struct fst_template_copy *copy);
void fst_template__exit(struct fst_template *template);

/* Loads those that were requested, each in a thread. */
int fst_template_jobs__load(struct fst_template_job *jobs, size_t nr);
void fst_template_jobs__exit(struct fst_template_job *jobs, size_t nr);

#endif
