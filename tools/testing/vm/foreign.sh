# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are those of 'run'
# What 'run' does differently for a guest of another architecture.

# The guest cannot run the host's programs, so it gets a Debian of its own, and
# tools that are built for it.
use_foreign_programs() {
	guest_root=$("$TOP/scripts/foreign-root.sh" "$kernel")
	guest_build=$BUILD/$kernel
	"$TOP/scripts/cross-make.sh" "$kernel" tools >&2
	strip=${FOREIGN[$kernel]}-strip
	env=("OVPN_PKI=$BUILD/pki" "${env[@]}")
}

# These machines have one serial port, so commands use a virtio console.
choose_foreign_machine() {
	emulator=$("$TOP/scripts/qemu.sh" "$kernel")
	machine=(-accel 'tcg,thread=multi' -smp "$cpus")
	case $kernel in
	arm64)
		# It has the AES instructions, and no pointer authentication, which
		# is slow to emulate.
		machine+=(-machine virt -cpu neoverse-n1)
		append+=" console=ttyAMA0"
		;;
	s390x)
		machine+=(-machine s390-ccw-virtio)
		append+=" console=ttysclp0"
		;;
	esac
	boot_modules+=(virtio_console)
	port=hvc0 port_device=(-device virtio-serial -device 'virtconsole,chardev=tty')
}
