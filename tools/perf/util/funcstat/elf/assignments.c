// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a function may assign to a parameter. If `x++` is folded into the holder's code, LLVM's
 * DWARF has the new value from the copy's first instruction, and no trace of the old. Only the source
 * tells. Whatever looks like an assignment is taken for one.
 */
#include <ctype.h>
#include <dwarf.h>
#include <sys/stat.h>

#include "funcstat/base/array.h"
#include "funcstat/elf/inlined-copy.h"
#include "funcstat/elf/inlined-parameter.h"

#define MAX_TEXT_SIZE (256 << 10)
#define MAX_NAME_SIZE 128

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* The end of the comment or literal that begins here, or `at`. */
static char *skip_inert(char *at)
{
	char *end = at + 1;

	if (fst_text__starts(at, "//"))
		return strchrnul(at, '\n');
	if (fst_text__starts(at, "/*"))
		return (end = strstr(at + 2, "*/")) ? end + 2 : strchr(at, 0);
	/* Rust's lifetimes and C++'s digit separators have one quote. */
	if (*at != '"' && !(*at == '\'' && at[1] && (at[1] == '\\' || at[2] == '\'')))
		return at;
	while (*end && *end != *at)
		end += *end == '\\' && end[1] ? 2 : 1;
	return end + !!*end;
}

/* Cuts the text after the function's last brace. Returns false if there is none. */
static bool trim(char *text)
{
	int depth = 0;

	for (char *at = text; *at;) {
		char *end = skip_inert(at), blank = *at == '/' ? ' ' : '"';

		if (end == at) {
			depth += (*at == '{') - (*at == '}');
			/* A constructor's initialisers may have braces too. */
			if (*at++ != '}' || depth || strspn(at + strspn(at, " \t\r\n"), ",{"))
				continue;
			*at = 0;
			return true;
		}
		for (; at < end; at++)
			*at = *at == '\n' ? '\n' : blank;
	}
	return false;
}

static char *read_text(const struct fst_inlined_parameter *parameter, int line)
{
	Dwarf_Die origin = parameter->copy->origin.die;
	const char *name = dwarf_diename(&origin) ?: "";
	FILE *file = fst_inlined__open_source(parameter->copy);
	struct stat source, program;
	char *text;

	if (!file)
		return NULL;
	text = calloc(1, MAX_TEXT_SIZE + 1);
	for (int c = 0; line > 1 && c != EOF; line -= c == '\n')
		c = getc_unlocked(file);
	if (text && (fstat(fileno(file), &source) || fstat(parameter->object->fd, &program) ||
		     source.st_mtime > program.st_mtime || !fread(text, 1, MAX_TEXT_SIZE, file) ||
		     !memmem(text, strcspn(text, "\n"), name, strcspn(name, "<")) || !trim(text))) {
		free(text);
		text = NULL;
	}
	fclose(file);
	return text;
}

static const char *find_word(const char *text, const char *from, const char *word)
{
	for (const char *at = from; (at = strstr(at, word)); at++) {
		if ((at == text || !is_word(at[-1])) && !is_word(at[strlen(word)]))
			return at;
	}
	return NULL;
}

static const char *back_over(const char *text, const char *at, const char *set)
{
	while (at > text && strchr(set, at[-1]))
		at--;
	return at;
}

static bool follows(const char *text, const char *at, const char *token)
{
	return (size_t)(at - text) >= strlen(token) && fst_text__starts(at - strlen(token), token);
}

#define BLANKS " \t\r\n"

static bool is_mut(const char *text, const char *use)
{
	const char *before = back_over(text, use, BLANKS);

	return follows(text, before, "mut") && !follows(text, before, "&mut");
}

static bool is_assigned(const char *body, const char *use, const char *end)
{
	static const char *const operators[] = { "+=", "-=", "*=", "/=",  "%=",
						 "&=", "|=", "^=", "<<=", ">>=" };
	const char *before = back_over(body, use, BLANKS "("),
		   *after = end + strspn(end, BLANKS ")");

	if (follows(body, use, ".") || follows(body, use, "->") || *end == '[' ||
	    fst_text__starts(end, "->"))
		return false;
	if (fst_text__starts(after, "++") || fst_text__starts(after, "--") ||
	    follows(body, before, "++") || follows(body, before, "--"))
		return true;
	/* Its address, unless that is `a & b`. */
	if (follows(body, before, "&") && !follows(body, before, "&&") &&
	    !(follows(body, before, " &") && *before == ' '))
		return true;
	return !follows(body, use, "*") &&
	       ((after[0] == '=' && after[1] != '=') ||
		fst_array__find_in(it, operators, fst_text__starts(after, *it)));
}

/* The name before a bracket, which may be empty. */
static void name_before(const char *body, const char *bracket, char *name)
{
	const char *end = back_over(body, bracket, BLANKS), *start = end;

	while (start > body && is_word(start[-1]))
		start--;
	snprintf(name, MAX_NAME_SIZE, "%.*s", (int)(end - start), start);
}

/* To a macro, an asm statement or a reference, any of which can assign without leaving code. */
static bool is_handed_over(const char *body, const char *use, const char *end,
			   const struct fst_copy_opening *opening)
{
	static const char *const keywords[] = { "if", "while", "switch", "return", "sizeof" };
	const char *before = back_over(body, use, BLANKS), *line = use;
	char name[MAX_NAME_SIZE], next = end[strspn(end, BLANKS)];
	int depth = 1;

	while (line > body && !strchr(";\n", line[-1]))
		line--;
	if (strchr("={", before[-1]) && strchr(";,}", next) && memchr(line, '&', use - line))
		return true;
	if (!strchr("(,", before[-1]) || !strchr("),", next))
		return false;
	while (depth && --before > body)
		depth += (*before == ')') - (*before == '(');
	name_before(body, before, name);
	if (!*name)
		return before > body && strchr("\">)]", back_over(body, before, BLANKS)[-1]);
	return !fst_array__find_in(it, keywords, !strcmp(*it, name)) &&
	       !opening->calls(opening->data, name);
}

/* One that is a statement may assign to a variable that it is not given. */
static bool has_macro(const char *body, const char *end)
{
	for (const char *at = body + 1; at < end; at++) {
		size_t length = strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");

		if (length > 1 && isupper((unsigned char)*at) && strchr("(;", at[length]) &&
		    strchr("{};", back_over(body, at, BLANKS)[-1]))
			return true;
	}
	return false;
}

/* The end of the statement that is on the nth line, counted from 0. */
static const char *end_of_statement(const char *text, uint32_t nth)
{
	const char *at = strchrnul(text, '\n');

	for (; nth && *at; nth--)
		at = strchrnul(at + 1, '\n');
	at = back_over(text, at, BLANKS);
	at -= at > text;
	return at + strcspn(at, ";{");
}

const char *fst_inlined_parameter__may_change(const struct fst_inlined_parameter *parameter,
					      const char *name,
					      const struct fst_copy_opening *opening,
					      struct fst_parameter_cache *cache)
{
	static const char assigns[] = "its source may have changed it by then";
	Dwarf_Die origin = parameter->copy->origin.die,
		  root = fst_dwarf__root(parameter->copy->unit);
	const char *text, *body, *use, *early;
	int line = 0;

	if (parameter->is_const)
		return NULL;
	dwarf_decl_line(&origin, &line);
	if (cache->origin != origin.addr) {
		free(cache->text);
		cache->origin = origin.addr;
		cache->text = read_text(parameter, line);
	}
	text = cache->text;
	body = text ? strchr(text, '{') : NULL;
	use = body ? find_word(text, text, name) : NULL;
	if (!use || use > body)
		return "its source, which would show that it is unchanged, is missing or newer than the program";
	if (dwarf_srclang(&root) == DW_LANG_Rust) {
		for (; use && use < body; use = find_word(text, use + 1, name)) {
			if (is_mut(text, use))
				return assigns;
		}
		return NULL;
	}
	/* What comes after the first call or branch is not moved before it. */
	early = end_of_statement(text, opening->line >= (uint32_t)line ? opening->line - line :
									 UINT32_MAX);
	while ((use = find_word(text, use + 1, name))) {
		const char *end = use + strlen(name);

		if (is_assigned(text, use, end) ||
		    (use > body && use < early && is_handed_over(body, use, end, opening)))
			return assigns;
	}
	return has_macro(body, early) ? assigns : NULL;
}
