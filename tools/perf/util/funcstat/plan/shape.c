// SPDX-License-Identifier: GPL-2.0
/* Finds where a function's calls end, following its tail calls. */
#include "funcstat/plan/shape.h"

#include "funcstat/base/array.h"

/* Tail calls from a dispatcher can lead through most of a program. */
#define MAX_ROUTINES 128

struct search {
	struct fst_images *images;
	struct fst_body_shape *body;
	struct fst_routine *routines[MAX_ROUTINES];
	size_t nr_routines;
};

/* Returns NULL if the callee's exits cannot be found. */
static struct fst_routine *follow(struct search *search, struct fst_location target)
{
	struct fst_entry *entry = &search->body->entry;
	struct fst_routine *callee = fst_routine__at(target), *own = entry->routine;

	if (!callee || callee->flaw.reason || (entry->is_go && fst_routine__go_hazard(callee)))
		return NULL;
	if (!fst_array__contains(search->routines, search->nr_routines, callee)) {
		if (search->nr_routines == MAX_ROUTINES)
			return NULL;
		search->routines[search->nr_routines++] = callee;
	}
	if (target.image != own->code->image ||
	    !fst_range__holds(&own->code->range, target.address))
		return callee;
	if (target.address == own->entry)
		search->body->has_tail_cycle = true;
	else if (target.address < entry->side_door)
		entry->side_door = target.address;
	return callee;
}

static struct fst_routine *follow_slot(struct search *search, struct fst_cursor jump)
{
	struct fst_location slot = { jump.code->image, jump.insn->target }, bound;

	if (!fst_insn__has_slot(jump.insn) || fst_images__bind_slot(search->images, slot, &bound))
		return NULL;
	return follow(search, bound);
}

/* Returns false if no call can really end there. */
static bool classify_direct(struct search *search, struct fst_exit *exit)
{
	struct fst_cursor at = exit->at;
	struct fst_location target = { at.code->image, exit->target };
	struct fst_cursor stub = fst_code__stub_jump(target.image, target.address);

	exit->callee = stub.code ? follow_slot(search, stub) : follow(search, target);
	if (exit->callee) {
		exit->kind = FST_BY_TAIL_CALL;
		return true;
	}
	/* Compilers let a path that cannot happen run, or branch, off the end. */
	if (at.insn->flow == FST_FLOW_JUMP || at.insn->flow == FST_FLOW_NEXT) {
		exit->kind = FST_BY_CUT_JUMP;
		return fst_routine__depth(exit->routine, at) <= 0;
	}
	exit->kind = FST_BY_CUT_BRANCH;
	return stub.code || target.address != at.code->range.end;
}

static int add_exit(struct search *search, struct fst_routine *routine,
		    const struct fst_departure *departure)
{
	struct fst_exit exit = { .at = departure->at,
				 .routine = routine,
				 .target = departure->target };

	if (exit.at.insn->flow == FST_FLOW_RETURN) {
		exit.kind = FST_BY_RETURN;
	} else if (exit.at.insn->flow == FST_FLOW_INDIRECT_JUMP) {
		exit.callee = follow_slot(search, exit.at);
		exit.kind = exit.callee ? FST_BY_TAIL_CALL : FST_BY_INDIRECT_JUMP;
		/* The pointer may be the function's own. */
		if (!exit.callee && routine == search->body->entry.routine)
			search->body->has_tail_cycle = true;
	} else if (!classify_direct(search, &exit)) {
		return 0;
	}
	return fst_array__add(search->body->exits, search->body->nr_exits, exit);
}

/* Only a call of the function itself can be in its own code, unless other code jumps in. */
static bool is_own(const struct fst_body_shape *body, const struct fst_exit *exit)
{
	const struct fst_routine *own = body->entry.routine;

	if (body->is_part || body->entry.side_door != FST_NO_SIDE_DOOR)
		return false;
	return exit->kind == FST_BY_RETURN && exit->routine == own &&
	       (exit->at.code == own->code || fst_code__is_cold(exit->at.code));
}

/* Of all the routines that the search has found, or finds meanwhile. */
static int add_exits(struct search *search)
{
	int err = 0;

	for (size_t i = 0; !err && i < search->nr_routines; i++) {
		struct fst_routine *routine = search->routines[i];

		for (size_t j = 0; !err && j < routine->nr_departures; j++)
			err = add_exit(search, routine, &routine->departures[j]);
	}
	return err;
}

int fst_body_shape__init_tails(struct fst_body_shape *body, struct fst_images *images,
			       struct fst_routine *routine, const struct fst_departure *tails,
			       size_t nr)
{
	struct search search = { .images = images, .body = body };
	int err = 0;

	*body = (struct fst_body_shape){ .entry = { routine, .side_door = FST_NO_SIDE_DOOR } };
	for (size_t i = 0; !err && i < nr; i++)
		err = add_exit(&search, routine, &tails[i]);
	return err ?: add_exits(&search);
}

static int find_exits(struct fst_body_shape *body, struct fst_images *images)
{
	struct search search = { images, body, { body->entry.routine }, 1 };
	int err;

	if (body->entry.is_fragment || body->entry.go_hazard || body->entry.routine->flaw.reason)
		return 0;
	err = add_exits(&search);
	/* Only now are the side doors of the tail callees known. */
	for (size_t i = 0; i < body->nr_exits; i++)
		body->exits[i].is_own = is_own(body, &body->exits[i]);
	return err;
}

struct fst_shape *fst_shape__new(struct fst_images *images, const struct fst_function *function)
{
	struct fst_shape *shape =
		calloc(1, sizeof(*shape) + function->nr_bodies * sizeof(*shape->bodies));

	if (!shape)
		return NULL;
	shape->nr_bodies = function->nr_bodies;
	for (size_t i = 0; i < shape->nr_bodies; i++) {
		struct fst_body_shape *body = &shape->bodies[i];

		body->is_part = function->bodies[i].is_part;
		if (fst_entry__of_body(&body->entry, images, function->object,
				       &function->bodies[i]) ||
		    find_exits(body, images)) {
			fst_shape__delete(shape);
			return NULL;
		}
	}
	return shape;
}

void fst_shape__delete(struct fst_shape *shape)
{
	for (size_t i = 0; shape && i < shape->nr_bodies; i++)
		free(shape->bodies[i].exits);
	free(shape);
}
