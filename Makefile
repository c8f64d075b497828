# SPDX-License-Identifier: MIT
# 'make help' lists the targets.

BUILD := build
JOBS ?= $(shell nproc)
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
export OVPN_BUILD := $(abspath $(BUILD))

# KERNEL names a kernel of the test cache; KDIR names any.
KDIR ?= /lib/modules/$(shell uname -r)/build
ifdef KERNEL
override KDIR = $$(scripts/kernel.sh $(KERNEL))/build
endif
HAVE_HEADERS = $(if $(KERNEL)$(filter-out file,$(origin KDIR)),y,$(wildcard $(KDIR)/Makefile))

all: tools $(if $(HAVE_HEADERS),module)
	@$(if $(HAVE_HEADERS),:,echo "No kernel headers in $(KDIR), so only the tools were built.")

define HELP
make                  the tools, and the module if there are kernel headers
make tools            build/openvpnd and build/ovpnctl
make module           build/RELEASE/ovpn.ko for the running kernel, for KDIR=DIR,
                      or for KERNEL=6.1, 6.12, rt, newest, native, debug, arm64
                      or s390x from the test cache
make install          install what 'make' builds, with man pages, completion and
                      systemd units; takes DESTDIR and PREFIX
make intree KSRC=DIR  add the driver and its selftests to a kernel tree
make deps             install the packages that building needs
make clean            remove build/

These install the Debian packages that they lack:
make deb              the Debian packages, in build/
make docs             the manual, in build/html/ and build/man/
make demo             a tunnel with traffic, in a VM
make test             unit tests and interop on tun, then the module in a VM;
                      takes KERNEL=NAME and SUITES="unit tun kunit selftests interop stock"
make test-all         the same on each of
                      KERNELS="6.1 6.12 rt newest native debug builtin arm64 s390x"
make lint             every static check; lint-module, lint-user, lint-shell,
                      lint-python and lint-docs run one kind each
make fuzz             libFuzzer on each parser, or on FUZZ="NAME...", for
                      FUZZ_SECONDS=600 each
make bench            compare tunnels; BENCH=--help lists the options
make profile          where the time goes; takes BENCH too
endef

help:
	@:$(info $(HELP))

deps:
	@scripts/deps.sh build docs

clean:
	$(RM) -r $(BUILD)

# User space

PKGS := openssl libnl-genl-3.0 libnl-route-3.0 libuv json-c libcap-ng libsystemd libcares \
	lzo2 liblz4 libpkcs11-helper-1 libnftables
pkg-config = $(or $(shell pkg-config $(1) $(PKGS)),$(error Libraries are missing; run 'make deps'))

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
# The libraries see neither program's headers, and each program sees only its own.
includes = -I. -Iuserspace \
	$(if $(filter userspace/openvpnd/% tools/testing/%,$(1)),-Iuserspace/openvpnd) \
	$(if $(filter tools/ovpnctl/% tools/testing/%,$(1)),-Itools/ovpnctl)
OVPN_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(call includes,$<) \
	-DOPENSSL_NO_DEPRECATED $(call pkg-config,--cflags)
OVPN_LIBS = -Wl,--as-needed $(call pkg-config,--libs)
# The dependencies name the variable, which is absolute in some runs and not in others.
DEPFLAGS = -MMD -MP -MT '$$(BUILD)/$(@:$(BUILD)/%=%)'
SANITIZE := -O1 -U_FORTIFY_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_THREADS := -O1 -U_FORTIFY_SOURCE -fsanitize=thread
# Without sanitizers, the unit tests share the programs' objects.
UNIT_OBJ := $(if $(SANITIZE),asan,obj)

c-files = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

LIBOVPN_SRC := $(call c-files,userspace/libovpn)
COMMON_SRC := $(call c-files,userspace/common)
DAEMON_SRC := $(call c-files,userspace/openvpnd)
CTL_SRC := $(call c-files,tools/ovpnctl)
CROWD_SRC := tools/testing/bench/crowd.c $(call c-files,userspace/openvpnd/proto) \
	userspace/openvpnd/util/event.c
UNIT_SRC := $(wildcard tools/testing/unit/test_*.c)
UNDER_TEST_SRC := $(filter-out %/main.c $(UNIT_SRC),$(LIBOVPN_SRC) $(COMMON_SRC) \
	$(DAEMON_SRC) $(CTL_SRC) $(call c-files,tools/testing/unit tools/testing/fuzz))
LIBRARIES := $(BUILD)/libcommon.a $(BUILD)/libovpn.a

tools: $(BUILD)/openvpnd $(BUILD)/ovpnctl

crowd: $(BUILD)/ovpn-crowd $(BUILD)/ovpn-turns.so

$(BUILD)/ovpn-turns.so: tools/testing/lib/turns.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -U_FORTIFY_SOURCE -shared -fPIC -o $@ $<

$(BUILD)/ovpn-flow: $(BUILD)/obj/tools/testing/bench/flow.o
	$(CC) $(LDFLAGS) -o $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(DEPFLAGS) -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) $(DEPFLAGS) -c -o $@ $<

$(BUILD)/tsan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE_THREADS) $(DEPFLAGS) -c -o $@ $<

$(BUILD)/libovpn.a: $(call objects,obj,$(LIBOVPN_SRC))
$(BUILD)/libcommon.a: $(call objects,obj,$(COMMON_SRC))
$(BUILD)/$(UNIT_OBJ)/under-test.a: $(call objects,$(UNIT_OBJ),$(UNDER_TEST_SRC))
$(LIBRARIES) $(BUILD)/$(UNIT_OBJ)/under-test.a:
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/openvpnd: $(call objects,obj,$(DAEMON_SRC)) $(LIBRARIES)
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/ovpnctl: $(call objects,obj,$(CTL_SRC)) $(LIBRARIES)
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/ovpn-crowd: $(call objects,obj,$(CROWD_SRC)) $(LIBRARIES)
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

# ASan's wrapper of crypt_r() crashes in a PAM plugin unless libcrypt is loaded at the start.
$(BUILD)/asan/openvpnd: $(call objects,asan,$(DAEMON_SRC) $(COMMON_SRC) $(LIBOVPN_SRC))
	$(CC) $(SANITIZE) -o $@ $^ -Wl,--no-as-needed -lcrypt $(OVPN_LIBS)

$(BUILD)/tsan/openvpnd: $(call objects,tsan,$(DAEMON_SRC) $(COMMON_SRC) $(LIBOVPN_SRC))
	$(CC) $(SANITIZE_THREADS) -o $@ $^ -Wl,--no-as-needed -lcrypt $(OVPN_LIBS)

$(BUILD)/unit/%: $(BUILD)/$(UNIT_OBJ)/tools/testing/unit/%.o $(BUILD)/$(UNIT_OBJ)/under-test.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(OVPN_LIBS) -lcmocka

unit-tests: $(UNIT_SRC:tools/testing/unit/%.c=$(BUILD)/unit/%)

# Kernel

KUNIT := $(if $(filter debug,$(KERNEL)),CONFIG_OVPN_KUNIT_TEST=y)

module:
	+@kdir="$(KDIR)" && scripts/module.sh "$$kdir" $(BUILD) $(KUNIT)

# For the selftests. Kbuild writes beside the sources, so it gets links to them.
test-gcm:
	+@kdir="$(KDIR)" && dir=$(abspath $(BUILD))/$$(scripts/release.sh "$$kdir")/test_gcm && \
		mkdir -p "$$dir" && cp -sf $(CURDIR)/tools/testing/selftests/net/ovpn/test_gcm/* "$$dir" && \
		$(MAKE) -C "$$kdir" M="$$dir" CONFIG_DEBUG_INFO_BTF_MODULES=

intree:
	@scripts/intree.sh "$(KSRC)"

include scripts/install.mk

# Tests. Each installs its packages first, and then builds in a make that can
# see them.

KERNELS ?= 6.1 6.12 rt newest native debug builtin arm64 s390x

$(BUILD)/pki/ca.crt: tools/testing/lib/make-pki
	$< $(@D)

# Certificates expire, so old ones are made again.
pki:
	@find $(BUILD)/pki -name ca.crt -mtime +30 -delete 2>/dev/null || :
	@$(MAKE) -s $(BUILD)/pki/ca.crt

demo:
	@scripts/deps.sh build vm
	@echo "==> Building openvpnd and ovpnctl"
	@$(SUBMAKE) -s tools
	@echo "==> Making throw-away certificates"
	@$(MAKE) -s pki
	@echo "==> Building the module and booting a VM to load it in"
	@tools/testing/vm/run -k $(or $(KERNEL),6.1) tools/testing/demo/run

test:
	@scripts/deps.sh build vm test
	@tools/testing/run-tests --kernels $(or $(KERNEL),6.1) $(if $(SUITES),--suites $(SUITES))

test-all:
	@scripts/deps.sh build vm test
	@tools/testing/run-tests --long --kernels $(KERNELS) $(if $(SUITES),--suites $(SUITES))

bench:
	@scripts/deps.sh build vm bench
	@tools/testing/bench/run $(BENCH)

profile:
	@scripts/deps.sh build vm bench
	@tools/testing/bench/run --profile $(BENCH)

include scripts/lint.mk
include tools/testing/fuzz/fuzz.mk

-include $(shell find $(BUILD)/obj $(BUILD)/asan $(BUILD)/tsan $(BUILD)/lint/user \
	-name '*.d' 2>/dev/null)
.SECONDARY:
.DELETE_ON_ERROR:
.PHONY: all help deps clean tools crowd unit-tests module test-gcm intree pki demo test test-all bench profile
