#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/openvpn-api.sh
#
# Installs PyPI's openvpn-api, a client of the management interface, into the
# cache, and prints the path of a Python that can import it.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

PACKAGES=(openvpn-api==0.3.0)

version() {
	echo "${PACKAGES[*]} $(/usr/bin/python3 --version)"
}

install_client() {
	say "Installing openvpn-api into $1"
	/usr/bin/python3 -m venv "$1"
	"$1/bin/pip" install -q "${PACKAGES[@]}"
}

dir=$(cached openvpn-api version install_client)
echo "$dir/bin/python"
