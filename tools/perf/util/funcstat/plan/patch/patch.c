// SPDX-License-Identifier: GPL-2.0
/* Places all functions together, and drops those that do not fit until the rest do. */
#include <inttypes.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/patch/points.h"

struct scanned_file {
	struct fst_image *image;
	struct fst_targets *targets;
};

struct patcher {
	const struct fst_plan *plan;
	struct fst_patch_plan *patches;
	const struct fst_patch_options *options;
	struct fst_patch_points points;
	struct scanned_file *scanned;
	size_t nr_scanned;
};

static struct fst_targets *targets_of(struct patcher *patcher, struct fst_image *image)
{
	struct scanned_file *file;

	for (size_t i = 0; i < patcher->nr_scanned; i++) {
		if (patcher->scanned[i].image == image)
			return patcher->scanned[i].targets;
	}
	file = fst_array__push(patcher->scanned, patcher->nr_scanned);
	if (!file)
		return NULL;
	*file = (struct scanned_file){ image, fst_targets__new(image) };
	return file->targets;
}

static void clear_files(struct fst_patch_plan *patches)
{
	for (size_t i = 0; i < patches->nr_files; i++) {
		free(patches->files[i].windows);
		free(patches->files[i].moved);
		free(patches->files[i].fixups);
		free(patches->files[i].block);
		free(patches->files[i].originals);
	}
	patches->nr_files = patches->nr_sites = 0;
	patches->moves_faults = false;
}

/* The kernel restarts such a sequence only while it runs at its own addresses. */
static bool has_restartable_sequences(struct fst_object *object)
{
	GElf_Shdr header;

	return fst_elf__section(object->elf, "__rseq_cs", &header);
}

static int refuse_point(struct patcher *patcher, const struct fst_patch_point *point,
			size_t context)
{
	struct fst_patch_plan *patches = patcher->patches;
	struct fst_object *object = point->at.code->image->object;

	if (patches->refusals[context] || !patcher->plan->contexts[context].shape)
		return 0;
	patches->nr_refused++;
	if (has_restartable_sequences(object))
		fst_refuse(&patches->refusals[context], "%s has restartable sequences",
			   object->name);
	else
		fst_refuse(&patches->refusals[context],
			   "there is no room for a jump at %s, 0x%" PRIx64 " in %s",
			   point->role == FST_PATCH_ENTER ? "its entry" :
			   point->role == FST_PATCH_LAND  ? "a way to unwind it" :
							    "an exit",
			   point->at.insn->address, object->name);
	return patches->refusals[context] ? 0 : -ENOMEM;
}

static int refuse_unplaced(struct patcher *patcher, const struct fst_patch_point *points, size_t nr)
{
	int err = 0;

	for (size_t i = 0; !err && i < nr; i++) {
		const struct fst_patch_point *point = &points[i];

		if (point->is_placed || point->role == FST_PATCH_LOOP)
			continue;
		err = fst_patch_points__note_crowded(&patcher->points, point);
		if (err > 0) {
			err = 0;
			continue;
		}
		if (!err && point->context != FST_ANY_CONTEXT)
			err = refuse_point(patcher, point, point->context);
		for (size_t j = 0;
		     point->context == FST_ANY_CONTEXT && j < patcher->plan->nr_contexts; j++)
			err = err ?: refuse_point(patcher, point, j);
	}
	return err;
}

bool fst_patch_plan__needs_site(const struct fst_patch_plan *patches,
				const struct fst_user_site *site)
{
	for (size_t i = 0; i < site->nr_actions; i++) {
		const struct fst_action *action = &site->actions[i];

		if (action->role == FST_ACTION_GATE || action->role == FST_ACTION_HOLD_TRANSLATOR ||
		    (action->context == FST_ANY_CONTEXT ? patches->nr_refused > 0 :
							  !!patches->refusals[action->context]))
			return true;
	}
	return false;
}

static void reserve_uprobes(const struct patcher *patcher, const struct fst_image *image,
			    struct fst_targets *targets)
{
	const struct fst_gate_sites *gates = patcher->options->gates;
	const struct fst_plan *plan = patcher->plan;

	fst_array__for_each(gate, gates->items, gates->nr) {
		uint64_t address = gate->at.insn->address,
			 page = address & -(uint64_t)FST_PAGE_SIZE;

		if (gate->at.code->image != image)
			continue;
		fst_targets__reserve(targets, address, address + 1);
		/* It must be able to go back in, which it cannot in a patched page. */
		if (!patcher->options->is_continuous &&
		    (gate->flags & (FST_SITE_AFTER_MMAP | FST_SITE_SWITCHES)))
			fst_targets__reserve(targets, page, page + FST_PAGE_SIZE);
	}
	fst_array__for_each(site, plan->sites, plan->nr_sites) {
		if (site->object == image->object &&
		    fst_patch_plan__needs_site(patcher->patches, site))
			fst_targets__reserve(targets, site->address, site->address + 1);
	}
}

/* No window may reach into an inlined copy's loop, unless a hook has to be in there anyway. */
static void reserve_loops(const struct fst_plan *plan, struct fst_targets *targets,
			  const struct fst_patch_point *points, size_t nr)
{
	fst_array__for_each(context, plan->contexts, plan->nr_contexts) {
		const struct fst_copies *copies = context->copies;

		if (!copies || context->function->object != points->at.code->image->object)
			continue;
		fst_array__for_each(loop, copies->tight_loops.items, copies->tight_loops.nr) {
			size_t i = fst_array__bisect(point, points, nr,
						     point->at.insn->address < loop->start);

			if (i == nr || points[i].at.insn->address >= loop->end)
				fst_targets__reserve(targets, loop->start, loop->end);
		}
	}
}

static int place_file(struct patcher *patcher, struct fst_patch_point *points, size_t nr)
{
	struct fst_patch_plan *patches = patcher->patches;
	struct fst_image *image = points->at.code->image;
	struct fst_targets *targets = targets_of(patcher, image);
	struct fst_patched_file *file = fst_array__push(patches->files, patches->nr_files);
	int err = file && targets ? 0 : -ENOMEM;

	if (err)
		return err;
	file->object = image->object;
	if (fstat(file->object->fd, &file->planned))
		return -errno;
	reserve_uprobes(patcher, image, targets);
	reserve_loops(patcher->plan, targets, points, nr);
	for (size_t i = 0; i < nr; i++)
		file->has_entries |= points[i].role == FST_PATCH_ENTER || points[i].crossing;
	if (!has_restartable_sequences(image->object))
		err = fst_patched_file__find_windows(file, targets, points, nr,
						     patcher->options->may_move_faults,
						     &patches->moves_faults);
	return err ?: refuse_unplaced(patcher, points, nr);
}

/* Calls visit() with the points of each file. */
static int for_each_file(struct patcher *patcher,
			 int (*visit)(struct patcher *, struct fst_patch_point *, size_t))
{
	struct fst_patch_point *points = patcher->points.items;
	int err = 0;

	for (size_t first = 0, end = 0; !err && first < patcher->points.nr; first = end) {
		while (end < patcher->points.nr &&
		       points[end].at.code->image == points[first].at.code->image)
			end++;
		err = visit(patcher, points + first, end - first);
	}
	return err;
}

static int assemble_file(struct patcher *patcher, struct fst_patch_point *points, size_t nr)
{
	struct fst_patched_file *file = patcher->patches->files;

	while (file->object != points->at.code->image->object)
		file++;
	return fst_patched_file__assemble(file, patcher->patches, points, nr);
}

static int collect_points(struct patcher *patcher)
{
	const struct fst_plan *plan = patcher->plan;
	struct fst_patch_plan *patches = patcher->patches;
	int err = 0;

	patcher->points.nr = 0;
	for (size_t i = 0; !err && i < plan->nr_contexts; i++) {
		if (!plan->contexts[i].shape || patches->refusals[i])
			continue;
		err = fst_patch_points__add_function(&patcher->points, plan, i,
						     &patches->refusals[i]);
		if (err == -ENOEXEC && patches->refusals[i]) {
			patches->nr_refused++;
			err = 0;
		}
	}
	if (!err && patcher->points.nr)
		err = fst_patch_points__add_landings(&patcher->points, plan);
	fst_patch_points__sort(&patcher->points);
	return err;
}

static size_t count_failures(const struct patcher *patcher)
{
	return patcher->patches->nr_refused + patcher->points.nr_crowded;
}

static int place_all(struct patcher *patcher)
{
	size_t nr_failures;
	int err;

	do {
		clear_files(patcher->patches);
		err = collect_points(patcher);
		nr_failures = count_failures(patcher);
		err = err ?: for_each_file(patcher, place_file);
	} while (!err && count_failures(patcher) > nr_failures);
	return err ?: for_each_file(patcher, assemble_file);
}

int fst_patch_plan__new(const struct fst_plan *plan, const struct fst_patch_options *options,
			struct fst_patch_plan **result)
{
	struct fst_patch_plan *patches = calloc(1, sizeof(*patches));
	struct patcher patcher = { plan, patches, .options = options };
	int err = -ENOMEM;

	if (patches)
		patches->refusals = calloc(plan->nr_contexts, sizeof(*patches->refusals));
	if (patches && patches->refusals) {
		patches->nr_contexts = plan->nr_contexts;
		patches->counts_instructions = patcher.points.hooks_loops =
			options->counts_instructions;
		err = place_all(&patcher);
	}
	for (size_t i = 0; i < patcher.nr_scanned; i++)
		fst_targets__delete(patcher.scanned[i].targets);
	free(patcher.scanned);
	free(patcher.points.items);
	free(patcher.points.crowded);
	if (err)
		fst_patch_plan__delete(patches);
	*result = err ? NULL : patches;
	return err ? -ENOMEM : 0;
}

void fst_patch_plan__delete(struct fst_patch_plan *patches)
{
	if (!patches)
		return;
	clear_files(patches);
	for (size_t i = 0; i < patches->nr_contexts; i++)
		free(patches->refusals[i]);
	free(patches->refusals);
	free(patches->files);
	free(patches->sites);
	free(patches);
}
