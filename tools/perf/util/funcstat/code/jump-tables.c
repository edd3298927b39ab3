// SPDX-License-Identifier: GPL-2.0
/* Tells jump tables and computed gotos from indirect tail calls, and finds where they lead. */
#include "funcstat/base/array.h"
#include "funcstat/code/walk.h"
#include "funcstat/names/name.h"

#define MAX_ENTRIES 65536
/* A table may begin with this many cases that were moved to a cold part. */
#define MAX_FOREIGN_ENTRIES 256
#define DISPATCH_WINDOW 12
#define MAX_LABELS 16

struct table {
	uint64_t address;
	uint64_t base; /* what its entries are distances from: itself, or a label; 0 for pointers */
	uint8_t entry_size;
	bool is_real;
};

/* Any address that the routine refers to may be a table, and ends the table before it. */
struct search {
	struct fst_walk *walk;
	struct table *tables;
	size_t nr_tables;
	struct fst_stack stack; /* at the targets */
	uint64_t labels[MAX_LABELS]; /* places in the routine whose address it takes */
	size_t nr_labels;
	unsigned int entry_sizes; /* a bit for the size of each indexed load */
	bool has_relative_table;
};

static struct fst_cursor own_insn_at(struct fst_routine *routine, uint64_t address)
{
	fst_array__for_each(piece, routine->pieces, routine->nr_pieces) {
		const struct fst_insn *insn = fst_code__insn_at(piece->code, address);

		if (insn)
			return (struct fst_cursor){ piece->code, insn };
	}
	return (struct fst_cursor){};
}

static void add_case(struct search *search, struct fst_cursor to, uint32_t table)
{
	struct fst_routine *routine = search->walk->routine;
	struct fst_visit *visit;

	fst_walk__add_target(search->walk, to, search->stack);
	if (!fst_routine__piece(routine, to.code))
		return;
	visit = fst_routine__visit(routine, to);
	visit->table = !visit->table || visit->table == table ? table : FST_ANY_TABLE;
}

/* A stripped cold part shows itself by beginning inside a frame. */
static struct fst_cursor cold_insn_at(struct fst_image *image, uint64_t address)
{
	const struct fst_code *code;
	struct fst_range range;
	const char *symbol;

	if (fst_object__function_at(image->object, address, &range, &symbol) ||
	    (symbol ? !fst_name__parse(symbol, false).is_cold :
		      fst_object__cfa_at(image->object, range.start) != FST_CFA_IN_FRAME))
		return (struct fst_cursor){};
	code = fst_code__around(image, address);
	if (!code || (symbol && !fst_code__is_cold(code)))
		return (struct fst_cursor){};
	return (struct fst_cursor){ code, fst_code__insn_at(code, address) };
}

static bool read_entry(struct fst_image *image, const struct table *table, uint64_t end, size_t i,
		       uint64_t *target)
{
	uint64_t at = table->address + i * table->entry_size, distance = 0;
	int spare_bits = 64 - 8 * table->entry_size;

	if (at >= end)
		return false;
	if (!table->base)
		return fst_image__read_pointer(image, at, target);
	if (!fst_object__read(image->object, at, &distance, table->entry_size))
		return false;
	*target = table->base + ((int64_t)(distance << spare_bits) >> spare_bits);
	return true;
}

/* A case that cannot happen may point just past its function. */
static bool is_end_of_piece(struct fst_routine *routine, uint64_t address)
{
	return fst_array__find(piece, routine->pieces, routine->nr_pieces,
			       piece->code->range.end == address);
}

/*
 * Reads entries for as long as they make sense. With `follow` it queues them; without, it stops at
 * the first that leads inside the routine, which is what a table of functions never does.
 */
static bool scan_table(struct search *search, const struct table *table, uint64_t end, bool follow)
{
	struct fst_routine *routine = search->walk->routine;
	struct fst_image *image = routine->code->image;
	uint64_t target;

	for (size_t i = 0; i < (follow ? MAX_ENTRIES : MAX_FOREIGN_ENTRIES) &&
			   read_entry(image, table, end, i, &target);
	     i++) {
		struct fst_cursor to = own_insn_at(routine, target);

		if (!follow && to.insn && (table->base || to.insn != to.code->insns))
			return true;
		if (!to.insn && is_end_of_piece(routine, target))
			continue;
		if (!to.insn)
			to = cold_insn_at(image, target);
		if (to.insn && follow)
			add_case(search, to, table->address);
		/* Tables of labels have holes, and frameless cold parts cannot be told apart. */
		if (!to.insn && target &&
		    !(follow && fst_object__is_code(image->object, target) &&
		      !fst_range__holds(&routine->code->range, target) &&
		      table->base == table->address && i < MAX_FOREIGN_ENTRIES))
			break;
	}
	return false;
}

static uint64_t table_end(const struct search *search, size_t i)
{
	return i + 1 < search->nr_tables ? search->tables[i + 1].address : UINT64_MAX;
}

static int compare_tables(const void *left, const void *right)
{
	const struct table *a = left, *b = right;

	return fst_compare(a->address, b->address);
}

/* How well the entries, read as distances from a label, fit the routine's blocks. */
static size_t score_offsets(struct search *search, const struct table *table, uint64_t end)
{
	struct fst_routine *routine = search->walk->routine;
	uint64_t target;
	size_t score = 0;

	for (size_t i = 0;
	     i < MAX_FOREIGN_ENTRIES && read_entry(routine->code->image, table, end, i, &target);
	     i++) {
		struct fst_cursor to = own_insn_at(routine, target);

		if (!to.insn)
			break;
		if (target == table->base || to.insn == to.code->insns)
			continue;
		/* Nothing but a jump can lead to most such places. */
		if (!fst_insn__falls_through(to.insn - 1) || (to.insn[-1].traits & FST_PADDING))
			score++;
		score++;
	}
	return score;
}

/* GNU C's &&a - &&b. The code does not say which label and which size, so all are tried. */
static void find_label_offsets(struct search *search, struct table *table, uint64_t end)
{
	size_t best = 0;

	for (size_t i = 0; i < search->nr_labels; i++) {
		for (uint8_t size = 8; size; size /= 2) {
			struct table trial = { table->address, search->labels[i], size, true };
			size_t score =
				search->entry_sizes & size ? score_offsets(search, &trial, end) : 0;

			if (score > best) {
				best = score;
				*table = trial;
			}
		}
	}
}

/* Pointers; or distances from the table, which -mcmodel=large makes 8 bytes long. */
static void find_format(struct search *search, struct table *table, uint64_t end)
{
	const struct table formats[] = {
		{ table->address, 0, 8, true },
		{ table->address, table->address, 4, true },
		{ table->address, table->address, 8, true },
	};

	for (size_t i = 0; !table->is_real && i < FST_ARRAY_SIZE(formats); i++) {
		if (scan_table(search, &formats[i], end, false))
			*table = formats[i];
	}
	/* For arm64, see follow_gaps(). */
	if (!table->is_real && search->walk->routine->code->image->isa->alignment == 1)
		find_label_offsets(search, table, end);
	search->has_relative_table |= table->is_real && table->base;
}

static bool is_indexed_load(const struct fst_insn *insn)
{
	return (insn->traits & FST_ACCESSES) && insn->index != FST_NO_REGISTER &&
	       insn->dest != FST_NO_REGISTER;
}

static uint64_t address_formed(struct fst_cursor at)
{
	const struct fst_image *image = at.code->image;

	if ((at.insn->traits & FST_WIDE_CONSTANT) && image->is_position_independent)
		return fst_dynamic__value(image->object, DT_PLTGOT) + at.insn->offset;
	return fst_insn__reference(at.insn);
}

static int find_tables(struct search *search)
{
	struct fst_routine *routine = search->walk->routine;
	size_t kept = 0;

	fst_routine__for_each(routine, at) {
		uint64_t address = address_formed(at);

		if (is_indexed_load(at.insn))
			search->entry_sizes |= at.insn->size;
		if (!address)
			continue;
		if (own_insn_at(routine, address).insn) {
			if (!(at.insn->traits & FST_ACCESSES) && search->nr_labels < MAX_LABELS &&
			    !fst_array__contains(search->labels, search->nr_labels, address))
				search->labels[search->nr_labels++] = address;
			continue;
		}
		if (fst_array__add(search->tables, search->nr_tables,
				   (struct table){ .address = address }))
			return -ENOMEM;
	}
	fst_array__sort(search->tables, search->nr_tables, compare_tables);
	for (size_t i = 0; i < search->nr_tables; i++) {
		if (!kept || search->tables[kept - 1].address != search->tables[i].address)
			search->tables[kept++] = search->tables[i];
	}
	search->nr_tables = kept;

	for (size_t i = 0; i < search->nr_tables; i++)
		find_format(search, &search->tables[i], table_end(search, i));
	return 0;
}

static bool is_table(const struct search *search, uint64_t address)
{
	const struct table key = { .address = address }, *table;

	table = fst_array__search(&key, search->tables, search->nr_tables, compare_tables);
	return table && table->is_real;
}

/* What last wrote a register, on the only path to an instruction; or NULL. */
static const struct fst_insn *find_writer(struct fst_routine *routine, struct fst_cursor at,
					  uint8_t reg)
{
	for (int i = 0; i < DISPATCH_WINDOW && reg != FST_NO_REGISTER; i++) {
		if (at.insn == at.code->insns || fst_routine__visit(routine, at)->jumped_to)
			break;
		at.insn--;
		if (fst_insn__is_call(at.insn))
			break;
		if (at.insn->dest == reg)
			return at.insn;
	}
	return NULL;
}

static bool reads_table(struct search *search, struct fst_cursor load)
{
	const struct fst_insn *former;

	if (!(load.insn->traits & FST_ACCESSES))
		return false;
	if (is_table(search, load.insn->target))
		return true;
	former = find_writer(search->walk->routine, load, load.insn->base);
	return former && !(former->traits & FST_ACCESSES) &&
	       is_table(search, fst_insn__reference(former));
}

static bool loads_offset(struct search *search, struct fst_cursor load)
{
	if (!load.insn || !is_indexed_load(load.insn))
		return false;
	if (load.code->image->isa->alignment > 1)
		return search->nr_labels || search->has_relative_table;
	/* In a loop, the table's address is often formed long before. */
	return reads_table(search, load) ||
	       (search->has_relative_table && load.insn->base != FST_NO_REGISTER &&
		!find_writer(search->walk->routine, load, load.insn->base));
}

/* A sum alone shows nothing: -mcmodel=large forms the address of a tail callee with one. */
static bool adds_offset(struct search *search, struct fst_cursor sum)
{
	for (size_t i = 0; i < FST_ARRAY_SIZE(sum.insn->addends); i++) {
		struct fst_cursor load = { sum.code, find_writer(search->walk->routine, sum,
								 sum.insn->addends[i]) };

		if (loads_offset(search, load))
			return true;
	}
	return loads_offset(search, sum);
}

/* Whether the jump ends one of the sequences with which compilers dispatch a switch. */
static bool is_dispatch(struct search *search, struct fst_cursor jump)
{
	struct fst_cursor writer = jump;

	if (jump.insn->traits & FST_ACCESSES)
		return reads_table(search, jump);
	writer.insn = find_writer(search->walk->routine, jump, jump.insn->base);
	if (!writer.insn)
		return false;
	if (!(writer.insn->traits & FST_SUMS))
		return reads_table(search, writer);
	/* Compilers put notrack, which cannot be probed, only on the jump of a switch. */
	return adds_offset(search, writer) ||
	       (!fst_insn__is_probeable(jump.insn) && search->has_relative_table);
}

/* No tail call leaves a frame behind. CFI can veto, but some compilers' ignores the epilogue. */
static bool is_inside_frame(struct fst_cursor jump, const struct fst_visit *visit)
{
	return visit->stack.depth > 0 &&
	       fst_object__cfa_at(jump.code->image->object, jump.insn->address) != FST_CFA_ENTRY;
}

static bool is_computed_jump(const struct fst_insn *insn)
{
	return insn->flow == FST_FLOW_INDIRECT_JUMP && !fst_insn__has_slot(insn);
}

/* Returns whether any jump is local. The targets get the stack that those jumps agree on. */
static bool classify_jumps(struct search *search)
{
	struct fst_routine *routine = search->walk->routine;
	bool has_local = false;

	for (size_t i = 0; i < routine->nr_departures; i++) {
		struct fst_cursor at = routine->departures[i].at;
		struct fst_visit *visit = fst_routine__visit(routine, at);

		if (!is_computed_jump(at.insn))
			continue;
		visit->stays_local = is_inside_frame(at, visit) || is_dispatch(search, at);
		if (!has_local)
			search->stack = visit->stack;
		else if (visit->stays_local && visit->stack.depth != search->stack.depth)
			search->stack.depth = visit->stack.depth > 0 && search->stack.depth > 0 ?
						      FST_DEPTH_DYNAMIC :
						      FST_DEPTH_UNKNOWN;
		has_local |= visit->stays_local;
	}
	return has_local;
}

/* Labels whose address is taken, for a computed goto or, in arm64's x30, to be returned to. */
static void follow_labels(struct search *search, bool has_computed_jump)
{
	struct fst_routine *routine = search->walk->routine;

	fst_routine__for_each(routine, at) {
		struct fst_cursor to;

		if (!fst_insn__reference(at.insn) || (at.insn->traits & FST_ACCESSES))
			continue;
		to = own_insn_at(routine, at.insn->target);
		if (!to.insn || to.insn == to.code->insns || (to.insn->traits & FST_LITERAL))
			continue;
		if (at.insn->traits & FST_USES_LINK)
			fst_walk__add_target(search->walk, to,
					     fst_routine__visit(routine, at)->stack);
		else if (has_computed_jump)
			add_case(search, to, FST_ANY_TABLE);
	}
}

/* arm64's tables come in too many shapes to read, but alignment proves every boundary. */
static void follow_gaps(struct search *search)
{
	const struct fst_piece *piece = &search->walk->routine->pieces[0];
	bool in_gap = false;

	for (size_t i = 0; i < piece->code->nr_insns; i++) {
		struct fst_cursor to = { piece->code, &piece->code->insns[i] };

		if (piece->visits[i].reached || (to.insn->traits & FST_LITERAL)) {
			in_gap = false;
		} else if (in_gap || !(to.insn->traits & FST_PADDING)) {
			if (!in_gap)
				add_case(search, to, FST_ANY_TABLE);
			in_gap = fst_insn__falls_through(to.insn);
		}
	}
}

void fst_walk__follow_tables(struct fst_walk *walk)
{
	struct fst_routine *routine = walk->routine;
	struct search search = { .walk = walk };
	bool has_local, has_table = false;

	if (!fst_array__find(it, routine->departures, routine->nr_departures,
			     is_computed_jump(it->at.insn)))
		return follow_labels(&search, false);
	walk->err = find_tables(&search);
	has_local = !walk->err && classify_jumps(&search);
	for (size_t i = 0; !walk->err && i < search.nr_tables; i++) {
		if (!search.tables[i].is_real)
			continue;
		scan_table(&search, &search.tables[i], table_end(&search, i), true);
		has_table = true;
	}
	follow_labels(&search, true);
	routine->has_unlisted_targets = search.nr_labels || (has_local && !has_table);
	if ((has_local || search.nr_labels) && !walk->doubtful.nr &&
	    routine->code->image->isa->alignment > 1)
		follow_gaps(&search);
	free(search.tables);
}
