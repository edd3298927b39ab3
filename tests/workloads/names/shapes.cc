// SPDX-License-Identifier: GPL-2.0
/* C++ names of every awkward kind. The counts are in main(). */
#include <string>

#include "workload.h"

static volatile long sink;

namespace geo
{
NOINLINE void scale(int by)
{
	sink = sink + by;
}
NOINLINE void scale(double by)
{
	sink = sink - by;
}
NOINLINE void scale(const char *by, size_t length)
{
	sink = sink + by[length];
}
NOINLINE std::string label(const std::string &text)
{
	return text;
}

template <class A, class B> struct Pair {
	A first;
	B second;
	NOINLINE long sum() const
	{
		return first + second;
	}
	NOINLINE bool operator<(const Pair &other) const
	{
		return first < other.first;
	}
	NOINLINE long operator*() const
	{
		return first;
	}
	NOINLINE long operator()(long x) const
	{
		return x + second;
	}
};

template <class T> NOINLINE T twice(T x)
{
	return x + x;
}

namespace
{
NOINLINE void unseen()
{
	sink = 1;
}
} // namespace
} // namespace geo

#define REPEAT(times, call)             \
	for (int i = 0; i < times; i++) \
	call

int main()
{
	geo::Pair<int, long> narrow{ 1, 2 };
	geo::Pair<long, long> wide{ 3, 4 };

	REPEAT(1, geo::scale(1));
	REPEAT(2, geo::scale(1.5));
	REPEAT(4, geo::scale("by", 1));
	REPEAT(3, geo::label("x"));
	REPEAT(10, narrow.sum());
	REPEAT(20, wide.sum());
	REPEAT(5, sink = narrow < narrow);
	REPEAT(6, sink = *narrow);
	REPEAT(7, narrow(1));
	REPEAT(8, geo::twice(1));
	REPEAT(9, geo::twice(1.5));
	REPEAT(11, geo::unseen());
	return 0;
}
