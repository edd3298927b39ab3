/* SPDX-License-Identifier: GPL-2.0 */
/* Where a measurement was made. */
#ifndef FST_MACHINE_H
#define FST_MACHINE_H

struct fst_machine {
	char host[65];
	char kernel[65];
	char arch[65];
	char cpu[128]; /* the model, or "" */
	int nr_cpus; /* online */
};

/* What cannot be found out stays empty. */
void fst_machine__read(struct fst_machine *machine);

#endif
