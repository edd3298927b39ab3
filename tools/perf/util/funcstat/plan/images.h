/* SPDX-License-Identifier: GPL-2.0 */
/* The target's files that a plan has looked into, and how the loader links them. */
#ifndef FST_PLAN_IMAGES_H
#define FST_PLAN_IMAGES_H

#include "funcstat/code/image.h"
#include "funcstat/plan/shadow-stacks.h"
#include "funcstat/resolve/resolve.h"

struct fst_image_list {
	struct fst_image **items;
	size_t nr;
};

struct fst_images {
	struct fst_resolver *resolver;
	enum fst_shadow_stacks shadow_stacks;
	struct fst_image_list all; /* owns them */
	/* Those with calls that are followed to their end, and whose nonlocal exits thus matter. */
	struct fst_image_list with_native_calls;
	struct fst_image_list with_go_calls;
	void *holders; /* see inline/holder.h */
};

/* These two return NULL without memory. */
struct fst_images *fst_images__new(struct fst_resolver *resolver,
				   enum fst_shadow_stacks shadow_stacks);
struct fst_image *fst_images__get(struct fst_images *images, struct fst_object *object);
void fst_images__delete(struct fst_images *images);

int fst_images__note_calls(struct fst_images *images, struct fst_image *image, bool is_go);
/* Where the loader points a slot of the global offset table. */
int fst_images__bind_slot(struct fst_images *images, struct fst_location slot,
			  struct fst_location *bound);

#endif
