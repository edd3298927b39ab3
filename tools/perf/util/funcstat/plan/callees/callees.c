// SPDX-License-Identifier: GPL-2.0
/* Grows the tree, plans its functions, and does both again without those that were refused. */
#include "funcstat/plan/callees/callees.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/callees/calls.h"
#include "funcstat/plan/contexts.h"
#include "funcstat/plan/patch/patch.h"

struct member {
	struct fst_function *function;
	struct fst_callees callees;
	char *refusal; /* why it cannot be probed at all, or NULL */
	bool lacks_patch; /* which the roots have */
	bool is_searched;
	bool is_root;
	bool is_planned;
	size_t context; /* of its first node */
};

struct node {
	struct member *member;
	size_t parent;
	size_t first_child;
	size_t nr_children;
	size_t context;
	unsigned int depth;
};

struct grower {
	struct fst_resolver *resolver;
	struct fst_images *images;
	struct fst_plan_options options;
	unsigned int depth;
	char *why_no_patches;
	struct member **members;
	size_t nr_members;
	struct node *nodes; /* level by level */
	size_t nr_nodes;
	struct fst_selection selection;
};

/* NULL without memory. */
static struct member *member_of(struct grower *grower, struct fst_function *function)
{
	struct member **known = fst_array__find(it, grower->members, grower->nr_members,
						(*it)->function == function);
	struct member *member = known ? *known : calloc(1, sizeof(*member));

	if (known || !member)
		return member;
	member->function = function;
	if (!fst_array__add(grower->members, grower->nr_members, member))
		return member;
	free(member);
	return NULL;
}

static int refuse_size(unsigned int depth)
{
	if (depth <= 1)
		return fst_error(
			-E2BIG,
			"--callees measures at most %d functions, counting each once for each path to it; give -f fewer",
			FST_MAX_TREE_NODES);
	return fst_error(
		-E2BIG,
		"--callees measures at most %d functions, counting each once for each path to it, and depth %u has more;\n"
		"use --callees=%u, and then give -f the callee that costs most",
		FST_MAX_TREE_NODES, depth, depth - 1);
}

static int add_node(struct grower *grower, struct member *member, size_t parent, unsigned int depth)
{
	struct fst_selection *selection = &grower->selection;

	if (grower->nr_nodes == FST_MAX_TREE_NODES)
		return refuse_size(depth);
	if (fst_array__add(grower->nodes, grower->nr_nodes,
			   ((struct node){ member, parent, .depth = depth })))
		return -ENOMEM;
	if (member->is_planned)
		return 0;
	member->is_planned = true;
	member->context = selection->nr_functions;
	return fst_array__add(selection->functions, selection->nr_functions, member->function);
}

static const struct member *root_of(const struct grower *grower, const struct node *node)
{
	while (node->depth)
		node = &grower->nodes[node->parent];
	return node->member;
}

static bool is_leaf(const struct grower *grower, const struct node *node)
{
	return node->depth == grower->depth || (node->depth && node->member->is_root);
}

static int add_children(struct grower *grower, size_t index)
{
	const struct node node = grower->nodes[index];
	struct member *caller = node.member;
	size_t first = grower->nr_nodes;
	int err = 0;

	if (!caller->is_searched)
		err = fst_callees__find(&caller->callees, grower->images, caller->function);
	caller->is_searched = true;
	for (size_t i = 0; !err && i < caller->callees.nr_functions; i++) {
		struct member *callee = member_of(grower, caller->callees.functions[i]);

		if (!callee)
			return -ENOMEM;
		if (!callee->refusal && !callee->lacks_patch && callee != root_of(grower, &node))
			err = add_node(grower, callee, index, node.depth + 1);
	}
	grower->nodes[index].first_child = first;
	grower->nodes[index].nr_children = grower->nr_nodes - first;
	return err;
}

static int grow(struct grower *grower)
{
	int err = 0;

	grower->nr_nodes = grower->selection.nr_functions = 0;
	fst_array__for_each(member, grower->members, grower->nr_members) {
		(*member)->is_planned = false;
		if (!err && (*member)->is_root && !(*member)->refusal)
			err = add_node(grower, *member, 0, 0);
	}
	for (size_t i = 0; !err && i < grower->nr_nodes; i++)
		err = is_leaf(grower, &grower->nodes[i]) ? 0 : add_children(grower, i);
	return err;
}

/* The plan's entries for what it has left out begin with the name. */
static int note_left_out(struct grower *grower, const struct fst_plan *plan, struct member *member)
{
	const char *name = member->function->name, *reason = "the planner refused it";
	size_t length = strlen(name);

	fst_array__for_each(entry, plan->left_out.items, plan->left_out.nr) {
		if (!strncmp(*entry, name, length) && fst_text__starts(*entry + length, ": "))
			reason = *entry + length + strlen(": ");
	}
	if (member->is_root &&
	    fst_strings__add(&grower->selection.left_out, "%s: %s", name, reason))
		return -ENOMEM;
	return fst_text__set(&member->refusal, "%s", reason);
}

/* The loader runs before any patch can go in, so one of its functions costs all others theirs. */
static bool leave_out_loader(struct grower *grower)
{
	bool has_changed = false;

	fst_array__for_each(it, grower->members, grower->nr_members) {
		struct member *member = *it;

		if (!member->is_planned || !fst_object__is_loader(member->function->object))
			continue;
		if (member->is_root)
			return false;
		fst_verbose("%s (%s): no patch, because it is the loader's.",
			    member->function->name, member->function->object_name);
		has_changed = member->lacks_patch = true;
	}
	return has_changed;
}

/* Returns -EAGAIN if it has changed what is to be planned. */
static int review(struct grower *grower, struct fst_plan *plan)
{
	bool has_changed = false;
	int err = 0;

	fst_array__for_each(it, grower->members, grower->nr_members) {
		struct member *member = *it;
		const struct fst_context *context = fst_plan__find_context(plan, member->function);

		if (err || !member->is_planned ||
		    (context && (context->is_patched || !plan->patches)))
			continue;
		has_changed = true;
		if (!context) {
			err = note_left_out(grower, plan, member);
		} else if (member->is_root) {
			grower->options.patches = false;
			err = fst_text__set(&grower->why_no_patches, "%s cannot be patched: %s",
					    member->function->name, context->why_unpatched);
			grower->options.why_no_patches = grower->why_no_patches;
			fst_array__for_each(other, grower->members, grower->nr_members)
				(*other)->lacks_patch = false;
			break;
		} else {
			member->lacks_patch = true;
		}
	}
	return err ?: has_changed ? -EAGAIN : 0;
}

/* A function's later nodes have no sites. */
static int add_context(struct fst_plan *plan, size_t first)
{
	struct fst_context *context = fst_array__push(plan->contexts, plan->nr_contexts);
	const struct fst_context *model = &plan->contexts[first];

	if (!context)
		return -ENOMEM;
	context->function = model->function;
	context->is_patched = model->is_patched;
	context->exit_probe = model->exit_probe;
	context->exit_reason = model->exit_reason;
	if (model->why_unpatched && !(context->why_unpatched = strdup(model->why_unpatched)))
		return -ENOMEM;
	return fst_strings__add_all(&context->warnings, &model->warnings);
}

static int set_path(struct fst_context *context, const struct fst_context *parent)
{
	const struct fst_function *function = context->function;

	return fst_text__set(&context->path, "%s%s%s%s%s", parent ? parent->path : "",
			     parent ? ";" : "", function->name, function->key ? "@" : "",
			     function->key ?: "");
}

static int note_self(struct grower *grower, const struct node *node, struct fst_strings *notes)
{
	const struct fst_callees *callees = &node->member->callees;
	fst_auto_strings unpatched = {};
	fst_auto_text *names = NULL;
	int err;

	if (node->depth && node->member->is_root)
		return fst_strings__add(notes, "its callees are in its own tree");
	if (is_leaf(grower, node))
		return 0;
	err = fst_strings__add_all(notes, &callees->notes);
	for (size_t i = 0; !err && i < callees->nr_functions; i++) {
		const struct member *callee = member_of(grower, callees->functions[i]);

		if (callee->refusal)
			err = fst_strings__add(
				notes, "self includes any calls of %s, which cannot be probed: %s",
				callee->function->name, callee->refusal);
		else if (callee->lacks_patch)
			err = fst_strings__add(&unpatched, "%s", callee->function->name);
		else if (callee == root_of(grower, node))
			err = fst_strings__add(notes, "self includes any calls back to %s",
					       callee->function->name);
	}
	if (err || !unpatched.nr)
		return err;
	names = fst_strings__join(&unpatched, ", ");
	if (!names)
		return -ENOMEM;
	return fst_strings__add(
		notes,
		"self includes any calls of %s, which cannot be patched; -v says why, and --user-probe=uprobe needs no patch",
		names);
}

static int add_contexts(struct grower *grower, struct fst_plan *plan)
{
	int err = 0;

	for (size_t i = 0; !err && i < grower->nr_nodes; i++) {
		struct node *node = &grower->nodes[i];
		const struct fst_context *parent = NULL;
		size_t first = node->member->context;
		struct fst_context *context;

		node->context = plan->contexts[first].path ? plan->nr_contexts : first;
		if (node->context != first && add_context(plan, first))
			return -ENOMEM;
		context = &plan->contexts[node->context];
		if (node->depth) {
			context->is_callee = true;
			context->parent = grower->nodes[node->parent].context;
			parent = &plan->contexts[context->parent];
		}
		plan->tree->nodes[node->context] =
			(struct fst_tree_node){ first, context->parent, .is_callee = !!parent };
		err = set_path(context, parent) ?: note_self(grower, node, &context->notes);
	}
	return err;
}

static __u16 *slot_for(struct fst_tree_table *tree, size_t row, const struct node *child)
{
	return &tree->slots[(row + child->member->context) % FST_TREE_SLOTS];
}

/* Each node takes the first row in which its children's slots are free. */
static int fill_slots(const struct grower *grower, struct fst_tree_table *tree)
{
	fst_array__for_each(node, grower->nodes, grower->nr_nodes) {
		const struct node *children = &grower->nodes[node->first_child];
		size_t row = 0;

		while (fst_array__find(child, children, node->nr_children,
				       *slot_for(tree, row, child))) {
			if (++row == FST_TREE_SLOTS)
				return refuse_size(grower->depth);
		}
		tree->nodes[node->context].row = row;
		fst_array__for_each(child, children, node->nr_children)
			*slot_for(tree, row, child) = child->context;
	}
	return 0;
}

static int add_tree(struct grower *grower, struct fst_plan *plan)
{
	plan->tree = calloc(1, sizeof(*plan->tree));
	if (!plan->tree || fst_resolver__assign_keys(grower->resolver))
		return -ENOMEM;
	if (plan->patches)
		plan->patches->tree = plan->tree;
	return add_contexts(grower, plan) ?: fill_slots(grower, plan->tree);
}

static int add_root(struct grower *grower, struct fst_function *function)
{
	struct member *member;

	if (!function->object)
		return fst_error(
			-EOPNOTSUPP,
			"--callees reads a function's code from its file, and %s is the kernel's; name its callees with -f, and add --self",
			function->name);
	if (function->nr_copies)
		return fst_error(
			-EOPNOTSUPP,
			"--callees cannot follow the inlined copies of %s; measure a function that holds one",
			function->name);
	member = member_of(grower, function);
	if (!member)
		return -ENOMEM;
	member->is_root = true;
	return 0;
}

static void exit_grower(struct grower *grower)
{
	fst_array__for_each(member, grower->members, grower->nr_members) {
		fst_callees__exit(&(*member)->callees);
		free((*member)->refusal);
		free(*member);
	}
	free(grower->members);
	free(grower->nodes);
	free(grower->why_no_patches);
	free(grower->selection.functions);
	fst_strings__exit(&grower->selection.left_out);
	fst_images__delete(grower->images);
}

int fst_plan__with_callees(struct fst_resolver *resolver, const struct fst_plan_options *options,
			   unsigned int depth, struct fst_plan **plan)
{
	const struct fst_selection *roots = fst_resolver__selection(resolver);
	struct grower grower = { resolver, fst_images__new(resolver, options->shadow_stacks),
				 *options, .depth = depth };
	int err = grower.images ? 0 : -ENOMEM;

	*plan = NULL;
	grower.options.only_calls = false;
	err = err ?: fst_strings__add_all(&grower.selection.left_out, &roots->left_out);
	for (size_t i = 0; !err && i < roots->nr_functions; i++)
		err = add_root(&grower, roots->functions[i]);
	for (err = err ?: -EAGAIN; err == -EAGAIN;) {
		do
			err = grow(&grower);
		while (!err && grower.options.patches && leave_out_loader(&grower));
		err = err   ?:
			      fst_plan__of_selection(resolver, &grower.selection, &grower.options,
						     plan);
		err = err ?: review(&grower, *plan) ?: add_tree(&grower, *plan);
		if (err) {
			fst_plan__delete(*plan);
			*plan = NULL;
		}
	}
	exit_grower(&grower);
	return err == -ENOMEM ? fst_error(err, "Out of memory while finding the callees.") : err;
}
