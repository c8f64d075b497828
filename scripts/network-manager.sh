#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/network-manager.sh
#
# Unpacks NetworkManager's OpenVPN service, its libraries and gdbus into the cache,
# and prints the folder. Nothing is installed: the tests lay them over the host's
# files in a mount namespace of their own.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	apt_version network-manager-openvpn
}

fetch() {
	local libraries

	say "Downloading NetworkManager's OpenVPN service"
	mapfile -t libraries < <(with_dependencies libnm0 libglib2.0-bin |
		grep ^lib | grep -vx -e libnm0 -e libglib2.0-bin)
	unpack_debs "$1" network-manager-openvpn libnm0 libglib2.0-bin "${libraries[@]}"
}

cached network-manager version fetch
