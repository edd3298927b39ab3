/* SPDX-License-Identifier: GPL-2.0 */
/* Arrays that grow, kept as a plain pointer and a size_t count. */
#ifndef FST_ARRAY_H
#define FST_ARRAY_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FST_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

static inline void *fst_array__grow(void *items_pointer, size_t *nr, size_t size)
{
	char *items;

	memcpy(&items, items_pointer, sizeof(items));
	/* The capacity is implied: the count, rounded up to a power of two. */
	if (!(*nr & (*nr - 1))) {
		items = reallocarray(items, *nr ? 2 * *nr : 1, size);
		if (!items)
			return NULL;
		memcpy(items_pointer, &items, sizeof(items));
	}
	return memset(items + size * (*nr)++, 0, size);
}

/*
 * Appends a zeroed element and returns it, or NULL without memory. The array must have been built
 * by this alone; it may have been shortened since.
 */
#define fst_array__push(items, nr) \
	((__typeof__(items))fst_array__grow(&(items), &(nr), sizeof(__typeof__(*(items)))))

/* For arrays of pointers or integers. */
#define fst_array__contains(items, nr, item)                   \
	({                                                     \
		size_t at__ = 0;                               \
		while (at__ < (nr) && (items)[at__] != (item)) \
			at__++;                                \
		at__ < (nr);                                   \
	})

/* Appends a value. Returns 0 or -ENOMEM. */
#define fst_array__add(items, nr, item)                                                      \
	({                                                                                   \
		__typeof__(*(items)) value__ = (item), *slot__ = fst_array__push(items, nr); \
		if (slot__)                                                                  \
			*slot__ = value__;                                                   \
		slot__ ? 0 : -ENOMEM;                                                        \
	})

/* The same, unless the array has it already. `item` is evaluated more than once. */
#define fst_array__add_once(items, nr, item) \
	(fst_array__contains(items, nr, item) ? 0 : fst_array__add(items, nr, item))

#endif
