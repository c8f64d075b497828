#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/openvpn-dco.sh
#
# Builds Debian's openvpn-dco-dkms for the cached Linux 6.1, as a peer to
# measure against, and prints the module's path.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	apt_version openvpn-dco-dkms
}

build() {
	say "Building openvpn-dco-dkms"
	unpack_debs "$1" openvpn-dco-dkms
	(cd "$1"/usr/src/ovpn-dco-* && make -s -j"$JOBS" KERNEL_SRC="$kernel/build")
	cp "$(find "$1/usr" -name '*.ko')" "$1/peer.ko"
	strip --strip-debug "$1/peer.ko"
}

unset MAKEFLAGS MFLAGS MAKELEVEL
kernel=$("$TOP/scripts/kernel.sh" 6.1)
dir=$(cached openvpn-dco version build "$kernel/.stamp")
echo "$dir/peer.ko"
