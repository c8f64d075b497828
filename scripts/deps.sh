#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/deps.sh [--list] JOB...
#
# Installs the Debian packages that a job lacks, through sudo if need be.
# --list only prints all that it needs.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

declare -A PACKAGES=(
	[build]="gcc make libc6-dev pkgconf libssl-dev libnl-3-dev
		libpkcs11-helper1-dev
		libnl-genl-3-dev libnl-route-3-dev libuv1-dev libjson-c-dev
		uthash-dev libcap-ng-dev libsystemd-dev libc-ares-dev liblzo2-dev
		liblz4-dev libnftables-dev"
	[vm]="gcc make libelf1 libdw1 qemu-system-x86 busybox-static cpio kmod mount xz-utils
		zstd procps sysvinit-utils debian-archive-keyring iproute2
		iputils-ping iperf3 ethtool openssl openvpn python3
		python3-cryptography"
	[test]="libcmocka-dev python3-yaml python3-venv netbase nftables tcpdump
		softhsm2 opensc easy-rsa iptables
		libfaketime dnsmasq-base bird2 tinyproxy-bin microsocks"
	[openvpn3]="g++ dpkg-dev libasio-dev liblz4-dev libssl-dev libxxhash-dev"
	[mainline]="libmbedtls-dev jq psmisc python3-yaml nftables tcpdump"
	[bench]="linux-perf wireguard-tools"
	[lint]="libcmocka-dev clang-tidy sparse shellcheck perl python3-venv
		python3-yaml python3-cryptography"
	[docs]="python3-sphinx"
	[deb]="build-essential debhelper dh-dkms"
	[packages]="git lintian mmdebstrap"
	[fuzz]="clang libclang-rt-dev libcmocka-dev"
	[kernel]="gcc make bc bison flex libelf-dev libssl-dev perl"
	[arm64]="gcc-aarch64-linux-gnu"
	[s390x]="gcc-s390x-linux-gnu"
	[builds]="debian-archive-keyring dpkg-dev python3 xz-utils"
	[gcc-12]="gcc-12"
)

only_list='' wanted=()
[[ ${1:-} != --list ]] || { only_list=y && shift; }
for job; do
	[[ ${PACKAGES[$job]:-} ]] || die "no such job: $job"
	read -rd '' -a list <<<"${PACKAGES[$job]}" || true
	wanted+=("${list[@]}")
done
[[ ! $only_list ]] || exec printf '%s\n' "${wanted[@]}"

command -v dpkg-query >/dev/null ||
	die "this needs Debian 12 or 13; elsewhere, see Documentation/testing.rst"
# A package that another provides is there too: Debian 13 has libelf1 as libelf1t64.
mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}" | sort -u) \
	<(dpkg-query -Wf '${db:Status-Status} ${Package} ${Provides}\n' |
		sed -n 's/^installed //p' | tr -s ', ' '\n' | sort -u))
# Container images come without package lists, which downloads need.
if ((${#missing[@]} == 0)) && compgen -G '/var/lib/apt/lists/*_Packages*' >/dev/null; then
	exit 0
fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
if ((EUID != 0)); then
	command -v sudo >/dev/null ||
		die "as root, run: apt-get update && apt-get install ${missing[*]}"
	apt=(sudo "${apt[@]}")
fi
say "Installing ${missing[*]:-package lists}"
# One unreachable third-party source should not stop us.
"${apt[@]}" update >&2 || say "Going on with the package lists at hand"
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
