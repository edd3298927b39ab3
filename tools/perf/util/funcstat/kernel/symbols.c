// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/tracefs.h"
#include "funcstat/kernel/symbols.h"

/* The call to ftrace follows at most a landing pad and the saving of the link register. */
#define MAX_FTRACE_OFFSET 12

/* A probe on one of these would fire inside every hit of our other probes, or inside its own. */
static const char *const used_by_probes[] = {
	"__bpf_prog_enter*",
	"__bpf_prog_exit*",
	"__bpf_tramp_e*",
	"__htab_map_lookup_elem",
	"__rcu_read_*lock",
	"aggr_pre_handler",
	"arch_rethook_*",
	"bpf_get_attach_cookie*",
	"bpf_get_current_pid_tgid",
	"bpf_get_current_task*",
	"bpf_get_func_ip*",
	"bpf_get_smp_processor_id",
	"bpf_ktime_get_ns",
	"bpf_local_storage_lookup",
	"bpf_perf_event_read*",
	"bpf_probe_read_kernel",
	"bpf_task_storage_get*",
	"bpf_task_storage_*lock",
	"bpf_trace_run*",
	"copy_from_kernel_nofault*",
	"fprobe_*handler",
	"kprobe_dispatcher",
	"kprobe_multi_link_*",
	"kprobe_perf_func",
	"kretprobe_dispatcher",
	"kretprobe_perf_func",
	"ktime_get_mono_fast_ns",
	"lookup_nulls_elem_raw",
	"migrate_disable",
	"migrate_enable",
	"perf_event_read_local",
	"preempt_count_add",
	"preempt_count_sub",
	"rcu_read_unlock_strict",
	"rethook_*",
	"trace_call_bpf",
};

static const char *const switching_tasks[] = { "__switch_to", "__switch_to_asm", "cpu_switch_to" };

int fst_ksyms__read_file(const struct fst_ksyms *ksyms, const char *path, char **text)
{
	char full[PATH_MAX];
	int fd;

	snprintf(full, sizeof(full), "%s%s", ksyms->root, path);
	fd = open(full, O_RDONLY | O_CLOEXEC);
	return fst_tracefs__slurp(fd < 0 ? -errno : fd, text);
}

static int read_tracing_file(const struct fst_ksyms *ksyms, const char *name, char **text)
{
	char path[128];

	if (!*ksyms->root)
		return fst_tracefs__slurp(fst_tracefs__open(O_RDONLY, "%s", name), text);
	snprintf(path, sizeof(path), "/sys/kernel/tracing/%s", name);
	return fst_ksyms__read_file(ksyms, path, text);
}

/* "ADDRESS TYPE NAME", and for a module "\t[MODULE]". False for symbols to ignore. */
static bool parse_symbol(char *line, struct fst_ksym *symbol)
{
	char *rest, *tab;

	symbol->address = strtoull(line, &rest, 16);
	if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;
	symbol->is_code = strchr("tTwW", rest[1]);
	symbol->name = rest + 3;
	/* Padding before functions, arm64's mapping symbols, and code of its hypervisor. */
	if (*symbol->name == '$' || !strncmp(symbol->name, "__pfx_", 6) ||
	    !strncmp(symbol->name, "__cfi_", 6) || !strncmp(symbol->name, "__kvm_nvhe_", 11))
		return false;

	tab = strchr(symbol->name, '\t');
	if (!tab)
		return true;
	*tab = '\0';
	if (tab[1] != '[')
		return false;
	*strchrnul(tab + 2, ']') = '\0';
	symbol->module = tab + 2;
	return strcmp(symbol->module, "bpf") && strncmp(symbol->module, "__builtin__", 11);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct fst_ksym *a = left, *b = right;

	return fst_compare(a->address, b->address) ?: fst_compare(a->name, b->name);
}

int fst_ksyms__read(struct fst_ksyms *ksyms)
{
	const struct fst_ksym *first, *last;
	bool sorted = true;
	char *rest;
	int err;

	if (ksyms->text)
		return 0;
	err = fst_ksyms__read_file(ksyms, "/proc/kallsyms", &ksyms->text);
	if (err)
		return err;

	ksyms->addresses_hidden = true;
	for (rest = ksyms->text; rest;) {
		struct fst_ksym symbol = {};

		if (!parse_symbol(strsep(&rest, "\n"), &symbol))
			continue;
		if (ksyms->nr && ksyms->items[ksyms->nr - 1].address > symbol.address)
			sorted = false;
		if (symbol.address)
			ksyms->addresses_hidden = false;
		if (fst_array__add(ksyms->items, ksyms->nr, symbol))
			return -ENOMEM;
	}
	if (!sorted)
		qsort(ksyms->items, ksyms->nr, sizeof(*ksyms->items), compare_symbols);

	first = fst_ksyms__find(ksyms, "_sinittext", NULL);
	last = fst_ksyms__find(ksyms, "_einittext", NULL);
	if (first && last)
		ksyms->boot_code = (struct fst_range){ first->address, last->address };
	return 0;
}

void fst_ksyms__exit(struct fst_ksyms *ksyms)
{
	hdestroy_r(&ksyms->traceable_names);
	free(ksyms->traceable_text);
	free(ksyms->traceable_addresses);
	free(ksyms->blacklist);
	free(ksyms->items);
	free(ksyms->text);
}

struct fst_ksym *fst_ksyms__find(const struct fst_ksyms *ksyms, const char *name, size_t *count)
{
	struct fst_ksym *first = NULL;

	if (count)
		*count = 0;
	for (size_t i = 0; i < ksyms->nr; i++) {
		if (*ksyms->items[i].name != *name || strcmp(ksyms->items[i].name, name))
			continue;
		first = first ?: &ksyms->items[i];
		if (!count)
			break;
		++*count;
	}
	return first;
}

struct fst_ksym *fst_ksyms__aliases(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol,
				    size_t *nr)
{
	size_t first = symbol - ksyms->items, end = first + 1;

	while (symbol->address && first && ksyms->items[first - 1].address == symbol->address)
		first--;
	while (symbol->address && end < ksyms->nr && ksyms->items[end].address == symbol->address)
		end++;
	*nr = end - first;
	return &ksyms->items[first];
}

uint64_t fst_ksyms__end(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol)
{
	size_t nr;
	const struct fst_ksym *next = fst_ksyms__aliases(ksyms, symbol, &nr);

	next += nr;
	return next < ksyms->items + ksyms->nr ? next->address : symbol->address + 1;
}

static bool is_listed(const char *name, const char *const *patterns, size_t nr)
{
	char source_name[128];

	snprintf(source_name, sizeof(source_name), "%.*s", (int)strcspn(name, "."), name);
	return fst_array__find(pattern, patterns, nr, !fnmatch(*pattern, source_name, 0));
}

const char *fst_ksyms__why_unsafe(const struct fst_ksyms *ksyms, const struct fst_ksym *symbol)
{
	if (is_listed(symbol->name, used_by_probes, FST_ARRAY_SIZE(used_by_probes)))
		return "the probes themselves call it";
	if (is_listed(symbol->name, switching_tasks, FST_ARRAY_SIZE(switching_tasks)))
		return "it is entered by one task and left by another";
	if (fst_range__holds(&ksyms->boot_code, symbol->address))
		return "it only runs at boot, and its code has been freed";
	return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return fst_compare(*a, *b);
}

static void index_traceable_addresses(struct fst_ksyms *ksyms)
{
	for (char *rest = ksyms->traceable_text; rest;)
		(void)fst_array__add(ksyms->traceable_addresses, ksyms->nr_traceable_addresses,
				     strtoull(strsep(&rest, "\n"), NULL, 16));
	fst_array__sort(ksyms->traceable_addresses, ksyms->nr_traceable_addresses,
			compare_addresses);
}

static bool index_traceable_names(struct fst_ksyms *ksyms)
{
	size_t nr_lines = 1;

	for (const char *at = ksyms->traceable_text; (at = strchr(at, '\n')); at++)
		nr_lines++;
	if (!hcreate_r(2 * nr_lines, &ksyms->traceable_names))
		return false;
	for (char *rest = ksyms->traceable_text; rest;) {
		ENTRY entry = { .key = strsep(&rest, "\n") }, *entered;

		*strchrnul(entry.key, ' ') = '\0';
		hsearch_r(entry, ENTER, &entered, &ksyms->traceable_names);
	}
	return true;
}

static void read_traceable(struct fst_ksyms *ksyms)
{
	char **text = &ksyms->traceable_text;

	if (!ksyms->addresses_hidden &&
	    !read_tracing_file(ksyms, "available_filter_functions_addrs", text)) {
		index_traceable_addresses(ksyms);
	} else if (!read_tracing_file(ksyms, "available_filter_functions", text) &&
		   !index_traceable_names(ksyms)) {
		free(*text);
		*text = NULL;
	}
}

/* Lines are "0xSTART-0xEND\tNAME". The list is there only if someone has mounted debugfs. */
static void read_blacklist(struct fst_ksyms *ksyms)
{
	fst_auto_text *text = NULL;

	if (fst_ksyms__read_file(ksyms, "/sys/kernel/debug/kprobes/blacklist", &text))
		return;
	for (char *rest = text, *dash; rest;) {
		struct fst_range range = { .start = strtoull(strsep(&rest, "\n"), &dash, 16) };

		if (*dash != '-')
			continue;
		range.end = strtoull(dash + 1, NULL, 16);
		(void)fst_array__add(ksyms->blacklist, ksyms->nr_blacklist, range);
	}
}

static bool is_traceable(struct fst_ksyms *ksyms, const struct fst_ksym *symbol)
{
	struct fst_range head = { symbol->address, fst_ksyms__end(ksyms, symbol) };
	const struct fst_ksym *aliases;
	size_t nr, next;

	if (ksyms->traceable_addresses) {
		if (head.end - head.start > MAX_FTRACE_OFFSET)
			head.end = head.start + MAX_FTRACE_OFFSET;
		nr = ksyms->nr_traceable_addresses;
		next = fst_array__bisect(it, ksyms->traceable_addresses, nr, *it < head.start);
		return next < nr && ksyms->traceable_addresses[next] < head.end;
	}
	/* ftrace lists just one name for an address. */
	aliases = fst_ksyms__aliases(ksyms, symbol, &nr);
	for (size_t i = 0; i < nr; i++) {
		ENTRY entry = { .key = (char *)aliases[i].name }, *found;

		if (hsearch_r(entry, FIND, &found, &ksyms->traceable_names))
			return true;
	}
	return false;
}

const char *fst_ksyms__why_refused(struct fst_ksyms *ksyms, const struct fst_ksym *symbol)
{
	if (!ksyms->lists_read) {
		ksyms->lists_read = true;
		read_traceable(ksyms);
		read_blacklist(ksyms);
	}
	if (ksyms->traceable_text && !is_traceable(ksyms, symbol))
		return "it is notrace (or assembly), so the kernel allows no probe on it";
	if (fst_array__find(range, ksyms->blacklist, ksyms->nr_blacklist,
			    fst_range__holds(range, symbol->address)))
		return "it is on the kernel's blacklist for kprobes";
	return NULL;
}
