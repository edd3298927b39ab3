/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Programs that are loaded after the skeleton, as often as needed and as whichever type works.
 *
 * fentry needs one loaded program for each function, and older raw tracepoints have no cookies. So
 * these programs are in SEC("?fst_deferred_prog"): when the skeleton loads, each is put aside, linked and
 * relocated, and the kernel gets a stub instead.
 */
#ifndef FST_MEASURE_BPF_DEFERRED_PROG_H
#define FST_MEASURE_BPF_DEFERRED_PROG_H

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdint.h>

#include "kernel/probe.h"

struct fst_deferred_prog {
	struct bpf_program *program;
	struct fst_deferred_prog *next_waiting;
	struct bpf_insn *insns;
	size_t nr_insns;
	void *func_info;
	struct bpf_prog_load_opts options;
};

struct fst_deferred_prog_copy {
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	uint32_t constants[FST_NR_CONSTANTS]; /* what copy_constant() gives */
	uint32_t attach_btf_id;
	int attach_btf_fd; /* of a module, or 0 */
	bool is_needed; /* else a refusal is only a trial that failed */
};

/* A deferred program that is loaded once, as it is. */
struct fst_deferred_prog_job {
	struct fst_deferred_prog deferred;
	enum bpf_prog_type type;
	int fd;
	pthread_t loader;
	bool has_loader;
};

/* Call before the skeleton is opened. */
int fst_deferred_prog__register_section(void);
/* Call before it is loaded. The struct must not move until then. */
void fst_deferred_prog__request(struct fst_deferred_prog *deferred, struct bpf_program *program);
/* Returns a program's descriptor, or a negative errno. */
int fst_deferred_prog__load(const struct fst_deferred_prog *deferred,
			    const struct fst_deferred_prog_copy *copy);
void fst_deferred_prog__exit(struct fst_deferred_prog *deferred);

/* Loads those that were requested, each in a thread. */
void fst_deferred_prog_jobs__start(struct fst_deferred_prog_job *jobs, size_t nr);
int fst_deferred_prog_jobs__finish(struct fst_deferred_prog_job *jobs, size_t nr);
void fst_deferred_prog_jobs__exit(struct fst_deferred_prog_job *jobs, size_t nr);

#endif
