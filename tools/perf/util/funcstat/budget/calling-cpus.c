// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>

#include "funcstat/base/log.h"
#include "funcstat/budget/calling-cpus.h"

int fst_calling_cpus__init(struct fst_calling_cpus *callers, int nr_cpus)
{
	*callers = (struct fst_calling_cpus){
		.nr_cpus = nr_cpus,
		.probe_ns = calloc(nr_cpus, sizeof(*callers->probe_ns)),
	};
	return callers->probe_ns ? 0 : fst_error(-ENOMEM, "out of memory");
}

void fst_calling_cpus__exit(struct fst_calling_cpus *callers)
{
	free(callers->probe_ns);
	*callers = (struct fst_calling_cpus){};
}

void fst_calling_cpus__look(struct fst_calling_cpus *callers,
			    uint64_t (*probe_ns)(void *data, int cpu), void *data)
{
	double sum = 0, squares = 0, most = 0;

	for (int cpu = 0; cpu < callers->nr_cpus; cpu++) {
		uint64_t total = probe_ns(data, cpu);
		double part = total > callers->probe_ns[cpu] ? total - callers->probe_ns[cpu] : 0;

		callers->probe_ns[cpu] = total;
		sum += part;
		squares += part * part;
		if (part > most) {
			most = part;
			callers->busiest_cpu = cpu;
		}
	}
	/* With n equal parts this is one of them; if one CPU has it all, the sum. */
	callers->serial_ns += sum > 0 ? squares / sum : 0;
	callers->total_ns += sum;
}

void fst_calling_cpus__restart(struct fst_calling_cpus *callers)
{
	callers->total_ns = callers->serial_ns = 0;
}

double fst_calling_cpus__count(const struct fst_calling_cpus *callers)
{
	return callers->serial_ns > 0 ? callers->total_ns / callers->serial_ns : 1;
}
