/* SPDX-License-Identifier: GPL-2.0 */
/* The copy of <linux/seccomp.h> in Linux's tools/, which comes first, needs kernel headers. */
#ifndef FST_SECCOMP_H
#define FST_SECCOMP_H

#include <linux/filter.h>
#include <stdint.h>

#define SECCOMP_MODE_DISABLED 0
#define SECCOMP_MODE_FILTER 2
#define SECCOMP_RET_ERRNO 0x00050000U
#define SECCOMP_RET_ALLOW 0x7fff0000U

struct seccomp_data {
	int nr;
	uint32_t arch;
	uint64_t instruction_pointer;
	uint64_t args[6];
};

#endif
