#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/release.sh KDIR
#
# Prints the 'uname -r' of the kernel whose headers are in KDIR. Debian's
# include/config/kernel.release holds something else.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

header=$1/include/generated/utsrelease.h
[[ -f $header ]] ||
	die "no kernel headers in $1; install linux-headers-$(uname -r), or set KDIR"
sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' "$header"
