/* SPDX-License-Identifier: GPL-2.0 */
/* What a symbol's spelling says: the compiler's suffixes, and the name in the source. */
#ifndef FST_NAMES_NAME_H
#define FST_NAMES_NAME_H

#include <stdbool.h>
#include <stddef.h>

struct fst_name {
	size_t length; /* without suffixes */
	size_t warm_length; /* without .cold, or the .warm that BOLT also splits off */
	bool is_clone;
	bool is_part;
	bool is_cold;
};

struct fst_name fst_name__parse(const char *symbol, bool is_go);
/* The length of the name of the function that has this Rust closure directly in it, or 0. */
size_t fst_name__closure_parent(const char *demangled);
bool fst_name__is_mangled(const char *symbol);
/* A C++ or Rust function is the same in every file, unless its name says that it is static. */
bool fst_name__is_one_everywhere(const char *symbol);

enum fst_name_form {
	FST_NAME_SHORT, /* as perf report prints it: ns::f<int> */
	FST_NAME_SIGNATURE, /* ns::f<int>(int) const */
	FST_NAME_FULL, /* with the return type, or Rust's hash */
};

/* Demangles the start of a symbol. Returns a new string, or NULL if it is not mangled. */
char *fst_name__demangle(const char *symbol, size_t length, enum fst_name_form form);
/* The name to show for a symbol, less its suffixes. Returns NULL without memory. */
char *fst_name__display(const char *symbol, bool is_go, enum fst_name_form form);

bool fst_name__is_word_char(char c);
/* Steps over one character, one operator's name, or one bracket and all that it encloses. */
const char *fst_name__skip_token(const char *start, const char *at);

#endif
