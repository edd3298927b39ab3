# SPDX-License-Identifier: GPL-2.0
# See simulation.h.
SIMULATED := clock_gettime usleep sysconf getpriority setpriority fst_totals__delete
$(OUT)/unit/budget $(OUT)/unit/duty: UNIT_LDFLAGS := $(SIMULATED:%=-Wl,--wrap=%)
