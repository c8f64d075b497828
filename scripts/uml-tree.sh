#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/uml-tree.sh TREE
#
# Changes a kernel tree so that its User-Mode Linux encrypts and copies with the
# code that an x86-64 kernel uses. Without that, a benchmark measures table-based
# AES. The host must have enabled the registers that its CPU lists.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# edit FILE SED-ARGUMENT...: fails if the file stays as it was.
edit() {
	local file=$1
	shift

	sed -E -i.before "$@" "$file"
	! cmp -s "$file" "$file.before" || die "$file is not as this script expects"
	rm "$file.before"
}

cd "$1"

edit crypto/Kconfig 's/^if X86$/if X86 || UML_X86/'
edit lib/crypto/Kconfig '/depends on CRYPTO_LIB_(CHACHA|POLY1305) /s/ && !UML//'
# shellcheck disable=SC2016 # make's own syntax
edit lib/crypto/Makefile -e 's/^libchacha-\$\(CONFIG_X86\)/libchacha-y/' \
	-e 's/^ifeq \(\$\(CONFIG_X86\),y\)/ifeq (y,y)/' \
	-e '/^CFLAGS_(chacha|poly1305)\.o/s/\$\(SRCARCH\)/x86/'
edit lib/crypto/x86/poly1305.h 's/boot_cpu_data.x86_vfm != INTEL_SKYLAKE_X/true/'
edit arch/um/include/asm/fpu/api.h \
	's/^#define kernel_fpu_end.*/&\n#define cpu_has_xfeatures(mask, name) true/'
echo '#include <asm/cpufeature.h>' >arch/um/include/asm/cpu_device_id.h
edit arch/x86/crypto/aesni-intel_glue.c \
	-e '/^static const struct x86_cpu_id aesni_cpu_id/,/^MODULE_DEVICE_TABLE/d' \
	-e 's/x86_match_cpu\(aesni_cpu_id\)/boot_cpu_has(X86_FEATURE_AES)/'

# User-Mode Linux inlines neither memcpy() nor memset(), and applies no alternatives.
edit arch/x86/Makefile.um 's/ -fno-builtin / /'
if grep -qw fsrm /proc/cpuinfo; then
	edit arch/x86/lib/memcpy_64.S '/ALTERNATIVE "jmp memcpy_orig"/d'
	edit arch/x86/lib/memset_64.S '/ALTERNATIVE "jmp memset_orig"/d'
fi

# Masking IPIs costs a system call each time interrupts go off. One CPU gets no
# IPIs, and keeps its locked instructions.
edit arch/um/os-Linux/smp.c 's/^\t__local_ipi_set\(/\tif (uml_ncpus > 1)\n\t&/'
