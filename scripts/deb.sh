#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/deb.sh BUILD
#
# Builds the Debian packages into BUILD. dpkg-buildpackage writes into and
# beside the tree, so it works on a copy, in BUILD/deb.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build=$(realpath -m "$1")
work=$build/deb
version=$(dpkg-parsechangelog -l "$TOP/debian/changelog" -S Version)

for file in drivers/net/ovpn/main.c userspace/common/version.h; do
	grep -qF "\"$version\"" "$TOP/$file" ||
		die "debian/changelog has version $version, and $file another"
done

# Variables given to a make above us are not meant for the package's.
unset MAKEFLAGS MFLAGS MAKELEVEL
umask 022
rm -rf "$work" "$build"/{openvpnd,ovpn-dco-dkms}_*.deb "$build/optional"
mkdir -p "$work/ovpn"
tar -C "$TOP" --exclude=__pycache__ -c Documentation LICENSES Kconfig Makefile README.md \
	CHANGELOG.md debian drivers include scripts tools userspace | tar -C "$work/ovpn" -x

cd "$work/ovpn"
DEB_BUILD_OPTIONS="noautodbgsym terse ${DEB_BUILD_OPTIONS:-}" \
	dpkg-buildpackage --no-sign --jobs="$JOBS"
cp "$work"/{openvpnd,ovpn-dco-dkms}_*.deb "$build"
# Apart, so that installing BUILD/*.deb does not take OpenVPN's place.
install -D -m 644 -t "$build/optional" "$work"/openvpnd-as-openvpn_*.deb
say "Made" "$build"/{,optional/}*_"$version"_*.deb
