// SPDX-License-Identifier: GPL-2.0
/* The storage of a --start and --stop pair. */
#include "funcstat/base/array.h"
#include "funcstat/kernel/tracepoint.h"
#include "funcstat/resolve/lookup.h"

int fst_endpoint__add_point(struct fst_endpoint *endpoint, const struct fst_point *point)
{
	for (size_t i = 0; i < endpoint->nr_points; i++) {
		if (endpoint->points[i].object == point->object &&
		    endpoint->points[i].address == point->address)
			return 0;
	}
	return fst_array__add(endpoint->points, endpoint->nr_points, *point);
}

static void endpoint_exit(struct fst_endpoint *endpoint)
{
	fst_tracepoint__delete(endpoint->tracepoint);
	free(endpoint->functions);
	free(endpoint->points);
}

void fst_pair__exit(struct fst_pair *pair)
{
	endpoint_exit(&pair->start);
	endpoint_exit(&pair->stop);
	fst_strings__exit(&pair->warnings);
	free(pair->name);
}
