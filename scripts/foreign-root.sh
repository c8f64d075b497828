#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/foreign-root.sh arm64|s390x
#
# Unpacks a small Debian of another architecture into the cache, and prints its
# folder. It is the root of that architecture's guest, and the cross compiler's
# sysroot. The host cannot run its programs, so no package is configured.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

GUEST_PACKAGES=(base-passwd bash busybox-static coreutils dash ethtool grep iproute2
	iputils-ping kmod libc-bin netbase nftables openssl openvpn procps python3
	python3-cryptography python3-yaml sed sysvinit-utils util-linux)

wanted() {
	printf '%s\n' "${GUEST_PACKAGES[@]}"
	"$TOP/scripts/deps.sh" --list build test | grep -e '-dev$'
}

version() {
	use_foreign_apt "$arch"
	apt-cache show --no-all-versions "${packages[@]}" | grep '^Version:' | sha256sum
}

merge_usr() {
	local dir

	for dir in bin sbin lib; do
		[[ ! -L $1/$dir ]] || continue
		if [[ -d $1/$dir ]]; then
			cp -alf "$1/$dir" "$1/usr"
			rm -r "${1:?}/$dir"
		fi
		ln -s "usr/$dir" "$1/$dir"
	done
}

# The linker would follow an absolute link out of the sysroot.
make_links_relative() {
	local link

	find "$1/usr/lib/${FOREIGN[$arch]}" -lname '/*' | while read -r link; do
		ln -sfnr "$1$(readlink "$link")" "$link"
	done
}

fetch() {
	local all

	say "Downloading a Debian for $arch"
	use_foreign_apt "$arch"
	mapfile -t all < <(with_dependencies "${packages[@]}")
	unpack_debs "$1" "${all[@]}"
	merge_usr "$1"
	make_links_relative "$1"
	# The guest mounts the rest read-only, and the checkout may belong below these.
	rm -rf "${1:?}"/{home,root,var,usr/local,usr/src}
	cp "$1/usr/share/base-passwd/passwd.master" "$1/etc/passwd"
	cp "$1/usr/share/base-passwd/group.master" "$1/etc/group"
	echo '127.0.0.1 localhost' >"$1/etc/hosts"
	# Bytecode suits any architecture, and an emulated CPU is slow to make it.
	/usr/bin/python3 -m compileall -qq -s "$1" -p / "$1"/usr/lib/python3*
}

arch=${1:-}
[[ $arch && $arch != -* ]] || { usage && exit; }
is_foreign "$arch" || die "the other architectures are ${!FOREIGN[*]}, not '$arch'"
mapfile -t packages < <(wanted)
cached "$arch-root" version fetch <(wanted)
