#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/intree.sh KSRC
#
# Adds the driver, its header, documents and selftests to a kernel tree, or
# brings an earlier copy up to date.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

ksrc=${1:-}
header=include/uapi/linux/ovpn.h

# The selftests of ovpnctl stay here, since a kernel tree has no ovpnctl.
belongs_in_kernel() {
	case $1 in
	*.pyc | */topics/ovpnctl*.py | */topics/manual_tunnel.py | */lib/cli.py) return 1 ;;
	esac
	[[ -e $TOP/$1 ]]
}

# add_line FILE LINE AFTER: adds LINE below the last match of AFTER.
add_line() {
	local number

	! grep -qxF "$2" "$ksrc/$1" || return 0
	number=$(grep -nE "$3" "$ksrc/$1" | sed -n '$s/:.*//p')
	sed -i "${number}a\\$2" "$ksrc/$1"
}

# Copies only what differs, so that the next build redoes only that. Drops the
# sources that we no longer have, and spares what the tree has built.
copy() {
	local file

	[[ -e $TOP/$1 ]] || return 0
	(cd "$TOP" && find "$1" -type f) | while read -r file; do
		if belongs_in_kernel "$file" && ! cmp -s "$TOP/$file" "$ksrc/$file"; then
			mkdir -p "$(dirname "$ksrc/$file")"
			cp "$TOP/$file" "$ksrc/$file"
		fi
	done
	(cd "$ksrc" && find "$1" -name '*.[ch]' -o -name '*.py') | while read -r file; do
		belongs_in_kernel "$file" || [[ $file == *.mod.c ]] || rm "$ksrc/$file"
	done
}

[[ $ksrc ]] || die "name a kernel tree: make intree KSRC=DIR"
grep -qs '^if NET_CORE' "$ksrc/drivers/net/Kconfig" ||
	die "$ksrc is not a kernel source tree"
for path in "$ksrc"/drivers/net/ovpn* "$ksrc"/include/uapi/linux/ovpn*; do
	[[ -e $path ]] || continue
	case ${path#"$ksrc/"} in
	drivers/net/ovpn | "$header") ! grep -qs '"ovpn-dco"' "$ksrc/$header" || continue ;;
	esac
	die "$path belongs to another ovpn driver; nothing was changed. 'make module KDIR=$ksrc' builds ours beside it"
done

for path in "$header" drivers/net/ovpn tools/testing/selftests/net/ovpn \
	Documentation/networking/ovpn.rst Documentation/netlink/specs/ovpn-dco.yaml; do
	copy "$path"
done
add_line drivers/net/Kconfig 'source "drivers/net/ovpn/Kconfig"' '^if NET_CORE'
# shellcheck disable=SC2016 # make's syntax
add_line drivers/net/Makefile 'obj-$(CONFIG_OVPN) += ovpn/' '^obj-.*CONFIG_TUN\b'
if [[ -f $ksrc/tools/testing/selftests/Makefile ]]; then
	add_line tools/testing/selftests/Makefile 'TARGETS += net/ovpn' '^TARGETS \+= net\b'
fi
say "Added to $ksrc; enable CONFIG_OVPN there"
