#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/proxies.sh
#
# Unpacks Dante and Squid into the cache, with the libraries that the host lacks,
# and prints the folder. Installing them would start their services.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# Debian 13 has no Dante.
use_dante_apt() {
	[[ $(host_release) == bookworm ]] || use_apt bookworm-only deb bookworm
}

version() {
	echo "$(use_dante_apt && apt_version dante-server) $(apt_version squid)"
}

fetch() {
	local libraries

	say "Downloading Dante and Squid"
	mapfile -t libraries < <(with_dependencies libwrap0 squid |
		grep ^lib | grep -v -e -perl)
	unpack_debs "$1" squid squid-common squid-langpack "${libraries[@]}"
	(use_dante_apt && unpack_debs "$1" dante-server)
}

cached proxies version fetch
