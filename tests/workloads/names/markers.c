// SPDX-License-Identifier: GPL-2.0
/* 30 passes from shop:open, which is in two places and has a semaphore, to shop:close; 4 faults each. */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#include "workload.h"

__attribute__((section(".probes"))) volatile unsigned short shop_open_semaphore,
	shop_close_semaphore;

NOINLINE void trade(int early)
{
	if (early && shop_open_semaphore)
		STAP_PROBE1(shop, open, 1);
	else if (shop_open_semaphore)
		STAP_PROBE1(shop, open, 2);
	take_page_faults(4);
	STAP_PROBE(shop, close);
}

int main(void)
{
	for (int i = 0; i < 30; i++) {
		trade(i % 2);
		take_page_faults(1);
	}
	return 0;
}
