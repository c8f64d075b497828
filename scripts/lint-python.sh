#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: scripts/lint-python.sh BUILD FILE...
#
# Runs ruff and mypy. Debian 12 has no ruff, so both come from PyPI into the
# cache, at fixed versions.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

REQUIREMENTS=$TOP/scripts/lint-requirements.txt

install_linters() {
	say "Installing ruff and mypy into $1"
	/usr/bin/python3 -m venv --system-site-packages "$1"
	"$1/bin/pip" install -q -r "$REQUIREMENTS"
}

python_version() {
	/usr/bin/python3 --version
}

build=$(realpath -m "$1")
shift
bin=$(cached linters python_version install_linters "$REQUIREMENTS")/bin
status=0

"$bin/ruff" check -q --no-cache --output-format concise "$@" || status=1
"$bin/ruff" format -q --no-cache --check "$@" || status=1

# Each folder of tools/testing is a program with module names of its own.
for program in $(printf '%s\n' "$@" | cut -d/ -f1-3 | sort -u); do
	mapfile -t files < <(printf '%s\n' "$@" | grep -E "^$program(/|$)")
	# The benchmark borrows the selftests' netlink code.
	[[ $program == */bench ]] && path=tools/testing/selftests/net/ovpn || path=
	MYPYPATH=$path "$bin/mypy" --cache-dir "$build/mypy/$program" "${files[@]}" || status=1
done
exit $status
