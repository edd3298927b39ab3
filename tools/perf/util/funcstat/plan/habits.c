// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/habits.h"

#include "funcstat/base/array.h"
#include "funcstat/resolve/object.h"

static const struct sign {
	const char *name;
	unsigned int habits;
	bool in_every_static_program;
} signs[] = {
	/* In the order of strcmp(). */
	{ "_Unwind_Backtrace", FST_WALKS_OR_SWITCHES_STACKS, true },
	{ "_Unwind_RaiseException", FST_WALKS_OR_SWITCHES_STACKS, true },
	{ "__cxa_throw", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "__sysv_signal", FST_HANDLES_SIGNALS, false },
	{ "backtrace", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "bsd_signal", FST_HANDLES_SIGNALS, false },
	{ "dlmopen", FST_LOADS_CODE, true },
	{ "dlopen", FST_LOADS_CODE, true },
	{ "execl", FST_RUNS_PROGRAMS, false },
	{ "execle", FST_RUNS_PROGRAMS, false },
	{ "execlp", FST_RUNS_PROGRAMS, false },
	{ "execv", FST_RUNS_PROGRAMS, false },
	{ "execve", FST_RUNS_PROGRAMS, false },
	{ "execvp", FST_RUNS_PROGRAMS, false },
	{ "execvpe", FST_RUNS_PROGRAMS, false },
	{ "fexecve", FST_RUNS_PROGRAMS, false },
	{ "jump_fcontext", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "makecontext", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "popen", FST_RUNS_PROGRAMS, false },
	{ "posix_spawn", FST_RUNS_PROGRAMS, false },
	{ "posix_spawnp", FST_RUNS_PROGRAMS, false },
	{ "prctl", FST_MAY_FILTER_CALLS, false },
	{ "pthread_exit", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "pthread_setcanceltype", FST_CANCELS_ANYWHERE, false },
	{ "seccomp_load", FST_MAY_FILTER_CALLS, false },
	{ "setcontext", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "sigaction", FST_HANDLES_SIGNALS, false },
	{ "sigaltstack", FST_HAS_SIGNAL_STACKS, false },
	{ "signal", FST_HANDLES_SIGNALS, false },
	{ "sigset", FST_HANDLES_SIGNALS, false },
	{ "swapcontext", FST_WALKS_OR_SWITCHES_STACKS, false },
	{ "syscall", FST_MAY_FILTER_CALLS, false },
	{ "system", FST_RUNS_PROGRAMS, false },
	{ "sysv_signal", FST_HANDLES_SIGNALS, false },
	{ "unw_step", FST_WALKS_OR_SWITCHES_STACKS, false },
};

static int compare_with_sign(const void *name, const void *sign)
{
	return strcmp(name, ((const struct sign *)sign)->name);
}

static unsigned int habits_by_imports(struct fst_object *object)
{
	size_t nr = fst_dynamic__nr_symbols(object);
	unsigned int habits = 0;
	Elf64_Sym symbol;

	for (size_t i = 1; i < nr; i++) {
		const char *name = fst_dynamic__symbol(object, i, &symbol);
		const struct sign *sign;

		if (!name || symbol.st_shndx != SHN_UNDEF)
			continue;
		sign = bsearch(name, signs, FST_ARRAY_SIZE(signs), sizeof(*sign),
			       compare_with_sign);
		habits |= sign ? sign->habits : 0;
	}
	return habits;
}

static unsigned int habits_by_contents(struct fst_object *object)
{
	unsigned int habits = 0;
	struct fst_range range;

	for (size_t i = 0; i < FST_ARRAY_SIZE(signs); i++) {
		if (!signs[i].in_every_static_program &&
		    !fst_object__find_symbol(object, signs[i].name, &range))
			habits |= signs[i].habits;
	}
	return object->index->has_all_symbols ? habits : FST_IS_UNKNOWN;
}

/* These only provide the means. What they import from each other says nothing of the program. */
static bool is_runtime_library(const struct fst_object *object)
{
	static const char *const prefixes[] = {
		"ld-linux", "libc.so", "libgcc_s.so", "libm.so", "libpthread.so", "libstdc++.so",
	};
	const char *soname = object->index->dynamic.soname;

	for (size_t i = 0; soname && i < FST_ARRAY_SIZE(prefixes); i++) {
		if (!strncmp(soname, prefixes[i], strlen(prefixes[i])))
			return true;
	}
	return false;
}

static unsigned int habits_of(struct fst_image *image)
{
	if (!image)
		return FST_IS_UNKNOWN;
	if (!image->habits_loaded && !is_runtime_library(image->object)) {
		image->habits = image->is_static ? habits_by_contents(image->object) :
						   habits_by_imports(image->object);
		if (fst_object__is_go(image->object))
			image->habits |= FST_HAS_SIGNAL_STACKS | FST_HANDLES_SIGNALS;
	}
	image->habits_loaded = true;
	return image->habits;
}

/* An executable that a shell or a script runs brings libraries that the command does not have. */
static unsigned int habits_of_libraries(struct fst_planner *planner, struct fst_image *program)
{
	const struct fst_dynamic *dynamic = &program->object->index->dynamic;
	unsigned int habits = 0;

	for (size_t i = 0; i < dynamic->nr_needed; i++) {
		struct fst_object *library =
			fst_resolver__library(planner->images.resolver, dynamic->needed[i]);

		habits |= habits_of(library ? fst_images__get(&planner->images, library) : NULL);
	}
	return habits;
}

static unsigned int habits_of_target(struct fst_planner *planner)
{
	struct fst_object *object;
	unsigned int habits = 0;

	for (size_t i = 0; (object = fst_resolver__object(planner->images.resolver, i)); i++)
		habits |= habits_of(fst_images__get(&planner->images, object));
	return habits;
}

static bool is_the_command(struct fst_planner *planner, struct fst_image *image)
{
	return fst_resolver__object(planner->images.resolver, 0) == image->object;
}

unsigned int fst_planner__habits(struct fst_planner *planner, struct fst_image *image)
{
	unsigned int habits = habits_of(image);

	if (image->is_static)
		return habits;
	if (!image->is_library && !is_the_command(planner, image))
		return habits | habits_of_libraries(planner, image);
	habits |= habits_of_target(planner);
	if (image->is_library && (planner->options->system_wide || (habits & FST_RUNS_PROGRAMS)))
		habits |= FST_IS_UNKNOWN;
	return habits;
}

bool fst_planner__is_return_filtered(struct fst_planner *planner, struct fst_image *image)
{
	const struct fst_plan_options *options = planner->options;
	bool confined = !options->nr_pids && fst_seccomp__confines(0);

	for (size_t i = 0; i < options->nr_pids && !confined; i++)
		confined = fst_seccomp__confines(options->pids[i]);
	return confined && image->object->arch == FST_ARCH_X86_64 &&
	       fst_seccomp__sees_return_probes();
}

const char *fst_planner__process_hazard(struct fst_planner *planner, struct fst_image *image)
{
	unsigned int habits = fst_planner__habits(planner, image);

	if (habits & FST_IS_UNKNOWN)
		return "it may run in a program whose other code is unknown";
	/* The kernel takes a pending return for dead once the thread is on a higher stack. */
	if (habits & FST_HAS_SIGNAL_STACKS)
		return "the program may handle signals on another stack";
	if (habits & FST_CANCELS_ANYWHERE)
		return "the program may cancel a thread at any instruction";
	if ((habits & FST_HANDLES_SIGNALS) && (habits & FST_WALKS_OR_SWITCHES_STACKS))
		return "a signal handler of the program may unwind or switch stacks";
	if (habits & FST_LOADS_CODE)
		return "the program loads code as it runs";
	if (image->object->arch != FST_ARCH_X86_64 || !fst_seccomp__sees_return_probes())
		return NULL;
	if (fst_planner__is_return_filtered(planner, image) || planner->options->system_wide ||
	    ((habits | habits_of_target(planner)) & (FST_MAY_FILTER_CALLS | FST_RUNS_PROGRAMS)))
		return "on this kernel, a seccomp filter may kill the probe's system call";
	return NULL;
}
