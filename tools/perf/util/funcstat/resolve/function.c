// SPDX-License-Identifier: GPL-2.0
/* Builds the functions that are measured, says what each one covers, and tells namesakes apart. */
#include <inttypes.h>
#include <stdio.h>

#include "funcstat/resolve/lookup.h"

#define MAX_LISTED 6

void fst_function__exit(struct fst_function *function)
{
	for (size_t i = 0; i < function->nr_bodies; i++)
		free(function->bodies[i].symbol);
	fst_strings__exit(&function->notes);
	fst_strings__exit(&function->warnings);
	free(function->bodies);
	free(function->copies);
	free(function->name);
	free(function->key);
	free(function->object_name);
}

void fst_user_function__delete(struct fst_user_function *user)
{
	if (!user)
		return;
	fst_function__exit(&user->function);
	free(user->source);
	free(user);
}

/* Takes the name. */
static struct fst_user_function *new_function(const struct fst_lookup *lookup,
					      struct fst_object *object, char *name)
{
	struct fst_user_function *user = calloc(1, sizeof(*user));

	if (!user) {
		free(name);
		return NULL;
	}
	user->function.name = name;
	user->function.object = object;
	user->function.object_name = strdup(object->name);
	user->function.from_glob = lookup->pattern.as_glob;
	if (name && user->function.object_name)
		return user;
	fst_user_function__delete(user);
	return NULL;
}

static bool has_body_at(const struct fst_function *function, uint64_t address)
{
	return fst_array__find(body, function->bodies, function->nr_bodies,
			       body->range.start == address);
}

/* The function must have no body there yet. Without a symbol, it is called by its address. */
static int add_body(struct fst_function *function, const char *symbol,
		    const struct fst_range *range, bool is_part)
{
	struct fst_body *body = fst_array__push(function->bodies, function->nr_bodies);

	if (!body)
		return -ENOMEM;
	body->range = *range;
	body->is_part = is_part;
	return symbol ? fst_text__set(&body->symbol, "%s", symbol) :
			fst_text__set(&body->symbol, "0x%" PRIx64, range->start);
}

/* Adds "BEFORE a, b AFTER" unless the list is empty. */
static int add_list(struct fst_strings *to, const char *before, const struct fst_strings *list,
		    size_t most, const char *after)
{
	fst_auto_text *text = list->nr ? fst_strings__abridge(list, most) : NULL;

	return text ? fst_strings__add(to, "%s%s%s", before, text, after) : 0;
}

/* Other names of the code at an address. Variants such as __libc_malloc for malloc are left out. */
static void collect_aliases(const struct fst_user_function *user, uint64_t address, bool ifuncs,
			    struct fst_strings *others)
{
	struct fst_object *object = user->function.object;
	const struct fst_symbols *symbols = fst_object__symbols(object);
	bool is_go = object->index->is_go;
	fst_auto_text *own = fst_name__display(user->symbol.name, is_go, FST_NAME_SIGNATURE);

	for (size_t i = fst_symbols__lower_bound(symbols, address);
	     own && i < symbols->nr && symbols->items[i].address == address && others->nr < 100;
	     i++) {
		const struct fst_symbol *symbol = &symbols->items[i];
		fst_auto_text *name = NULL;

		/* A library's private aliases of an exported function are not worth a warning. */
		if (symbol->data || symbol->untyped || symbol->ifunc != ifuncs ||
		    (user->symbol.exported && !symbol->exported &&
		     !fst_object__is_executable(object)))
			continue;
		name = fst_name__display(symbol->name, is_go, FST_NAME_SIGNATURE);
		if (name && strcmp(name, own) &&
		    !(*name == '_' && strstr(name, own + strspn(own, "_"))))
			fst_strings__add(others, "%s", name);
	}
}

static int describe_sharing(struct fst_user_function *user, const struct fst_symbol *symbol,
			    uint64_t start)
{
	const struct fst_object_index *index = user->function.object->index;
	fst_auto_strings others = {};

	if (!symbol->ifunc)
		collect_aliases(user, start, false, &others);
	for (size_t i = 0; symbol->ifunc && i < index->nr_ifuncs; i++) {
		if (index->ifuncs[i].implementation == start)
			collect_aliases(user, index->ifuncs[i].resolver, true, &others);
	}
	return add_list(&user->function.warnings, "its code is shared with ", &others, MAX_LISTED,
			", whose calls are counted too");
}

static int add_implementation(struct fst_lookup *lookup, struct fst_user_function *user,
			      const struct fst_symbol *symbol, const char **refusal)
{
	struct fst_resolver *resolver = lookup->resolver;
	struct fst_function *function = &user->function;
	struct fst_range range;
	const char *name;
	uint64_t start;
	int err;

	*refusal = fst_ifunc__resolve(&resolver->target, function->object, symbol->address,
				      !resolver->run_nothing, &start);
	if (!*refusal && fst_object__function_at(function->object, start, &range, &name))
		*refusal = "nothing says where its implementation ends";
	if (*refusal || has_body_at(function, start))
		return 0;
	if (range.start != start)
		name = NULL;
	range.start = start;
	err = add_body(function, name, &range, false);
	if (!err)
		err = fst_strings__add(&function->notes, "an IFUNC; its implementation here is %s",
				       function->bodies[function->nr_bodies - 1].symbol);
	return err ?: describe_sharing(user, symbol, start);
}

static int add_member(struct fst_lookup *lookup, struct fst_user_function *user,
		      const struct fst_candidate *member, const char **refusal)
{
	const struct fst_symbol *symbol = member->symbol;
	struct fst_function *function = &user->function;
	const struct fst_range *frame;
	struct fst_range range;
	int err = 0;

	if (symbol->ifunc)
		return add_implementation(lookup, user, symbol, refusal);
	if (fst_object__is_plt(function->object, symbol->address))
		*refusal = "it is a PLT stub";
	else if (fst_object__symbol_range(function->object, symbol, &range))
		*refusal = "neither its symbol nor .eh_frame says where it ends";
	/* Assembly keeps tables among its code, and a breakpoint would change one. */
	if (!*refusal && symbol->untyped && lookup->pattern.as_glob) {
		frame = fst_object__frame_from(function->object, symbol->address);
		if (!frame || frame->start != symbol->address)
			*refusal = "it is a label that may not be code; name it to measure it";
	}
	if (*refusal)
		return 0;
	/* A .part that is measured alone is entered from outside. */
	if (!has_body_at(function, range.start))
		err = add_body(function, symbol->name, &range,
			       member->name.is_part && function->nr_bodies &&
				       !function->bodies[0].is_part);
	return err ?: describe_sharing(user, symbol, range.start);
}

static int describe_members(struct fst_function *function, const struct fst_candidate *members,
			    size_t nr)
{
	fst_auto_strings clones = {}, versions = {};

	for (size_t i = 0; i < nr; i++) {
		const struct fst_symbol *symbol = members[i].symbol;
		bool mangled = fst_name__is_mangled(symbol->name);

		if (members[i].name.is_clone && strcmp(symbol->name, function->name))
			fst_strings__add(&clones, "%s",
					 symbol->name + (mangled ? members[i].name.length : 0));
		if (symbol->version && function->nr_bodies > 1)
			fst_strings__add(&versions, "%s", symbol->version);
	}
	return add_list(&function->notes, "includes the clones ", &clones, SIZE_MAX, "") ?:
		       add_list(&function->notes, "includes the versions ", &versions, SIZE_MAX,
				"");
}

static struct fst_user_function *find_owner(const struct fst_resolver *resolver,
					    const struct fst_object *object, uint64_t address)
{
	for (size_t i = 0; i < resolver->nr_user_functions; i++) {
		const struct fst_function *function = &resolver->user_functions[i]->function;

		if (function->object == object && has_body_at(function, address))
			return resolver->user_functions[i];
	}
	return NULL;
}

/* One address is counted once, so a second name for it joins the first one's block. */
static int merge(struct fst_resolver *resolver, struct fst_user_function *into,
		 struct fst_user_function *from)
{
	struct fst_function *old = &into->function, *new = &from->function;
	bool both_globs = old->from_glob && new->from_glob;
	bool takes_over = both_globs ?
				  fst_symbol__compare_preference(&from->symbol, &into->symbol) < 0 :
				  old->from_glob;
	int err = 0;

	if (takes_over || new->nr_bodies > old->nr_bodies) {
		struct fst_user_function swapped = *into;

		*into = *from;
		*from = swapped;
	}
	old->from_glob = both_globs;
	for (size_t i = 0; !err && i < new->nr_copies; i++)
		err = fst_array__add(old->copies, old->nr_copies, new->copies[i]);
	for (size_t i = 0; !err && i < new->nr_bodies; i++) {
		const struct fst_body *body = &new->bodies[i];

		if (!find_owner(resolver, old->object, body->range.start))
			err = add_body(old, body->symbol, &body->range, body->is_part);
	}
	if (!err && !both_globs && strcmp(old->name, new->name))
		err = fst_strings__add(&old->notes, "%s is the same code, and is counted here",
				       new->name);
	return err;
}

/* A function that overlaps two others keeps only what the second does not have. */
static void drop_owned_bodies(const struct fst_resolver *resolver, struct fst_function *function,
			      const struct fst_user_function *but)
{
	size_t kept = 0;

	for (size_t i = 0; i < function->nr_bodies; i++) {
		const struct fst_user_function *owner =
			find_owner(resolver, function->object, function->bodies[i].range.start);

		if (owner && owner != but)
			free(function->bodies[i].symbol);
		else
			function->bodies[kept++] = function->bodies[i];
	}
	function->nr_bodies = kept;
}

/* Takes ownership of the function. */
static int register_function(struct fst_lookup *lookup, struct fst_user_function *user)
{
	struct fst_resolver *resolver = lookup->resolver;
	struct fst_function *function = &user->function;
	struct fst_user_function *owner = NULL;
	int err;

	for (size_t i = 0; !owner && i < function->nr_bodies; i++)
		owner = find_owner(resolver, function->object, function->bodies[i].range.start);
	if (owner) {
		drop_owned_bodies(resolver, function, owner);
		err = merge(resolver, owner, user);
		function = &owner->function;
	} else {
		err = fst_array__add(resolver->user_functions, resolver->nr_user_functions, user);
	}
	if (owner || err)
		fst_user_function__delete(user);
	return err ?: fst_array__add_once(lookup->functions, lookup->nr_functions, function);
}

static char *choose_name(const struct fst_lookup *lookup, struct fst_object *object,
			 const struct fst_candidate *first)
{
	const struct fst_symbol *symbol = first->symbol;
	fst_auto_text *base =
		fst_name__display(symbol->name, object->index->is_go, FST_NAME_SIGNATURE);
	char *name = NULL;
	bool one_version = lookup->pattern.version && symbol->version;
	uint64_t address;
	bool one_clone = !strcmp(lookup->pattern.warm ?: lookup->pattern.name, symbol->name) ||
			 fst_spec__address(lookup->pattern.name, &address);

	if (base)
		fst_text__set(&name, "%s%s%s%s", base,
			      one_clone ? symbol->name + first->name.length : "",
			      one_version ? "@" : "", one_version ? symbol->version : "");
	return name;
}

static int refuse(struct fst_lookup *lookup, const struct fst_function *function, bool is_ifunc,
		  const char *reason)
{
	const char *kind = is_ifunc ? "it is an IFUNC, and " : "";

	if (!lookup->pattern.as_glob && !lookup->resolver->inspect_only)
		return fst_refuse(&lookup->resolver->refusal, -EOPNOTSUPP,
				  "cannot measure %s (%s): %s%s", function->name,
				  function->object_name, kind, reason);
	lookup->nr_left_out++;
	return fst_strings__add(&lookup->resolver->selection.left_out, "%s: %s%s", function->name,
				kind, reason);
}

int fst_lookup__add_symbols(struct fst_lookup *lookup, struct fst_object *object,
			    const struct fst_candidate *members, size_t nr)
{
	struct fst_user_function *user =
		new_function(lookup, object, choose_name(lookup, object, members));
	const char *refusal = NULL;
	int err = 0;

	if (!user)
		return -ENOMEM;
	user->symbol = *members->symbol;
	user->source = members->source ? strdup(members->source) : NULL;
	user->always_keyed = lookup->spec->source && user->source;
	for (size_t i = 0; !err && !refusal && i < nr; i++) {
		err = add_member(lookup, user, &members[i], &refusal);
		if (refusal)
			err = refuse(lookup, &user->function, members[i].symbol->ifunc, refusal);
	}
	if (!err && !refusal)
		err = describe_members(&user->function, members, nr);
	if (!err && !refusal)
		return register_function(lookup, user);
	fst_user_function__delete(user);
	return err;
}

int fst_lookup__add_range(struct fst_lookup *lookup, struct fst_object *object,
			  const struct fst_range *range)
{
	struct fst_user_function *user;
	char *name = NULL;

	fst_text__set(&name, "0x%" PRIx64, range->start);
	user = new_function(lookup, object, name);
	if (user && !add_body(&user->function, NULL, range, false))
		return register_function(lookup, user);
	fst_user_function__delete(user);
	return -ENOMEM;
}

struct fst_user_function *fst_lookup__add_inlined(struct fst_lookup *lookup,
						  struct fst_object *object, const char *name,
						  const struct fst_inlined *copy)
{
	struct fst_user_function *user = new_function(lookup, object, strdup(name));

	if (!user || fst_array__add(user->function.copies, user->function.nr_copies, *copy)) {
		fst_user_function__delete(user);
		return NULL;
	}
	return register_function(lookup, user) ? NULL : user;
}

static int compare_titles(const void *left, const void *right)
{
	const struct fst_user_function *a = *(struct fst_user_function *const *)left;
	const struct fst_user_function *b = *(struct fst_user_function *const *)right;

	return strcmp(a->function.name, b->function.name) ?:
		       strcmp(a->function.object_name, b->function.object_name);
}

static bool is_only_one_in(const char *file, struct fst_user_function **namesakes, size_t nr,
			   const struct fst_user_function *user)
{
	return !fst_array__find(it, namesakes, nr,
				*it != user && (*it)->source &&
					(*it)->function.object == user->function.object &&
					fst_spec__names_file(file, (*it)->source));
}

/* The fewest last components of the source's path that no namesake has, or NULL. */
static const char *distinct_source(struct fst_user_function **namesakes, size_t nr,
				   const struct fst_user_function *user)
{
	for (const char *at = user->source ? strchr(user->source, '\0') : NULL;
	     at > user->source;) {
		at--;
		if ((at == user->source || at[-1] == '/') &&
		    is_only_one_in(at, namesakes, nr, user))
			return at;
	}
	return NULL;
}

static int assign_key(struct fst_user_function **namesakes, size_t nr,
		      struct fst_user_function *user)
{
	struct fst_function *function = &user->function;
	bool needs_place = user->always_keyed, needs_path = false;
	const char *place = "";
	char address[32];

	for (size_t i = 0; i < nr; i++) {
		const struct fst_object *object = namesakes[i]->function.object;

		needs_path |= strcmp(object->path, function->object->path) != 0;
		needs_place |=
			namesakes[i] != user && !strcmp(object->path, function->object->path);
	}
	if (!needs_place && !needs_path)
		return 0;
	snprintf(address, sizeof(address), "0x%" PRIx64, fst_function__address(function));
	if (needs_place)
		place = distinct_source(namesakes, nr, user) ?: address;
	/* One file can be compiled twice, or hold two statics of one name in C++. */
	if (place == address && user->source &&
	    fst_strings__add(&function->notes, "a static function of %s", basename(user->source)))
		return -ENOMEM;
	return fst_text__set(&function->key, "%s%s%s", needs_path ? function->object->path : "",
			     needs_path && needs_place ? ":" : "", place);
}

int fst_resolver__assign_keys(struct fst_resolver *resolver)
{
	struct fst_user_function **functions = resolver->user_functions;
	size_t nr = resolver->nr_user_functions;
	int err = 0;

	fst_array__sort(functions, nr, compare_titles);
	for (size_t first = 0, end = 0; first < nr; first = end) {
		while (end < nr && !compare_titles(&functions[first], &functions[end]))
			end++;
		for (size_t i = first; !err && i < end; i++)
			err = assign_key(functions + first, end - first, functions[i]);
	}
	return err;
}
