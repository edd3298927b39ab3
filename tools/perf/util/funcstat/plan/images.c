// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/images.h"

#include "funcstat/base/array.h"
#include "funcstat/base/proc.h"
#include "funcstat/plan/inline/holder.h"

enum fst_shadow_stacks fst_shadow_stacks__find(const pid_t *pids, size_t nr_pids)
{
	char value[FST_PROC_VALUE_SIZE];

	/* The flag is set only if both the CPU and the kernel have them. */
	if (!fst_proc__field("/proc/cpuinfo", "flags", value) || !strstr(value, " user_shstk"))
		return FST_SHADOW_STACKS_ABSENT;
	for (size_t i = 0; i < nr_pids; i++) {
		if (fst_proc__status(pids[i], "x86_Thread_features", value) &&
		    strstr(value, "shstk"))
			return FST_SHADOW_STACKS_IN_USE;
	}
	return FST_SHADOW_STACKS_AVAILABLE;
}

struct fst_images *fst_images__new(struct fst_resolver *resolver,
				   enum fst_shadow_stacks shadow_stacks)
{
	struct fst_images *images = malloc(sizeof(*images));

	if (images)
		*images =
			(struct fst_images){ .resolver = resolver, .shadow_stacks = shadow_stacks };
	return images;
}

struct fst_image *fst_images__get(struct fst_images *images, struct fst_object *object)
{
	struct fst_image *image;

	for (size_t i = 0; i < images->all.nr; i++) {
		if (images->all.items[i]->object == object)
			return images->all.items[i];
	}
	image = fst_image__new(object);
	if (!image || fst_array__add(images->all.items, images->all.nr, image)) {
		fst_image__delete(image);
		return NULL;
	}
	image->uses_shadow_stack = images->shadow_stacks == FST_SHADOW_STACKS_IN_USE ||
				   (images->shadow_stacks && image->supports_shadow_stack);
	image->godebug = fst_resolver__getenv(images->resolver, object, "GODEBUG");
	return image;
}

void fst_images__delete(struct fst_images *images)
{
	if (!images)
		return;
	for (size_t i = 0; i < images->all.nr; i++)
		fst_image__delete(images->all.items[i]);
	fst_holders__delete(images->holders);
	free(images->all.items);
	free(images->with_native_calls.items);
	free(images->with_go_calls.items);
	free(images);
}

int fst_images__note_calls(struct fst_images *images, struct fst_image *image, bool is_go)
{
	struct fst_image_list *list = is_go ? &images->with_go_calls : &images->with_native_calls;

	return fst_array__add_once(list->items, list->nr, image);
}

int fst_images__bind_slot(struct fst_images *images, struct fst_location slot,
			  struct fst_location *bound)
{
	uint64_t ifunc = fst_image__slot_resolver(slot.image, slot.address);
	const char *name = fst_image__slot_name(slot.image, slot.address);
	struct fst_object *object = slot.image->object;
	struct fst_range range;
	int err = 0;

	if (name)
		err = fst_resolver__bind(images->resolver, object, name, &object, &range);
	else if (ifunc)
		err = fst_resolver__ifunc(images->resolver, object, ifunc, &range);
	else if (!fst_object__is_in(object, ".got", slot.address) ||
		 !fst_image__read_pointer(slot.image, slot.address, &range.start))
		err = -ENOENT;
	if (err)
		return err;
	*bound = (struct fst_location){ fst_images__get(images, object), range.start };
	return bound->image ? 0 : -ENOMEM;
}
