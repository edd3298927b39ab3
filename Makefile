# SPDX-License-Identifier: GPL-2.0
# perf with `perf stat -f`. Documentation/building.md lists the targets and variables.

VERSION := 0.1.0

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

PYTHON ?= /usr/bin/python3
export PYTHONDONTWRITEBYTECODE := 1

# For the goals that first install what they need, and then build in a second make.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# $(call step,LABEL) starts a recipe: it makes the target's directory and names the step.
ifeq ($(V),1)
step = mkdir -p $(@D);
else
step = @mkdir -p $(@D); printf '  %-7s %s\n' $(1) $@;
endif

include scripts/make/config.mk
include scripts/make/perf.mk
include scripts/make/tests.mk
include scripts/make/lint.mk
include scripts/make/install.mk

.PHONY: all demo clean FORCE
all: $(OUT)/perf $(OUT)/perf-funcstat $(SHELL_SUITES)

build/examples/%: examples/%.c
	$(call step,CC) gcc -O2 -g -Wall -Wextra $< -o $@

demo:
	@scripts/packages install build
	@$(MAKE) $(PARALLEL) all build/examples/wordcount
	$(SUDO) build/perf stat -f count_line build/examples/wordcount

clean:
	rm -rf build
