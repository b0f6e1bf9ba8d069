# Installing and packaging: docs/install.md.

.PHONY: installable install uninstall deb dist check-packages test-image

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*PENSTOCK_VERSION "\(.*\)"/\1/p' base/version.h)
INSTALLABLE := $(BUILD)/install/penstock
STAGING = $(BUILD)/install/$@
ROOT = $(DESTDIR)$(PREFIX)
MAN_PAGE := share/man/man1/penstock.1
BASH_COMPLETION := share/bash-completion/completions/penstock
ZSH_COMPLETION := share/zsh/site-functions/_penstock
FISH_COMPLETION := share/fish/vendor_completions.d/penstock.fish
UNIT := lib/systemd/system/penstock.service
GENERATED := $(MAN_PAGE) $(BASH_COMPLETION) $(ZSH_COMPLETION) $(FISH_COMPLETION) $(UNIT)

installable: all
	@$(MAKE) $(PARALLEL) $(INSTALLABLE)

install: installable
	@install -D $(INSTALLABLE) -t "$(ROOT)/bin"
	@for library in $(DUCKDB_PREFIX)/lib/libduckdb.so $(RDKAFKA_FOLDER:%=%/librdkafka*.so.1); do \
	    [ ! -e $$library ] || install -D -m 644 $$library -t "$(ROOT)/lib/penstock" || exit; done
	@for licence in $(DUCKDB_PREFIX)/LICENSE.duckdb $(RDKAFKA_FOLDER:%=%/LICENSE.librdkafka); do \
	    [ ! -e $$licence ] || install -D -m 644 $$licence -t "$(ROOT)/share/doc/penstock" || exit; done
	@for file in README.md $$(find docs -type f); do \
	    install -D -m 644 $$file "$(ROOT)/share/doc/penstock/$$file" || exit; done
	@for file in $(GENERATED); do install -D -m 644 /dev/null "$(ROOT)/$$file" || exit; done
	@$(BUILD)/penstock help manual >"$(ROOT)/$(MAN_PAGE)"
	@$(BUILD)/penstock completion bash >"$(ROOT)/$(BASH_COMPLETION)"
	@$(BUILD)/penstock completion zsh >"$(ROOT)/$(ZSH_COMPLETION)"
	@$(BUILD)/penstock completion fish >"$(ROOT)/$(FISH_COMPLETION)"
	@sed 's|/usr/bin/penstock|"$(PREFIX)/bin/penstock"|' docker/systemd/penstock.service >"$(ROOT)/$(UNIT)"
	@echo "Installed $(ROOT)/bin/penstock"

uninstall:
	rm -rf $(foreach path,bin/penstock lib/penstock share/doc/penstock $(GENERATED),"$(ROOT)/$(path)")

deb dist: installable
	@.ci/setup $@
	@rm -rf $(STAGING)
	@$(MAKE) --no-print-directory install DESTDIR=$(STAGING) PREFIX=$(STAGED_PREFIX) >/dev/null
	@.ci/package $@ $(STAGING) $(VERSION) $(BUILD)
	@rm -rf $(STAGING)

deb: STAGED_PREFIX := /usr
dist: STAGED_PREFIX := /usr/local

# The same program, except that it looks for the two libraries beside itself.
$(INSTALLABLE): private RUN_PATH := '$$ORIGIN/../lib/penstock'

check-packages: $(BUILD)/penstock
	tests/install/packages $(DUCKDB_PREFIX) $(RDKAFKA_FOLDER)

test-image:
	@.ci/setup image
	tests/install/build-image $(BUILD_ARGS)
