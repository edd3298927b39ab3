// SPDX-License-Identifier: GPL-2.0
/*
 * From FILE:LINE to addresses that are each reached once per pass over the line.
 *
 * Optimising GCC marks the start of each statement, and copies the mark when it copies the code, so
 * every mark of the line's first statement is probed. Other line tables mark each return to a line
 * too, so only the first mark in each copy of the function is, and those that look just like it.
 */
#include <dwarf.h>

#include "funcstat/elf/dwarf-index.h"
#include "funcstat/resolve/lookup.h"

#define MAX_DEPTH 128

struct mark {
	uint64_t address;
	int column;
	bool repeats; /* the mark before it has the same line and column, as in a macro */
	int before; /* the lines of the neighbouring marks of other lines */
	int after;
	const void *outer; /* the DIE of the function whose code this is */
	const void *copy; /* the DIE of the line's own function, which may be inlined in that */
	int copy_line;
	bool cold;
};

struct line_search {
	struct fst_object *object;
	const char *file;
	int line;
	int *near;
	Dwarf_Die *unit;
	struct mark *marks; /* in the unit, by address */
	size_t nr_marks;
};

enum compiler {
	GCC_PLAIN,
	GCC_OPTIMISING,
	OTHER_COMPILER,
};

static enum compiler identify_compiler(Dwarf_Die *unit)
{
	const char *producer = fst_dwarf__string(unit, DW_AT_producer);
	const char *level = NULL;

	if (!producer || strncmp(producer, "GNU ", 4) || !strstr(producer, " -g") ||
	    strstr(producer, " -gno-") || strstr(producer, " -g1"))
		return OTHER_COMPILER;
	for (const char *at = producer; (at = strstr(at, " -O")); at++)
		level = at + 3;
	return level && *level != '0' ? GCC_OPTIMISING : GCC_PLAIN;
}

static bool is_the_file(const struct line_search *search, const char *file)
{
	return fst_source__matches(search->file, search->unit, file);
}

static bool unit_has_file(const struct line_search *search)
{
	Dwarf_Files *files;
	size_t nr = 0;

	if (dwarf_getsrcfiles(search->unit, &files, &nr))
		return false;
	for (size_t i = 0; i < nr; i++) {
		if (is_the_file(search, dwarf_filesrc(files, i, NULL, NULL)))
			return true;
	}
	return false;
}

static void note_near(struct line_search *search, int line)
{
	if (line < search->line && line > search->near[0])
		search->near[0] = line;
	if (line > search->line && (!search->near[1] || line < search->near[1]))
		search->near[1] = line;
}

/* Returns the line of a row that starts a statement, or 0. */
static int read_mark(const struct line_search *search, Dwarf_Line *row, struct mark *mark)
{
	bool is_statement, is_end;
	int line;

	if (dwarf_linebeginstatement(row, &is_statement) || dwarf_lineendsequence(row, &is_end) ||
	    !is_statement || is_end || dwarf_lineno(row, &line) ||
	    dwarf_lineaddr(row, &mark->address) || dwarf_linecol(row, &mark->column) ||
	    !fst_object__is_code(search->object, mark->address))
		return 0;
	return line;
}

static int collect_marks(struct line_search *search)
{
	int last_column = -1, other_line = 0;
	const char *last_file = NULL;
	size_t nr = 0, nr_closed = 0;
	bool in_file = false;
	Dwarf_Lines *rows;

	if (dwarf_getsrclines(search->unit, &rows, &nr))
		return 0;
	for (size_t i = 0; i < nr; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		const char *file = dwarf_linesrc(row, NULL, NULL);
		struct mark mark = { .before = other_line };
		int line = read_mark(search, row, &mark);

		if (!line)
			continue;
		if (file != last_file)
			in_file = is_the_file(search, file);
		last_file = file;
		if (in_file)
			note_near(search, line);
		if (!in_file || line != search->line) {
			while (nr_closed < search->nr_marks)
				search->marks[nr_closed++].after = line;
			other_line = line;
			last_column = -1;
			continue;
		}
		mark.repeats = mark.column == last_column;
		last_column = mark.column;
		if (fst_array__add(search->marks, search->nr_marks, mark))
			return -ENOMEM;
	}
	return 0;
}

/* An inlined function's first mark can be at its entry, just outside its ranges. */
static bool covers(Dwarf_Die *die, uint64_t address)
{
	Dwarf_Addr entry;

	return dwarf_haspc(die, address) > 0 || (dwarf_tag(die) == DW_TAG_inlined_subroutine &&
						 !dwarf_entrypc(die, &entry) && entry == address);
}

/* Of the functions around a mark, the line is in the one that starts closest above it. */
static void claim_marks(struct line_search *search, Dwarf_Die *die)
{
	fst_array__for_each(mark, search->marks, search->nr_marks) {
		int line = 0;

		if (!covers(die, mark->address))
			continue;
		if (dwarf_tag(die) == DW_TAG_subprogram && !mark->outer)
			mark->outer = mark->copy = die->addr;
		if (!dwarf_decl_line(die, &line) && line <= search->line &&
		    line >= mark->copy_line && is_the_file(search, fst_dwarf__decl_file(die))) {
			mark->copy = die->addr;
			mark->copy_line = line;
		}
	}
}

static void find_copies(struct line_search *search, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(scope, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram ||
		    dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			claim_marks(search, &die);
		find_copies(search, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* Drops the marks of code that the linker dropped: their addresses are small, and mean nothing. */
static void check_marks(struct line_search *search)
{
	size_t kept = 0;

	fst_array__for_each(mark, search->marks, search->nr_marks) {
		struct fst_range range;
		const char *symbol;

		if (fst_object__function_at(search->object, mark->address, &range, &symbol))
			continue;
		mark->cold =
			symbol && fst_name__parse(symbol, search->object->index->is_go).is_cold;
		if (!mark->outer)
			mark->outer = mark->copy =
				fst_object__bytes(search->object, range.start, 1);
		search->marks[kept++] = *mark;
	}
	search->nr_marks = kept;
}

/* The mark that stands for all of its copy's: the lowest, though cold code lies lower still. */
static const struct mark *first_of_copy(const struct line_search *search, const struct mark *mark,
					bool same_column)
{
	const struct mark *first = NULL;

	fst_array__for_each(other, search->marks, search->nr_marks) {
		if (other->copy == mark->copy && (!same_column || other->column == mark->column) &&
		    (!first || first->cold > other->cold))
			first = other;
	}
	return first;
}

/* Unrolling repeats the same instruction beside the same line; a return to a line does not. */
static bool looks_like(const struct line_search *search, const struct mark *a, const struct mark *b)
{
	uint32_t opcode_mask = search->object->arch == FST_ARCH_X86_64 ? 0xff : 0xff000000;
	uint32_t a_word, b_word;

	if (!fst_object__read(search->object, a->address, &a_word, sizeof(a_word)) ||
	    !fst_object__read(search->object, b->address, &b_word, sizeof(b_word)))
		return false;
	/* After a REX prefix, the opcode is the second byte. */
	if (opcode_mask == 0xff && (a_word & 0xf0) == 0x40)
		opcode_mask = 0xfff0;
	return !((a_word ^ b_word) & opcode_mask) &&
	       (a->before == b->before || a->after == b->after);
}

/* Sets *doubtful if it is only a guess whether the mark starts a pass over the line. */
static bool is_probed(const struct line_search *search, const struct mark *mark,
		      enum compiler compiler, bool *doubtful)
{
	const struct mark *first = first_of_copy(search, mark, compiler == GCC_OPTIMISING);
	bool is_macro = false;

	for (size_t i = 0; compiler == GCC_OPTIMISING && i < search->nr_marks; i++) {
		const struct mark *other = &search->marks[i];

		if (other->outer == mark->outer && other->column < mark->column)
			return false;
		is_macro |= other->repeats && other->copy == mark->copy &&
			    other->column == mark->column;
	}
	if (mark == first || (compiler == GCC_OPTIMISING && !is_macro))
		return true;
	if (compiler == GCC_PLAIN || mark->repeats || mark->column != first->column ||
	    mark->address == first->address)
		return false;
	*doubtful = true;
	return looks_like(search, first, mark);
}

int fst_endpoint__add_point(struct fst_endpoint *endpoint, const struct fst_point *point)
{
	if (fst_array__find(it, endpoint->points, endpoint->nr_points,
			    it->object == point->object && it->address == point->address))
		return 0;
	return fst_array__add(endpoint->points, endpoint->nr_points, *point);
}

static int search_unit(struct line_search *search, struct fst_endpoint *endpoint, bool *doubtful)
{
	enum compiler compiler;
	Dwarf_Die root;
	int err;

	search->nr_marks = 0;
	err = unit_has_file(search) ? collect_marks(search) : 0;
	if (err || !search->nr_marks)
		return err;
	root = fst_dwarf__root(search->unit);
	compiler = identify_compiler(&root);
	find_copies(search, &root, 0);
	check_marks(search);
	for (size_t i = 0; !err && i < search->nr_marks; i++) {
		struct fst_point point = { search->object, search->marks[i].address, 0, NULL };

		if (is_probed(search, &search->marks[i], compiler, doubtful))
			err = fst_endpoint__add_point(endpoint, &point);
	}
	return err;
}

int fst_line__find(struct fst_object *object, const char *file, int line,
		   struct fst_endpoint *endpoint, struct fst_strings *warnings, int near[2])
{
	struct line_search search = { .object = object, .file = file, .line = line, .near = near };
	struct fst_dwarf *dwarf = fst_object__dwarf(object);
	bool doubtful = false;
	int err = 0;

	for (size_t i = 0; dwarf && !err && (search.unit = fst_dwarf__unit(dwarf, i)); i++)
		err = search_unit(&search, endpoint, &doubtful);
	free(search.marks);
	if (!err && doubtful)
		err = fst_strings__add(
			warnings,
			"the code of %s:%d is in several places, and DWARF does not say which start a pass; "
			"those that look like the first are probed, so check the number of calls",
			file, line);
	return err;
}
