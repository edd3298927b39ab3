// SPDX-License-Identifier: GPL-2.0
/* Finds the program that a command line ends up running, behind wrappers and #! lines. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/target/target.h"

#define MAX_STEPS 32
#define MAX_SHEBANG 256 /* what the kernel reads */

/* A program that runs the rest of its command line. */
struct wrapper {
	const char *name;
	/* Those whose value could be mistaken for a program; each is between spaces. */
	const char *options_with_value;
};

static const struct wrapper wrappers[] = {
	{ "env", " -a --argv0 " },
	{ "taskset", "" },
	{ "nice", "" },
	{ "ionice", "" },
	{ "chrt", "" },
	{ "numactl", "" },
	{ "timeout", " -s --signal " },
	{ "time", " -f --format -o --output " },
	{ "stdbuf", "" },
	{ "nohup", "" },
	{ "setsid", "" },
	{ "setarch", "" },
	{ "prlimit", "" },
	{ "choom", "" },
	{ "unshare", "" },
	{ "setpriv", " --reuid --regid --ruid --euid --rgid --egid --groups " },
	{ "runuser", " -u --user -g --group -G --supp-group " },
	{ "sudo", " -u --user -g --group " },
	{ "busybox", "" },
};

static int insert_word(struct fst_strings *words, size_t at, const char *text, size_t length)
{
	char *word = strndup(text, length);

	if (fst_strings__append(words, word))
		return -ENOMEM;
	memmove(words->items + at + 1, words->items + at, (words->nr - 1 - at) * sizeof(word));
	words->items[at] = word;
	return 0;
}

static void drop_words(struct fst_strings *words, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		free(words->items[i]);
	words->nr -= nr;
	memmove(words->items, words->items + nr, words->nr * sizeof(*words->items));
}

static int insert_split(struct fst_strings *words, size_t at, const char *text)
{
	int err = 0;

	for (text += strspn(text, " \t"); !err && *text; text += strspn(text, " \t")) {
		size_t length = strcspn(text, " \t");

		err = insert_word(words, at++, text, length);
		text += length;
	}
	return err;
}

static char *try_program(const struct fst_program *program, const char *folder, int length,
			 const char *name)
{
	bool relative = program->directory && (length ? *folder : *name) != '/';
	struct stat status;
	char *path;

	if (asprintf(&path, "%s%s%.*s%s%s", relative ? program->directory : "", relative ? "/" : "",
		     length, folder, length ? "/" : "", name) < 0)
		return NULL;
	if (!stat(path, &status) && S_ISREG(status.st_mode) && (status.st_mode & 0111))
		return path;
	free(path);
	return NULL;
}

char *fst_command__find(const struct fst_program *program, const char *name)
{
	const char *folders = fst_program__getenv(program, "PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return try_program(program, "", 0, name);
	for (;;) {
		size_t length = strcspn(folders, ":");
		char *path = try_program(program, folders, length, name);

		if (path || !folders[length])
			return path;
		folders += length + 1;
	}
}

static void unset_variable(struct fst_strings *environment, const char *name)
{
	size_t length = strcspn(name, "="), kept = 0;

	for (size_t i = 0; i < environment->nr; i++) {
		char *entry = environment->items[i];

		if (!strncmp(entry, name, length) && entry[length] == '=')
			free(entry);
		else
			environment->items[kept++] = entry;
	}
	environment->nr = kept;
}

static void change_directory(struct fst_program *program, const char *path)
{
	char *directory = realpath(path, NULL);

	if (directory) {
		free(program->directory);
		program->directory = directory;
	}
}

/* The value of -x VALUE, -xVALUE, --long VALUE or --long=VALUE, or NULL. Moves *at onto it. */
static const char *option_value(const struct fst_strings *words, size_t *at, const char *word,
				const char *brief, const char *full)
{
	if (!strcmp(word, brief) || !strcmp(word, full))
		return *at + 1 < words->nr ? words->items[++*at] : NULL;
	if (!strncmp(word, brief, strlen(brief)))
		return word + strlen(brief);
	if (!strncmp(word, full, strlen(full)) && word[strlen(full)] == '=')
		return word + strlen(full) + 1;
	return NULL;
}

/* Follows what env(1) changes, since that decides which files are loaded. Returns 1 if it did. */
static int apply_env_word(struct fst_program *program, struct fst_strings *words, size_t *at)
{
	const char *word = words->items[*at], *value;

	if (!strcmp(word, "-i") || !strcmp(word, "-") || !strcmp(word, "--ignore-environment")) {
		fst_strings__exit(&program->environment);
		return 1;
	}
	value = option_value(words, at, word, "-u", "--unset");
	if (value) {
		unset_variable(&program->environment, value);
		return 1;
	}
	value = option_value(words, at, word, "-C", "--chdir");
	if (value) {
		change_directory(program, value);
		return 1;
	}
	value = option_value(words, at, word, "-S", "--split-string");
	if (value)
		return insert_split(words, *at + 1, value) ?: 1;
	if (*word == '-' || !strchr(word, '='))
		return 0;
	unset_variable(&program->environment, word);
	return fst_strings__add(&program->environment, "%s", word) ?: 1;
}

static bool takes_value(const struct wrapper *wrapper, const char *option)
{
	const char *found = strstr(wrapper->options_with_value, option);

	return found && found[-1] == ' ' && found[strlen(option)] == ' ';
}

/* Returns 1 if words now start with the program that the wrapper runs. */
static int unwrap(struct fst_program *program, struct fst_strings *words)
{
	const char *name = basename(words->items[0]);
	const struct wrapper *wrapper = fst_array__find_in(it, wrappers, !strcmp(it->name, name));

	for (size_t at = 1; wrapper && at < words->nr; at++) {
		int applied = wrapper == wrappers ? apply_env_word(program, words, &at) : 0;
		fst_auto_text *path = NULL;

		if (applied < 0)
			return applied;
		if (applied)
			continue;
		if (*words->items[at] == '-') {
			at += takes_value(wrapper, words->items[at]);
			continue;
		}
		/* A CPU mask, a priority or a duration is no program. */
		path = fst_command__find(program, words->items[at]);
		if (path || strchr(words->items[at], '/')) {
			drop_words(words, at);
			return 1;
		}
	}
	return 0;
}

/* Returns 1 if the file is a script, and words now start with its interpreter. */
static int follow_shebang(const char *path, struct fst_strings *words)
{
	char line[MAX_SHEBANG + 1] = "", *interpreter, *argument;
	int fd = fst_open_regular(FST_OUR_ROOT, path), err = 0;
	ssize_t size = fd < 0 ? 0 : read(fd, line, MAX_SHEBANG);
	size_t length;

	if (fd >= 0)
		close(fd);
	if (size < 2 || strncmp(line, "#!", 2))
		return 0;
	line[strcspn(line, "\n")] = '\0';
	interpreter = line + 2 + strspn(line + 2, " \t");
	length = strcspn(interpreter, " \t");
	argument = interpreter + length + strspn(interpreter + length, " \t");
	for (char *end = argument + strlen(argument); end > argument && strchr(" \t", end[-1]);)
		*--end = '\0';
	if (*argument)
		err = insert_word(words, 0, argument, strlen(argument));
	return err ?: insert_word(words, 0, interpreter, length) ?: 1;
}

/* --preload adds to the variable, and --library-path takes its place. */
static int apply_loader_option(struct fst_program *program, const char *option, const char *value)
{
	const char *preloaded = fst_program__getenv(program, "LD_PRELOAD");
	fst_auto_text *entry = NULL;
	int err = 0;

	if (!strcmp(option, "--library-path"))
		err = fst_text__set(&entry, "LD_LIBRARY_PATH=%s", value);
	else if (!strcmp(option, "--preload"))
		err = fst_text__set(&entry, "LD_PRELOAD=%s %s", preloaded ?: "", value);
	if (!entry)
		return err;
	unset_variable(&program->environment, entry);
	return fst_strings__add(&program->environment, "%s", entry);
}

/* ld.so [OPTIONS] PROG. Leaves the loader as the executable if there is no such program. */
static int look_behind_loader(struct fst_target *target, struct fst_program *program,
			      struct fst_strings *words)
{
	struct fst_object *loader = program->executable, *loaded;
	size_t at = 1;
	int err = 0;

	while (!err && at + 1 < words->nr && fst_text__starts(words->items[at], "--")) {
		char *option = words->items[at++], *value = strchr(option, '=');

		if (value)
			*value++ = '\0';
		else if (strcmp(option, "--") && strcmp(option, "--inhibit-cache"))
			value = words->items[at++];
		err = value ? apply_loader_option(program, option, value) : 0;
	}
	if (err || at >= words->nr || fst_target__open(target, program, words->items[at], &loaded))
		return err;
	/* This loader stands in for the one that the program asks for. */
	if (loaded->index->dynamic.interpreter)
		loaded->index->dynamic.interpreter = loader->path;
	program->executable = loaded;
	return 0;
}

static int load_executable(struct fst_target *target, struct fst_program *program, const char *path,
			   struct fst_strings *words)
{
	int err = fst_target__open(target, program, path, &program->executable);

	if (err)
		return fst_target__fail(target, err, "cannot look for functions in %s: %s", path,
					fst_object__strerror(err));
	if (fst_object__is_loader(program->executable))
		err = look_behind_loader(target, program, words);
	program->searched = true;
	return err ?: fst_loader__link(target, program, program->executable);
}

/* Returns 1 while there is another step to take. */
static int take_step(struct fst_target *target, struct fst_program *program,
		     struct fst_strings *words)
{
	fst_auto_text *path = fst_command__find(program, words->items[0]);
	int more;

	if (!path) {
		bool exists = strchr(words->items[0], '/') && !access(words->items[0], F_OK);

		return fst_target__fail(
			target, exists ? -EACCES : -ENOENT, "cannot run '%s': %s", words->items[0],
			exists ? "it is not an executable file" : "command not found");
	}
	more = follow_shebang(path, words) ?: unwrap(program, words);
	return more ?: load_executable(target, program, path, words);
}

int fst_command__load(struct fst_target *target, const char *const *argv)
{
	struct fst_program *program = fst_target__add_program(target, NULL);
	fst_auto_strings words = {}; /* that remain to be interpreted */
	int more = !program ? -ENOMEM : argv[0] ? 1 : -EINVAL;

	for (size_t i = 0; more > 0 && argv[i]; i++)
		more = insert_word(&words, i, argv[i], strlen(argv[i])) ?: 1;
	for (int step = 0; more > 0 && step < MAX_STEPS; step++)
		more = take_step(target, program, &words);
	if (more > 0)
		fst_target__fail(target, -ELOOP, "cannot run '%s': its #! lines form a loop",
				 argv[0]);
	return more < 0 ? more : 0;
}
