// SPDX-License-Identifier: GPL-2.0
/* Compresses a text with LZ77 and Huffman codes, unpacks it, and counts its words. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "count.h"

#define SIZE 600
#define SYMBOLS 288
#define MIN_MATCH 3
#define MAX_MATCH 30
#define SLOTS 64

struct buffer {
	uint8_t *bytes;
	size_t size, room;
};

struct bits {
	struct buffer buffer;
	size_t at;
	uint64_t pending;
	int nr;
};

struct tree {
	int weight[2 * SYMBOLS], parent[2 * SYMBOLS], child[2 * SYMBOLS][2];
	int heap[SYMBOLS], nr_heap, root;
};

struct word {
	struct word *next;
	char *text;
	int uses;
};

static uint32_t seed = 1;
static int heads[256], chain[2 * SIZE];
static struct word *slots[SLOTS];

static inline uint32_t next_random(void)
{
	COUNT(next_random);
	seed = seed * 1103515245 + 12345;
	return seed >> 16;
}

static inline void *must_have(void *memory)
{
	COUNT(must_have);
	if (!memory)
		abort();
	return memory;
}

static inline void reserve(struct buffer *buffer, size_t more)
{
	COUNT(reserve);
	if (buffer->size + more <= buffer->room)
		return;
	buffer->room = 2 * buffer->room + more;
	buffer->bytes = must_have(realloc(buffer->bytes, buffer->room));
}

static inline void put_byte(struct buffer *buffer, uint8_t byte)
{
	COUNT(put_byte);
	reserve(buffer, 1);
	buffer->bytes[buffer->size++] = byte;
}

static inline void put_text(struct buffer *buffer, const char *text)
{
	COUNT(put_text);
	while (*text)
		put_byte(buffer, *text++);
}

static inline void make_text(struct buffer *text, size_t size)
{
	static const char *const words[] = { "the", "probe", "Call", "of", "a", "function", "42" };

	COUNT(make_text);
	while (text->size < size) {
		put_text(text, words[next_random() % 7]);
		put_byte(text, next_random() % 5 ? ' ' : '\n');
	}
}

static inline void put_bits(struct bits *bits, uint32_t value, int nr)
{
	COUNT(put_bits);
	bits->pending |= (uint64_t)value << bits->nr;
	for (bits->nr += nr; bits->nr >= 8; bits->nr -= 8, bits->pending >>= 8)
		put_byte(&bits->buffer, bits->pending);
}

static inline int get_bit(struct bits *bits)
{
	COUNT(get_bit);
	bits->at++;
	return bits->buffer.bytes[(bits->at - 1) / 8] >> (bits->at - 1) % 8 & 1;
}

static inline uint32_t get_bits(struct bits *bits, int nr)
{
	uint32_t value = 0;

	COUNT(get_bits);
	for (int i = 0; i < nr; i++)
		value |= get_bit(bits) << i;
	return value;
}

static inline int hash_at(const uint8_t *at)
{
	COUNT(hash_at);
	return (at[0] * 31 + at[1] * 7 + at[2]) & 255;
}

static inline void remember(const uint8_t *text, int at)
{
	int hash = hash_at(text + at);

	COUNT(remember);
	chain[at] = heads[hash];
	heads[hash] = at + 1;
}

static inline int common_length(const uint8_t *a, const uint8_t *b, int most)
{
	int length = 0;

	COUNT(common_length);
	while (length < most && a[length] == b[length])
		length++;
	return length;
}

static inline int smaller(int a, int b)
{
	COUNT(smaller);
	return a < b ? a : b;
}

static inline int longest_match(const uint8_t *text, int at, int size, int *distance)
{
	int best = 0;

	COUNT(longest_match);
	if (size - at < MIN_MATCH)
		return 0;
	for (int old = heads[hash_at(text + at)], tries = 4; old && tries--; old = chain[old - 1]) {
		int length =
			common_length(text + old - 1, text + at, smaller(MAX_MATCH, size - at));

		if (length > best) {
			best = length;
			*distance = at - old + 1;
		}
	}
	return best < MIN_MATCH ? 0 : best;
}

static inline int find_tokens(const struct buffer *text, int tokens[][2])
{
	int nr = 0, size = text->size;

	COUNT(find_tokens);
	for (int at = 0; at < size; nr++) {
		int length = longest_match(text->bytes, at, size, &tokens[nr][1]);

		tokens[nr][0] = length ? 256 + length : text->bytes[at];
		for (int end = at + (length ?: 1); at < end; at++) {
			if (at + MIN_MATCH <= size)
				remember(text->bytes, at);
		}
	}
	return nr;
}

static inline int is_lighter(const struct tree *tree, int a, int b)
{
	COUNT(is_lighter);
	return tree->weight[tree->heap[a]] < tree->weight[tree->heap[b]];
}

static inline void swap(int *a, int *b)
{
	int old = *a;

	COUNT(swap);
	*a = *b;
	*b = old;
}

static inline void heap_push(struct tree *tree, int node)
{
	int at = tree->nr_heap++;

	COUNT(heap_push);
	tree->heap[at] = node;
	for (; at && is_lighter(tree, at, (at - 1) / 2); at = (at - 1) / 2)
		swap(&tree->heap[at], &tree->heap[(at - 1) / 2]);
}

static inline void sift_down(struct tree *tree, int at)
{
	COUNT(sift_down);
	for (;;) {
		int child = 2 * at + 1;

		if (child + 1 < tree->nr_heap && is_lighter(tree, child + 1, child))
			child++;
		if (child >= tree->nr_heap || !is_lighter(tree, child, at))
			return;
		swap(&tree->heap[at], &tree->heap[child]);
		at = child;
	}
}

static inline int heap_pop(struct tree *tree)
{
	int node = tree->heap[0];

	COUNT(heap_pop);
	tree->heap[0] = tree->heap[--tree->nr_heap];
	sift_down(tree, 0);
	return node;
}

static inline void build_tree(struct tree *tree)
{
	COUNT(build_tree);
	for (int i = 0; i < SYMBOLS; i++) {
		if (tree->weight[i])
			heap_push(tree, i);
	}
	for (tree->root = SYMBOLS - 1; tree->nr_heap > 1; heap_push(tree, tree->root)) {
		tree->root++;
		for (int side = 0; side < 2; side++) {
			int node = tree->child[tree->root][side] = heap_pop(tree);

			tree->parent[node] = tree->root;
			tree->weight[tree->root] += tree->weight[node];
		}
	}
}

static inline void put_symbol(struct bits *bits, const struct tree *tree, int node)
{
	uint32_t code = 0;
	int nr = 0;

	COUNT(put_symbol);
	for (; node != tree->root; node = tree->parent[node], nr++)
		code = code << 1 | (tree->child[tree->parent[node]][1] == node);
	put_bits(bits, code, nr);
}

static inline int get_symbol(struct bits *bits, const struct tree *tree)
{
	int node = tree->root;

	COUNT(get_symbol);
	do
		node = tree->child[node][get_bit(bits)];
	while (node >= SYMBOLS);
	return node;
}

static inline void copy_back(struct buffer *out, int distance, int length)
{
	COUNT(copy_back);
	while (length--)
		put_byte(out, out->bytes[out->size - distance]);
}

static inline int unpack_one(struct bits *bits, const struct tree *tree, struct buffer *out)
{
	int symbol = get_symbol(bits, tree);

	COUNT(unpack_one);
	if (symbol == 256)
		return 0;
	if (symbol < 256)
		put_byte(out, symbol);
	else
		copy_back(out, get_bits(bits, 10), symbol - 256);
	return 1;
}

static inline uint32_t crc_byte(uint32_t crc, uint8_t byte)
{
	COUNT(crc_byte);
	crc ^= byte;
	for (int i = 0; i < 8; i++)
		crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	return crc;
}

static inline uint32_t checksum(const struct buffer *buffer)
{
	uint32_t crc = ~0u;

	COUNT(checksum);
	for (size_t i = 0; i < buffer->size; i += 4)
		crc = crc_byte(crc, buffer->bytes[i]);
	return ~crc;
}

static inline int is_blank(uint8_t c)
{
	COUNT(is_blank);
	return c == ' ' || c == '\n';
}

static inline uint8_t to_lower(uint8_t c)
{
	COUNT(to_lower);
	return c >= 'A' && c <= 'Z' ? c + 32 : c;
}

static inline size_t skip_word(const struct buffer *text, size_t at)
{
	COUNT(skip_word);
	while (at < text->size && !is_blank(text->bytes[at]))
		at++;
	return at;
}

static inline struct word **slot_of(const char *text, size_t length)
{
	uint32_t hash = 5381;

	COUNT(slot_of);
	for (size_t i = 0; i < length; i++)
		hash = hash * 33 + text[i];
	return &slots[hash % SLOTS];
}

static inline struct word *find_word(struct word *word, const char *text, size_t length)
{
	COUNT(find_word);
	for (; word; word = word->next) {
		if (!strncmp(word->text, text, length) && !word->text[length])
			return word;
	}
	return NULL;
}

static inline struct word *add_word(struct word **slot, const char *text, size_t length)
{
	struct word *word = must_have(calloc(1, sizeof(*word)));

	COUNT(add_word);
	word->text = must_have(strndup(text, length));
	word->next = *slot;
	return *slot = word;
}

static inline void tally(const char *text, size_t length)
{
	struct word **slot = slot_of(text, length);

	COUNT(tally);
	(find_word(*slot, text, length) ?: add_word(slot, text, length))->uses++;
}

static inline void print_words(const struct word *word)
{
	COUNT(print_words);
	for (; word; word = word->next)
		printf("%s: %d\n", word->text, word->uses);
}

int main(int argc, char **argv)
{
	static int tokens[2 * SIZE][2];
	static struct tree tree = { .weight[256] = 1 };
	struct buffer text = {}, out = {};
	struct bits bits = {};
	int nr;

	make_text(&text, SIZE + argc);
	nr = find_tokens(&text, tokens);
	for (int i = 0; i < nr; i++)
		tree.weight[tokens[i][0]]++;
	build_tree(&tree);
	for (int i = 0; i < nr; i++) {
		put_symbol(&bits, &tree, tokens[i][0]);
		if (tokens[i][0] > 256)
			put_bits(&bits, tokens[i][1], 10);
	}
	put_symbol(&bits, &tree, 256);
	put_bits(&bits, 0, 7);
	while (unpack_one(&bits, &tree, &out))
		continue;
	if (checksum(&text) != checksum(&out))
		abort();
	for (size_t i = 0; i < out.size; i++)
		out.bytes[i] = to_lower(out.bytes[i]);
	for (size_t at = 0, end; at < out.size; at = end + 1) {
		end = skip_word(&out, at);
		tally((char *)out.bytes + at, end - at);
	}
	for (int i = 0; i < SLOTS; i++)
		print_words(slots[i]);
	free(text.bytes);
	free(out.bytes);
	free(bits.buffer.bytes);
	return 0;
}
