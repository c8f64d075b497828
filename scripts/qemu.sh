#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/qemu.sh [arm64|s390x]
#
# Unpacks Debian 13's QEMU into the cache, with the libraries and firmware that
# it needs, and prints the path of a program that starts it. It emulates x86-64,
# or the architecture that is named.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# Not the backport, which changes often.
version() {
	use_trixie_apt
	apt_version "$package/trixie"
}

fetch() {
	local program=$1/usr/bin/qemu-system-$target packages

	say "Downloading Debian 13's QEMU"
	use_trixie_apt
	mapfile -t packages < <(with_dependencies -t trixie "$package" |
		grep -E '^(lib|zlib|qemu|seabios)')
	unpack_debs "$1" -t trixie "${packages[@]}"
	wrap_trixie "$1" "$program"
	printf '#!/bin/sh\nexec %q -L %q -L %q "$@"\n' \
		"$program" "$1"/usr/share/{qemu,seabios} >"$1/qemu"
	chmod +x "$1/qemu"
}

case ${1:-} in
'') package=qemu-system-x86 target=x86_64 ;;
arm64) package=qemu-system-arm target=aarch64 ;;
s390x) package=qemu-system-s390x target=s390x ;;
*) usage && exit 2 ;;
esac
dir=$(cached "qemu${1:+-$1}" version fetch)
echo "$dir/qemu"
