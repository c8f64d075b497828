# SPDX-License-Identifier: MIT
BUILD := build
PKGS := openssl libnl-genl-3.0 libnl-route-3.0 libuv json-c

CFLAGS ?= -O2 -g
OVPN_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -I. -Iuserspace \
	-Iuserspace/openvpnd -DOPENSSL_NO_DEPRECATED $(shell pkg-config --cflags $(PKGS))
OVPN_LIBS := -Wl,--as-needed $(shell pkg-config --libs $(PKGS))
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

LIB_SRC := $(wildcard userspace/libovpn/*.c)
DAEMON_SRC := $(wildcard userspace/openvpnd/*.c userspace/openvpnd/*/*.c)
CTL_SRC := $(wildcard tools/ovpnctl/*.c)
UNIT_SRC := $(wildcard tools/testing/unit/test_*.c)
UNDER_TEST_SRC := $(LIB_SRC) $(filter-out %/main.c,$(DAEMON_SRC)) \
	$(filter-out $(UNIT_SRC),$(wildcard tools/testing/unit/*.c))

tools: $(BUILD)/openvpnd $(BUILD)/ovpnctl

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OVPN_CFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/openvpnd: $(patsubst %.c,$(BUILD)/obj/%.o,$(DAEMON_SRC) $(LIB_SRC))
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/ovpnctl: $(patsubst %.c,$(BUILD)/obj/%.o,$(CTL_SRC) $(LIB_SRC))
	$(CC) $(LDFLAGS) -o $@ $^ $(OVPN_LIBS)

$(BUILD)/asan/under-test.a: $(patsubst %.c,$(BUILD)/asan/%.o,$(UNDER_TEST_SRC))
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/asan/tools/testing/unit/%.o $(BUILD)/asan/under-test.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(OVPN_LIBS) -lcmocka

-include $(shell find $(BUILD)/obj $(BUILD)/asan -name '*.d' 2>/dev/null)
.SECONDARY:
.PHONY: tools
