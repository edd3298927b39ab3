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

/* `item` is declared as a pointer to each element. The array must not grow meanwhile. */
#define fst_array__for_each(item, items, nr) \
	for (__typeof__(&*(items)) item = (items); (nr) > 0 && item < (items) + (nr); item++)

/* The first such `item` for which the condition holds, or NULL. */
#define fst_array__find(item, items, nr, condition)    \
	({                                             \
		__typeof__(&*(items)) found__ = NULL;  \
		fst_array__for_each(item, items, nr) { \
			if (condition) {               \
				found__ = item;        \
				break;                 \
			}                              \
		}                                      \
		found__;                               \
	})

/* The same for an array of a fixed size. */
#define fst_array__find_in(item, array, condition) \
	fst_array__find(item, array, FST_ARRAY_SIZE(array), condition)

/* For arrays of pointers or integers. */
#define fst_array__contains(items, nr, value) (!!fst_array__find(at__, items, nr, *at__ == (value)))

/* The index of the first `item` that is not below what is sought, in a sorted array. */
#define fst_array__bisect(item, items, nr, is_below)                     \
	({                                                               \
		size_t low__ = 0;                                        \
		for (size_t high__ = (nr); low__ < high__;) {            \
			size_t middle__ = low__ + (high__ - low__) / 2;  \
			__typeof__(&*(items)) item = &(items)[middle__]; \
			if (is_below)                                    \
				low__ = middle__ + 1;                    \
			else                                             \
				high__ = middle__;                       \
		}                                                        \
		low__;                                                   \
	})

/* qsort() and bsearch() must not be given the NULL of an empty array. */
#define fst_array__sort(items, nr, compare) \
	((nr) ? qsort(items, nr, sizeof(*(items)), compare) : (void)0)
#define fst_array__search(key, items, nr, compare) \
	((nr) ? bsearch(key, items, nr, sizeof(*(items)), compare) : NULL)
#define fst_compare(a, b) (((a) > (b)) - ((a) < (b)))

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
