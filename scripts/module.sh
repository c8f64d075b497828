#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/module.sh KDIR BUILD [KBUILD-ARGUMENT...]
#
# Builds BUILD/RELEASE/ovpn.ko. Before Linux 6.13 kbuild writes beside the
# sources, so it is given a tree of links to them.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

kdir=$1 build=$2
shift 2

release=$("$TOP/scripts/release.sh" "$kdir")
out=$(realpath -m "$build/$release")
src=$out/drivers/net/ovpn

mkdir -p "$src"
ln -sfn "$TOP/include" "$out/include"
cp -rsf "$TOP/drivers/net/ovpn/." "$src"
find "$src" -xtype l -delete

kbuild=(make -C "$kdir" M="$src" CONFIG_OVPN=m "$@")

# Links the module again, with BTF. That fails if pahole is missing or older than
# the kernel's options need, and the module works without, so keep it then.
add_btf() {
	local said

	[[ -e $kdir/vmlinux ]] || return 0
	grep -qsx CONFIG_DEBUG_INFO_BTF_MODULES=y "$kdir/include/config/auto.conf" || return 0
	mv "$src/ovpn.ko" "$src/ovpn.ko.plain"
	if said=$("${kbuild[@]}" 2>&1); then
		rm "$src/ovpn.ko.plain"
		return
	fi
	mv "$src/ovpn.ko.plain" "$src/ovpn.ko"
	echo "$said" >"$out/btf.log"
	say "ovpn.ko has no BTF, which only tracing needs: pahole is missing or too old ($out/btf.log)"
}

"${kbuild[@]}" CONFIG_DEBUG_INFO_BTF_MODULES=
if [[ $src/ovpn.ko -nt $out/ovpn.ko ]]; then
	add_btf
	cp -p "$src/ovpn.ko" "$out/ovpn.ko"
fi
