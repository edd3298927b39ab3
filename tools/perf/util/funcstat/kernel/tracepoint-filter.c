// SPDX-License-Identifier: GPL-2.0
/* A tracepoint's fields, for --by and --where. BPF runs before the kernel's own filters could. */
#include <traceevent/event-parse.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/text.h"
#include "funcstat/kernel/tracepoint.h"
#include "funcstat/names/filter.h"

struct parser {
	struct fst_tracepoint *tracepoint;
	struct tep_event *format;
	const char *option;
};

/* What the kernel's filters offer at every tracepoint. A real field of the same name wins. */
static const struct {
	const char *name;
	struct fst_field field;
} generic_fields[] = {
	{ "common_pid", { .kind = FST_FIELD_PID, .size = 4, .is_signed = true } },
	{ "common_cpu", { .kind = FST_FIELD_CPU, .size = 4, .is_signed = true } },
	{ "cpu", { .kind = FST_FIELD_CPU, .size = 4, .is_signed = true } },
	{ "CPU", { .kind = FST_FIELD_CPU, .size = 4, .is_signed = true } },
	{ "common_comm", { .kind = FST_FIELD_COMM } },
	{ "comm", { .kind = FST_FIELD_COMM } },
	{ "COMM", { .kind = FST_FIELD_COMM } },
};

static int complain_of_field(const struct parser *parser, const char *name)
{
	fst_auto_strings names = {};
	fst_auto_text *list = NULL;

	for (struct tep_format_field *field = parser->format->format.fields; field;
	     field = field->next)
		fst_strings__add(&names, "%s", field->name);
	fst_strings__add(&names, "common_pid");
	fst_strings__add(&names, "cpu");
	fst_strings__add(&names, "comm");
	list = fst_strings__join(&names, ", ");
	return fst_error(-EINVAL, "%s: %s has no field '%s'; its fields are: %s", parser->option,
			 parser->tracepoint->text, name, list ?: "");
}

static bool is_one_of(const char *type, const char *const *types)
{
	if (!strncmp(type, "const ", 6))
		type += 6;
	for (; *types; types++) {
		if (!strcmp(type, *types))
			return true;
	}
	return false;
}

/* A system call's arguments are all recorded as unsigned registers, whatever their types. */
static void narrow_argument(const char *type, struct fst_field *field)
{
	static const char *const ints[] = { "int",   "pid_t", "clockid_t", "timer_t", "mqd_t",
					    "key_t", "__s32", "rwf_t",	   NULL };
	static const char *const unsigneds[] = { "unsigned int", "unsigned", "u32",	"__u32",
						 "uid_t",	 "gid_t",    "umode_t", NULL };
	static const char *const longs[] = { "long", "off_t", "loff_t", NULL };

	if (is_one_of(type, ints) || is_one_of(type, unsigneds))
		field->size = 4;
	if (is_one_of(type, ints) || is_one_of(type, longs))
		field->is_signed = true;
}

static int convert_field(const struct parser *parser, const struct tep_format_field *from,
			 struct fst_field *field)
{
	bool is_syscall = !strncmp(parser->tracepoint->text, "syscalls:", 9);
	bool is_array = from->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);

	*field = (struct fst_field){ .offset = from->offset, .size = from->size };
	if (is_array && strstr(from->type, "char") && !strchr(from->type, '*')) {
		field->kind = strstr(from->type, "__rel_loc")  ? FST_FIELD_REL_LOC :
			      strstr(from->type, "__data_loc") ? FST_FIELD_DATA_LOC :
								 FST_FIELD_CHARS;
	} else if (is_array || from->size < 1 || from->size > 8) {
		return fst_error(-EINVAL, "%s: '%s' of %s is neither a number nor a string, but %s",
				 parser->option, from->name, parser->tracepoint->text, from->type);
	} else if (is_one_of(from->type, (const char *[]){ "char *", NULL })) {
		field->kind = is_syscall ? FST_FIELD_USER_POINTER : FST_FIELD_KERNEL_POINTER;
	} else {
		field->kind = FST_FIELD_NUMBER;
		field->is_signed = !!(from->flags & TEP_FIELD_IS_SIGNED);
		if (is_syscall)
			narrow_argument(from->type, field);
	}
	return 0;
}

static int find_field(const struct parser *parser, const char *name, struct fst_field *field)
{
	const struct tep_format_field *real = tep_find_field(parser->format, name);

	if (real)
		return convert_field(parser, real, field);
	for (size_t i = 0; i < FST_ARRAY_SIZE(generic_fields); i++) {
		if (!strcmp(name, generic_fields[i].name)) {
			*field = generic_fields[i].field;
			return 0;
		}
	}
	return complain_of_field(parser, name);
}

static int read_field(struct fst_filter_parser *parser, const char *name, struct fst_field *field)
{
	int err = find_field(parser->data, name, field);

	if (err)
		return err;
	if (fst_field__is_pointer(field) && fst_filter_parser__take(parser, ".ustring"))
		field->kind = FST_FIELD_USER_POINTER;
	if (!strncmp(parser->at, ".function", 9))
		return fst_filter_parser__complain(
			parser, "comparing with a function is not supported; use its addresses");
	return 0;
}

int fst_tracepoint__compile(struct fst_tracepoint *tracepoint, struct tep_event *format,
			    const char *by, const char *where)
{
	struct parser of_key = { tracepoint, format, "--by" },
		      of_test = { tracepoint, format, "--where" };
	struct fst_filter_parser key = { "--by", by, by, read_field, .data = &of_key };
	struct fst_filter_parser test = { "--where", where, where, read_field, .data = &of_test };
	int err = by ? fst_filter_parser__field(&key, &tracepoint->filter.key) : 0;

	if (!err && by && *key.at)
		return fst_filter_parser__complain(&key, "expected just one field");
	if (err || !where)
		return err;
	return fst_filter_parser__compile(&test, &tracepoint->filter, &tracepoint->patterns,
					  &tracepoint->nr_patterns);
}
