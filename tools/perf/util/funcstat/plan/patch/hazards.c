// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/patch/hazards.h"

#include "funcstat/base/array.h"

static const struct sign {
	const char *symbol;
	unsigned int hazard;
} signs[] = {
	{ "swapcontext", FST_HAZARD_HAS_CONTEXTS },
	{ "setcontext", FST_HAZARD_HAS_CONTEXTS },
	{ "jump_fcontext", FST_HAZARD_SWITCHES_STACKS },
	{ "pthread_setcanceltype", FST_HAZARD_CANCELS_ANYWHERE },
	{ "mlockall", FST_HAZARD_LOCKS_MEMORY },
	{ "sigaction", FST_HAZARD_HANDLES_SIGNALS },
	{ "signal", FST_HAZARD_HANDLES_SIGNALS },
	{ "__sysv_signal", FST_HAZARD_HANDLES_SIGNALS },
	{ "sysv_signal", FST_HAZARD_HANDLES_SIGNALS },
	{ "bsd_signal", FST_HAZARD_HANDLES_SIGNALS },
	{ "__sigaction", FST_HAZARD_HANDLES_SIGNALS },
	{ "sigset", FST_HAZARD_HANDLES_SIGNALS },
	{ "__cxa_throw", FST_HAZARD_THROWS },
	{ "_Unwind_RaiseException", FST_HAZARD_THROWS },
	{ "ProfilerStart", FST_HAZARD_SAMPLES_ITSELF },
	{ "backtrace", FST_HAZARD_WALKS_STACKS },
	{ "setitimer", FST_HAZARD_SETS_TIMERS },
	{ "timer_create", FST_HAZARD_SETS_TIMERS | FST_HAZARD_SETS_ALARMS },
	{ "alarm", FST_HAZARD_SETS_ALARMS },
	{ "ualarm", FST_HAZARD_SETS_ALARMS },
	{ "fork", FST_HAZARD_FORKS },
	{ "__fork", FST_HAZARD_FORKS },
	{ "_Fork", FST_HAZARD_FORKS },
	{ "clone", FST_HAZARD_FORKS },
	{ "__clone", FST_HAZARD_FORKS },
	{ "daemon", FST_HAZARD_FORKS },
	{ "forkpty", FST_HAZARD_FORKS },
	{ "prctl", FST_HAZARD_MAY_DROP_TSC },
	{ "syscall", FST_HAZARD_MAY_DROP_TSC },
	{ "dlsym", FST_HAZARD_MAY_DROP_TSC },
	{ "dlvsym", FST_HAZARD_MAY_DROP_TSC },
	{ "mprotect", FST_HAZARD_MAY_DROP_TSC },
};

static unsigned int hazard_of(const char *symbol)
{
	for (size_t i = 0; i < FST_ARRAY_SIZE(signs); i++) {
		if (!strcmp(symbol, signs[i].symbol))
			return signs[i].hazard;
	}
	return 0;
}

/* A static program holds what it uses. Once stripped, it must be taken to handle signals. */
static unsigned int hazards_of_static(struct fst_object *object)
{
	unsigned int hazards = object->index->has_all_symbols ? 0 : FST_HAZARD_HANDLES_SIGNALS;
	struct fst_range range;

	for (size_t i = 0; i < FST_ARRAY_SIZE(signs); i++) {
		if (!fst_object__find_symbol(object, signs[i].symbol, &range))
			hazards |= signs[i].hazard;
	}
	/* glibc brings backtrace() and setitimer() for its own use. */
	return hazards & ~(FST_HAZARD_WALKS_STACKS | FST_HAZARD_SETS_TIMERS);
}

/* By the bytes of syscall and int $0x80, or of svc, wherever they are, which errs on the safe side. */
static bool has_syscall(const struct fst_object *object, const uint8_t *bytes, size_t size)
{
	if (object->arch == FST_ARCH_ARM64)
		return memmem(bytes, size, "\x01\x00\x00\xd4", 4);
	return memmem(bytes, size, "\x0f\x05", 2) || memmem(bytes, size, "\xcd\x80", 2);
}

static bool may_enter_kernel(struct fst_object *object)
{
	fst_array__for_each(segment, object->index->segments, object->index->nr_segments) {
		const uint8_t *bytes = fst_object__bytes(object, segment->address, segment->size);

		if (segment->executable && (!bytes || has_syscall(object, bytes, segment->size)))
			return true;
	}
	return false;
}

static bool has_soname(const struct fst_dynamic *dynamic, const char *soname)
{
	return dynamic->soname && !strcmp(dynamic->soname, soname);
}

static bool has_throw(struct fst_object *object)
{
	struct fst_range range;

	return fst_dynamic__find(object, "__cxa_throw", false) ||
	       !fst_object__find_symbol(object, "__cxa_throw", &range);
}

unsigned int fst_object__hazards(struct fst_object *object)
{
	const struct fst_dynamic *dynamic = &object->index->dynamic;
	size_t nr = fst_dynamic__nr_symbols(object);
	unsigned int hazards = fst_object__is_go(object) ? FST_HAZARD_GO : 0;
	bool has_unwinder = false, is_libc = has_soname(dynamic, "libc.so.6");
	GElf_Shdr header;

	for (size_t i = 1; i < nr; i++) {
		Elf64_Sym symbol;
		const char *name = fst_dynamic__symbol(object, i, &symbol);

		has_unwinder |= name && !strcmp(name, "_Unwind_Resume");
		if (name && symbol.st_shndx == SHN_UNDEF)
			hazards |= hazard_of(name);
	}
	/* Exception tables, and no unwinder from elsewhere: it has one linked in. */
	if (!has_unwinder && !is_libc &&
	    fst_elf__section(object->elf, ".gcc_except_table", &header))
		hazards |= FST_HAZARD_THROWS;
	if (!dynamic->interpreter && !dynamic->nr_needed && fst_object__is_executable(object)) {
		fst_object__symbols(object);
		hazards |= hazards_of_static(object);
	}
	/* glibc gives up the TSC only for a file that imports the means. */
	if (!is_libc && !has_soname(dynamic, "ld-linux-x86-64.so.2") &&
	    !has_soname(dynamic, "ld-linux-aarch64.so.1") && may_enter_kernel(object))
		hazards |= FST_HAZARD_MAY_DROP_TSC;
	if ((hazards & FST_HAZARD_WALKS_STACKS) && (hazards & FST_HAZARD_SETS_TIMERS))
		hazards |= FST_HAZARD_SAMPLES_ITSELF;
	if (fst_hazards__mind_faults(hazards) &&
	    (hazards & (FST_HAZARD_SETS_TIMERS | FST_HAZARD_SETS_ALARMS)) && has_throw(object))
		hazards |= FST_HAZARD_THROWS_ANYWHERE;
	/* One that has OpenSSL linked in, as node does, has them for its sake. */
	if ((hazards & FST_HAZARD_HAS_CONTEXTS) && fst_object__is_executable(object) &&
	    !fst_dynamic__find(object, "ASYNC_start_job", true))
		hazards |= FST_HAZARD_SWITCHES_STACKS;
	return hazards;
}

bool fst_hazards__mind_faults(unsigned int hazards)
{
	return (hazards & FST_HAZARD_HANDLES_SIGNALS) && (hazards & FST_HAZARD_THROWS);
}

bool fst_hazards__may_fork_in_handler(unsigned int hazards)
{
	return (hazards & FST_HAZARD_HANDLES_SIGNALS) &&
	       (hazards & (FST_HAZARD_FORKS | FST_HAZARD_MAY_DROP_TSC));
}

const char *fst_hazards__obstacle(unsigned int hazards, bool moves_faults)
{
	if (hazards & FST_HAZARD_GO)
		return "holds Go code, whose runtime must know every instruction that runs";
	if (hazards & FST_HAZARD_SWITCHES_STACKS)
		return "switches stacks";
	if (hazards & FST_HAZARD_CANCELS_ANYWHERE)
		return "may cancel a thread at any instruction, which would skip destructors in a hook";
	if (hazards & FST_HAZARD_THROWS_ANYWHERE)
		return "may throw from a timer's signal, and no exception can leave a hook";
	if (hazards & FST_HAZARD_LOCKS_MEMORY)
		return "may lock all of its memory, which would take in the hooks' too";
	if (hazards & FST_HAZARD_UNREADABLE)
		return "maps code that cannot be examined";
	if (moves_faults && fst_hazards__mind_faults(hazards))
		return "may throw from a signal handler, and an instruction that can fault would move";
	return NULL;
}
