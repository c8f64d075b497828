#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/openvpn-2.5.sh
#
# Unpacks OpenVPN 2.5 from Debian 11 into the cache, with the libraries that
# later releases lack, and prints the path of a program that starts it.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	use_apt bullseye deb bullseye
	apt_version openvpn | grep '^2\.5' || die "bullseye has no OpenVPN 2.5"
}

fetch() {
	say "Downloading OpenVPN 2.5"
	use_apt bullseye deb bullseye
	unpack_debs "$1" openvpn libssl1.1 libpkcs11-helper1
	# The host's openssl.cnf is written for OpenSSL 3.
	printf '#!/bin/sh\nOPENSSL_CONF=/dev/null LD_LIBRARY_PATH=%q exec %q "$@"\n' \
		"$1/usr/lib/x86_64-linux-gnu" "$1/usr/sbin/openvpn" >"$1/openvpn"
	chmod +x "$1/openvpn"
}

dir=$(cached openvpn-2.5 version fetch)
echo "$dir/openvpn"
