#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/mainline-selftests.sh
#
# Unpacks the ovpn selftests of the newest Linux in trixie-backports into the
# cache, builds their ovpn-cli, and prints their folder. They are not changed,
# and that kernel's driver stays in the archive.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

TESTS=tools/testing/selftests/net/ovpn
MEMBERS=("$TESTS" tools/testing/selftests/{kselftest,kselftest{,_harness}.h,lib.mk}
	tools/net/ynl Documentation/netlink include/uapi/linux/ovpn.h)

source_package() {
	use_trixie_apt
	apt-cache depends linux-source | awk '/Depends:/ { print $2 }'
}

version() {
	use_trixie_apt
	apt_version "$(source_package)"
}

fetch() {
	local package

	use_trixie_apt
	package=$(source_package)
	say "Downloading $package for its ovpn selftests"
	unpack_debs "$1/.deb" "$package"
	tar -xf "$1/.deb/usr/src/$package.tar.xz" -I 'xz -T0' -C "$1" \
		--strip-components=1 "${MEMBERS[@]/#/$package/}"
	rm -r "$1/.deb"
	build "$1"
}

# Debian 12's linux/if_link.h is older than ovpn, so what it lacks is added.
build() {
	echo 'enum ovpn_mode { OVPN_MODE_P2P, OVPN_MODE_MP }; enum { IFLA_OVPN_MODE = 1 };' \
		>"$1/link.h"
	make -s -C "$1/$TESTS" KHDR_INCLUDES="-w -idirafter $1/include/uapi -include $1/link.h"
	/usr/bin/python3 -m compileall -q "$1/tools/net/ynl/pyynl/lib"
}

unset MAKEFLAGS MFLAGS MAKELEVEL
"$TOP/scripts/deps.sh" build mainline
dir=$(cached mainline-selftests version fetch)
echo "$dir/$TESTS"
