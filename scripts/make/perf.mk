# SPDX-License-Identifier: GPL-2.0
# Compiles our files and the hooked upstream files, and links them with upstream's objects.

SRC := tools/perf
OBJ := $(OUT)/obj
GEN := $(OUT)/gen

find = $(sort $(if $(wildcard $(1)),$(shell find $(wildcard $(1)) -type f $(2))))

# Stages see no header of perf's, so they link into unit tests. Glue is compiled as perf is.
STAGE_SOURCES := $(filter-out $(SRC)/util/funcstat/glue/%,$(call find,$(SRC)/util,-name '*.c'))
GLUE_SOURCES := $(SRC)/builtin-funcstat.c \
	$(call find,$(SRC)/util/funcstat/glue $(SRC)/tests,-name '*.c' ! -path '*/programs/*')
BPF_SOURCES := $(wildcard $(SRC)/bpf/*.bpf.c)
# A folder that is named after an architecture is built only for that one.
FOREIGN := $(filter-out $(ARCH),x86_64 arm64)
STAGE_SOURCES := $(foreach path,$(STAGE_SOURCES),$(if $(findstring /$(FOREIGN)/,$(path)),,$(path)))
BPF_SOURCES += $(SRC)/hooks/publish.bpf.c $(SRC)/hooks/counters.bpf.c
PLAIN_HOOKS := $(GEN)/hooks.bin $(GEN)/keyed-hooks.bin $(GEN)/tree-hooks.bin
COUNTING_HOOKS := $(GEN)/counting-hooks.bin $(GEN)/keyed-counting-hooks.bin \
	$(GEN)/tree-counting-hooks.bin
HOOKS := $(PLAIN_HOOKS) $(COUNTING_HOOKS)
HOOKED := $(patsubst patches/%.patch,%,$(call find,patches,-name '*.patch'))

STAGE_OBJECTS := $(STAGE_SOURCES:%.c=$(OBJ)/%.o)
GLUE_OBJECTS := $(GLUE_SOURCES:%.c=$(OBJ)/%.o)
HOOKED_OBJECTS := $(HOOKED:%=$(OBJ)/hooked/%.o)
SKELETONS := $(patsubst %.bpf.c,$(GEN)/%.skel.h,$(notdir $(BPF_SOURCES)))
KEPT_OBJECTS := $(addprefix $(UPSTREAM)/out/,$(filter-out $(HOOKED:=.o),$(PERF_OBJECTS)))
ARCHIVE := $(OUT)/libfuncstat.a

HOOK_INCLUDES := -iquote $(SRC)/hooks -iquote $(SRC)/hooks/$(ARCH)
OUR_CPPFLAGS := -I$(SRC)/util -I$(SRC)/bpf $(HOOK_INCLUDES) -isystem $(GEN) $(SYSROOT_CPPFLAGS) \
	$(if $(filter x86_64,$(ARCH)),-DHAVE_ZYDIS) $(CPPFLAGS)
OUR_CFLAGS := $(CFLAGS) $(VARIANT_FLAGS) -ffile-prefix-map=$(CURDIR)=. -Wa,-I$(SRC)/util,-I$(GEN)
WERROR ?= -Werror

# The tree's uapi comes first: the system's perf_event_attr can be shorter than perf's.
STAGE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Wall -Wextra $(WERROR) \
	-isystem $(LINUX)/tools/include/uapi \
	$(foreach lib,libbpf libperf libapi,-isystem $(UPSTREAM)/out/$(lib)/include) $(OUR_CPPFLAGS)
PERF_FLAGS_FILE := $(UPSTREAM)/flags/builtin-stat.rsp
GLUE_FLAGS := @$(PERF_FLAGS_FILE) $(WERROR) $(OUR_CPPFLAGS)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall $(WERROR) -D__TARGET_ARCH_$(ARCH:x86_64=x86) \
	-fdebug-prefix-map=$(CURDIR)=. -I$(SRC)/bpf -I$(SRC)/util -isystem $(LINUX)/tools/include/uapi \
	$(HOOK_INCLUDES) -isystem $(UPSTREAM)/out/libbpf/include $(addprefix -idirafter ,$(SYSTEM_INCLUDES))

LIBS := -Wl,--start-group $(PERF_ARCHIVES) $(PERF_LIBS) -ldw -lelf -ltraceevent -llzma -liberty \
	-ljansson $(if $(filter x86_64,$(ARCH)),$(or $(ZYDIS),-lZydis)) \
	$(if $(filter static,$(VARIANT)),-lbz2 -lzstd) -lz -lm -ldl -lpthread -Wl,--end-group
LINK := $(CC) $(VARIANT_FLAGS) $(VARIANT_LDFLAGS) $(SYSROOT_LDFLAGS) -Wl,-z,noexecstack $(LDFLAGS)

# $(call remember,TEXT) rewrites the target only when TEXT differs from what it holds.
remember = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@

$(OBJ)/flags: FORCE
	$(call remember,$(CC) $(STAGE_FLAGS) $(GLUE_FLAGS) $(BPF_FLAGS) $(OUR_CFLAGS))
$(OBJ)/members: FORCE
	$(call remember,$(STAGE_OBJECTS) $(GLUE_OBJECTS) $(HOOKED) $(LINK) $(LIBS))
$(GEN)/funcstat-version.h: FORCE
	$(call remember,$(VERSION_DEFINE))
VERSION_DEFINE := \#define FST_VERSION "$(VERSION)"
GENERATED := $(SKELETONS) $(HOOKS) $(GEN)/funcstat-version.h

vpath %.bpf.c $(SRC)/bpf $(SRC)/hooks
$(OBJ)/%.bpf.o: %.bpf.c $(OBJ)/flags
	$(call step,CLANG) $(CLANG) $(BPF_FLAGS) -MD -MP -c $< -o $@

# bpftool's linker keeps BTF and drops DWARF.
$(GEN)/%.skel.h: $(OBJ)/%.bpf.o scripts/skeleton
	$(call step,SKEL) $(BPFTOOL) gen object $(<:.o=.linked.o) $< && \
		scripts/skeleton $(BPFTOOL) $(<:.o=.linked.o) $(subst -,_,$*)_bpf > $@

# The hooks run inside targets, so no variant and no CFLAGS may change them.
HOOK_FLAGS := -std=gnu11 -O2 -Wall -Wextra $(WERROR) -ffreestanding -fpie -mgeneral-regs-only \
	-fno-stack-protector -fno-asynchronous-unwind-tables -fno-jump-tables -fcf-protection=none \
	-I$(SRC)/bpf -I$(SRC)/util $(HOOK_INCLUDES)
HOOK_FLAGS_x86_64 := -mpreferred-stack-boundary=3
HOOK_FLAGS_arm64 := -mcmodel=tiny -mno-outline-atomics -mbranch-protection=none -ffixed-x18
HOOK_CC = $(CROSS)gcc $(HOOK_FLAGS) -fno-tree-loop-distribute-patterns $(HOOK_FLAGS_$(ARCH)) \
	$(if $(filter keyed-%,$(@F)),-DHAS_KEYS) $(if $(filter tree-%,$(@F)),-DHAS_TREE)
HOOK_INPUTS := $(call find,$(SRC)/hooks $(SRC)/bpf/keys $(SRC)/bpf/callees) \
	$(SRC)/bpf/tally.h $(SRC)/util/funcstat/limits.h
link_hooks = $(HOOK_CC) $(1) -nostdlib -static $(wildcard $(SRC)/hooks/$(ARCH)/*.[cS]) $(2) \
	-Wl,-T,$(SRC)/hooks/hooks.lds,--build-id=none,-e0 -o $(@:.bin=.elf) && \
	$(CROSS)objcopy -O binary -j .text $(@:.bin=.elf) $@
$(PLAIN_HOOKS): $(HOOK_INPUTS)
	$(call step,HOOKS) $(call link_hooks,,$(SRC)/hooks/hooks.c)

# The hooks that read counters count their own instructions; see hooks/own-work.h.
COUNTING_FLAGS := -DREADS_COUNTERS $(foreach what,functions jumps labels loops,-fno-align-$(what))
COUNTING_FLAGS_x86_64 := -ffixed-r14 -ffixed-r15 -mstringop-strategy=unrolled_loop
COUNTING_FLAGS_arm64 := -ffixed-x26 -ffixed-x27 -ffixed-x28
$(COUNTING_HOOKS): $(HOOK_INPUTS) scripts/count-instructions.awk
	$(call step,HOOKS) $(HOOK_CC) $(COUNTING_FLAGS) $(COUNTING_FLAGS_$(ARCH)) \
		-S $(SRC)/hooks/hooks.c -o $(@:.bin=.plain.s) && \
		awk -v arch=$(ARCH) -f scripts/count-instructions.awk $(@:.bin=.plain.s) > $(@:.bin=.s) && \
		$(call link_hooks,-DREADS_COUNTERS,$(@:.bin=.s))

# perf carries this, for its suites to measure.
$(GEN)/pmu-program: $(SRC)/tests/programs/pmu-program.c
	$(call step,CC) $(CROSS)gcc -O2 -Wall -Wextra $(WERROR) -ffreestanding -fno-stack-protector \
		-fno-pie -no-pie -nostdlib -static -Wl,-z,noexecstack $< -o $@
$(OBJ)/$(SRC)/tests/workloads/funcstat.o: $(GEN)/pmu-program

$(STAGE_OBJECTS): $(OBJ)/%.o: %.c $(OBJ)/flags | $(GENERATED)
	$(call step,CC) $(CC) $(STAGE_FLAGS) $(OUR_CFLAGS) -MD -MP -c $< -o $@

# libperf's internal headers, the only way to an event's descriptor, need tools/include.
LIBPERF_FLAGS := -isystem $(LINUX)/tools/include \
	-isystem $(LINUX)/tools/arch/$(ARCH:x86_64=x86)/include $(STAGE_FLAGS)
$(OBJ)/$(SRC)/util/bpf-pmu.o: private STAGE_FLAGS := $(LIBPERF_FLAGS)

$(GLUE_OBJECTS): $(OBJ)/%.o: %.c $(OBJ)/flags | $(GENERATED)
	$(call step,CC) $(CC) $(GLUE_FLAGS) $(OUR_CFLAGS) -MD -MP -c $< -o $@

# The compiler does not report what .incbin reads, so a file that uses it depends on every asset.
ASSETS := $(call find,$(SRC)/util,! -name '*.[ch]' ! -name '.*')
EMBEDDERS := $(if $(ASSETS),$(shell grep -li incbin $(STAGE_SOURCES) $(GLUE_SOURCES)))
$(EMBEDDERS:%.c=$(OBJ)/%.o): $(ASSETS) $(HOOKS)

# With fuzz, patch ignores the context, and puts a hook wherever its line number falls.
$(OUT)/hooked/%.c: patches/%.patch $(OBJ)/flags
	$(call step,PATCH) patch --quiet --force --fuzz=0 --reject-file=- -o $@ \
		$(LINUX)/tools/perf/$*.c $<

$(HOOKED_OBJECTS): $(OBJ)/hooked/%.o: $(OUT)/hooked/%.c | $(GENERATED)
	$(call step,CC) $(CC) @$(UPSTREAM)/flags/$*.rsp -iquote $(dir $(LINUX)/tools/perf/$*) \
		$(OUR_CPPFLAGS) -Werror=implicit-function-declaration -MD -MP -c $< -o $@

$(ARCHIVE): $(STAGE_OBJECTS) $(OBJ)/members
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $(STAGE_OBJECTS)

# `perf test` probes the workloads by name, which must work in a stripped perf too.
$(OUT)/perf: $(HOOKED_OBJECTS) $(GLUE_OBJECTS) $(ARCHIVE)
	$(call step,LINK) $(LINK) $(HOOKED_OBJECTS) $(GLUE_OBJECTS) $(KEPT_OBJECTS) $(ARCHIVE) \
		'-Wl,--export-dynamic-symbol=fst_workload_*' $(LIBS) -o $@.new && mv $@.new $@

$(OUT)/perf-funcstat: $(OUT)/perf
	$(call step,LN) ln -f $< $@

# `perf test` looks for shell suites beside the executable.
SHELL_SUITES := $(OUT)/tests/shell/.staged
$(SHELL_SUITES): $(call find,$(SRC)/tests/shell) $(OBJ)/flags
	@rm -rf $(@D) && mkdir -p $(@D) && \
		cp -r $(LINUX)/tools/perf/tests/shell/. $(wildcard $(SRC)/tests/shell/.) $(@D) && touch $@

-include $(call find,$(OBJ),-name '*.d')
