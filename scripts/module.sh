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

if [[ ! -e $kdir/vmlinux ]] || ! command -v pahole >/dev/null; then
	set -- CONFIG_DEBUG_INFO_BTF_MODULES= "$@"
fi
make -C "$kdir" M="$src" CONFIG_OVPN=m "$@"
[[ ! -e $src/ovpn.ko ]] || cp -pu "$src/ovpn.ko" "$out/ovpn.ko"
