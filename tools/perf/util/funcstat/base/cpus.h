/* SPDX-License-Identifier: GPL-2.0 */
/* The size of arrays that are indexed by CPU, and the core types of a hybrid machine. */
#ifndef FST_BASE_CPUS_H
#define FST_BASE_CPUS_H

/*
 * The highest possible CPU number plus one, like the kernel's nr_cpu_ids. Holes in the numbers make
 * that more than libbpf_num_possible_cpus(). Reports a failure, and returns a negative errno.
 */
int fst_cpus__nr_ids(void);

/*
 * Returns the number of core types, which is 1 unless the machine is hybrid. If `types` is not NULL,
 * it gets the type of each of nr_cpus CPUs. That of an offline CPU may be wrong.
 */
int fst_cpus__core_types(unsigned char *types, int nr_cpus);

#endif
