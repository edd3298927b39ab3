// SPDX-License-Identifier: GPL-2.0
/* Finding kernel functions, in a made-up /proc and /sys. */
#include <bpf/btf.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "funcstat/resolve/lookup.h"

static const char symbols[] = "ffff000000001000 T __pfx_vfs_write\n"
			      "ffff000000001010 T vfs_write\n"
			      "ffff000000001100 t vfs_write.cold\n"
			      "ffff000000001200 T vfs_read\n"
			      "ffff000000001300 T vfs_quiet\n"
			      "ffff000000001400 T vfs_banned\n"
			      "ffff000000002000 t __do_sys_getpid\n"
			      "ffff000000002000 T " FST_SYSCALL_PREFIX "sys_getpid\n"
			      "ffff000000002100 T " FST_SYSCALL_PREFIX "sys_write\n"
			      "ffff000000003000 t walk.part.0\n"
			      "ffff000000003100 t walk.isra.0\n"
			      "ffff000000003200 t walk.constprop.0\n"
			      "ffff000000003300 t walker\n"
			      "ffff000000004000 t show\n"
			      "ffff000000005000 t show.part.0\n"
			      "ffff000000005100 t show\n"
			      "ffff000000006000 T migrate_disable\n"
			      "ffff000000007000 t far.isra.0\n"
			      "ffff000000907000 t far\n"
			      "ffff000000a00000 T _sinittext\n"
			      "ffff000000a00100 T start_kernel\n"
			      "ffff000000a01000 T _einittext\n"
			      "ffff000000b00000 D jiffies\n"
			      "ffff00000c000100 t show\t[net_dummy]\n"
			      "ffff00000c000000 t dummy_xmit\t[net_dummy]\n"
			      "ffff00000d000000 t bpf_prog_1234_vfs\t[bpf]\n";

static const char traceable[] =
	"vfs_write\nvfs_read\nvfs_banned\n__do_sys_getpid\n" FST_SYSCALL_PREFIX
	"sys_write\nshow\nshow.part.0\ndummy_xmit [net_dummy]\n";

static char root[64];
static struct fst_resolver resolver;
static struct fst_spec spec;
static struct fst_lookup lookup;

static void put_bytes(const char *name, const void *bytes, size_t size)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "w");
	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	fclose(file);
}

static void put(const char *name, const char *text)
{
	put_bytes(name, text, strlen(text));
}

static int set_up(void **state __attribute__((unused)))
{
	assert_non_null(mkdtemp(strcpy(root, "/tmp/kernel-names-XXXXXX")));
	put("/proc/kallsyms", symbols);
	put("/proc/modules", "loop 32768 0 - Live 0x0\nnet_dummy 16384 0 - Live 0x0\n");
	put("/sys/kernel/tracing/available_filter_functions", traceable);
	put("/sys/kernel/debug/kprobes/blacklist",
	    "0xffff000000001400-0xffff000000001500\tvfs_banned\n");
	resolver.kernel = (struct fst_kernel){ .ksyms.root = root };
	return 0;
}

static int remove_entry(const char *path, const struct stat *about __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
	return remove(path);
}

static void forget(void)
{
	fst_lookup__exit(&lookup);
	lookup = (struct fst_lookup){ .resolver = &resolver, .spec = &spec };
	fst_strings__exit(&resolver.selection.left_out);
	free(resolver.refusal);
	resolver.refusal = NULL;
}

static int tear_down(void **state __attribute__((unused)))
{
	forget();
	fst_kernel__exit(&resolver.kernel);
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* What was found, as "object:name/key(body body) ...", with + for a part; or else the error. */
static const char *find(const char *where, const char *name)
{
	static char text[2048];
	char *end = text;

	forget();
	spec.name = (char *)name;
	if (fst_lookup__take_kernel(&lookup, where))
		return resolver.refusal ?: "";
	for (size_t i = 0; i < lookup.nr_functions; i++) {
		const struct fst_function *function = lookup.functions[i];

		end += sprintf(end, "%s%s:%s%s%s(", i ? " " : "", function->object_name,
			       function->name, function->key ? "/" : "", function->key ?: "");
		for (size_t j = 0; j < function->nr_bodies; j++)
			end += sprintf(end, "%s%s%s", j ? " " : "",
				       function->bodies[j].is_part ? "+" : "",
				       function->bodies[j].symbol);
		end = stpcpy(end, ")");
	}
	return text;
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(a_name_is_one_function_however_often_it_is_asked_for)
{
	struct fst_function *first;

	assert_string_equal(find(NULL, "vfs_write"), "kernel:vfs_write(vfs_write)");
	first = lookup.functions[0];
	assert_null(first->object);
	assert_int_equal(first->bodies->range.start, 0xffff000000001010);
	assert_int_equal(first->bodies->range.end, 0xffff000000001100);
	find("kernel", "0xffff000000001010");
	assert_ptr_equal(lookup.functions[0], first);
	assert_string_equal(find(NULL, "addr=0xffff000000001010"), "kernel:vfs_write(vfs_write)");
	assert_string_equal(find("kernel", "offset=0xffff000000001010"), "");
	find("kernel", "vfs_w*");
	assert_ptr_equal(lookup.functions[0], first);
	assert_false(first->from_glob);
}

TEST(system_calls_need_no_prefix_and_aliases_are_one_function)
{
	assert_string_equal(find(NULL, "sys_write"),
			    "kernel:sys_write(" FST_SYSCALL_PREFIX "sys_write)");
	assert_string_equal(find(NULL, "sys_get*"),
			    "kernel:sys_getpid(" FST_SYSCALL_PREFIX "sys_getpid)");
	assert_string_equal(lookup.functions[0]->notes.items[1], "also named __do_sys_getpid");
	find(NULL, "*sys_getpid");
	assert_int_equal(lookup.nr_functions, 1);
}

TEST(clones_belong_to_their_source_name)
{
	assert_string_equal(find(NULL, "walk"),
			    "kernel:walk(walk.isra.0 walk.constprop.0 +walk.part.0)");
	assert_int_equal(lookup.functions[0]->warnings.nr, 1);
}

TEST(one_clone_can_be_named)
{
	assert_string_equal(find(NULL, "walk.isra.0"), "kernel:walk.isra.0(walk.isra.0)");
}

TEST(namesakes_are_told_apart_by_address)
{
	assert_string_equal(find(NULL, "show"), "kernel:show/0xffff000000004000(show) "
						"kernel:show/0xffff000000005100(show +show.part.0) "
						"net_dummy:show/0xffff00000c000100(show)");
	assert_string_equal(find(NULL, "far"), "kernel:far/0xffff000000007000(far.isra.0) "
					       "kernel:far/0xffff000000907000(far)");
}

TEST(modules_are_places)
{
	assert_true(fst_kernel__is_place(&resolver.kernel, "kernel"));
	assert_true(fst_kernel__is_place(&resolver.kernel, "net-dummy.ko"));
	assert_false(fst_kernel__is_place(&resolver.kernel, "net"));
	assert_false(fst_kernel__is_place(&resolver.kernel, "loopy"));
	assert_string_equal(find("net_dummy", "*"), "net_dummy:dummy_xmit(dummy_xmit) "
						    "net_dummy:show/0xffff00000c000100(show)");
	assert_string_equal(find("loop", "dummy_xmit"), "dummy_xmit is in net_dummy, not in loop");
}

TEST(a_glob_leaves_out_what_the_kernel_refuses)
{
	assert_string_equal(find("kernel", "*vfs*"),
			    "kernel:vfs_read(vfs_read) kernel:vfs_write(vfs_write)");
	assert_true(lookup.functions[0]->from_glob);
	assert_int_equal(resolver.selection.left_out.nr, 2);
	assert_non_null(strstr(resolver.selection.left_out.items[0],
			       "vfs_banned: it is on the kernel's blacklist"));
	assert_non_null(strstr(resolver.selection.left_out.items[1], "vfs_quiet: it is notrace"));
	assert_non_null(strstr(find("kernel", "vfs_q*"), "it is notrace"));
}

TEST(the_list_of_addresses_settles_namesakes)
{
	put("/sys/kernel/tracing/available_filter_functions_addrs",
	    "ffff00000c000100 show [net_dummy]\nffff000000004004 show\n");
	assert_string_equal(find(NULL, "sho?"), "kernel:show/0xffff000000004000(show) "
						"net_dummy:show/0xffff00000c000100(show)");
	assert_non_null(strstr(resolver.selection.left_out.items[0],
			       "show at 0xffff000000005100: it is notrace"));
}

TEST(refusals_name_their_causes)
{
	struct btf *btf = btf__new_empty();
	const void *raw;
	__u32 size;

	btf__add_func(btf, "tiny", BTF_FUNC_STATIC, btf__add_func_proto(btf, 0));
	raw = btf__raw_data(btf, &size);
	put_bytes("/sys/kernel/btf/vmlinux", raw, size);
	btf__free(btf);

	assert_non_null(strstr(find(NULL, "tiny"), "inlined"));
	assert_non_null(strstr(find(NULL, "migrate_disable"), "the probes themselves call it"));
	assert_non_null(strstr(find(NULL, "start_kernel"), "only runs at boot"));
	assert_non_null(strstr(find("kernel", "jiffies"), "is data, not a function"));
	assert_non_null(
		strstr(find("kernel", "0xffff000000001020"), "inside the kernel's vfs_write"));
	assert_string_equal(find(NULL, "jiffies"), "");
	spec.name = "nothing";
	assert_int_equal(fst_lookup__take_kernel(&lookup, NULL), -ENOENT);
}

TEST(hidden_addresses_spoil_only_namesakes)
{
	put("/proc/kallsyms", "0000000000000000 T vfs_write\n0000000000000000 T vfs_read\n"
			      "0000000000000000 t show\n0000000000000000 t show\n");
	assert_string_equal(find(NULL, "vfs_*"),
			    "kernel:vfs_read(vfs_read) kernel:vfs_write(vfs_write)");
	assert_non_null(strstr(find(NULL, "show"), "kptr_restrict"));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_name_is_one_function_however_often_it_is_asked_for),
		CASE(system_calls_need_no_prefix_and_aliases_are_one_function),
		CASE(clones_belong_to_their_source_name),
		CASE(one_clone_can_be_named),
		CASE(namesakes_are_told_apart_by_address),
		CASE(modules_are_places),
		CASE(a_glob_leaves_out_what_the_kernel_refuses),
		CASE(the_list_of_addresses_settles_namesakes),
		CASE(refusals_name_their_causes),
		CASE(hidden_addresses_spoil_only_namesakes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
