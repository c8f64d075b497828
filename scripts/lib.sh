# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the build and test scripts share. Source it; it runs nothing.

set -euo pipefail
shopt -s inherit_errexit

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=${OVPN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ovpn}
JOBS=${JOBS:-$(nproc)}
export PATH=$PATH:/usr/sbin:/sbin
export TOP CACHE JOBS

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 2
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0"
}

# lock FD FILE WHAT: holds FILE until FD is closed.
lock() {
	mkdir -p "$(dirname "$2")"
	[[ -e $2 ]] || (umask 0 && : >>"$2")
	eval "exec $1<\"\$2\""
	flock -n "$1" || { say "Waiting for $3" && flock "$1"; }
}

# unpack_debs DIR PACKAGE...: downloads and unpacks, without installing.
unpack_debs() {
	local dir=$1 deb
	shift

	mkdir -p "$dir/.debs"
	(cd "$dir/.debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" \
		download "$@" >&2) ||
		die "cannot download $*; try 'apt-get update'"
	for deb in "$dir"/.debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/.debs"
}

# cached NAME VERSION_FN BUILD_FN [INPUT...]: prints the folder NAME of the
# cache. BUILD_FN DIR makes it anew when the output of VERSION_FN or an INPUT
# file has changed. Asking apt is slow, so that waits for an 'apt-get update'.
cached() {
	local dir=$CACHE/$1 version_fn=$2 build_fn=$3 inputs version
	shift 3

	inputs=$(cat /dev/null "$@" | sha256sum)
	lock 7 "$dir.lock" "$dir"
	if [[ ! $dir/.stamp -nt /var/lib/apt/lists ]] ||
		! grep -qF "$inputs" "$dir/.stamp"; then
		version=$("$version_fn")
		if ! grep -qsxF "$version $inputs" "$dir/.stamp"; then
			rm -rf "$dir"
			mkdir -p "$dir"
			"$build_fn" "$dir" >&2
		fi
		echo "$version $inputs" >"$dir/.stamp"
	fi
	exec 7<&-
	echo "$dir"
}

# Prints the code name of this machine's Debian.
host_release() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# Prints the version of a package that apt would install.
apt_version() {
	apt-cache show --no-all-versions "$1" | sed -n 's/^Version: //p' | grep . ||
		die "apt does not know $1; try 'apt-get update'"
}

# use_apt NAME deb|deb-src SUITE...: makes the apt commands of this shell see only
# those suites of Debian, on the machine's own mirror, with nothing installed. The
# last suite is preferred. The lists are kept in the cache, as NAME-apt. They are
# for amd64, or for APT_ARCH. SECOND_ARCH may name one more.
use_apt() {
	local dir=$CACHE/$1-apt type=$2 arch=${APT_ARCH:-amd64} mirror suite
	local architectures=$arch${SECOND_ARCH:+,$SECOND_ARCH}
	local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	shift 2

	[[ ${APT_CONFIG:-} != "$dir/apt.conf" ]] || return 0
	# shellcheck disable=SC2016 # apt's own syntax
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' |
		sed -n 1p)
	[[ $mirror ]] || die "apt has no Debian mirror; try 'apt-get update'"
	mkdir -p "$dir"/{lists,archives}/partial "$dir/none"
	: >"$dir/status"
	for suite; do
		echo "$type [arch=$architectures signed-by=$keyring] $mirror $suite main"
	done >"$dir/sources.list"
	cat >"$dir/apt.conf" <<-END
		Dir::State "$dir";
		Dir::State::status "$dir/status";
		Dir::Cache "$dir";
		Dir::Etc::sourcelist "$dir/sources.list";
		Dir::Etc::sourceparts "$dir/none";
		Dir::Etc::preferencesparts "$dir/none";
		APT::Architecture "$arch";
		APT::Architectures "$architectures";
		APT::Default-Release "$suite";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
	END
	export APT_CONFIG=$dir/apt.conf
	apt-get -qq update --error-on=any >&2
}

use_trixie_apt() {
	use_apt trixie deb trixie trixie-backports
}

# use_foreign_apt ARCH: the host's release, so that its cross compilers fit.
use_foreign_apt() {
	APT_ARCH=$1 use_apt "$1" deb "$(host_release)"
}

# The other architectures that tests run on, by Debian's names, with their GNU
# triplets. Each is also the name of a kernel.
declare -A FOREIGN=([arm64]=aarch64-linux-gnu [s390x]=s390x-linux-gnu)

is_foreign() {
	[[ $1 && ${FOREIGN[$1]:-} ]]
}

# depends_on PACKAGE REGEX: prints the direct dependencies that match.
depends_on() {
	apt-cache depends "$1" | awk '/Depends:/ { print $2 }' | grep -E "$2"
}

# Prints packages and everything that they depend on.
with_dependencies() {
	apt-get -qq --no-install-recommends --print-uris install "$@" |
		awk '{ sub(/_.*/, "", $2); print $2 }'
}

# wrap_trixie ROOT PROGRAM: replaces a program that was unpacked in ROOT with a
# script that runs it on ROOT's libraries, which are newer than the host's.
wrap_trixie() {
	local libs=$1/usr/lib/x86_64-linux-gnu

	mv "$2" "$2.elf"
	printf '#!/bin/sh\nexec %q --library-path %q --argv0 %q %q "$@"\n' \
		"$libs/ld-linux-x86-64.so.2" "$libs" "$2" "$2.elf" >"$2"
	chmod +x "$2"
}
