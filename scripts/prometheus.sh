#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/prometheus.sh
#
# Unpacks Prometheus and promtool into the cache, and prints the folder.
# Installing them would start a service.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	apt_version prometheus
}

fetch() {
	say "Downloading Prometheus"
	unpack_debs "$1" prometheus
	# Since Debian 13 it has a package of its own.
	[[ -x $1/usr/bin/promtool ]] || unpack_debs "$1" promtool
}

cached prometheus version fetch
