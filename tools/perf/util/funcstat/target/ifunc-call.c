// SPDX-License-Identifier: GPL-2.0
/*
 * Calls IFUNC resolvers in a sandboxed copy of the program. The copy runs until its own C library
 * has examined the CPU and read its tunables, which is before any constructor, and no further.
 */
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "funcstat/base/array.h"
#include "funcstat/target/target.h"

/* Nothing is mapped there, so a resolver's return ends in a fault. */
#define RETURN_ADDRESS 0
#define MAX_LOADER_STOPS 8

struct helper {
	pid_t pid;
	struct user_regs_struct registers;
};

static bool transfer_registers(struct helper *helper, int request)
{
	struct iovec registers = { &helper->registers, sizeof(helper->registers) };

	return !ptrace(request, helper->pid, (void *)NT_PRSTATUS, &registers);
}

static uint64_t peek(const struct helper *helper, uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, helper->pid, (void *)address, NULL);
}

static bool poke(const struct helper *helper, uint64_t address, uint64_t word)
{
	return !ptrace(PTRACE_POKEDATA, helper->pid, (void *)address, (void *)word);
}

#ifdef __aarch64__

#define PC(helper) ((helper)->registers.pc)
#define RESULT(helper) ((helper)->registers.regs[0])
#define TRAP 0xd4200000 /* brk #0 */
#define TRAP_MASK 0xffffffffULL
#define TRAP_ADVANCE 0
#define HAS_SECOND_ARGUMENT (1ULL << 62)

static void leave_function(struct helper *helper)
{
	PC(helper) = helper->registers.regs[30];
}

/* The arguments are those of <sys/ifunc.h>. */
static bool prepare_call(struct helper *helper)
{
	uint64_t argument = (helper->registers.sp - 256) & ~15ULL;

	helper->registers.sp = argument;
	helper->registers.regs[0] = getauxval(AT_HWCAP) | HAS_SECOND_ARGUMENT;
	helper->registers.regs[1] = argument;
	helper->registers.regs[30] = RETURN_ADDRESS;
	return poke(helper, argument, 24) && poke(helper, argument + 8, getauxval(AT_HWCAP)) &&
	       poke(helper, argument + 16, getauxval(AT_HWCAP2));
}

#else

#define PC(helper) ((helper)->registers.rip)
#define RESULT(helper) ((helper)->registers.rax)
#define TRAP 0xcc /* int3 */
#define TRAP_MASK 0xffULL
#define TRAP_ADVANCE 1

static void leave_function(struct helper *helper)
{
	PC(helper) = peek(helper, helper->registers.rsp);
	helper->registers.rsp += 8;
}

static bool prepare_call(struct helper *helper)
{
	helper->registers.rsp = ((helper->registers.rsp - 256) & ~15ULL) - 8;
	return poke(helper, helper->registers.rsp, RETURN_ADDRESS);
}

#endif

static bool set_trap(const struct helper *helper, uint64_t address)
{
	return poke(helper, address, (peek(helper, address) & ~TRAP_MASK) | TRAP);
}

static bool run_until(struct helper *helper, int signal)
{
	return fst_sandbox__resume(&helper->pid) == signal &&
	       transfer_registers(helper, PTRACE_GETREGSET);
}

struct bias_search {
	struct fst_object *object;
	char real_path[PATH_MAX];
	uint64_t bias;
};

/* Devices are not compared: on overlayfs and btrfs, maps and stat() disagree about them. */
static int match_mapping(const struct fst_mapping *mapping, void *context)
{
	struct bias_search *search = context;

	return mapping->inode == search->object->index->inode &&
	       !strcmp(basename(mapping->path), basename(search->real_path)) &&
	       !fst_mapping__bias(mapping, search->object, &search->bias);
}

static bool find_bias(const struct helper *helper, struct fst_object *object, uint64_t *bias)
{
	struct bias_search search = { .object = object };
	bool found;
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", object->fd);
	found = fst_process__read_link(link, search.real_path) &&
		fst_process__visit_code(helper->pid, match_mapping, &search) > 0;
	*bias = search.bias;
	return found;
}

/* The address of any dynamic symbol, data included, or 0. */
static uint64_t find_export(struct fst_object *object, const char *name)
{
	size_t index = fst_dynamic__find(object, name, true);
	Elf64_Sym symbol;

	return index && fst_dynamic__symbol(object, index, &symbol) ? symbol.st_value : 0;
}

static struct fst_object *find_loader(const struct fst_program *program)
{
	for (size_t i = program->nr_links; i > 0; i--) {
		struct fst_object *object = program->links[i - 1].object;

		if (!object->index->dynamic.nr_needed && find_export(object, "_dl_debug_state"))
			return object;
	}
	return program->host ? find_loader(program->host) : NULL;
}

/* The loader tells debuggers, through an empty function, when all is relocated. */
static bool run_loader(struct helper *helper, struct fst_object *loader)
{
	uint64_t hook = find_export(loader, "_dl_debug_state");
	uint64_t debug = find_export(loader, "_r_debug"), bias;

	if (!debug || !find_bias(helper, loader, &bias) || !set_trap(helper, bias + hook))
		return false;
	for (int stops = 0; stops < MAX_LOADER_STOPS; stops++) {
		if (!run_until(helper, SIGTRAP) || PC(helper) - TRAP_ADVANCE != bias + hook)
			return false;
		if ((int)peek(helper, bias + debug + offsetof(struct r_debug, r_state)) ==
		    RT_CONSISTENT)
			return true;
		leave_function(helper);
		if (!transfer_registers(helper, PTRACE_SETREGSET))
			return false;
	}
	return false;
}

/* A static program is ready when it calls its first resolver. */
static bool run_static(struct helper *helper, struct fst_object *object)
{
	const struct fst_object_index *index = object->index;
	bool ready = true;
	uint64_t bias, word;

	if (!find_bias(helper, object, &bias))
		return false;
	for (size_t i = 0; ready && i < index->nr_ifuncs; i++)
		ready = set_trap(helper, bias + index->ifuncs[i].resolver);
	ready = ready && run_until(helper, SIGTRAP);
	for (size_t i = 0; ready && i < index->nr_ifuncs; i++) {
		uint64_t resolver = index->ifuncs[i].resolver;

		ready = fst_object__read(object, resolver, &word, sizeof(word)) &&
			poke(helper, bias + resolver, word);
	}
	return ready;
}

static void call_resolvers(struct helper *helper, struct fst_object *object, uint64_t bias)
{
	const struct user_regs_struct ready = helper->registers;

	fst_array__for_each(choice, object->index->ifuncs, object->index->nr_ifuncs) {
		int signal;

		if (choice->implementation)
			continue;
		helper->registers = ready;
		PC(helper) = bias + choice->resolver;
		if (!prepare_call(helper) || !transfer_registers(helper, PTRACE_SETREGSET))
			return;
		signal = fst_sandbox__resume(&helper->pid);
		if (signal == SIGALRM || !signal || !transfer_registers(helper, PTRACE_GETREGSET))
			return;
		if (signal != SIGSEGV || PC(helper) != RETURN_ADDRESS || !RESULT(helper))
			continue;
		if (fst_object__is_code(object, RESULT(helper) - bias) &&
		    !fst_object__is_plt(object, RESULT(helper) - bias))
			choice->implementation = RESULT(helper) - bias;
		else
			choice->elsewhere = true;
	}
}

/* Runs an executable, or has the loader load a library by itself. */
__attribute__((nonnull(1, 3))) static const char *
ask(const struct fst_program *program, struct fst_object *executable, struct fst_object *object)
{
	bool is_static = executable && !executable->index->dynamic.interpreter;
	struct fst_object *loader = is_static ? NULL : find_loader(program);
	const char *failure = NULL;
	struct helper helper;
	uint64_t bias;

	/* Without such a call, nothing would stop a static program before its constructors. */
	if (is_static &&
	    !fst_array__find(it, object->index->ifuncs, object->index->nr_ifuncs, it->at_start))
		return "the program never calls its resolver";
	if (!is_static && !loader)
		return "the program's loader is not glibc's";
	helper.pid = executable ? fst_sandbox__start(program, executable, NULL) :
				  fst_sandbox__start(program, loader, object->path);
	if (helper.pid < 0)
		return "no sandbox could be started for its resolver, which takes ptrace and seccomp";
	if (!(is_static ? run_static(&helper, object) : run_loader(&helper, loader)))
		failure = "the file could not be loaded in the sandbox";
	else if (!find_bias(&helper, object, &bias))
		failure = "the process has not bound it yet, and its file has been replaced";
	else
		call_resolvers(&helper, object, bias);
	fst_sandbox__end(helper.pid);
	return failure;
}

const char *fst_ifunc__call_resolvers(const struct fst_program *program, struct fst_object *object)
{
	struct fst_object *executable = program->executable;
	const char *failure;

	if (object == executable)
		return ask(program, executable, object);
	/* A library alone loads faster, but may need the executable's symbols or search path. */
	failure = ask(program, NULL, object);
	if (failure && executable && executable->index->dynamic.interpreter)
		failure = ask(program, executable, object);
	return failure;
}
