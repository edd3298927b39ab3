// SPDX-License-Identifier: GPL-2.0
/* The grammar of -f, and which symbols a name matches. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "funcstat/base/array.h"
#include "funcstat/names/name.h"
#include "funcstat/names/pattern.h"
#include "funcstat/names/spec.h"
#include "funcstat/names/suggest.h"

static bool is_file(const char *path, void *context)
{
	(void)context;
	return !strcmp(path, "./a, b:c") || !strcmp(path, "ns") || !strcmp(path, "./x::y/p(1") ||
	       !strcmp(path, "util.c");
}

/* Each item as [where|source|name]. */
static void assert_reads(const char *text, const char *expected)
{
	struct fst_spec_reader reader = { text, is_file, NULL };
	char items[512] = "", *end = items;

	while (reader.rest) {
		struct fst_spec spec;

		assert_int_equal(fst_spec__read(&reader, &spec), 0);
		end += sprintf(end, "[%s|%s|%s]", spec.where ?: "", spec.source ?: "", spec.name);
		fst_spec__exit(&spec);
	}
	assert_string_equal(items, expected);
}

static void test_grammar(void **state)
{
	(void)state;
	assert_reads("a, libc:b,util.c:c", "[||a][libc||b][|util.c|c]");
	assert_reads("libz.so.1:src/util.c:c", "[libz.so.1|src/util.c|c]");
	assert_reads("f,./a, b:c:g,h", "[||f][./a, b:c||g][||h]");
	assert_reads("./x::y/p(1:ns::f,g", "[./x::y/p(1||ns::f][||g]");
	assert_reads("ns::f(int, char),ns:g", "[||ns::f(int, char)][ns||g]");
	assert_reads("M<A, B<C, D>>::f,g[abi:cxx11]", "[||M<A, B<C, D>>::f][||g[abi:cxx11]]");
	assert_reads(
		"A::operator<,A::operator,,A::operator->,B::operator<< <int, int>",
		"[||A::operator<][||A::operator,][||A::operator->][||B::operator<< <int, int>]");
	assert_reads("<fn(u8, u8) -> u8 as T>::f,g", "[||<fn(u8, u8) -> u8 as T>::f][||g]");
	assert_reads("app:example.org/p.(*T).M", "[app||example.org/p.(*T).M]");
}

static void test_missing_name(void **state)
{
	static const char *const texts[] = { "", " ", ",a", "libc:", "util.c:" };

	(void)state;
	for (size_t i = 0; i < FST_ARRAY_SIZE(texts); i++) {
		struct fst_spec_reader reader = { texts[i], is_file, NULL };
		struct fst_spec spec;

		assert_int_equal(fst_spec__read(&reader, &spec), -EINVAL);
		fst_spec__exit(&spec);
	}
}

static void test_addresses(void **state)
{
	uint64_t value = 0;

	(void)state;
	assert_int_equal(fst_spec__address("0x0000000000001A39", &value), FST_ADDRESS_EITHER);
	assert_int_equal(value, 0x1a39);
	assert_int_equal(fst_spec__address("0000000000401130", &value), FST_ADDRESS_VIRTUAL);
	assert_int_equal(value, 0x401130);
	assert_int_equal(fst_spec__address("addr=0x10", &value), FST_ADDRESS_VIRTUAL);
	assert_int_equal(fst_spec__address("offset=0x10", &value), FST_ADDRESS_OFFSET);
	assert_int_equal(fst_spec__address("offset=16", &value), FST_ADDRESS_MALFORMED);
	assert_int_equal(fst_spec__address("0x1g", &value), FST_ADDRESS_MALFORMED);
	assert_int_equal(fst_spec__address("0x10000000000000000", &value), FST_ADDRESS_MALFORMED);
	assert_int_equal(fst_spec__address("face", &value), FST_ADDRESS_NONE);
}

#define NONE FST_MATCH_NONE
#define UNQUALIFIED FST_MATCH_UNQUALIFIED
#define NEARLY FST_MATCH_NEARLY
#define FULLY FST_MATCH_FULLY

struct example {
	const char *name;
	const char *symbol;
	enum fst_match match;
};

static void check(const struct example *examples, size_t nr, bool as_glob, bool is_go)
{
	for (size_t i = 0; i < nr; i++) {
		struct fst_name_pattern pattern;
		enum fst_match match;

		assert_int_equal(fst_name_pattern__init(&pattern, examples[i].name), 0);
		assert_true(!as_glob || pattern.glob);
		pattern.as_glob = as_glob;
		match = fst_name_pattern__match(&pattern, examples[i].symbol, is_go);
		fst_name_pattern__exit(&pattern);
		if (match != examples[i].match)
			fail_msg("%s and %s: %d", examples[i].name, examples[i].symbol, match);
	}
}

static void test_c_names(void **state)
{
	static const struct example examples[] = {
		{ "run", "run.constprop.0.isra.0", FULLY },
		{ "run", "run.part.0.lto_priv.1", FULLY },
		{ "run", "run.llvm.123", FULLY },
		{ "run", "run.0", FULLY },
		{ "run", "run.cold", NONE },
		{ "run", "run.part.0.cold.1", NONE },
		{ "run", "run._omp_fn.0", NONE },
		{ "run", "rerun", NONE },
		{ "run.cold", "run", FULLY },
		{ "run.part.0", "run.part.0", FULLY },
		{ "run.part.0", "run", NONE },
		{ "run@plt", "run", FULLY },
	};

	(void)state;
	check(examples, FST_ARRAY_SIZE(examples), false, false);
}

static void test_cxx_names(void **state)
{
	static const struct example examples[] = {
		{ "ns::run", "_ZN2ns3runEi.isra.0", FULLY },
		{ "::ns::run(int) [clone .isra.0]", "_ZN2ns3runEi.isra.0", FULLY },
		{ "ns::run(long)", "_ZN2ns3runEi", NONE },
		{ "ns::run(void)", "_ZN2ns3runEv", FULLY },
		{ "ns::run(unsigned, const char *)", "_ZN2ns3runEjPKc", FULLY },
		{ "ns::run(const std::string &)",
		  "_ZN2ns3runERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", FULLY },
		{ "ns::run", "_ZN2ns3runB5cxx11Ev", FULLY },
		{ "ns::run", "_ZN2ns12_GLOBAL__N_13runEv", FULLY },
		{ "run", "_ZL3runv", FULLY },
		{ "run", "_ZN2ns3runEi", UNQUALIFIED },
		{ "s::run", "_ZN2ns3runEi", NONE },
		{ "run", "_ZThn8_N2ns3runEi", NONE },
		{ "Box::get()", "_ZNK3BoxIiE3getEv", NEARLY },
		{ "Box<int>::get() const", "_ZNK3BoxIiE3getEv", FULLY },
		{ "Box<long>::get", "_ZNK3BoxIiE3getEv", NONE },
		{ "Box::~Box", "_ZN3BoxIiED2Ev", FULLY },
		{ "Box::Box", "_ZN3BoxIiED2Ev", NONE },
		{ "Box::operator<", "_ZN3BoxIiElsEi", NONE },
		{ "Box::operator <<", "_ZN3BoxIiElsEi", FULLY },
		{ "operator new", "_Znwm", FULLY },
		{ "operator new", "_Znam", NONE },
		{ "int twice<int>(int)", "_Z5twiceIiET_S0_", FULLY },
		{ "std::vector<int>::clear", "_ZNSt6vectorIiSaIiEE5clearEv", FULLY },
	};

	(void)state;
	check(examples, FST_ARRAY_SIZE(examples), false, false);
}

static void test_rust_names(void **state)
{
	static const struct example examples[] = {
		{ "app::run", "_ZN3app3run17h0f1e2d3c4b5a6978E.llvm.42", FULLY },
		{ "app::run::h0f1e2d3c4b5a6978", "_ZN3app3run17h0f1e2d3c4b5a6978E", FULLY },
		{ "app::run", "_RNvCs1_3app3run", FULLY },
		{ "app::run", "_RINvCs1_3app3runyEB2_", FULLY },
		{ "app::run::<u64>", "_RINvCs1_3app3runyEB2_", FULLY },
		{ "app::run<u64>", "_RINvCs1_3app3runyEB2_", FULLY },
		{ "app::run::<u8>", "_RINvCs1_3app3runyEB2_", NONE },
		{ "app::Job::run", "_RNvMCs1_3appNtB2_3Job3run", FULLY },
		{ "app::Job::fmt",
		  "_ZN38_$LT$app..Job$u20$as$u20$app..Show$GT$3fmt17h0f1e2d3c4b5a6978E", FULLY },
	};

	(void)state;
	check(examples, FST_ARRAY_SIZE(examples), false, false);
}

static void test_go_names(void **state)
{
	static const struct example examples[] = {
		{ "main.cold", "main.cold", FULLY },
		{ "main.run", "main.run.func1", NONE },
		{ "main.init", "main.init.0", NONE },
		{ "main.Map", "main.Map[go.shape.int_0]", FULLY },
		{ "main.T.M", "main.(*T).M", NEARLY },
		{ "runtime.spin", "runtime.spin.abi0", NEARLY },
		{ "json.Marshal", "encoding/json.Marshal", UNQUALIFIED },
	};

	(void)state;
	check(examples, FST_ARRAY_SIZE(examples), false, true);
}

static void test_globs(void **state)
{
	static const struct example examples[] = {
		{ "r?n", "run.isra.0", FULLY },
		{ "run*", "run.cold", NONE },
		{ "[qr]un", "run", FULLY },
		{ "ns::*", "_ZN2ns3runEi", FULLY },
		{ "Box::*", "_ZNK3BoxIiE3getEv", FULLY },
		{ "Box<*>::get", "_ZNK3BoxIiE3getEv", FULLY },
		{ "ru*", "_ZN2ns3runEi", UNQUALIFIED },
		{ "*Parser*", "_Z3runP6Parser", NONE },
		{ "_ZN2ns*", "_ZN2ns3runEi", FULLY },
	};
	static const struct example go_examples[] = {
		{ "main.(*T).*", "main.(*T).M", FULLY },
		{ "main.(*T).*", "main.(*BigT).M", NONE },
	};

	(void)state;
	check(examples, FST_ARRAY_SIZE(examples), true, false);
	check(go_examples, FST_ARRAY_SIZE(go_examples), true, true);
}

static void test_suggestions(void **state)
{
	static const char *const symbols[] = { "unrelated", "parse_rows.isra.0",
					       "_ZN3csv9parse_rowEi", "parse_row",
					       "sparse_rewind" };
	struct fst_suggestions suggestions;
	char *text;

	(void)state;
	fst_suggestions__init(&suggestions, "prase_row");
	for (size_t i = 0; i < FST_ARRAY_SIZE(symbols); i++)
		fst_suggestions__offer(&suggestions, symbols[i], false);
	text = fst_suggestions__finish(&suggestions);
	assert_string_equal(text, "csv::parse_row(int), parse_row, parse_rows");
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_grammar),	    cmocka_unit_test(test_missing_name),
		cmocka_unit_test(test_addresses),   cmocka_unit_test(test_c_names),
		cmocka_unit_test(test_cxx_names),   cmocka_unit_test(test_rust_names),
		cmocka_unit_test(test_go_names),    cmocka_unit_test(test_globs),
		cmocka_unit_test(test_suggestions),
	};

	return cmocka_run_group_tests_name("names", tests, NULL, NULL);
}
