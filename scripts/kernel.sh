#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/kernel.sh 6.1|6.12|rt|newest|native|debug|builtin|arm64|s390x|source
#
# Puts a kernel into the cache, unless it is there, and prints its folder:
#   image         what QEMU boots
#   release       its 'uname -r'
#   build/        what KDIR should name
#   modules/      its modules
# 'rt' is 6.12 with PREEMPT_RT. 'newest' is that of trixie-backports, and 'native'
# is User-Mode Linux from its source. 'builtin' is the debug kernel with our driver
# linked in. 'source' is only the scripts and the kselftest framework of the 6.12
# source. '6.12-tree' and 'newest-tree' have only build/, with the unchanged source.
# 'arm64' and 's390x' are Debian's kernels for those architectures.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

SOURCE=linux-source-6.12
CONFIGS=$TOP/tools/testing/vm
KEPT_MODULES=$CONFIGS/kept-modules

# Unpacking a kernel under emulation takes seconds, so do it here: QEMU can
# start the ELF file inside a bzImage through its PVH entry point.
extract_vmlinux() {
	local setup offset length

	setup=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	dd if="$1" iflag=skip_bytes,count_bytes bs=1M status=none \
		skip=$(((setup + 1) * 512 + offset)) count=$((length - 4)) >"$2.z"
	zstd -qdc "$2.z" >"$2"
	rm "$2.z"
}

# Keeps the modules that a network test could want. They load faster without
# compression, signature and BTF.
keep_modules() {
	local from=$1 to=$2

	mkdir -p "$to"
	cp "$from"/modules.{order,builtin,builtin.modinfo} "$to"
	(cd "$from" && find kernel -name '*.ko*' | grep -Ef "$KEPT_MODULES" |
		xargs cp --parents -t "$to")
	cp "$KEPT_MODULES" "$to"
	find "$to" -name '*.ko.xz' -exec xz -d {} +
	find "$to" -name '*.ko' -exec "${cross}strip" --strip-debug -R .BTF -R .BTF.base {} +
}

# Turns Debian's packages, unpacked in DIR/root, into our layout.
arrange_debian() {
	local dir=$1 root=$1/root release modules image

	modules=$(dirname "$(find "$root" -name modules.order)")
	release=${modules##*/}
	echo "$release" >"$dir/release"
	image=$(find "$root" -name 'vmlinuz*' -type f)
	if [[ $cross ]]; then
		cp "$image" "$dir/image"
	else
		extract_vmlinux "$image" "$dir/image"
	fi
	keep_modules "$modules" "$dir/modules"
	rm -rf "${root:?}/boot" "$modules"
	ln -s "root/usr/src/linux-headers-$release" "$dir/build"
	sed -i "s|\([ =]\)/usr/src/|\1$root/usr/src/|" "$dir/build/Makefile"
}

# cached_debian VERSION_FN BUILD_FN: as cached, and anew if other modules were kept.
cached_debian() {
	local dir=$CACHE/kernels/$name

	cmp -s "$KEPT_MODULES" "$dir/modules/kept-modules" || rm -f "$dir/.stamp"
	cached "kernels/$name" "$@"
}

# Debian 13 has 6.12 as its own kernel, and takes 6.1 from Debian 12.
choose_flavour() {
	case $(host_release)/$name in
	bookworm/6.1) flavour=amd64 ;;
	bookworm/6.12) flavour=6.12-amd64 ;;
	bookworm/rt) flavour=6.12-rt-amd64 ;;
	*/6.1)
		"$TOP/scripts/deps.sh" gcc-12
		use_apt bookworm-only deb bookworm
		flavour=amd64
		;;
	*/6.12) flavour=amd64 ;;
	*/rt) flavour=rt-amd64 ;;
	esac
}

debian_version() {
	choose_flavour
	apt_version "linux-image-$flavour"
}

fetch_debian() {
	local image headers support

	say "Downloading Debian's Linux $name"
	choose_flavour
	image=$(depends_on "linux-image-$flavour" '^linux-image')
	headers=$(depends_on "linux-headers-$flavour" '^linux-headers')
	mapfile -t support < <(depends_on "$headers" '^linux-(headers|kbuild)')
	unpack_debs "$1/root" "$image" "$headers" "${support[@]}"
	arrange_debian "$1"
}

foreign_version() {
	use_foreign_apt "$name"
	apt_version "linux-image-$name"
}

# Kbuild's programs run on the host, so that package is the host's. The headers
# name their cross compiler, so that KDIR is all that a module's build needs.
fetch_foreign() {
	local image headers common kbuild

	say "Downloading Debian's Linux for $name"
	use_foreign_apt "$name"
	image=$(depends_on "linux-image-$name" '^linux-image')
	headers=$(depends_on "linux-headers-$name" '^linux-headers')
	common=$(depends_on "$headers" '^linux-headers')
	kbuild=$(depends_on "$headers" '^linux-kbuild')
	unpack_debs "$1/root" "$image" "$headers" "$common"
	unset APT_CONFIG
	unpack_debs "$1/root" "$kbuild"
	arrange_debian "$1"
	echo "override CROSS_COMPILE = $cross" >>"$1/build/.kernelvariables"
}

newest_version() {
	use_trixie_apt
	apt_version linux-image-amd64
}

# Its headers want the compiler that built it, so that comes along.
fetch_newest() {
	local root=$1/root image packages program

	say "Downloading the newest Linux of trixie-backports"
	use_trixie_apt
	image=$(depends_on linux-image-amd64 '^linux-image')
	mapfile -t packages < <(depends_on "$image" '^linux-(binary|modules)' &&
		with_dependencies linux-headers-amd64)
	unpack_debs "$root" "${packages[@]}"
	arrange_debian "$1"
	find "$root"/usr/{bin/*gcc-*,libexec/gcc,lib/linux-kbuild-*} -type f -executable \
		! -name '*.so' ! -name '*.elf' | while read -r program; do
		if cmp -sn4 "$program" /bin/sh; then
			wrap_trixie "$root" "$program"
		fi
	done
	sed -i "/^CC = /s|\$(CROSS_COMPILE)|$root/usr/bin/&|" "$1/build/.kernelvariables"
}

source_version() {
	apt_version "$SOURCE"
}

# unpack_source PACKAGE DIR [MEMBER...]
unpack_source() {
	local package=$1 dir=$2
	shift 2

	say "Downloading $package"
	unpack_debs "$dir/.deb" "$package"
	tar -xf "$dir/.deb/usr/src/$package.tar.xz" -I 'xz -T0' -C "$dir" \
		--strip-components=1 "${@/#/$package/}"
	rm -r "$dir/.deb"
}

fetch_source() {
	unpack_source "$SOURCE" "$1" scripts LICENSES tools/testing/selftests
}

options_in() {
	grep -hE '^(# )?CONFIG_' "$@"
}

# configure TREE FRAGMENT...: adds options, and insists on getting them.
configure() {
	local tree=$1
	shift

	(cd "$tree" && scripts/kconfig/merge_config.sh -m .config "$@" >/dev/null)
	make -s -C "$tree" olddefconfig
	if options_in "$@" | grep -vxFf "$tree/.config"; then
		die "the options above did not take effect"
	fi
}

# compile DIR SUM PREPARE_FN [IMAGE]: builds DIR/build after PREPARE_FN, unless the
# last build was from the same inputs. The tree stays, so a change costs little.
compile() {
	local dir=$1 sum=$2 image=${4:-arch/x86/boot/bzImage}

	lock 7 "$dir.lock" "$dir"
	if ! grep -qsxF "$sum" "$dir/.built"; then
		rm -f "$dir/.built"
		"$TOP/scripts/deps.sh" kernel
		"$3" "$dir/build"
		make -s -C "$dir/build" -j"$JOBS" "${image##*/}" modules
		make -s -C "$dir/build" modules_install MODLIB="$dir/modules" DEPMOD=true
		cp "$dir/build/$image" "$dir/image"
		"$TOP/scripts/release.sh" "$dir/build" >"$dir/release"
		echo "$sum" >"$dir/.built"
	fi >&2
	echo "$dir"
}

fetch_tree() {
	unpack_source "$SOURCE" "$1/build"
}

configure_debug() {
	say "Building the debug kernel; the first time takes 20 CPU-minutes"
	make -s -C "$1" tinyconfig >/dev/null
	configure "$1" "$CONFIGS"/{guest,debug}.config
}

fetch_newest_tree() {
	use_trixie_apt
	unpack_source "$(depends_on linux-source '^linux-source')" "$1/build"
}

# The tree names its architecture, so that KDIR is all that a module's build needs.
fetch_native() {
	fetch_newest_tree "$1"
	"$TOP/scripts/uml-tree.sh" "$1/build"
	sed -i '1i ARCH := um' "$1/build/Makefile"
}

configure_native() {
	say "Building User-Mode Linux; the first time takes 12 CPU-minutes"
	make -s -C "$1" tinyconfig >/dev/null 2>&1
	configure "$1" "$CONFIGS"/{guest,native}.config
}

copy_debug() {
	cp -a --reflink=auto "$debug/build" "$1/build"
}

configure_builtin() {
	say "Linking the driver into a copy of the debug kernel"
	make -s -C "$TOP" intree KSRC="$1"
	printf 'CONFIG_%s=y\n' OVPN OVPN_KUNIT_TEST >"$1/.config.ovpn"
	configure "$1" "$1/.config.ovpn"
}

# Variables given to a make above us are not meant for the kernel's.
unset MAKEFLAGS MFLAGS MAKELEVEL KDIR

name=${1:-} cross=''
case $name in
6.1 | 6.12 | rt)
	cached_debian debian_version fetch_debian
	;;
newest)
	cached_debian newest_version fetch_newest
	;;
arm64 | s390x)
	cross=${FOREIGN[$name]}-
	"$TOP/scripts/deps.sh" "$name"
	cached_debian foreign_version fetch_foreign
	;;
native)
	dir=$(cached kernels/native newest_version fetch_native "$TOP/scripts/uml-tree.sh")
	sum=$(options_in "$CONFIGS"/{guest,native}.config | sha256sum)
	compile "$dir" "$sum" configure_native linux
	;;
debug)
	dir=$(cached kernels/debug source_version fetch_tree)
	sum=$(options_in "$CONFIGS"/{guest,debug}.config | sha256sum)
	compile "$dir" "$sum" configure_debug
	;;
builtin)
	debug=$("$0" debug)
	dir=$(cached kernels/builtin source_version copy_debug "$debug/.built")
	sum=$(cd "$TOP" && find drivers include -type f | LC_ALL=C sort | xargs cat | sha256sum)
	compile "$dir" "$sum" configure_builtin
	;;
6.12-tree)
	cached "kernels/$name" source_version fetch_tree
	;;
newest-tree)
	cached "kernels/$name" newest_version fetch_newest_tree
	;;
source)
	cached source source_version fetch_source
	;;
'' | -*)
	usage
	;;
*)
	die "no kernel is called '$name'; there are 6.1, 6.12, rt, newest, native, debug, builtin, arm64 and s390x"
	;;
esac
