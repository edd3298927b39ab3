// SPDX-License-Identifier: GPL-2.0
/* A library of the benchmark's own, so that no other process can be affected through it. */
void library_leaf(long unused);

void library_leaf(long unused)
{
	__asm__ volatile("" : : "r"(unused));
}
