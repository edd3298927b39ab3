# SPDX-License-Identifier: GPL-2.0
# Chooses the variant to build, its tools and its output directory.

HOST_ARCH := $(subst aarch64,arm64,$(shell uname -m))
ARCH ?= $(HOST_ARCH)
override ARCH := $(patsubst x86,x86_64,$(patsubst amd64,x86_64,$(subst aarch64,arm64,$(ARCH))))
ifeq ($(filter $(ARCH),x86_64 arm64),)
$(error ARCH=$(ARCH) is not supported; use x86_64 or arm64)
endif

CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool)
CFLAGS ?= -O2 -g

# VARIANT is empty, static, asan or fuzz. A cross build is always static.
ifneq ($(ARCH),$(HOST_ARCH))
CROSS := $(subst arm64,aarch64,$(ARCH))-linux-gnu-
override VARIANT := static
OUT := build/$(ARCH)
else
OUT := build$(if $(VARIANT),/$(VARIANT))
endif

CC := $(CROSS)gcc
AR := $(CROSS)ar

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
ifeq ($(VARIANT),asan)
# With that macro perf's headers lay its structs out otherwise than its objects, which we reuse.
VARIANT_FLAGS := $(SANITIZERS) -O1 -U__SANITIZE_ADDRESS__
else ifeq ($(VARIANT),fuzz)
CC := $(CLANG)
VARIANT_FLAGS := $(SANITIZERS) -O1 -fsanitize=fuzzer-no-link
else ifeq ($(VARIANT),static)
VARIANT_LDFLAGS := -static
else ifneq ($(VARIANT),)
$(error VARIANT=$(VARIANT) is unknown; use static, asan or fuzz)
endif

# These goals compile nothing in this make, so they work before any package is installed.
DRIVER_GOALS := clean uninstall demo check check-host check-guest check-packaging \
	check-upstream lint fuzz stress bench static

# upstream.mk says where Linux's source (LINUX) and its built perf (UPSTREAM) are.
ifneq ($(filter-out $(DRIVER_GOALS),$(or $(MAKECMDGOALS),all)),)
include $(OUT)/upstream.mk
$(OUT)/upstream.mk: $(if $(MAKE_RESTARTS),,FORCE)
	@scripts/packages check build $(if $(CROSS),cross,$(VARIANT))
	@$(PYTHON) scripts/prepare.py --arch=$(ARCH) --cross=$(CROSS) --variant=$(VARIANT) \
		--linux-src='$(LINUX_SRC)' $@
endif
