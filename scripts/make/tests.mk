# SPDX-License-Identifier: GPL-2.0
# Tests. T selects some of them by name.

UNIT_NAMES := $(or $(T),$(patsubst tests/unit/%.c,%,$(wildcard tests/unit/*.c)))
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
SUDO := $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$$PATH" PYTHONDONTWRITEBYTECODE=1 \
	"RUSTUP_HOME=$${RUSTUP_HOME:-$$HOME/.rustup}")

.PHONY: check-e2e check-guest
check-e2e: all
	@$(SUDO) $(PYTEST) --perf-dir=$(OUT)

check-guest:
	$(if $(GUEST),,$(error set GUEST to x86-6.1, x86-6.12, arm64-6.1 or arm64-6.12))
	@scripts/packages check guests
	@$(MAKE) ARCH=$(firstword $(subst -, ,$(GUEST))) all
	@$(PYTEST) --machine=$(GUEST)
