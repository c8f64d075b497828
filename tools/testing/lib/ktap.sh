# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# KTAP output for tests in shell. Source it; it runs nothing.

ktap_number=0 ktap_status=0

# ktap_plan COUNT
ktap_plan() {
	printf 'KTAP version 1\n1..%d\n' "$1"
}

# ktap_pass NAME
ktap_pass() {
	echo "ok $((++ktap_number)) $1"
}

# ktap_fail NAME
ktap_fail() {
	echo "not ok $((++ktap_number)) $1"
	ktap_status=1
}

# Exits with status 1 if a test has failed, and otherwise with 0.
ktap_exit() {
	exit $ktap_status
}
