// SPDX-License-Identifier: GPL-2.0
/* Compiling --by and --where, and what the tables then say about a made-up record. */
#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/kernel/tracepoint.h"

static const char format[] = "name: event\nID: 77\nformat:\n"
			     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			     "\tfield:int a;\toffset:8;\tsize:4;\tsigned:1;\n"
			     "\tfield:u8 b;\toffset:12;\tsize:1;\tsigned:0;\n"
			     "\tfield:u64 c;\toffset:16;\tsize:8;\tsigned:0;\n"
			     "\tfield:int dfd;\toffset:24;\tsize:8;\tsigned:0;\n"
			     "\tfield:char text[400];\toffset:32;\tsize:400;\tsigned:0;\n"
			     "\tfield:__data_loc char[] name;\toffset:432;\tsize:4;\tsigned:0;\n"
			     "\tfield:__rel_loc char[] near;\toffset:436;\tsize:4;\tsigned:0;\n"
			     "\tfield:const char * path;\toffset:440;\tsize:8;\tsigned:0;\n"
			     "\tfield:unsigned long args[6];\toffset:448;\tsize:48;\tsigned:0;\n\n"
			     "print fmt: \"%d\", ({ beyond libtraceevent; })\n";

static struct {
	uint64_t common;
	int32_t a;
	uint8_t b;
	uint64_t c;
	uint64_t dfd;
	char text[400];
} record = { .a = -5, .b = 200, .c = 1ULL << 63, .dfd = 0xffffff9c, .text = "virtio0-input" };

static char logged[2048];

static void remember(enum fst_log_level level __attribute__((unused)), const char *text)
{
	snprintf(logged, sizeof(logged), "%s", text);
}

static bool holds(const struct fst_tracepoint *tracepoint, const struct fst_test *test)
{
	const char *place = (const char *)&record + test->field.offset;
	struct fst_positions positions = { { 1 } };
	uint64_t value = 0;

	if (test->comparison != FST_MATCHES) {
		memcpy(&value, place, test->field.size);
		return fst_test__holds(test, fst_field__extend(&test->field, value));
	}
	while (*place)
		fst_pattern__step(&tracepoint->patterns[test->value], &positions, *place++);
	return fst_pattern__is_final(&tracepoint->patterns[test->value], &positions);
}

static bool accepts(const char *where)
{
	struct fst_tracepoint *tracepoint;
	unsigned int next = 0;

	if (fst_tracepoint__parse("syscalls:event", format, NULL, where, &tracepoint))
		fail_msg("%s", logged);
	while (next < FST_MAX_TESTS) {
		const struct fst_test *test = &tracepoint->filter.tests[next];
		unsigned int after = test->next[holds(tracepoint, test)];

		assert_true(after > next);
		next = after;
	}
	fst_tracepoint__delete(tracepoint);
	return next == FST_ACCEPT;
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(numbers_compare_as_their_types)
{
	static const char *const truths[] = {
		"a == -5",
		"a==0xfffffffb",
		"a < 0",
		"a <= -5",
		"a >= -5",
		"a != 5",
		"b > 127",
		"b & 8",
		"!(b & 1)",
		"b == 0310",
		"c > 1",
		"dfd == -100",
		"dfd < 0",
		"!!a > -6",
		"!(a < -5)",
		"!(a > -5)",
		"dfd == 0xffffff9c",
		"c >= 0x8000000000000000",
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(truths); i++) {
		if (!accepts(truths[i]))
			fail_msg("%s", truths[i]);
	}
}

#define CHECK_LOGIC(expression) assert_int_equal(accepts(#expression), expression)

TEST(logic_agrees_with_c)
{
	for (int bits = 0; bits < 8; bits++) {
		int a = record.a = bits & 1, b = record.b = bits & 2, c = record.c = bits & 4;

		CHECK_LOGIC(a > 0 && b > 0 && c > 0);
		CHECK_LOGIC(a > 0 || b > 0 || c > 0);
		CHECK_LOGIC((a > 0 || b > 0) && c > 0);
		CHECK_LOGIC(!(a > 0 && !(b != 0 || c == 0)) && (c > 0 || !(a == 0)));
		assert_int_equal(accepts("a > 0 || b > 0 && c > 0"), a || (b && c));
		assert_int_equal(accepts("a > 0 && b > 0 || c > 0"), (a && b) || c);
	}
}

TEST(globs_agree_with_fnmatch)
{
	static const char *const globs[] = { "*",     "",	"a*",	  "*b",	    "*ab*",  "a?b",
					     "a*a*b", "[ab]*",	"[!a]*",  "[a-c]?", "[]a]b", "a\\*",
					     "**b",   "*a*a*a", "?*?*?*", "a[",	    "[a-]b" };
	static const char *const texts[] = { "",   "a",	 "ab",	"aab",	 "abab", "b",
					     "]b", "a*", "cab", "aaaab", "a[",	 "-b" };
	char where[64];

	for (size_t i = 0; i < FST_ARRAY_SIZE(globs); i++) {
		for (size_t j = 0; j < FST_ARRAY_SIZE(texts); j++) {
			snprintf(record.text, sizeof(record.text), "%s", texts[j]);
			snprintf(where, sizeof(where), "text ~ \"%s\"", globs[i]);
			if (accepts(where) == !!fnmatch(globs[i], texts[j], 0))
				fail_msg("%s on '%s'", where, texts[j]);
		}
	}
}

TEST(strings_are_whole_and_literal)
{
	char where[512];

	strcpy(record.text, "a*b");
	assert_true(accepts("text == 'a*b' && text != \"a*\" && text ~ '!b*' && (text == a*b)"));
	memset(record.text, 'x', FST_MAX_PATTERN);
	snprintf(where, sizeof(where), "text == '%s'", record.text);
	assert_true(accepts(where));
	record.text[FST_MAX_PATTERN] = 'x';
	assert_false(accepts(where));
}

static enum fst_field_kind key_kind(const char *name, const char *by)
{
	struct fst_tracepoint *tracepoint;
	enum fst_field_kind kind;

	assert_int_equal(fst_tracepoint__parse(name, format, by, NULL, &tracepoint), 0);
	assert_int_equal(tracepoint->id, 77);
	assert_string_equal(tracepoint->name, "event");
	kind = tracepoint->filter.key.kind;
	fst_tracepoint__delete(tracepoint);
	return kind;
}

TEST(every_kind_of_field_is_a_key)
{
	assert_int_equal(key_kind("x:event", "a"), FST_FIELD_NUMBER);
	assert_int_equal(key_kind("x:event", "text"), FST_FIELD_CHARS);
	assert_int_equal(key_kind("x:event", "name"), FST_FIELD_DATA_LOC);
	assert_int_equal(key_kind("x:event", "near"), FST_FIELD_REL_LOC);
	assert_int_equal(key_kind("x:event", "path"), FST_FIELD_KERNEL_POINTER);
	assert_int_equal(key_kind("x:event", "path.ustring"), FST_FIELD_USER_POINTER);
	assert_int_equal(key_kind("syscalls:event", "path"), FST_FIELD_USER_POINTER);
	assert_int_equal(key_kind("x:event", "common_pid"), FST_FIELD_PID);
	assert_int_equal(key_kind("x:event", "comm"), FST_FIELD_COMM);
}

static void refuses(const char *by, const char *where, const char *reason)
{
	struct fst_tracepoint *tracepoint;

	assert_true(fst_tracepoint__parse("x:event", format, by, where, &tracepoint) < 0);
	assert_null(tracepoint);
	if (!strstr(logged, reason))
		fail_msg("%s", logged);
}

TEST(mistakes_are_explained)
{
	char text[1024] = "a == 0";

	refuses("z", NULL, "no field 'z'; its fields are: a, b, c, dfd, text, name, near, path");
	refuses("a,b", NULL, "just one field, at ',b'");
	refuses("args", NULL, "neither a number nor a string");
	refuses(NULL, "", "expected the name of a field, at the end");
	refuses(NULL, "a = 1", "expected one of == != < <= > >= & ~, at '= 1'");
	refuses(NULL, "a == 'x'", "expected a number");
	refuses(NULL, "a == 12x", "expected a number");
	refuses(NULL, "a ~ 1", "~ is for strings");
	refuses(NULL, "b == 256", "does not fit");
	refuses(NULL, "c == 0x10000000000000000", "does not fit");
	refuses(NULL, "text < 'x'", "strings are compared with");
	refuses(NULL, "text == 'x", "the quote is not closed");
	refuses(NULL, "(a == 1", "expected &&, || or )");
	refuses(NULL, "a == 1)", "expected && or ||");
	for (int i = 0; i < FST_MAX_TESTS; i++)
		strncat(text, "||a==1", sizeof(text) - strlen(text) - 1);
	refuses(NULL, text, "more than 32 comparisons");
	snprintf(text, sizeof(text), "text == '%0256d'", 0);
	refuses(NULL, text, "longer than 255");
	refuses(NULL, memset(text, '(', 100), "too many parentheses");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_compare_as_their_types),
		cmocka_unit_test(logic_agrees_with_c),
		cmocka_unit_test(globs_agree_with_fnmatch),
		cmocka_unit_test(strings_are_whole_and_literal),
		cmocka_unit_test(every_kind_of_field_is_a_key),
		cmocka_unit_test(mistakes_are_explained),
	};

	fst_log__set_sink(remember);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
