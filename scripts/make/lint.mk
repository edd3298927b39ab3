# SPDX-License-Identifier: GPL-2.0
# Format and static checks, of the tests too.

OUR_DIRECTORIES := .ci bench examples packaging scripts tests tools
C_FILES = $(call find,$(OUR_DIRECTORIES),\( -name '*.[ch]' -o -name '*.cc' \))
SHELL_FILES = $(shell grep -rlIE '^(#!/.*\b(ba)?sh$$|# shellcheck shell=)' $(wildcard $(OUR_DIRECTORIES)))
PYTHON_SCRIPTS = $(shell grep -rlE '^#!/.*python' $(wildcard $(OUR_DIRECTORIES)))
PYTHON_FILES = $(sort $(call find,$(OUR_DIRECTORIES),-name '*.py') $(PYTHON_SCRIPTS))

LINTERS := clang-format clang-tidy layout shellcheck ruff mypy

.PHONY: lint $(LINTERS:%=lint-%)
lint:
	@scripts/packages install build test lint
	@status=0; for linter in $(LINTERS); do \
		if $(MAKE) -s -k $(PARALLEL) lint-$$linter; then echo "PASS lint $$linter"; \
		else echo "FAIL lint $$linter"; status=1; fi; \
	done; exit $$status

lint-clang-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-layout: $(STAGE_OBJECTS) $(GLUE_OBJECTS)
	$(PYTHON) scripts/layout.py $(SRC) $(OBJ)/$(SRC)

lint-shellcheck:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

lint-ruff:
	scripts/ruff check --quiet --no-cache $(PYTHON_FILES)
	scripts/ruff format --quiet --no-cache --diff $(PYTHON_FILES)

lint-mypy:
	mypy --cache-dir=build/mypy --scripts-are-modules --no-error-summary \
		$(filter-out tests/%,$(PYTHON_FILES))

# A file is checked again only when it changes, or when its object is rebuilt.
NATIVE_C_FILES = $(foreach path,$(C_FILES),$(if $(findstring /$(FOREIGN)/,$(path)),,$(path)))
TIDIED := $(patsubst %,$(OUT)/tidy/%.ok,$(filter %.c,$(NATIVE_C_FILES)))
TIDY = clang-tidy
TIDY_FLAGS = $(STAGE_FLAGS) -Itests/workloads -idirafter $(LINUX)/tools/include
$(GLUE_SOURCES:%=$(OUT)/tidy/%.ok): TIDY_FLAGS = $(filter-out @%,$(GLUE_FLAGS))
$(GLUE_SOURCES:%=$(OUT)/tidy/%.ok): TIDY = xargs -a $(PERF_FLAGS_FILE) clang-tidy
$(BPF_SOURCES:%=$(OUT)/tidy/%.ok): TIDY_FLAGS = $(BPF_FLAGS)
$(patsubst %,$(OUT)/tidy/$(SRC)/hooks/%.c.ok,hooks x86_64/offsets): TIDY_FLAGS = $(HOOK_FLAGS)
$(OUT)/tidy/$(SRC)/util/bpf-pmu.c.ok: TIDY_FLAGS = $(LIBPERF_FLAGS)

$(TIDIED): $(OUT)/tidy/%.ok: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D) && $(TIDY) --quiet $< -- $(TIDY_FLAGS) -w > $(@:.ok=.log) 2>&1 || \
		{ grep -E '(error|warning): ' $(@:.ok=.log); echo "more in $(@:.ok=.log)"; exit 1; }
	@touch $@

$(patsubst %,$(OUT)/tidy/%.ok,$(STAGE_SOURCES) $(GLUE_SOURCES)): $(OUT)/tidy/%.c.ok: $(OBJ)/%.o
$(BPF_SOURCES:%=$(OUT)/tidy/%.ok): $(SKELETONS)

lint-clang-tidy: $(TIDIED)
