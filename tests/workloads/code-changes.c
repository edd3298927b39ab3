// SPDX-License-Identifier: GPL-2.0
/* Prints the address and value of each byte of a process's code that is not its file's. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PAGE 4096

static int compare(int memory, const char *path, unsigned long start, unsigned long end,
		   unsigned long offset)
{
	unsigned char saved[PAGE], live[PAGE];
	int file = open(path, O_RDONLY);
	ssize_t size;

	if (file < 0)
		return 1;
	for (unsigned long at = start; at < end; at += PAGE, offset += PAGE) {
		size = pread(file, saved, PAGE, (off_t)offset);
		if (size < 0 || pread(memory, live, size, (off_t)at) != size)
			return 1;
		if (!memcmp(saved, live, size))
			continue;
		for (ssize_t i = 0; i < size; i++) {
			if (saved[i] != live[i])
				printf("%lu %u\n", at + i, live[i]);
		}
	}
	return close(file);
}

int main(int argc, char **argv)
{
	char line[PAGE], path[PAGE], mode[5];
	unsigned long start, end, offset;
	FILE *maps;
	int memory;

	if (argc != 2 || chdir("/proc") || chdir(argv[1]))
		return 2;
	maps = fopen("maps", "r");
	memory = open("mem", O_RDONLY);
	while (maps && fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %s", &start, &end, mode, &offset, path) ==
			    5 &&
		    mode[2] == 'x' && path[0] == '/' && !strstr(line, "(deleted)") &&
		    compare(memory, path, start, end, offset))
			return 1;
	}
	return !maps;
}
