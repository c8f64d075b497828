#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/lint-module.sh KERNEL BUILD
#
# Compiles the driver and its KUnit tests for a cached kernel with W=1 and
# sparse, and fails on anything that either says.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

kdir=$("$TOP/scripts/kernel.sh" "$1")/build
build=$(realpath -m "$2")
flags=(-s W=1 C=1 CF=-Wsparse-error KCFLAGS=-Werror)

# kbuild may skip a sparse that it finds too old, and sparse gives up on headers
# that it cannot parse, so first see it find a fault.
canary=$build/canary-$1
if [[ ! $canary/ok -nt $kdir/Makefile ]]; then
	rm -rf "$canary"
	mkdir -p "$canary"
	echo 'obj-m := canary.o' >"$canary/Makefile"
	printf '%s\n' '#include <net/udp_tunnel.h>' 'u32 f(__be32 x);' \
		'u32 f(__be32 x) { return x; }' >"$canary/canary.c"
	if said=$(make -C "$kdir" M="$canary" "${flags[@]}" canary.o 2>&1) ||
		[[ $said != *'different base types'* ]]; then
		die "sparse does not check on Linux $1: $said"
	fi
	touch "$canary/ok"
fi

# Debian's kernels have no KUnit to link against, so stop short of ovpn.ko.
"$TOP/scripts/module.sh" "$kdir" "$build" "${flags[@]}" CONFIG_OVPN_KUNIT_TEST=y ovpn.o
