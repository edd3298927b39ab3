#!/bin/sh
# funcstat: hardware cache misses
# SPDX-License-Identifier: GPL-2.0

# shellcheck source=lib/funcstat_pmu.sh
. "$(dirname "$0")/lib/funcstat_pmu.sh"
needs_events cache-misses:u

# The same code makes 1,000 loads: of lines that were flushed, or of one line. Makers differ in
# which cache this event means, and in whether it counts prefetches and walks of the page tables.
for engine in $engines; do
	measure_with "$engine" chase -f 'chase_*' -e cache-misses:u
	expect_field chase_far cache-misses:u mean 800 8000
	expect_field chase_near cache-misses:u mean 0 50
done
