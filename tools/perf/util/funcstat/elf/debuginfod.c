// SPDX-License-Identifier: GPL-2.0
/* Downloads an object's debug file from a debuginfod server. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "funcstat/base/log.h"
#include "funcstat/elf/dwarf-index.h"

/* The client library brings in curl and TLS, so it is loaded only when it is needed. */
static int ask_debuginfod(const uint8_t *id, size_t size, char **path)
{
	/* A static program has no loader, and cannot load it. */
	void *library = getauxval(AT_BASE) ? dlopen("libdebuginfod.so.1", RTLD_NOW) : NULL;
	int (*find)(void *client, const unsigned char *id, int size, char **path);
	void (*end)(void *client);
	void *(*begin)(void);
	void *client;
	int fd;

	if (!library)
		return -ELIBACC;
	begin = dlsym(library, "debuginfod_begin");
	find = dlsym(library, "debuginfod_find_debuginfo");
	end = dlsym(library, "debuginfod_end");
	client = begin && find && end ? begin() : NULL;
	if (!client)
		return -ELIBACC;
	fd = find(client, id, size, path);
	end(client);
	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

bool fst_object__download_debug_file(struct fst_object *object)
{
	struct fst_object_index *index = object->index;
	const char *servers = getenv("DEBUGINFOD_URLS");
	const uint8_t *id;
	size_t size = fst_object__build_id(object, &id);
	fst_auto_text *path = NULL;
	int fd;

	if (!servers || !servers[strspn(servers, " ")] || !size || index->debuginfod_asked ||
	    fst_elf__section(object->elf, ".debug_info", NULL) || fst_object__debug_file(object))
		return false;
	index->debuginfod_asked = true;
	fst_notice("Asking debuginfod for the symbols of %s", object->name);
	fd = ask_debuginfod(id, size, &path);
	if (fd < 0)
		fst_strings__add(&index->refused_debug_files, "debuginfod gave nothing for %s: %s.",
				 object->name,
				 fd == -ELIBACC ? "this perf cannot load libdebuginfod.so.1" :
						  strerror(-fd));
	if (fd < 0 || !fst_object__adopt_debug_file(object, fd, path ?: "from debuginfod"))
		return false;
	fst_symbols__exit(&index->symbols);
	fst_dwarf__delete(index->dwarf);
	index->dwarf = NULL;
	return true;
}
