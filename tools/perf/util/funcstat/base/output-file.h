/* SPDX-License-Identifier: GPL-2.0 */
/* A file for output that is opened early but emptied late, so a failed start destroys nothing. */
#ifndef FST_BASE_OUTPUT_FILE_H
#define FST_BASE_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdio.h>

struct fst_output {
	FILE *file;
	const char *path; /* NULL unless we opened it */
	bool append;
	bool created;
	bool begun;
};

/* Without a path (or with "-") and a descriptor, standard error. An old file stays as it is. */
int fst_output__open(struct fst_output *output, const char *path, int fd, bool append);
/* The same for a file, even one named "-". Returns -errno, and leaves the message to the caller. */
int fst_output__open_path(struct fst_output *output, const char *path, bool append);
/* Once the run is under way: empties the file, and dates it as perf does. Later calls do nothing. */
int fst_output__begin(struct fst_output *output, bool with_date);
/* Removes a file that it made and never began. */
int fst_output__close(struct fst_output *output);

#endif
