// SPDX-License-Identifier: GPL-2.0
/*
 * The input is a byte of options and then x86-64 functions, which are put in an ELF file and planned
 * together. Two bytes that are no instruction end a function, one with padding and one without.
 */
#include <Zydis/Zydis.h>
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/plan/patch/patch.h"

#define END_PADDED 0x06
#define END_TIGHT 0x07
#define TEXT_SIZE 1024
#define MAX_FUNCTIONS 26
#define BLOCK 0x100000
#define NOP 0x90
#define TEXT offsetof(struct file, text)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * A static program, so that no library is planned. An address is an offset in it, and the text
 * crosses into a second page.
 */
struct file {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[4];
	Elf64_Sym symbols[1 + MAX_FUNCTIONS];
	char names[2 * (1 + MAX_FUNCTIONS)];
	char section_names[26];
	uint8_t gap[2944];
	uint8_t text[TEXT_SIZE];
};

/* What is known of each byte, from decoding each function from its start and not from the planner. */
enum {
	BEGINS = 1 << 0,
	IS_TARGET = 1 << 1,
	IS_FIXED = 1 << 2, /* a call, a system call or a trap, or it has a uprobe */
	ENDS_FLOW = 1 << 3,
	IS_MOVED = 1 << 4,
	IS_EDITED = 1 << 5,
};

static struct file file;
static uint8_t facts[sizeof(file)];

static void ignore(enum fst_log_level level, const char *text)
{
	(void)level;
	(void)text;
}

static size_t lay_out_text(const uint8_t *data, size_t size)
{
	size_t nr = 0, start = 0, end = 0;

	memset(file.text, NOP, TEXT_SIZE);
	for (size_t i = 0; i <= size && nr < MAX_FUNCTIONS && end < TEXT_SIZE - 32; i++) {
		if (i < size && data[i] != END_PADDED && data[i] != END_TIGHT) {
			file.text[end++] = data[i];
		} else if (end > start) {
			nr++;
			file.names[2 * nr] = (char)('a' + nr - 1);
			file.symbols[nr] = (Elf64_Sym){
				2 * nr,	    ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, TEXT + start,
				end - start
			};
			start = end = i < size && data[i] == END_PADDED ? (end + 15) & ~15UL : end;
		}
	}
	return nr;
}

static void make_file(const uint8_t *data, size_t size)
{
	const size_t name = sizeof(file.names); /* the first section's */
	size_t nr;

	file = (struct file){
		.header = { { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    ET_EXEC,
			    EM_X86_64,
			    EV_CURRENT,
			    0,
			    offsetof(struct file, segment),
			    offsetof(struct file, sections),
			    0,
			    sizeof(Elf64_Ehdr),
			    sizeof(Elf64_Phdr),
			    1,
			    sizeof(Elf64_Shdr),
			    4,
			    3 },
		.section_names = ".text\0.symtab\0.strtab",
		.segment = { PT_LOAD, PF_R | PF_X, TEXT, TEXT, TEXT, TEXT_SIZE, TEXT_SIZE, 1 },
	};
	nr = lay_out_text(data, size);
	file.sections[1] = (Elf64_Shdr){ .sh_name = name,
					 .sh_type = SHT_PROGBITS,
					 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					 .sh_addr = TEXT,
					 .sh_offset = TEXT,
					 .sh_size = TEXT_SIZE };
	file.sections[2] = (Elf64_Shdr){ .sh_name = name + sizeof(".text"),
					 .sh_type = SHT_SYMTAB,
					 .sh_offset = offsetof(struct file, symbols),
					 .sh_size = (nr + 1) * sizeof(Elf64_Sym),
					 .sh_link = 3,
					 .sh_info = 1,
					 .sh_entsize = sizeof(Elf64_Sym) };
	file.sections[3] = (Elf64_Shdr){ .sh_name = name + sizeof(".text\0.symtab"),
					 .sh_type = SHT_STRTAB,
					 .sh_offset = offsetof(struct file, names),
					 .sh_size = name + sizeof(file.section_names) };
}

static void learn_function(const Elf64_Sym *symbol)
{
	uint64_t end = symbol->st_value + symbol->st_size;
	ZydisDecodedInstruction raw;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	facts[symbol->st_value] |= IS_TARGET;
	for (uint64_t at = symbol->st_value;
	     at < end && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
				 &decoder, NULL, file.text + (at - TEXT), end - at, &raw));
	     at += raw.length) {
		uint64_t target = at + raw.length + raw.raw.imm[0].value.s;
		ZydisInstructionCategory category = raw.meta.category;

		facts[at] |= BEGINS;
		if (raw.raw.imm[0].is_relative && target < sizeof(file))
			facts[target] |= IS_TARGET;
		if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_SYSCALL ||
		    category == ZYDIS_CATEGORY_INTERRUPT)
			facts[at] |= IS_FIXED;
		if (category == ZYDIS_CATEGORY_RET || raw.mnemonic == ZYDIS_MNEMONIC_JMP)
			facts[at + raw.length - 1] |= ENDS_FLOW;
	}
}

static void check_instructions(const struct fst_window *window)
{
	assert(facts[window->start] & BEGINS);
	for (uint64_t at = window->start; at < window->end; at++) {
		assert(!(facts[at] & (IS_FIXED | IS_MOVED)));
		assert(at == window->start || !(facts[at] & BEGINS) || !(facts[at] & IS_TARGET));
		assert(at == window->end - 1 || !(facts[at] & ENDS_FLOW));
		facts[at] |= IS_MOVED;
	}
}

/* A byte that is replaced has been moved, or nothing leads to it. */
static void check_byte(uint64_t at)
{
	assert(!(facts[at] & IS_EDITED));
	facts[at] |= IS_EDITED;
	if (facts[at] & IS_MOVED)
		return;
	for (; !(facts[at] & ENDS_FLOW); at--)
		assert(at > TEXT && !(facts[at] & IS_TARGET));
}

static void check_edits(const struct fst_window *window)
{
	struct fst_edit edits[2];
	size_t nr = fst_window__edits(window, BLOCK, edits);

	fst_array__for_each(edit, edits, nr) {
		assert(edit->address / FST_PAGE_SIZE == window->start / FST_PAGE_SIZE);
		assert((edit->address + edit->size - 1) / FST_PAGE_SIZE ==
		       window->start / FST_PAGE_SIZE);
		assert(!memcmp(edit->original, file.text + (edit->address - TEXT), edit->size));
		for (size_t i = 0; i < edit->size; i++)
			check_byte(edit->address + i);
	}
	if (window->hop)
		assert(window->start + FST_SHORT_JUMP_SIZE + (int8_t)edits[1].bytes[1] ==
		       window->hop);
}

static void check(const struct fst_plan *plan, const struct fst_patch_plan *patches)
{
	memset(facts, 0, sizeof(facts));
	fst_array__for_each(symbol, file.symbols + 1, MAX_FUNCTIONS)
		learn_function(symbol);
	fst_array__for_each(site, plan->sites, plan->nr_sites) {
		if (fst_patch_plan__needs_site(patches, site))
			facts[site->address] |= IS_FIXED;
	}
	fst_array__for_each(patched, patches->files, patches->nr_files) {
		fst_array__for_each(window, patched->windows, patched->nr_windows)
			check_instructions(window);
		fst_array__for_each(window, patched->windows, patched->nr_windows)
			check_edits(window);
	}
}

static void plan_file(struct fst_resolver *resolver, uint8_t flags)
{
	const struct fst_plan_options options = { .only_calls = flags & 1 };
	const struct fst_gate_sites gates = {};
	const struct fst_patch_options patch_options = { &gates, true, flags & 2, flags & 4 };
	struct fst_patch_plan *patches;
	struct fst_plan *plan;

	if (fst_plan__new(resolver, &options, &plan))
		return;
	assert(!fst_patch_plan__new(plan, &patch_options, &patches));
	assert(patch_options.may_move_faults || !patches->moves_faults);
	check(plan, patches);
	fst_patch_plan__delete(patches);
	fst_plan__delete(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char path[32], all[40];
	const struct fst_search_scope scope = { .file = path,
						.inspect_only = true,
						.run_nothing = true };
	struct fst_resolver *resolver;
	int fd;

	if (!size)
		return 0;
	unsetenv("DEBUGINFOD_URLS");
	fst_log__set_sink(ignore);
	make_file(data + 1, size - 1);
	fd = memfd_create("input", MFD_CLOEXEC);
	if (fd < 0 || write(fd, &file, sizeof(file)) != sizeof(file))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	snprintf(all, sizeof(all), "%s:*", path);
	assert(!fst_resolver__new(&scope, &resolver));
	if (file.symbols[1].st_size) {
		assert(!fst_resolver__add_functions(resolver, all));
		plan_file(resolver, data[0]);
	}
	fst_resolver__delete(resolver);
	close(fd);
	return 0;
}
