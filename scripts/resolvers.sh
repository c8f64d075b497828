#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/resolvers.sh
#
# Unpacks systemd-resolved, resolvconf and openresolv into the cache, each in a
# folder of that name, and prints the folder that has them. Nothing is installed:
# the tests lay them over the host's files in mount namespaces of their own.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version() {
	local package

	for package in systemd-resolved dbus-daemon resolvconf openresolv; do
		apt_version "$package"
	done | paste -s
}

fetch() {
	local libraries

	say "Downloading systemd-resolved, resolvconf and openresolv"
	mapfile -t libraries < <(with_dependencies systemd-resolved dbus-daemon |
		grep ^lib | grep -vx -e libsystemd-shared -e libdbus-1-3)
	unpack_debs "$1/systemd-resolved" systemd-resolved libsystemd-shared \
		dbus-daemon libdbus-1-3 "${libraries[@]}"
	unpack_debs "$1/resolvconf" resolvconf
	unpack_debs "$1/openresolv" openresolv
}

cached resolvers version fetch
