// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "funcstat/diff/saved.h"

struct fst_saved_row *fst_saved_function__row(const struct fst_saved_function *function,
					      const char *event)
{
	for (size_t i = 0; i < function->nr_rows; i++) {
		if (!strcmp(function->rows[i].quantity.name, event))
			return &function->rows[i];
	}
	return NULL;
}

static void exit_function(struct fst_saved_function *function)
{
	for (size_t i = 0; i < function->nr_rows; i++) {
		struct fst_saved_row *row = &function->rows[i];

		free(row->quantity.name);
		free(row->quantity.unit);
		free(row->runs);
		fst_histogram__exit(&row->histogram);
	}
	fst_strings__exit(&function->warnings);
	free(function->rows);
	free(function->name);
	free(function->object);
	free(function->key);
	free(function->cgroup);
	free(function->detail);
	free(function->match_key);
}

void fst_saved__delete(struct fst_saved *saved)
{
	if (!saved)
		return;
	for (size_t i = 0; i < saved->nr_functions; i++)
		exit_function(&saved->functions[i]);
	fst_strings__exit(&saved->commands);
	fst_strings__exit(&saved->warnings);
	free(saved->functions);
	free(saved->path);
	free(saved);
}
