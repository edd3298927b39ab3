// SPDX-License-Identifier: GPL-2.0
/* Only the shell's operators are found here. wordexp() does the rest, and runs nothing. */
#include <wordexp.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/compare/command.h"

#define OPERATORS "|&;<>(){}\n"

/* The length of the text before the first of `ends` that is not quoted. */
static size_t unquoted_span(const char *text, const char *ends)
{
	const char *at = text;
	char quote = 0;

	for (; *at && (quote || !strchr(ends, *at)); at++) {
		if (*at == '\\' && quote != '\'' && at[1])
			at++;
		else if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '\'' || *at == '"'))
			quote = *at;
		else if (!quote && fst_text__starts(at, "${"))
			quote = '}';
	}
	return at - text;
}

static int add_words(struct fst_strings *list, const char *const *words, size_t nr)
{
	int err = 0;

	for (size_t i = 0; !err && i < nr; i++)
		err = fst_strings__append(list, strdup(words[i]));
	return err;
}

static int end_list(struct fst_strings *list)
{
	return fst_array__add(list->items, list->nr, NULL);
}

/* env stands for what the shell would do, since the resolver follows it. */
static int add_program(struct fst_shell_command *command, const char *directory,
		       const char *const *words, size_t nr)
{
	struct fst_strings *program = fst_array__push(command->programs, command->nr_programs);
	const char *const env[] = { "env", "-C", directory };
	bool assigns = words[0][strcspn(words[0], "=/")] == '=';

	if (!program)
		return -ENOMEM;
	return add_words(program, env, directory ? 3 : assigns) ?:
		       add_words(program, words, nr)		?:
								  end_list(program);
}

/* Returns 1 if it needs a shell. */
static int add_simple_command(struct fst_shell_command *command, const char *start, size_t length,
			      char **directory)
{
	fst_auto_text *text = NULL;
	wordexp_t expanded;
	const char *const *words;
	size_t nr;
	int ret;

	if (fst_text__set(&text, "%.*s", (int)length, start))
		return -ENOMEM;
	if (wordexp(text, &expanded, WRDE_NOCMD)) {
		/* A substitution, perhaps. The first word may still name the program. */
		const char *first = strtok(text, " \t");

		return (first ? add_program(command, *directory, &first, 1) : 0) ?: 1;
	}
	words = (const char *const *)expanded.we_wordv;
	nr = expanded.we_wordc;
	if (nr == 2 && !strcmp(words[0], "cd"))
		ret = fst_text__set(directory, "%s", words[1]) ?: 1;
	else if (nr > 1 && !strcmp(words[0], "exec"))
		ret = add_program(command, *directory, words + 1, nr - 1) ?: 1;
	else
		ret = nr ? add_program(command, *directory, words, nr) : 0;
	wordfree(&expanded);
	return ret;
}

/* The length of an operator, with the file that it redirects to. */
static size_t operator_length(const char *at)
{
	size_t length;

	if (*at != '<' && *at != '>')
		return !!*at;
	length = strspn(at, "<>& \t");
	return length + unquoted_span(at + length, " \t" OPERATORS);
}

int fst_shell_command__parse(struct fst_shell_command *command, const char *text)
{
	const char *const shell[] = { "/bin/sh", "-c", text };
	bool needs_shell = text[unquoted_span(text, OPERATORS "#")];
	fst_auto_text *directory = NULL;
	const struct fst_strings *first;
	int ret = 0;

	*command = (struct fst_shell_command){};
	for (const char *at = text; ret >= 0 && *at; at += operator_length(at)) {
		size_t length = unquoted_span(at, OPERATORS);

		ret = add_simple_command(command, at, length, &directory);
		needs_shell |= ret > 0;
		at += length;
	}
	if (ret >= 0 && !command->nr_programs)
		return fst_error(-EINVAL, "'%s' names no program to run", text);
	first = command->programs;
	command->has_shell = needs_shell;
	if (ret >= 0 && needs_shell)
		ret = add_words(&command->argv, shell, FST_ARRAY_SIZE(shell));
	else if (ret >= 0)
		ret = add_words(&command->argv, (const char *const *)first->items, first->nr - 1);
	return ret || end_list(&command->argv) ? fst_error(-ENOMEM, "out of memory") : 0;
}

void fst_shell_command__exit(struct fst_shell_command *command)
{
	fst_strings__exit(&command->argv);
	for (size_t i = 0; i < command->nr_programs; i++)
		fst_strings__exit(&command->programs[i]);
	free(command->programs);
}
