/* SPDX-License-Identifier: GPL-2.0 */
/* The size of arrays that are indexed by CPU. */
#ifndef FST_BASE_CPUS_H
#define FST_BASE_CPUS_H

/*
 * The highest possible CPU number plus one, like the kernel's nr_cpu_ids. Holes in the numbers make
 * that more than libbpf_num_possible_cpus(). Reports a failure, and returns a negative errno.
 */
int fst_cpus__nr_ids(void);

#endif
