# SPDX-License-Identifier: MIT
# The manual, installing, and the Debian packages.

PREFIX ?= /usr/local
SBINDIR ?= $(PREFIX)/sbin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
# fail2ban and logrotate look only in /etc, so a prefix below /usr does not apply to them.
SYSCONFDIR ?= $(filter-out /usr /usr/%,$(PREFIX))/etc
LOCALSTATEDIR ?= $(filter-out /usr /usr/%,$(PREFIX))/var
UNITDIR ?= $(PREFIX)/lib/systemd/system
SPHINX ?= sphinx-build
UNIT_PARTS := userspace/openvpnd/systemd
SRCDIR = $(PREFIX)/src/ovpn-dco

docs:
	@scripts/deps.sh docs
	@$(MAKE) -s html man
	@echo "The manual is in $(BUILD)/html/index.html and $(BUILD)/man/."

html man: %: $(BUILD)/%/.built

# Afresh, since Sphinx does not repeat the warnings of a page that it has cached.
$(BUILD)/html/.built $(BUILD)/man/.built: $(shell find Documentation)
	@echo "  SPHINX     $(@D)"
	@$(RM) -r $(@D)
	@$(SPHINX) -q -W --keep-going -b $(notdir $(@D)) Documentation $(@D)
	@touch $@

install: all install-tools $(if $(HAVE_HEADERS),install-module)

install-tools: tools install-man install-etc
	install -D -t "$(DESTDIR)$(SBINDIR)" $(BUILD)/openvpnd $(BUILD)/ovpnctl
	install -D -m 644 tools/ovpnctl/completion.bash \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/ovpnctl"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/openvpnd" userspace/openvpnd/monitoring/*
	for role in server client; do \
		unit=$(BUILD)/openvpnd-$$role@.service && \
		sed 's|@SBINDIR@|$(SBINDIR)|' $(UNIT_PARTS)/$$role.service >$$unit && \
		sed 1,2d $(UNIT_PARTS)/common.service >>$$unit && \
		install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" $$unit && $(RM) $$unit || exit; \
	done

install-etc:
	for file in fail2ban/filter.d/openvpnd.conf logrotate.d/openvpnd; do \
		install -D -m 644 userspace/openvpnd/etc/$$file "$(DESTDIR)$(SYSCONFDIR)/$$file" || exit; \
	done
	install -d "$(DESTDIR)$(LOCALSTATEDIR)/log/openvpnd"

ifeq ($(shell command -v $(SPHINX)),)
install-man:
	@echo "There is no $(SPHINX), so the man pages are left out."
else
install-man: man
	for page in $(BUILD)/man/*.[1-8]; do \
		install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man$${page##*.}" $$page || exit; \
	done
endif

install-module: module
	release=$$(scripts/release.sh "$(KDIR)") && \
	install -D -m 644 -t "$(DESTDIR)/lib/modules/$$release/updates" $(BUILD)/$$release/ovpn.ko \
		$(if $(DESTDIR),,&& /sbin/depmod $$release)

# What DKMS builds the module from
install-source:
	install -D -m 644 -t "$(DESTDIR)$(SRCDIR)/drivers/net/ovpn" \
		drivers/net/ovpn/Makefile drivers/net/ovpn/*.[ch]
	install -D -m 644 -t "$(DESTDIR)$(SRCDIR)/include/uapi/linux" include/uapi/linux/*.h

deb:
	@scripts/deps.sh build docs deb
	@JOBS=$(JOBS) scripts/deb.sh $(BUILD)

.PHONY: docs html man install install-tools install-etc install-man install-module install-source deb
