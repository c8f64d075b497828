#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/proxies.sh
#
# Unpacks Dante and Squid into the cache, with the libraries that the host lacks,
# and prints the folder. Installing them would start their services.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	echo "$(apt_version dante-server) $(apt_version squid)"
}

fetch() {
	local libraries

	say "Downloading Dante and Squid"
	mapfile -t libraries < <(with_dependencies dante-server squid |
		grep ^lib | grep -v -e -perl)
	unpack_debs "$1" dante-server squid squid-common squid-langpack "${libraries[@]}"
}

cached proxies version fetch
