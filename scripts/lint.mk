# SPDX-License-Identifier: MIT
# Static checks. A file that passed is not checked again until it changes.

LINT := $(BUILD)/lint
LINT_KERNELS := 6.1 6.12

sources = $(shell find $(1) -type f -name '$(2)' 2>/dev/null)
scripts-for = $(shell grep -rlIE '^\#!.*\b($(1))\b' .ci debian scripts tools)

MODULE_FILES := $(call sources,drivers include,*) $(call sources,tools/testing/selftests,*.c)
USER_FILES := $(filter-out $(MODULE_FILES),$(call sources,userspace tools,*.c))
SHELL_FILES = $(sort $(call scripts-for,bash|sh) $(call sources,scripts tools,*sh))
PYTHON_FILES = $(sort $(call scripts-for,python3) $(call sources,Documentation scripts tools,*.py))

lint:
	@scripts/deps.sh build vm docs lint
	@$(SUBMAKE) -k -Otarget lint-module lint-user lint-shell lint-python lint-docs
	@echo "Lint is clean."

lint-module: lint-module-layers $(MODULE_FILES:%=$(LINT)/checkpatch/%.ok) $(LINT_KERNELS:%=lint-module-%)

lint-module-layers:
	@! grep -H '^#include "netlink' $(filter-out %/main.c drivers/net/ovpn/netlink%, \
		$(wildcard drivers/net/ovpn/*.[ch])) || \
		{ echo "The driver's core must reach netlink through struct ovpn_frontend."; exit 1; }

# OVPN_NEWLINK_ARGS is a list of parameters, and not one without a name.
$(LINT)/checkpatch/drivers/net/ovpn/device.h.ok: CHECKPATCH_FLAGS := --ignore FUNCTION_ARGUMENTS

# Its proto_ops are a copy that is made at run time, and so cannot be const.
$(LINT)/checkpatch/drivers/net/ovpn/tcp_socket.c.ok: CHECKPATCH_FLAGS := --ignore CONST_STRUCT

$(LINT)/checkpatch/%.ok: % scripts/lint.mk
	@echo "  CHECKPATCH $<"
	@$$(scripts/kernel.sh source)/scripts/checkpatch.pl --no-tree --strict --quiet \
		--terse --no-summary --show-types $(CHECKPATCH_FLAGS) --file $<
	@mkdir -p $(@D) && touch $@

$(LINT_KERNELS:%=lint-module-%): lint-module-%:
	@echo "  SPARSE W=1 Linux $*"
	+@scripts/lint-module.sh $* $(LINT)

lint-user: lint-user-layers $(USER_FILES:%.c=$(LINT)/user/%.ok)

lint-user-layers:
	@echo "  LAYERS"
	@scripts/lint-layers.py

$(LINT)/user/%.ok: %.c .clang-tidy
	@echo "  TIDY       $<"
	@mkdir -p $(@D)
	@$(CC) $(OVPN_CFLAGS) $(CFLAGS) -g0 -Werror -MMD -MP -MT $@ -MF $(@:.ok=.d) -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(OVPN_CFLAGS) -fno-caret-diagnostics
	@touch $@

lint-shell:
	@echo "  SHELLCHECK"
	@shellcheck -x $(SHELL_FILES)

lint-python:
	@echo "  RUFF MYPY"
	@scripts/lint-python.sh $(LINT) $(PYTHON_FILES)

lint-docs: html man

.PHONY: lint lint-module lint-module-layers lint-user-layers
.PHONY: $(LINT_KERNELS:%=lint-module-%) lint-user lint-shell lint-python lint-docs
