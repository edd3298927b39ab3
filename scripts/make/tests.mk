# SPDX-License-Identifier: GPL-2.0
# Tests. T selects some of them by name.

# $(call tests_in,FOLDER). Those named patch-* check x86-64's windows.
tests_in = $(filter-out $(if $(filter x86_64,$(ARCH)),,patch-%),$(basename $(notdir $(wildcard $(1)/*.c))))

UNIT_NAMES := $(or $(T),$(call tests_in,tests/unit))
UNIT_TESTS := $(UNIT_NAMES:%=$(OUT)/unit/%)

$(OBJ)/tests/%.o: tests/%.c $(OBJ)/flags | $(GENERATED)
	$(call step,CC) $(CC) $(STAGE_FLAGS) $(OUR_CFLAGS) -MD -MP -c $< -o $@

$(OUT)/unit/%: $(OBJ)/tests/unit/%.o $(ARCHIVE)
	$(call step,LINK) $(LINK) $(filter %.o,$^) $(ARCHIVE) $(UNIT_LDFLAGS) $(LIBS) -lcmocka -o $@

# A test's own prerequisites and UNIT_LDFLAGS go in tests/unit/NAME.mk.
-include $(wildcard tests/unit/*.mk)

.PHONY: unit-tests check-unit
unit-tests: $(UNIT_TESTS)

check-unit: unit-tests
	@status=0; for test in $(UNIT_TESTS); do $$test || status=1; done; exit $$status

PYTEST := $(PYTHON) -m pytest -q $(if $(T),-k '$(T)') $(PYTEST_FLAGS)
PYTEST_AS_ROOT := $(if $(SUDO),$(SUDO) env "PATH=$$PATH" PYTHONDONTWRITEBYTECODE=1 \
	"RUSTUP_HOME=$${RUSTUP_HOME:-$$HOME/.rustup}") $(PYTEST)

# pytest runs tests/e2e, or SUITES.
.PHONY: check-e2e check-guest check-packaging
check-e2e: all
	@$(PYTEST_AS_ROOT) --perf-dir=$(OUT) $(if $(VARIANT),--one-engine) $(SUITES)

check-guest:
	$(if $(GUEST),,$(error set GUEST to x86- or arm64-, followed by 6.1, 6.12, newest or rt))
	@scripts/packages check guests
	@$(MAKE) $(PARALLEL) ARCH=$(firstword $(subst -, ,$(GUEST))) all
	@$(PYTEST) --machine=$(GUEST) $(if $(SUBSET),--subset) $(SUITES)

check-packaging:
	@scripts/packages install build test packaging man deb static
	@$(MAKE) $(PARALLEL) all deb static
	@$(PYTEST_AS_ROOT) tests/packaging

# In a guest, because upstream's suites measure the whole machine.
.PHONY: check-upstream
check-upstream:
	@scripts/packages install build test guests
	@$(MAKE) check-guest GUEST=$(HOST_ARCH:x86_64=x86)-6.12 SUITES=tests/upstream

.PHONY: check check-host
check:
	@scripts/packages install build test guests cross packaging man deb static fuzz $(WITH)
	@$(PYTHON) scripts/check.py host $(WITH) guests asan fuzz packaging

check-host:
	@scripts/packages install build test
	@$(PYTHON) scripts/check.py host

.PHONY: stress bench
stress:
	@scripts/packages install build test guests bench
	@$(MAKE) $(PARALLEL) all
	@$(PYTEST_AS_ROOT) --full $(if $(SEED),--seed=$(SEED)) tests/stress
	@$(PYTEST) --full $(if $(SEED),--seed=$(SEED)) --machine=x86-6.12 tests/stress

bench:
	@scripts/packages install build bench
	@$(MAKE) $(PARALLEL) all
	@$(SUDO) env "PATH=$(CURDIR)/build:$$PATH" bench/run $(BENCH_FLAGS)

FUZZ_NAMES := $(or $(T),$(call tests_in,tests/fuzz))
FUZZ_FLAGS ?= -max_total_time=60

$(OUT)/targets/%: $(OBJ)/tests/fuzz/%.o $(ARCHIVE)
	$(call step,LINK) $(LINK) -fsanitize=fuzzer $< $(ARCHIVE) $(LIBS) -o $@

.PHONY: fuzz fuzz-targets
fuzz-targets: $(FUZZ_NAMES:%=$(OUT)/targets/%)

fuzz:
	@scripts/packages install build fuzz
	@$(MAKE) $(PARALLEL) VARIANT=fuzz fuzz-targets
	@status=0; for name in $(FUZZ_NAMES); do \
		scripts/fuzz $$name $(FUZZ_FLAGS) || status=1; \
	done; exit $$status
