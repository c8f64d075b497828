#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/cross-make.sh arm64|s390x TARGET...
#
# Makes targets of user space for another architecture, in build/ARCH/. Unit tests
# get no sanitizers, which are too slow on an emulated CPU.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

(($# > 1)) || { usage && exit 2; }
arch=$1
shift

root=$("$TOP/scripts/foreign-root.sh" "$arch")
triplet=${FOREIGN[$arch]}
"$TOP/scripts/deps.sh" build "$arch"
export PKG_CONFIG_SYSROOT_DIR=$root
export PKG_CONFIG_LIBDIR=$root/usr/lib/$triplet/pkgconfig:$root/usr/share/pkgconfig
# Dependency files name their objects, and ccache may write those names as relative
# paths. make ignores them unless its own are spelt alike.
build=${OVPN_BUILD:-$TOP/build}/$arch
exec make -s -C "$TOP" -j"$JOBS" BUILD="${build#"$TOP/"}" \
	CC="$triplet-gcc --sysroot=$root" AR="$triplet-ar" SANITIZE= "${@#"$TOP/"}"
