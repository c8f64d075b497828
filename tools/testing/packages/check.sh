# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Source it; it runs nothing.

# check FUNCTION: prints a TAP result without its number. Each check builds on
# those before it, so the first failure is the last.
check() {
	local log status start=$SECONDS

	log=$(mktemp)
	set +e
	(set -ex && "$1") >"$log" 2>&1
	status=$?
	set -e
	if ((status)); then
		tail -n 60 "$log" | sed 's/^/# /'
		echo "not ok $1"
	else
		echo "ok $1 # $((SECONDS - start)) s"
	fi
	rm "$log"
	return $((status != 0))
}

# Unlike '!', this stops a script under 'set -e'.
fails() {
	if "$@"; then
		return 1
	fi
}
