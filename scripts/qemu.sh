#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/qemu.sh
#
# Unpacks Debian 13's QEMU into the cache, with the libraries and firmware that
# it needs, and prints the path of a program that starts it.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# Not the backport, which changes often.
version() {
	use_trixie_apt
	apt_version qemu-system-x86/trixie
}

fetch() {
	local program=$1/usr/bin/qemu-system-x86_64 packages

	say "Downloading Debian 13's QEMU"
	use_trixie_apt
	mapfile -t packages < <(with_dependencies -t trixie qemu-system-x86 |
		grep -E '^(lib|zlib|qemu|seabios)')
	unpack_debs "$1" -t trixie "${packages[@]}"
	wrap_trixie "$1" "$program"
	printf '#!/bin/sh\nexec %q -L %q -L %q "$@"\n' \
		"$program" "$1"/usr/share/{qemu,seabios} >"$1/qemu"
	chmod +x "$1/qemu"
}

dir=$(cached qemu version fetch)
echo "$dir/qemu"
