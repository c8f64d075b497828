#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/openvpn-3.sh
#
# Builds the command-line client of the OpenVPN 3 core, on which the OpenVPN
# Connect apps are based, from Debian 13's source into the cache, and prints its
# path. Debian's own openvpn3-client would need D-Bus services.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	use_apt trixie-source deb-src trixie
	apt-cache showsrc --only-source openvpn3-client | sed -n 's/^Version: //p' | grep . ||
		die "trixie has no openvpn3-client"
}

build() {
	local core

	"$TOP/scripts/deps.sh" openvpn3
	say "Building the OpenVPN 3 client"
	use_apt trixie-source deb-src trixie
	mkdir "$1/source"
	(cd "$1/source" && apt-get -qq source openvpn3-client >/dev/null)
	core=$(echo "$1"/source/*/openvpn3-core)
	g++ -std=c++17 -w -DASIO_STANDALONE -DUSE_ASIO -DUSE_OPENSSL -DHAVE_LZ4 \
		-DXXH_INLINE_ALL -DOPENVPN_USE_SITNL -I"$core" -o "$1/ovpncli" \
		"$core/test/ovpncli/cli.cpp" -llz4 -lssl -lcrypto -lpthread
	rm -r "$1/source"
}

dir=$(cached openvpn-3 version build)
echo "$dir/ovpncli"
