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
                      or for KERNEL=6.1, 6.12, rt, newest or debug from the test cache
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
make test-all         the same on each of KERNELS="6.1 6.12 rt newest debug builtin"
make lint             every static check; lint-module, lint-user, lint-shell,
                      lint-python and lint-docs run one kind each
make fuzz             libFuzzer on each parser, or on FUZZ="NAME...", for
                      FUZZ_SECONDS=600 each
make bench            throughput per instruction; BENCH=--help lists the options
make profile          where those instructions go; takes BENCH too
endef

help:
	@:$(info $(HELP))

deps:
	@scripts/deps.sh build docs

clean:
	$(RM) -r $(BUILD)

# User space

PKGS := openssl libnl-genl-3.0 libnl-route-3.0 libuv json-c libcap-ng libsystemd libcares
pkg-config = $(or $(shell pkg-config $(1) $(PKGS)),$(error Libraries are missing; run 'make deps'))

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
OVPN_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -I. -Iuserspace \
	-Iuserspace/openvpnd -DOPENSSL_NO_DEPRECATED $(call pkg-config,--cflags)
OVPN_LIBS = -Wl,--as-needed $(call pkg-config,--libs)
SANITIZE := -O1 -U_FORTIFY_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all

LIB_SRC := $(wildcard userspace/libovpn/*.c)
DAEMON_SRC := $(wildcard userspace/openvpnd/*.c userspace/openvpnd/*/*.c)
CTL_SRC := $(wildcard tools/ovpnctl/*.c)
# What ovpnctl shares with the daemon
BORROWED_SRC := $(addprefix userspace/openvpnd/,host/io.c util/ip.c util/text.c \
	proto/cause.c proto/genkey.c proto/key_file.c proto/wrapped_key.c)
CROWD_SRC := tools/testing/bench/crowd.c $(wildcard userspace/openvpnd/proto/*.c) \
	$(addprefix userspace/openvpnd/,config/textfile.c util/event.c util/text.c)
UNIT_SRC := $(wildcard tools/testing/unit/test_*.c)
UNDER_TEST_SRC := $(filter-out %/main.c $(UNIT_SRC), \
	$(LIB_SRC) $(DAEMON_SRC) $(CTL_SRC) $(wildcard tools/testing/unit/*.c tools/testing/fuzz/*.c))

tools: $(BUILD)/openvpnd $(BUILD)/ovpnctl

crowd: $(BUILD)/ovpn-crowd

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/openvpnd: $(patsubst %.c,$(BUILD)/obj/%.o,$(DAEMON_SRC) $(LIB_SRC))
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/ovpnctl: $(patsubst %.c,$(BUILD)/obj/%.o,$(CTL_SRC) $(BORROWED_SRC) $(LIB_SRC))
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/ovpn-crowd: $(patsubst %.c,$(BUILD)/obj/%.o,$(CROWD_SRC))
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/asan/openvpnd: $(patsubst %.c,$(BUILD)/asan/%.o,$(DAEMON_SRC) $(LIB_SRC))
	$(CC) $(SANITIZE) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/asan/under-test.a: $(patsubst %.c,$(BUILD)/asan/%.o,$(UNDER_TEST_SRC))
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/asan/tools/testing/unit/%.o $(BUILD)/asan/under-test.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(OVPN_LIBS) -lcmocka

unit-tests: $(UNIT_SRC:tools/testing/unit/%.c=$(BUILD)/unit/%)

# Kernel

KUNIT := $(if $(filter debug,$(KERNEL)),CONFIG_OVPN_KUNIT_TEST=y)

module:
	+@kdir="$(KDIR)" && scripts/module.sh "$$kdir" $(BUILD) $(KUNIT)

intree:
	@scripts/intree.sh "$(KSRC)"

include scripts/install.mk

# Tests. Each installs its packages first, and then builds in a make that can
# see them.

KERNELS ?= 6.1 6.12 rt newest debug builtin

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

-include $(shell find $(BUILD)/obj $(BUILD)/asan $(BUILD)/lint/user -name '*.d' 2>/dev/null)
.SECONDARY:
.DELETE_ON_ERROR:
.PHONY: all help deps clean tools crowd unit-tests module intree pki demo test test-all bench profile
