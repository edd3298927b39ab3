// SPDX-License-Identifier: GPL-2.0
/* templates [FAULTS]: functions whose names are full of HTML's and CSV's special characters. */
#include "workload.h"

struct script {
};
struct img {
};

namespace shop
{
template <typename Key, typename Value> struct Box {
	NOINLINE void fill(const Key &, long faults)
	{
		take_page_faults(faults);
	}
};
} // namespace shop

int main(int argc, char **argv)
{
	long faults = argc > 1 ? atol(argv[1]) : 2;
	shop::Box<script, int> often;
	shop::Box<img, shop::Box<char, long>> seldom;

	for (int i = 0; i < 900; i++)
		often.fill(script(), 0);
	for (int i = 0; i < 100; i++)
		seldom.fill(img(), faults + i % 2);
	return 0;
}
