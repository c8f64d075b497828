# SPDX-License-Identifier: MIT
# What libFuzzer finds worth keeping stays in build/fuzz/corpus for the next run,
# and an input that fails is saved in build/fuzz.

FUZZ ?= $(notdir $(wildcard tools/testing/fuzz/corpus/*))
FUZZ_SECONDS ?= 600
FUZZ_SRC := $(wildcard tools/testing/fuzz/*.c) tools/testing/unit/proto_fixtures.c \
	$(LIBOVPN_SRC) $(COMMON_SRC) $(filter-out %/main.c,$(DAEMON_SRC))

# Or the search for a misspelt option's name takes most of the time.
$(BUILD)/fuzz/obj/userspace/openvpnd/config/options.o: FUZZ_CFLAGS := -fno-sanitize-coverage=trace-cmp

$(BUILD)/fuzz/obj/%.o: %.c
	@mkdir -p $(@D)
	clang $(OVPN_CFLAGS) -w -g $(SANITIZE) -fsanitize=fuzzer-no-link $(FUZZ_CFLAGS) \
		-MMD -MP -c -o $@ $<

$(BUILD)/fuzz/under-test.a: $(FUZZ_SRC:%.c=$(BUILD)/fuzz/obj/%.o)
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/fuzz/fuzzer: $(BUILD)/fuzz/obj/tools/testing/fuzz/main.o $(BUILD)/fuzz/under-test.a
	clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(OVPN_LIBS) -lcmocka

fuzz:
	@scripts/deps.sh build fuzz
	@$(SUBMAKE) -s $(FUZZ:%=fuzz-%)

fuzz-%: $(BUILD)/fuzz/fuzzer
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	@OVPN_FUZZ=$* $< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -max_len=8192 \
		-artifact_prefix=$(OVPN_BUILD)/fuzz/$*- $(BUILD)/fuzz/corpus/$* \
		tools/testing/fuzz/corpus/$* >$(BUILD)/fuzz/$*.log 2>&1 || \
		{ tail -n 60 $(BUILD)/fuzz/$*.log; exit 1; }
	@echo "$*: no finding. $$(grep -a ^Done $(BUILD)/fuzz/$*.log)"

-include $(FUZZ_SRC:%.c=$(BUILD)/fuzz/obj/%.d)
.PHONY: fuzz
