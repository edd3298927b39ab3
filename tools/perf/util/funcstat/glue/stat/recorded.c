// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/stat/recorded.h"

#include "funcstat/base/array.h"

/* By long name. --raw, --self and --simulate have keys of their own. */
/* clang-format off */
static const char *const names[] = {
	"all-kernel",
	"all-user",
	"by",
	"callees",
	"delay",
	"filter",
	"inline",
	"max-calls",
	"no-inherit",
	"tree",
	"where",
};
/* clang-format on */

/* Only a callback ever sees its option's text, so each is called through note_text(). */
static parse_opt_cb *callbacks[FST_ARRAY_SIZE(names)];
static struct fst_strings noted;

static int add(struct fst_strings *options, const char *name, const char *value)
{
	return fst_strings__add(options, "--%s%s%s", name, value ? "=" : "", value ?: "");
}

static int note_text(const struct option *option, const char *text, int unset)
{
	const char *const *name = fst_array__find_in(it, names, !strcmp(*it, option->long_name));

	if (!name || (!unset && add(&noted, *name, text)))
		return -1;
	return callbacks[name - names](option, text, unset);
}

void fst_recorded__watch(struct option *table)
{
	for (size_t i = 0; i < FST_ARRAY_SIZE(names); i++) {
		struct option *option = fst_options__find(table, names[i]);

		if (option && option->type == OPTION_CALLBACK && !callbacks[i]) {
			callbacks[i] = option->callback;
			option->callback = note_text;
		}
	}
}

static int add_value(struct fst_strings *options, const struct option *option)
{
	if (option->type == OPTION_BOOLEAN)
		return add(options, option->long_name, NULL);
	if (option->type == OPTION_STRING)
		return add(options, option->long_name, *(const char **)option->value);
	return fst_strings__add(options, "--%s=%d", option->long_name, *(int *)option->value);
}

int fst_recorded__collect(struct option *table, struct fst_strings *options)
{
	int err = fst_strings__add_all(options, &noted);

	fst_strings__exit(&noted);
	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(names); i++) {
		const struct option *option = fst_options__find(table, names[i]);

		if (!callbacks[i] && fst_option__is_in_effect(option))
			err = add_value(options, option);
	}
	return err;
}
