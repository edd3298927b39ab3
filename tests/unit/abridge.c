// SPDX-License-Identifier: GPL-2.0
/* Long names, as people get them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "funcstat/base/array.h"
#include "funcstat/base/text.h"
#include "funcstat/report/abridge.h"

#define STRING "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
#define FIND "std::map<" STRING ", shop::Item>::find(" STRING " const&) const"
#define FROM_ITER "<alloc::vec::Vec<T> as alloc::vec::spec_from_iter::SpecFromIter<T,I>>::from_iter"

static void the_least_telling_parts_go_first(void **state __attribute__((unused)))
{
	static const struct {
		const char *name;
		int width;
		const char *brief;
	} cases[] = {
		{ "shop::Box<std::byte>::fill(int)", 31, "shop::Box<std::byte>::fill(int)" },
		{ FIND, 72,
		  "std::map<basic_string<...>, Item>::find(basic_string<...> const&) const" },
		{ FIND, 40, "std::map<...>::find(...) const" },
		{ FIND, 25, "map<...>::find(...) const" },
		{ FROM_ITER, 50, "<Vec<T> as SpecFromIter<T,I>>::from_iter" },
		{ "shop::Box<long, long>::operator<<(shop::Stream&)", 33,
		  "shop::Box<...>::operator<<(...)" },
		{ "/usr/share/doc/perf/README", 15, "/usr/s...README" },
		{ "ééééééééééé", 7, "éé...éé" },
		{ "a::b<<<(((unbalanced, and long", 10, "a::b<...g" },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(cases); i++) {
		fst_auto_text *brief = fst_name__abridge(cases[i].name, cases[i].width);

		assert_string_equal(brief, cases[i].brief);
	}
}

static void names_that_differed_still_do(void **state __attribute__((unused)))
{
	char *names[] = { strdup("a::f<long, long, long, short>()"), strdup("main"),
			  strdup("a::f<long, long, long, float>()"),
			  strdup("a::f<long, long, long, short>()") };
	const char *const briefs[] = { "a::f<...>() #2", "main", "a::f<...>() #1",
				       "a::f<...>() #2" };

	assert_int_equal(fst_names__abridge(names, FST_ARRAY_SIZE(names), 20), 0);
	for (size_t i = 0; i < FST_ARRAY_SIZE(names); i++) {
		assert_string_equal(names[i], briefs[i]);
		free(names[i]);
	}
}

static void a_name_in_a_command_stays_whole(void **state __attribute__((unused)))
{
	fst_auto_text *text = fst_sentence__abridge("2 copies, in " FROM_ITER
						    " and f; add -f '" FROM_ITER "' (a < b)");

	assert_string_equal(text, "2 copies, in <Vec<T> as SpecFromIter<T,I>>::from_iter and f; "
				  "add -f '" FROM_ITER "' (a < b)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_least_telling_parts_go_first),
		cmocka_unit_test(names_that_differed_still_do),
		cmocka_unit_test(a_name_in_a_command_stays_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
