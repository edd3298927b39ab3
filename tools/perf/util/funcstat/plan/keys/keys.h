/* SPDX-License-Identifier: GPL-2.0 */
/* Compiles --by and --where for functions and SDT markers, into the programs that engines run. */
#ifndef FST_PLAN_KEYS_H
#define FST_PLAN_KEYS_H

#include "funcstat/elf/inlined-parameter.h"
#include "funcstat/plan/plan.h"
#include "keys/program.h"

/* A plan's programs. Entries that are read alike share one. */
struct fst_keys {
	struct fst_key_program *programs; /* the first is empty, and stands for none */
	size_t nr_programs;
	struct fst_pattern *patterns;
	size_t nr_patterns;
	struct fst_strings holders; /* see FST_FORMAT_CALLER */
	struct btf *vmlinux;
	struct fst_parameter_cache cache;
};

/* keys.c */

/*
 * Gives the context its programs: a function by the options' --by and --where, and a pair by its own.
 * A refusal reads on from the context's name. Logs any other error.
 */
int fst_plan__add_keys(struct fst_plan *plan, struct fst_context *context, const char *by,
		       const char *where, char **refusal);
void fst_keys__delete(struct fst_keys *keys);

/* That which gives the context's keys their types, or NULL. */
static inline const struct fst_key_program *fst_plan__key_program(const struct fst_plan *plan,
								  const struct fst_context *context)
{
	return context->key_programs ? &plan->keys->programs[*context->key_programs] : NULL;
}

static inline size_t fst_plan__nr_patterns(const struct fst_plan *plan)
{
	return plan->keys ? plan->keys->nr_patterns : 0;
}

static inline uint16_t fst_context__keys(const struct fst_context *context, size_t nth)
{
	return context->key_programs ? context->key_programs[nth] : 0;
}

/* The program of a crossing of one of the context's copies, or 0 if it needs none; or a refusal. */
struct fst_crossing;
int fst_keys__at_crossing(struct fst_keys *keys, const struct fst_context *context,
			  const struct fst_crossing *crossing, bool is_patch, uint16_t *number,
			  char **refusal);

bool fst_key_program__reads_strings(const struct fst_key_program *program);

/* operands.c */

/* What is known of the places at which a context's calls begin. */
struct fst_key_sources {
	const struct fst_function *function; /* NULL for a marker */
	const struct fst_copies *copies; /* or NULL */
	enum fst_arch arch;
	struct fst_signature *signatures; /* one for each body, or each of the marker's points */
	size_t nr;
	struct fst_strings *notes;
	struct fst_strings *warnings;
	char **refusal;
};

/* `vmlinux` is as for fst_signature__of_btf(). */
int fst_signature__of_body(struct fst_signature *signature, const struct fst_function *function,
			   size_t body, struct btf **vmlinux);
/* The type of a KEY without its suffix, which is FST_TYPE_OTHER if nothing tells; or a refusal. */
int fst_key_sources__type(const struct fst_key_sources *sources, const char *name,
			  struct fst_type *type);
/* Where the nth of them has a KEY whose type was not refused. */
int fst_key_sources__operand(const struct fst_key_sources *sources, size_t nth, const char *name,
			     struct fst_operand *operand);
struct fst_operand fst_operand__at(enum fst_arch arch, struct fst_storage location, uint64_t size);

/* arguments.c */

/* Where the argument of the call that begins is, as the probe finds it. `why` is a whole clause. */
struct fst_storage fst_crossing__argument(const struct fst_crossing *crossing, bool is_patch,
					  const char *name, struct fst_parameter_cache *cache);

#endif
