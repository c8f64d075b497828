#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/openvpn-2.7.sh
#
# Unpacks OpenVPN 2.7 from trixie-backports into the cache, with the libraries
# that it needs, and prints the path of a program that starts it.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	use_trixie_apt
	apt_version openvpn | grep '^2\.7' || die "trixie-backports has no OpenVPN 2.7"
}

fetch() {
	local libraries

	say "Downloading OpenVPN 2.7"
	use_trixie_apt
	mapfile -t libraries < <(with_dependencies openvpn | grep -E '^(lib|zlib)')
	unpack_debs "$1" openvpn "${libraries[@]}"
	wrap_trixie "$1" "$1/usr/sbin/openvpn"
	ln -s usr/sbin/openvpn "$1"
}

dir=$(cached openvpn-2.7 version fetch)
echo "$dir/openvpn"
