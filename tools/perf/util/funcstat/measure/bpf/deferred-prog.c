// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/deferred-prog.h"

#define MOVE_NUMBER (BPF_ALU64 | BPF_MOV | BPF_K)
/* Before Linux 6.4 a full log loses its end, which is what says why. */
#define VERIFIER_LOG_SIZE (8 << 20)
#define SHOWN_LOG_SIZE (64 << 10)

/* libbpf's callback belongs to a section's name, not to an object, so it has to search. */
static struct fst_deferred_prog *waiting;

static struct fst_deferred_prog *stop_waiting(const struct bpf_program *program)
{
	for (struct fst_deferred_prog **link = &waiting; *link; link = &(*link)->next_waiting) {
		struct fst_deferred_prog *deferred = *link;

		if (deferred->program == program) {
			*link = deferred->next_waiting;
			return deferred;
		}
	}
	return NULL;
}

static void *duplicate(const void *from, size_t size)
{
	void *copy = malloc(size);

	return copy ? memcpy(copy, from, size) : NULL;
}

static int put_aside(struct bpf_program *program, struct bpf_prog_load_opts *options,
		     long cookie __attribute__((unused)))
{
	struct bpf_insn stub[] = { { .code = MOVE_NUMBER }, { .code = BPF_JMP | BPF_EXIT } };
	struct fst_deferred_prog *deferred = stop_waiting(program);

	if (!deferred || !options->func_info)
		return -EINVAL;
	deferred->nr_insns = bpf_program__insn_cnt(program);
	deferred->insns = duplicate(bpf_program__insns(program),
				    deferred->nr_insns * sizeof(struct bpf_insn));
	deferred->func_info = duplicate(options->func_info, (size_t)options->func_info_cnt *
								    options->func_info_rec_size);
	if (!deferred->insns || !deferred->func_info)
		return -ENOMEM;
	deferred->options.sz = sizeof(deferred->options);
	deferred->options.prog_btf_fd = options->prog_btf_fd;
	deferred->options.func_info = deferred->func_info;
	deferred->options.func_info_cnt = options->func_info_cnt;
	deferred->options.func_info_rec_size = options->func_info_rec_size;

	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(program, stub, FST_ARRAY_SIZE(stub));
}

int fst_deferred_prog__register_section(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = put_aside);
	static int handler;

	if (handler <= 0)
		handler = libbpf_register_prog_handler("fst_deferred_prog",
						       BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
	return handler < 0 ? handler : 0;
}

void fst_deferred_prog__request(struct fst_deferred_prog *deferred, struct bpf_program *program)
{
	if (deferred->program)
		return;
	deferred->program = program;
	deferred->next_waiting = waiting;
	waiting = deferred;
	bpf_program__set_autoload(program, true);
}

static const char *end_of_log(const char *log)
{
	size_t length = strlen(log);

	return length > SHOWN_LOG_SIZE ? log + length - SHOWN_LOG_SIZE : log;
}

static int load(const char *name, const struct fst_deferred_prog_copy *copy,
		const struct bpf_insn *insns, size_t nr, struct bpf_prog_load_opts *options)
{
	int fd = bpf_prog_load(copy->type, name, "GPL", insns, nr, options), again;

	if (fd >= 0)
		return fd;
	/* The log is asked for apart, because one that overflows replaces the error. */
	options->log_buf = calloc(1, VERIFIER_LOG_SIZE);
	if (!options->log_buf)
		return fd;
	options->log_size = VERIFIER_LOG_SIZE;
	options->log_level = 1;
	again = bpf_prog_load(copy->type, name, "GPL", insns, nr, options);
	fst_log(copy->is_needed ? FST_LOG_VERBOSE : FST_LOG_DEBUG, "the kernel refused %s: %s\n%s",
		name, strerror(-fd), end_of_log(options->log_buf));
	free(options->log_buf);
	return again >= 0 ? again : fd;
}

int fst_deferred_prog__load(const struct fst_deferred_prog *deferred,
			    const struct fst_deferred_prog_copy *copy)
{
	struct bpf_prog_load_opts options = deferred->options;
	struct bpf_insn *insns;
	int fd;

	if (!deferred->insns)
		return -EINVAL;
	insns = duplicate(deferred->insns, deferred->nr_insns * sizeof(*insns));
	if (!insns)
		return -ENOMEM;
	for (size_t i = 0; i < deferred->nr_insns; i++) {
		uint32_t index = (uint32_t)insns[i].imm - FST_CONSTANT_MARK;

		if (insns[i].code == MOVE_NUMBER && index < FST_NR_CONSTANTS)
			insns[i].imm = (int32_t)copy->constants[index];
	}
	options.expected_attach_type = copy->attach_type;
	options.attach_btf_id = copy->attach_btf_id;
	options.attach_btf_obj_fd = copy->attach_btf_fd;
	fd = load(bpf_program__name(deferred->program), copy, insns, deferred->nr_insns, &options);
	free(insns);
	return fd;
}

void fst_deferred_prog__exit(struct fst_deferred_prog *deferred)
{
	stop_waiting(deferred->program);
	free(deferred->insns);
	free(deferred->func_info);
}

static void *load_job(void *data)
{
	struct fst_deferred_prog_job *job = data;
	struct fst_deferred_prog_copy copy = { .type = job->type, .is_needed = true };

	job->fd = fst_deferred_prog__load(&job->deferred, &copy);
	return NULL;
}

void fst_deferred_prog_jobs__start(struct fst_deferred_prog_job *jobs, size_t nr)
{
	for (struct fst_deferred_prog_job *job = jobs; job < jobs + nr; job++) {
		if (!job->deferred.program)
			continue;
		job->has_loader = !pthread_create(&job->loader, NULL, load_job, job);
		if (!job->has_loader)
			load_job(job);
	}
}

int fst_deferred_prog_jobs__finish(struct fst_deferred_prog_job *jobs, size_t nr)
{
	int err = 0;

	for (struct fst_deferred_prog_job *job = jobs; job < jobs + nr; job++) {
		if (job->has_loader)
			pthread_join(job->loader, NULL);
		job->has_loader = false;
		err = job->fd < 0 ? job->fd : err;
	}
	return err;
}

void fst_deferred_prog_jobs__exit(struct fst_deferred_prog_job *jobs, size_t nr)
{
	fst_deferred_prog_jobs__finish(jobs, nr);
	for (struct fst_deferred_prog_job *job = jobs; job < jobs + nr; job++) {
		if (job->fd > 0)
			close(job->fd);
		fst_deferred_prog__exit(&job->deferred);
	}
}
