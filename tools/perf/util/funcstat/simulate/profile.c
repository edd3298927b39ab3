// SPDX-License-Identifier: GPL-2.0
/*
 * Reads the format of Valgrind's manual, as the options in valgrind.c make it: a position is a whole
 * address, and a name is given once, with the number that stands for it from then on.
 */
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/simulate/profile.h"

#define MOST_NAMES (1 << 26)

static const char *const cost_names[FST_NR_SIMULATED] = {
	"Ir", "Dr", "Dw", "I1mr", "D1mr", "D1mw", "ILmr", "DLmr", "DLmw", "Bc", "Bcm", "Bi", "Bim",
};

/* What one number stands for. Files and functions are numbered apart. */
struct meaning {
	struct fst_object *object;
	bool is_nested;
};

struct parser {
	struct fst_profile *profile;
	const struct fst_profile_client *client;
	struct meaning *meanings;
	size_t nr_meanings;
	enum fst_simulated columns[FST_NR_SIMULATED];
	size_t nr_columns;
	struct fst_arc arc; /* so far */
	bool has_callee_object;
	bool is_in_arc; /* the next line has its source and costs */
	bool is_whole;
};

static int take_columns(struct parser *parser, char *text)
{
	parser->nr_columns = 0;
	for (char *rest, *word = strtok_r(text, " ", &rest); word;
	     word = strtok_r(NULL, " ", &rest)) {
		const char *const *name = fst_array__find_in(it, cost_names, !strcmp(*it, word));

		if (!name || parser->nr_columns == FST_NR_SIMULATED)
			return -ENODATA;
		parser->columns[parser->nr_columns++] = name - cost_names;
	}
	return parser->nr_columns && parser->columns[0] == FST_SIM_IR ? 0 : -ENODATA;
}

/* "(12) name" or "(12)". Sets *name to NULL for the second. */
static int take_number(struct parser *parser, char *text, size_t *number, char **name)
{
	char *end = text;

	*number = *text == '(' ? strtoul(text + 1, &end, 10) : MOST_NAMES;
	if (*number >= MOST_NAMES || *end != ')')
		return -ENODATA;
	*name = end[1] ? end + 2 : NULL;
	while (parser->nr_meanings <= *number) {
		if (!fst_array__push(parser->meanings, parser->nr_meanings))
			return -ENOMEM;
	}
	return 0;
}

static int take_object(struct parser *parser, char *text, struct fst_arc_end *end)
{
	size_t number;
	char *path;
	int err = take_number(parser, text, &number, &path);

	if (err)
		return err;
	if (path && *path == '/')
		parser->meanings[number].object = parser->client->open(path, parser->client->data);
	end->object = parser->meanings[number].object;
	return 0;
}

static int take_function(struct parser *parser, char *text, struct fst_arc_end *end)
{
	char *name;
	int err = take_number(parser, text, &end->node, &name);

	if (!err && name)
		parser->meanings[end->node].is_nested = fst_text__cut(name, "'2");
	return err;
}

static void take_calls(struct parser *parser, char *text)
{
	struct fst_arc *arc = &parser->arc;

	arc->calls = strtoull(text, &text, 10);
	arc->to.address = strtoull(text, NULL, 0);
	arc->is_nested = parser->nr_meanings && parser->meanings[arc->to.node].is_nested;
	if (!parser->has_callee_object)
		arc->to.object = arc->from.object;
	parser->has_callee_object = false;
	parser->is_in_arc = true;
}

/* Zeros at the end of the line are left out. */
static int take_costs(struct parser *parser, char *text)
{
	const struct fst_profile_client *client = parser->client;
	struct fst_arc *arc = &parser->arc;

	arc->from.address = strtoull(text, &text, 0);
	if (!parser->is_in_arc) {
		if (client->ran && arc->from.object)
			client->ran(arc->from.object, arc->from.address, strtoull(text, NULL, 10),
				    client->data);
		return 0;
	}
	parser->is_in_arc = false;
	for (size_t i = 0; i < parser->nr_columns; i++)
		arc->costs[parser->columns[i]] = strtoull(text, &text, 10);
	return fst_array__add(parser->profile->arcs, parser->profile->nr_arcs, *arc);
}

static int take_line(struct parser *parser, char *line)
{
	char *value = line + strcspn(line, "=:");

	if (*line == '0')
		return take_costs(parser, line);
	if (!*value)
		return 0;
	*value++ = '\0';
	if (!strcmp(line, "ob"))
		return take_object(parser, value, &parser->arc.from);
	if (!strcmp(line, "fn"))
		return take_function(parser, value, &parser->arc.from);
	if (!strcmp(line, "cfn"))
		return take_function(parser, value, &parser->arc.to);
	if (!strcmp(line, "events"))
		return take_columns(parser, value);
	if (!strcmp(line, "cob")) {
		parser->has_callee_object = true;
		return take_object(parser, value, &parser->arc.to);
	}
	if (!strcmp(line, "calls"))
		take_calls(parser, value);
	parser->is_whole |= !strcmp(line, "totals");
	return 0;
}

int fst_profile__read(struct fst_profile *profile, FILE *in,
		      const struct fst_profile_client *client)
{
	struct parser parser = { .profile = profile, .client = client };
	fst_auto_text *line = NULL;
	size_t size = 0;
	int err = 0;

	*profile = (struct fst_profile){};
	while (!err && getline(&line, &size, in) > 0) {
		fst_text__cut(line, "\n");
		err = take_line(&parser, line);
	}
	profile->nr_nodes = MAX(parser.nr_meanings, 1);
	free(parser.meanings);
	return err ?: parser.is_whole ? 0 : -ENODATA;
}
