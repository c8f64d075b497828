#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/logins.sh
#
# Unpacks what the tests of logins use into the cache, in the folder 'logins', and
# prints the folder that has it. Nothing is installed, and no service is started:
# the tests lay it over the host's files in mount namespaces of their own.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

PACKAGES=(openvpn-auth-ldap slapd openvpn-auth-radius freeradius libpam-oath
	fail2ban logrotate)

version() {
	local package

	for package in "${PACKAGES[@]}"; do
		apt_version "$package"
	done | paste -s
}

fetch() {
	local libraries

	say "Downloading ${PACKAGES[*]}"
	mapfile -t libraries < <(with_dependencies "${PACKAGES[@]}" | grep -e ^lib -e -common$)
	unpack_debs "$1/logins" "${PACKAGES[@]}" "${libraries[@]}"
}

cached logins version fetch "$0"
