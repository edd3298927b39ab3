// SPDX-License-Identifier: GPL-2.0
/*
 * A sample is usually in a stack of copies, of which the innermost is an iterator's step or a
 * getter. The one that a person would ask about is the innermost of the program's own that has a
 * loop; failing that, the outermost of some size.
 */
#include "funcstat/resolve/hot-copies.h"

#include "funcstat/code/code.h"
#include "funcstat/elf/inlined-copy.h"
#include "funcstat/resolve/lookup.h"

#define LEAST_INSNS 24
#define DEEPEST 1024

struct choice {
	const struct fst_inlined *copy;
	int score;
};

static bool is_from_library(const struct fst_inlined *copy)
{
	static const char *const folders[] = { "/usr/include/", "/usr/lib/", "/include/c++/",
					       "/rustc/",	"/rustlib/", "/rust/deps/" };
	Dwarf_Die origin = copy->origin.die;
	const char *file = fst_dwarf__decl_file(&origin);

	return !file || fst_array__find_in(folder, folders, strstr(file, *folder));
}

/* 0 for a copy that is not worth ranking. */
static int score(struct fst_image *image, const struct fst_inlined *copy, bool is_library,
		 const struct fst_spans *own)
{
	int depth = copy->depth < DEEPEST ? copy->depth : DEEPEST - 1;
	bool loops = false, decides = false;
	size_t nr = 0;

	fst_array__for_each(span, own->items, own->nr) {
		const struct fst_code *code = fst_code__around(image, span->range.start);
		const struct fst_insn *insn =
			code ? fst_code__insn_over(code, span->range.start) : NULL;

		for (; insn && insn->address < span->range.end; insn = fst_code__next(code, insn)) {
			nr++;
			decides |= insn->flow == FST_FLOW_BRANCH || fst_insn__is_call(insn);
			loops |= insn->flow == FST_FLOW_BRANCH && insn->target <= insn->address &&
				 fst_range__holds(&code->range, insn->target) &&
				 fst_spans__at(own, insn->target);
		}
	}
	if (is_library)
		return loops ? DEEPEST - depth : 0;
	if (loops)
		return 3 * DEEPEST + depth;
	return decides && nr >= LEAST_INSNS ? 2 * DEEPEST - depth : 0;
}

static int offer(struct fst_image *image, const struct fst_inlined *copy, bool in_main,
		 const struct fst_sampled_insn *insns, struct choice *choices, size_t nr)
{
	bool is_library = is_from_library(copy);
	struct fst_copy_facts facts;
	int err, points = -1;

	/* Any other holder says more than std::sort or Iterator::fold does. */
	if (is_library && !in_main)
		return 0;
	err = fst_copy_facts__read(&facts, copy, NULL, 0);
	for (size_t i = 0; !err && i < nr; i++) {
		if (!fst_spans__at(&facts.own, insns[i].address))
			continue;
		points = points < 0 ? score(image, copy, is_library, &facts.own) : points;
		if (points > choices[i].score)
			choices[i] = (struct choice){ copy, points };
	}
	fst_copy_facts__exit(&facts);
	return err;
}

static int charge(struct fst_hot_copies *hot, const struct fst_inlined *copy, uint64_t period)
{
	char *symbol = fst_inlined__symbol(copy);
	struct fst_hot_copy *item =
		symbol ? fst_array__find(it, hot->items, hot->nr, !strcmp(it->symbol, symbol)) :
			 NULL;

	if (symbol && !item && (item = fst_array__push(hot->items, hot->nr)))
		item->symbol = symbol;
	else
		free(symbol);
	if (item)
		item->period += period;
	return item ? 0 : -ENOMEM;
}

int fst_hot_copies__find(struct fst_hot_copies *hot, struct fst_object *object, uint64_t holder,
			 const struct fst_sampled_insn *insns, size_t nr_insns)
{
	struct fst_dwarf *dwarf =
		fst_object__dwarf_is_slow(object) ? NULL : fst_object__dwarf(object);
	const struct fst_inlined *copies;
	struct choice *choices;
	struct fst_origin origin;
	struct fst_image *image;
	size_t nr_copies;
	int err;

	*hot = (struct fst_hot_copies){};
	if (!dwarf || fst_object__is_go(object) || fst_dwarf__origin_at(dwarf, holder, &origin))
		return 0;
	hot->in_main = !strcmp(dwarf_diename(&origin.die) ?: "", "main");
	copies = fst_dwarf__inlined(dwarf, NULL, &nr_copies);
	choices = calloc(nr_insns, sizeof(*choices));
	image = fst_image__new(object);
	err = choices && image ? 0 : -ENOMEM;
	for (size_t i = 0; !err && i < nr_copies; i++) {
		if (copies[i].holder == holder)
			err = offer(image, &copies[i], hot->in_main, insns, choices, nr_insns);
	}
	for (size_t i = 0; !err && i < nr_insns; i++) {
		if (choices[i].copy)
			err = charge(hot, choices[i].copy, insns[i].period);
	}
	fst_image__delete(image);
	free(choices);
	return err;
}

void fst_hot_copies__exit(struct fst_hot_copies *hot)
{
	fst_array__for_each(item, hot->items, hot->nr)
		free(item->symbol);
	free(hot->items);
}
