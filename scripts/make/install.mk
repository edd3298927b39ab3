# SPDX-License-Identifier: GPL-2.0
# Installing and packaging. Nothing here writes a file named perf on anyone's PATH.

PREFIX ?= /usr/local
DEST := $(DESTDIR)$(PREFIX)
HOME_DIR := libexec/perf-funcstat
BASH_DIR := share/bash-completion/completions
ZSH_DIR := share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
MAN_PAGE := share/man/man1/perf-funcstat.1
DOC_DIR := share/doc/perf-funcstat

build/perf-funcstat.1: Documentation/perf-funcstat.txt
	@scripts/packages check man
	$(call step,MAN) asciidoctor -b manpage -d manpage -a compat-mode -a reproducible \
		-a 'mansource=perf-funcstat $(VERSION)' -a 'manmanual=perf Manual' \
		-r ./scripts/linkperf.rb -o $@ $<

.PHONY: man install uninstall static deb
man: build/perf-funcstat.1

# The binary has a directory of its own, because `perf test` looks for shell suites beside it.
install: all man
	install -D -m 755 $(OUT)/perf '$(DEST)/$(HOME_DIR)/perf'
	install -d '$(DEST)/bin'
	ln -sf ../$(HOME_DIR)/perf '$(DEST)/bin/perf-funcstat'
	@for file in $(patsubst $(SRC)/%,%,$(call find,$(SRC)/tests/shell)); do \
		install -D -m $$([ -x $(SRC)/$$file ] && echo 755 || echo 644) $(SRC)/$$file \
			'$(DEST)/$(HOME_DIR)'/$$file || exit; \
	done
	install -D -m 644 build/perf-funcstat.1 '$(DEST)/$(MAN_PAGE)'
	install -D -m 644 -t '$(DEST)/$(DOC_DIR)' $(wildcard README.md Documentation/*.md)
	install -D -m 644 packaging/completion/perf-funcstat.bash '$(DEST)/$(BASH_DIR)/perf-funcstat'
	ln -sf perf-funcstat '$(DEST)/$(BASH_DIR)/perf.bash'
	install -D -m 644 packaging/completion/perf-funcstat.zsh '$(DEST)/$(ZSH_DIR)/_perf-funcstat'

# A link named perf goes only if it leads to our binary.
uninstall:
	@for link in '$(DEST)/bin/perf' '$(DESTDIR)/usr/local/bin/perf'; do \
		if [ -L "$$link" ] && [ "$$link" -ef '$(DEST)/$(HOME_DIR)/perf' ]; then rm -v "$$link"; fi; \
	done
	rm -f '$(DEST)/bin/perf-funcstat' '$(DEST)/$(MAN_PAGE)' '$(DEST)/$(ZSH_DIR)/_perf-funcstat' \
		'$(DEST)/$(BASH_DIR)/perf-funcstat' '$(DEST)/$(BASH_DIR)/perf.bash'
	rm -rf '$(DEST)/$(HOME_DIR)' '$(DEST)/$(DOC_DIR)'

static:
	@$(MAKE) $(PARALLEL) VARIANT=static all

DEB := build/perf-funcstat_$(VERSION)_$(ARCH:x86_64=amd64).deb
deb: $(DEB)

$(DEB): $(OUT)/perf build/perf-funcstat.1 $(call find,packaging Documentation README.md $(SRC)/tests)
	@scripts/packages check deb
	@rm -rf build/deb && $(MAKE) -s install DESTDIR='$(CURDIR)/build/deb/debian/tmp' PREFIX=/usr
	$(call step,DEB) packaging/debian/build build/deb $(VERSION) $@
