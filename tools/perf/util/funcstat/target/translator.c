// SPDX-License-Identifier: GPL-2.0
#include "funcstat/target/translator.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/proc.h"
#include "funcstat/target/target.h"

/* An emulator of another architecture never maps a file that we can probe. */
#ifdef __aarch64__
#define QEMU "qemu-aarch64"
#else
#define QEMU "qemu-x86_64"
#endif

/* bpf/user/guard.bpf.h must let these names through, but for the tools that valgrind runs. */
static const struct translator {
	const char *name;
	const char *pattern; /* of its executable */
	const char *variable; /* that it reads, which tells it from a namesake */
} translators[] = {
	{ "Valgrind", "valgrind*", "VALGRIND_LAUNCHER" },
	{ "Valgrind", "*-*64-linux", "VALGRIND_LAUNCHER" },
	{ "qemu-user", QEMU "*", "QEMU_LD_PREFIX" },
	{ "rr", "rr", "_RR_TRACE_DIR" },
};

const char *fst_translator__program(size_t index)
{
	static const char *const programs[] = { "valgrind", "valgrind.bin", QEMU, (QEMU "-static"),
						"rr" };

	return index < FST_ARRAY_SIZE(programs) ? programs[index] : NULL;
}

static bool contains(const char *path, const char *text)
{
	struct fst_object *object;
	bool found;

	if (fst_object__open(path, &object))
		return false;
	found = memmem(object->index->image, object->index->size, text, strlen(text));
	fst_object__close(object);
	return found;
}

static const char *identify(const char *real_path, const char *path)
{
	for (size_t i = 0; i < FST_ARRAY_SIZE(translators); i++) {
		if (!fnmatch(translators[i].pattern, basename(real_path), 0) &&
		    contains(path, translators[i].variable))
			return translators[i].name;
	}
	return NULL;
}

const char *fst_translator__in_path(const struct fst_program *program, const char *command)
{
	char real_path[PATH_MAX], launcher[PATH_MAX + sizeof(".bin")];
	fst_auto_text *path = fst_command__find(program, command);

	if (!path || !realpath(path, real_path))
		return NULL;
	/* Debian's valgrind is a script. */
	snprintf(launcher, sizeof(launcher), "%s.bin", real_path);
	return identify(real_path, real_path) ?: identify(launcher, launcher);
}

static const char *of_executable(pid_t pid)
{
	char link[32], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return fst_process__read_link(link, path) ? identify(path, link) : NULL;
}

const char *fst_translator__of_process(pid_t pid)
{
	return of_executable(pid) ?: of_executable(fst_proc__status_number(pid, "TracerPid"));
}

const char *fst_translator__find_running(pid_t *pid)
{
	DIR *processes = opendir("/proc");
	const char *name = NULL;
	struct dirent *entry;

	if (!processes)
		return NULL;
	while (!name && (entry = readdir(processes))) {
		*pid = atoi(entry->d_name);
		name = *pid ? of_executable(*pid) : NULL;
	}
	closedir(processes);
	return name;
}
