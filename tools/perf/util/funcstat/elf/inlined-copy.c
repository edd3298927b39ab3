// SPDX-License-Identifier: GPL-2.0
#include "funcstat/elf/inlined-copy.h"

#include <dwarf.h>
#include <unistd.h>

#include "funcstat/base/array.h"

#define MAX_DEPTH 128
#define MAX_SOURCE_SIZE (16 << 20)

struct reader {
	struct fst_copy_facts *facts;
	fst_position declared;
	struct fst_spans namesakes; /* copies in it whose marks look like its own */
	bool is_rust;
	int err;
};

static fst_position make_position(uint64_t line, uint64_t column)
{
	uint64_t last_column = (1 << FST_COLUMN_BITS) - 1;

	return line ? line << FST_COLUMN_BITS | (column < last_column ? column : last_column) : 0;
}

static bool has_column(fst_position position)
{
	return position & ((1 << FST_COLUMN_BITS) - 1);
}

static Dwarf_Word number_of(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value);
	return value;
}

static fst_position declared_at(Dwarf_Die *die)
{
	return make_position(number_of(die, DW_AT_decl_line), number_of(die, DW_AT_decl_column));
}

static fst_position position_of(Dwarf_Line *row)
{
	int line = 0, column = 0;

	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	return make_position(line, column);
}

fst_position fst_inlined__position_at(const struct fst_inlined *copy, uint64_t address)
{
	return position_of(dwarf_getsrc_die(copy->unit, address));
}

static uint64_t marked_entry(Dwarf_Die *die)
{
	Dwarf_Addr entry;

	return dwarf_hasattr(die, DW_AT_GNU_entry_view) && !dwarf_entrypc(die, &entry) ? entry : 0;
}

static fst_position called_at(Dwarf_Die *die)
{
	return make_position(number_of(die, DW_AT_call_line), number_of(die, DW_AT_call_column));
}

fst_position fst_inlined__call_position(const struct fst_inlined *copy)
{
	Dwarf_Die die = copy->die;

	return called_at(&die);
}

int fst_inlined__call_line(const struct fst_inlined *copy, const char **file)
{
	Dwarf_Die die = copy->die;

	*file = fst_dwarf__file(&die, DW_AT_call_file);
	return number_of(&die, DW_AT_call_line);
}

static void add_span(struct reader *reader, struct fst_spans *spans, struct fst_span span)
{
	if (!reader->err && span.range.start < span.range.end)
		reader->err = fst_array__add(spans->items, spans->nr, span);
}

static void add_spans(struct reader *reader, struct fst_spans *spans, Dwarf_Die *die,
		      fst_position position)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		add_span(reader, spans, (struct fst_span){ { start, end }, position });
}

static int compare_spans(const void *left, const void *right)
{
	const struct fst_span *a = left, *b = right;

	return fst_compare(a->range.start, b->range.start);
}

static void sort_spans(struct fst_spans *spans)
{
	size_t kept = 0;

	fst_array__sort(spans->items, spans->nr, compare_spans);
	fst_array__for_each(span, spans->items, spans->nr) {
		struct fst_range *last = kept ? &spans->items[kept - 1].range : NULL;

		if (!last || span->range.start >= last->end)
			spans->items[kept++] = *span;
		else if (span->range.end > last->end)
			last->end = span->range.end;
	}
	spans->nr = kept;
}

const struct fst_span *fst_spans__at(const struct fst_spans *spans, uint64_t address)
{
	size_t i = fst_array__bisect(span, spans->items, spans->nr, span->range.end <= address);

	return i < spans->nr && spans->items[i].range.start <= address ? &spans->items[i] : NULL;
}

/* In C, `for (int i...` opens a block. In Rust every `let` does, and a `for` declares `iter`. */
static bool may_be_loop(const struct reader *reader, Dwarf_Die *block)
{
	Dwarf_Die die;

	/* GCC wraps a whole copy in a block that the source does not have. */
	if (!reader->is_rust)
		return !reader->facts->is_gcc || dwarf_hasattr(block, DW_AT_abstract_origin);
	return !dwarf_child(block, &die) && !strcmp(dwarf_diename(&die) ?: "", "iter");
}

/* Of the standard libraries of Rust and C++, the functions that are one loop. */
static bool is_library_loop(Dwarf_Die *die)
{
	static const char *const names[] = { "fold",	   "rfold",	    "try_fold",
					     "try_rfold",  "for_each",	    "position",
					     "find",	   "any",	    "all",
					     "accumulate", "inner_product", "transform",
					     "__find_if",  "__count_if" };
	const char *name = dwarf_diename(die) ?: "";
	size_t length = strcspn(name, "<");

	return name[length] &&
	       fst_array__find_in(known, names,
				  !strncmp(*known, name, length) && !(*known)[length]);
}

static void read_callee(struct reader *reader, Dwarf_Die *die, bool is_direct)
{
	uint64_t entry;

	if (is_direct)
		add_spans(reader, &reader->facts->callees, die, called_at(die));
	if (is_library_loop(die))
		add_spans(reader, &reader->facts->loops, die, 0);
	if (!reader->facts->entry || declared_at(die) != reader->declared)
		return;
	entry = marked_entry(die);
	/* A .part that GCC put back has no mark, and is no other call. */
	if (!entry)
		return;
	add_spans(reader, &reader->namesakes, die, 0);
	add_span(reader, &reader->namesakes, (struct fst_span){ { entry, entry + 1 }, 0 });
}

static void read_scope(struct reader *reader, Dwarf_Die *scope, bool is_direct, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(scope, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
			read_callee(reader, &die, is_direct);
			read_scope(reader, &die, false, depth + 1);
		} else if (dwarf_tag(&die) == DW_TAG_lexical_block) {
			if (may_be_loop(reader, &die))
				add_spans(reader, &reader->facts->loops, &die, 0);
			read_scope(reader, &die, is_direct, depth + 1);
		}
	} while (!dwarf_siblingof(&die, &die));
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = 0;

	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

static bool is_same_file(const char *a, const char *b)
{
	return !a || !b || !strcmp(basename(a), basename(b));
}

/* A mark is a row of the line table that starts a statement at the function's name. */
static void read_marks(struct reader *reader, const struct fst_inlined *copy, struct fst_range code)
{
	struct fst_copy_facts *facts = reader->facts;
	Dwarf_Die origin = copy->origin.die;
	const char *file = fst_dwarf__decl_file(&origin);
	size_t nr = 0, low = 0;
	Dwarf_Lines *rows;

	if (dwarf_getsrclines(copy->unit, &rows, &nr))
		return;
	for (size_t high = nr; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (row_address(rows, middle) < code.start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; !reader->err && low < nr && row_address(rows, low) < code.end; low++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, low);
		uint64_t address = row_address(rows, low);
		bool is_statement = false, is_end = true;

		dwarf_linebeginstatement(row, &is_statement);
		dwarf_lineendsequence(row, &is_end);
		if (is_statement && !is_end && position_of(row) == reader->declared &&
		    is_same_file(file, dwarf_linesrc(row, NULL, NULL)) &&
		    !fst_spans__at(&reader->namesakes, address))
			reader->err = fst_array__add_once(facts->marks, facts->nr_marks, address);
	}
}

/* In a function that a macro defines, or without columns, other statements look like marks. */
static bool has_distinct_marks(const struct reader *reader, const struct fst_inlined *copy)
{
	const struct fst_copy_facts *facts = reader->facts;

	if (!has_column(reader->declared))
		return false;
	return fst_array__find(span, facts->callees.items, facts->callees.nr,
			       span->position != reader->declared) ||
	       fst_array__find(span, facts->own.items, facts->own.nr,
			       !fst_spans__at(&facts->callees, span->range.end - 1) &&
				       fst_inlined__position_at(copy, span->range.end - 1) !=
					       reader->declared);
}

/* The place of a merged call keeps only what the calls had in common. */
static bool is_merged(const struct fst_copy_facts *facts, const struct fst_inlined *copy)
{
	Dwarf_Die die = copy->die;

	return !number_of(&die, DW_AT_call_line) ||
	       (!number_of(&die, DW_AT_call_column) &&
		fst_array__find(span, facts->own.items, facts->own.nr,
				has_column(fst_inlined__position_at(copy, span->range.start))));
}

int fst_copy_facts__read(struct fst_copy_facts *facts, const struct fst_inlined *copy,
			 const struct fst_range *code, size_t nr_ranges)
{
	Dwarf_Die die = copy->die, root = fst_dwarf__root(copy->unit);
	struct reader reader = { facts, declared_at(&die),
				 .is_rust = dwarf_srclang(&root) == DW_LANG_Rust };

	*facts = (struct fst_copy_facts){ copy, .entry = marked_entry(&die) };
	facts->is_gcc = fst_text__starts(fst_dwarf__string(&root, DW_AT_producer) ?: "", "GNU ");
	add_spans(&reader, &facts->own, &die, 0);
	read_scope(&reader, &die, true, 0);
	sort_spans(&facts->own);
	sort_spans(&facts->callees);
	sort_spans(&facts->loops);
	sort_spans(&reader.namesakes);
	facts->line = fst_position__line(reader.declared);
	facts->is_merged = !facts->entry && is_merged(facts, copy);
	if (!reader.err && facts->entry) {
		reader.err = fst_array__add(facts->marks, facts->nr_marks, facts->entry);
		for (size_t i = 0; i < nr_ranges && has_distinct_marks(&reader, copy); i++)
			read_marks(&reader, copy, code[i]);
	}
	free(reader.namesakes.items);
	return reader.err;
}

FILE *fst_inlined__open_source(const struct fst_inlined *copy)
{
	Dwarf_Die origin = copy->origin.die;
	fst_auto_text *path = fst_dwarf__path(copy->unit, fst_dwarf__decl_file(&origin));
	int fd = path ? fst_open_regular(FST_OUR_ROOT, path) : -1;
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	FILE *file = size > 0 && size <= MAX_SOURCE_SIZE && !lseek(fd, 0, SEEK_SET) ?
			     fdopen(fd, "r") :
			     NULL;

	if (!file && fd >= 0)
		close(fd);
	return file;
}

static bool starts_with_word(const char *text, const char *word)
{
	text += strspn(text, " \t");
	return fst_text__starts(text, word) && strchr(" (", text[strlen(word)]);
}

bool fst_copy_facts__has_loop_at(const struct fst_copy_facts *facts, uint32_t line)
{
	Dwarf_Die origin = facts->copy->origin.die;
	const char *name = dwarf_diename(&origin) ?: "";
	FILE *file = line > facts->line ? fst_inlined__open_source(facts->copy) : NULL;
	bool is_current = false, is_loop = false;
	fst_auto_text *text = NULL;
	size_t room = 0;

	if (!file)
		return false;
	for (uint32_t at = 1; at <= line && getline(&text, &room, file) > 0; at++) {
		/* The file may have been edited since. */
		if (at == facts->line)
			is_current = memmem(text, strlen(text), name, strcspn(name, "<"));
		is_loop = at == line &&
			  (starts_with_word(text, "while") || starts_with_word(text, "for"));
	}
	fclose(file);
	return is_current && is_loop;
}

void fst_copy_facts__exit(struct fst_copy_facts *facts)
{
	free(facts->own.items);
	free(facts->callees.items);
	free(facts->loops.items);
	free(facts->marks);
}
