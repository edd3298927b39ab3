// SPDX-License-Identifier: GPL-2.0
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/calls/unwind.h"
#include "funcstat/names/name.h"

#define MAX_CALLERS 128
/* libdw wants a thread to have a number. */
#define ANY_TID 1

/* The place in struct pt_regs of each DWARF register, and that of the program counter. */
#ifdef __aarch64__
static const uint8_t register_slots[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					  22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
#define PC_SLOT 32
/* Above these bits, a return address may hold a signature. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#else
static const uint8_t register_slots[] = {
	10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16
};
#define PC_SLOT 16
#define ADDRESS_MASK UINT64_MAX
#endif

struct fst_placed_file {
	struct fst_range range;
	uint64_t bias;
	struct fst_object *object;
};

struct walk {
	const struct fst_layout *layout;
	const struct fst_stack_copy *stack;
	struct fst_callers *callers;
	Dwfl *dwfl;
	int err;
};

void fst_unwinder__exit(struct fst_unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->nr_objects; i++)
		fst_object__close(unwinder->objects[i]);
	fst_ksyms__exit(&unwinder->ksyms);
	free(unwinder->objects);
}

/* The mapping may be gone by now, so every way to its file is checked. */
static int open_mapped(const struct fst_mapping *mapping, pid_t tid)
{
	int fd = fst_mapping__check_inode(mapping, fst_mapping__open(mapping, tid));
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "/proc/%d/root%s", tid, mapping->path);
	if (fd < 0)
		fd = fst_mapping__check_inode(mapping, fst_open_regular(FST_OUR_ROOT, path));
	if (fd < 0)
		fd = fst_mapping__check_inode(mapping,
					      fst_open_regular(FST_OUR_ROOT, mapping->path));
	return fd;
}

struct fst_object *fst_unwinder__object(struct fst_unwinder *unwinder, pid_t tid,
					const struct fst_mapping *mapping)
{
	struct fst_object *object;
	int fd;

	for (size_t i = 0; i < unwinder->nr_objects; i++) {
		object = unwinder->objects[i];
		if (object->index->inode == mapping->inode && !strcmp(object->path, mapping->path))
			return object;
	}
	fd = open_mapped(mapping, tid);
	if (fd < 0 || fst_object__from_fd(fd, mapping->path, FST_OUR_ROOT, &object))
		return NULL;
	if (!fst_array__add(unwinder->objects, unwinder->nr_objects, object))
		return object;
	fst_object__close(object);
	return NULL;
}

void fst_unwinder__lay_out(struct fst_unwinder *unwinder, pid_t tid,
			   const struct fst_mapping *mappings, size_t nr, struct fst_layout *layout)
{
	layout->nr = 0;
	for (size_t i = 0; i < nr; i++) {
		struct fst_placed_file file = { .range = { mappings[i].start, mappings[i].end },
						.object = fst_unwinder__object(unwinder, tid,
									       &mappings[i]) };

		if (file.object && !fst_mapping__bias(&mappings[i], file.object, &file.bias))
			(void)fst_array__add(layout->files, layout->nr, file);
	}
}

static const struct fst_ksym *kernel_symbol_at(const struct fst_ksyms *ksyms, uint64_t address)
{
	size_t nr = ksyms->addresses_hidden ? 0 : ksyms->nr;
	size_t low = fst_array__bisect(symbol, ksyms->items, nr, symbol->address <= address);

	return low && ksyms->items[low - 1].is_code ? &ksyms->items[low - 1] : NULL;
}

/* What stands between the measured code and the BPF helper that took the stack. */
static bool is_probe_frame(const struct fst_ksym *symbol)
{
	static const char *const patterns[] = {
		"*bpf_*",      "*_bpf",		"*probe*",	    "*rethook*",	 "*ftrace*",
		"*stack_walk", "*stack_trace*", "*perf_trace_*",    "__traceiter_*",	 "*brk*",
		"el1_dbg",     "el1h_64_sync*", "*debug_exception", "return_to_handler", "*_int3",
	};

	return !symbol ||
	       fst_array__find_in(pattern, patterns, !fnmatch(*pattern, symbol->name, 0));
}

static int add_kernel_caller(struct fst_unwinder *unwinder, uint64_t address,
			     struct fst_callers *callers)
{
	const struct fst_ksym *symbol = kernel_symbol_at(&unwinder->ksyms, address - 1);
	struct fst_caller *caller = fst_array__push(callers->items, callers->nr);

	if (!caller)
		return -ENOMEM;
	caller->address = address;
	caller->function = symbol ? strdup(symbol->name) : NULL;
	caller->object = strdup(symbol && symbol->module ? symbol->module : "kernel");
	return 0;
}

static int add_kernel_callers(struct fst_unwinder *unwinder, const struct fst_stack_copy *stack,
			      struct fst_callers *callers)
{
	size_t nr = stack->nr_kernel_frames, i = 0;
	int err = 0;

	if (!nr)
		return 0;
	if (!unwinder->ksyms.root) {
		unwinder->ksyms.root = "";
		fst_ksyms__read(&unwinder->ksyms);
	}
	if (nr > FST_MAX_KERNEL_FRAMES)
		nr = FST_MAX_KERNEL_FRAMES;
	while (i < nr &&
	       is_probe_frame(kernel_symbol_at(&unwinder->ksyms, stack->kernel_frames[i] - 1)))
		i++;
	if (stack->hidden_caller && (i == nr || stack->kernel_frames[i] != stack->hidden_caller))
		err = add_kernel_caller(unwinder, stack->hidden_caller, callers);
	for (; !err && i < nr; i++)
		err = add_kernel_caller(unwinder, stack->kernel_frames[i], callers);
	callers->is_cut = stack->nr_kernel_frames >= FST_MAX_KERNEL_FRAMES;
	return err;
}

static const struct fst_placed_file *file_at(const struct fst_layout *layout, uint64_t address)
{
	return fst_array__find(file, layout->files, layout->nr,
			       fst_range__holds(&file->range, address));
}

/* libdw itself looks only by build-id, so it is given the debug file that the symbols came from. */
static int find_debuginfo(Dwfl_Module *module, void **object, const char *name, Dwarf_Addr base,
			  const char *path, const char *link, GElf_Word checksum, char **found)
{
	struct fst_object *owner = *object;
	Dwarf_Addr dwarf_bias;

	/* Once it has the module's DWARF, libdw calls again for a file that dwz split off that. */
	dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
	if (owner && dwarf_bias == (Dwarf_Addr)-1 && fst_object__debug_file(owner))
		return fcntl(owner->index->debug_file.fd, F_DUPFD_CLOEXEC, 0);
	return dwfl_build_id_find_debuginfo(module, object, name, base, path, link, checksum,
					    found);
}

/* Files are shown to libdw only as the walk reaches them, since a process may have hundreds. */
static Dwfl_Module *module_of(struct walk *walk, const struct fst_placed_file *file)
{
	Dwfl_Module *module = dwfl_addrmodule(walk->dwfl, file->range.start);
	const char *path = file->object->path;
	Dwarf_Addr end = 0;
	void **object;
	int fd;

	if (module && dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL) &&
	    file->range.start < end)
		return module;
	fd = fcntl(file->object->fd, F_DUPFD_CLOEXEC, 0);
	module = fd < 0 ? NULL : dwfl_report_elf(walk->dwfl, path, path, fd, file->bias, true);
	if (!module && fd >= 0)
		close(fd);
	if (dwfl_module_info(module, &object, NULL, NULL, NULL, NULL, NULL, NULL))
		*object = file->object;
	return module;
}

static void name_caller(struct walk *walk, const struct fst_placed_file *file,
			struct fst_caller *caller)
{
	Dwfl_Module *module = module_of(walk, file);
	Dwfl_Line *line = module ? dwfl_module_getsrc(module, caller->address) : NULL;
	const char *symbol = NULL, *source;
	struct fst_range range;
	int number = 0;

	caller->address -= file->bias;
	caller->object = strdup(file->object->name);
	if (!fst_object__function_at(file->object, caller->address, &range, &symbol) && symbol)
		caller->function =
			fst_name__display(symbol, fst_object__is_go(file->object), FST_NAME_SHORT);
	source = line ? dwfl_lineinfo(line, NULL, &number, NULL, NULL, NULL) : NULL;
	if (source && number)
		fst_text__set(&caller->line, "%s:%d", basename(source), number);
}

static int add_user_caller(Dwfl_Frame *frame, void *context)
{
	struct walk *walk = context;
	const struct fst_placed_file *file;
	struct fst_caller *caller;
	bool is_exact = false;
	Dwarf_Addr pc;

	if (walk->callers->nr == MAX_CALLERS || !dwfl_frame_pc(frame, &pc, NULL))
		return DWARF_CB_ABORT;
	/* libdw must have the file before it can say whether this is a return address. */
	file = file_at(walk->layout, pc & ADDRESS_MASK);
	if (file && module_of(walk, file))
		dwfl_frame_pc(frame, &pc, &is_exact);
	caller = fst_array__push(walk->callers->items, walk->callers->nr);
	if (!caller) {
		walk->err = -ENOMEM;
		return DWARF_CB_ABORT;
	}
	caller->address = (pc & ADDRESS_MASK) - (file && !is_exact);
	if (!file)
		return DWARF_CB_ABORT;
	name_caller(walk, file, caller);
	return DWARF_CB_OK;
}

static pid_t next_thread(Dwfl *dwfl __attribute__((unused)), void *walk, void **thread)
{
	if (*thread)
		return 0;
	*thread = walk;
	return ANY_TID;
}

static bool read_stack(Dwfl *dwfl __attribute__((unused)), Dwarf_Addr address, Dwarf_Word *word,
		       void *context)
{
	struct walk *walk = context;
	uint64_t offset = address - walk->stack->address;

	if (offset > (uint64_t)walk->stack->nr_pages * FST_STACK_PAGE - sizeof(*word)) {
		walk->callers->is_cut = true;
		return false;
	}
	memcpy(word, (const char *)walk->stack->pages + offset, sizeof(*word));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const __u64 *saved = ((struct walk *)context)->stack->registers;
	Dwarf_Word registers[FST_ARRAY_SIZE(register_slots)];

	for (size_t i = 0; i < FST_ARRAY_SIZE(registers); i++)
		registers[i] = saved[register_slots[i]];
	dwfl_thread_state_register_pc(thread, saved[PC_SLOT]);
	return dwfl_thread_state_registers(thread, 0, FST_ARRAY_SIZE(registers), registers);
}

int fst_unwinder__unwind(struct fst_unwinder *unwinder, const struct fst_layout *layout,
			 const struct fst_stack_copy *stack, struct fst_callers *callers)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = find_debuginfo };
	static const Dwfl_Thread_Callbacks thread = { .next_thread = next_thread,
						      .memory_read = read_stack,
						      .set_initial_registers = set_registers };
	const struct fst_placed_file *first = file_at(layout, stack->registers[PC_SLOT]);
	struct walk walk = { .layout = layout, .stack = stack, .callers = callers };
	int err = add_kernel_callers(unwinder, stack, callers);

	if (err || !stack->nr_pages)
		return err;
	walk.dwfl = first ? dwfl_begin(&files) : NULL;
	if (!walk.dwfl || !module_of(&walk, first) ||
	    !dwfl_attach_state(walk.dwfl, NULL, ANY_TID, &thread, &walk) ||
	    dwfl_getthread_frames(walk.dwfl, ANY_TID, add_user_caller, &walk))
		callers->is_cut = true;
	dwfl_end(walk.dwfl);
	return walk.err;
}
