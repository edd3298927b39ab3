/* SPDX-License-Identifier: GPL-2.0 */
/* Notices a file that has no probes, and yet may get the calls that a name was meant for. */
#ifndef FST_FOLLOW_NAMESAKES_H
#define FST_FOLLOW_NAMESAKES_H

#include "funcstat/follow/maps.h"

/* Set the first two, and zero the rest. */
struct fst_namesakes {
	struct fst_resolver *resolver;
	const struct fst_plan *plan;
	void *seen; /* a tsearch() tree */
	struct fst_causes files; /* by the name that they define */
	struct fst_strings gone; /* before they could be read */
	struct fst_strings warnings;
};

int fst_namesakes__look(struct fst_namesakes *namesakes, const struct fst_map_record *record);
int fst_namesakes__warn(const struct fst_namesakes *namesakes, struct fst_strings *warnings);
void fst_namesakes__exit(struct fst_namesakes *namesakes);

#endif
