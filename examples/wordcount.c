// SPDX-License-Identifier: GPL-2.0
/* Counts made-up words in a hash table. `make demo` measures count_line(). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINES 200
#define WORDS_PER_LINE 500
#define VOCABULARY 40000
#define BUCKETS 256 /* too few, so that later calls walk long chains */

struct entry {
	struct entry *next;
	long count;
	char word[16];
};

static struct entry *table[BUCKETS];
static long distinct;

static unsigned int hash(const char *word)
{
	unsigned int sum = 0;

	while (*word)
		sum = sum * 31 + (unsigned char)*word++;
	return sum;
}

static void count_word(const char *word)
{
	struct entry **link = &table[hash(word) % BUCKETS];

	while (*link && strcmp((*link)->word, word) != 0)
		link = &(*link)->next;
	if (!*link) {
		*link = calloc(1, sizeof(**link));
		if (!*link)
			abort();
		snprintf((*link)->word, sizeof((*link)->word), "%s", word);
		distinct++;
	}
	(*link)->count++;
}

__attribute__((noinline)) void count_line(void)
{
	static unsigned int state = 1;
	char word[16];

	for (int i = 0; i < WORDS_PER_LINE; i++) {
		state = state * 1664525 + 1013904223;
		snprintf(word, sizeof(word), "w%u", (state >> 8) % VOCABULARY);
		count_word(word);
	}
}

int main(void)
{
	for (int i = 0; i < LINES; i++)
		count_line();
	printf("%d words, %ld distinct\n", LINES * WORDS_PER_LINE, distinct);
	return 0;
}
