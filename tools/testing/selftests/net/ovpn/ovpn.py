#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Test the ovpn module, in network namespaces of the test's own.

Needs root, PyYAML and cryptography. OVPN_KO names the file to load after an unload
if modprobe cannot find it. OVPNCTL names the ovpnctl for the topics that test
it; a kernel tree has none of those. OVPN_TEST_GCM_KO names the module built from
test_gcm/; without it, the tests that mimic crypto engines are left out.
KSFT_MACHINE_SLOW=yes lengthens time limits and lowers counts, as a kernel with
lockdep does by itself.
"""

import argparse
import fnmatch
import importlib
import os
import pkgutil
import sys

import topics
from lib import ktap
from lib.family import Family
from lib.lab import Lab
from lib.netlink import NetlinkError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="add the long tests")
    parser.add_argument(
        "--sample", action="store_true", help="run each test with one of its cases"
    )
    parser.add_argument("--list", action="store_true", help="only name the tests")
    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="GLOB",
        help="run the tests whose names start with a match, such as tcp.*.tcp6",
    )
    args = parser.parse_args()

    tests = [
        test
        for topic in pkgutil.iter_modules(topics.__path__)
        for test in ktap.collect(importlib.import_module(f"topics.{topic.name}"))
        if args.long or not test.long
    ]
    globs = [pattern + "*" for pattern in args.patterns or [""]]
    for glob in globs:
        if not any(fnmatch.fnmatch(test.name, glob) for test in tests):
            parser.error(f"no test matches {glob}; see --list and --long")
    tests = [t for t in tests if any(fnmatch.fnmatch(t.name, g) for g in globs)]
    if args.sample:
        tests = ktap.sample(tests)

    if args.list:
        print("\n".join(test.name for test in tests))
        return 0
    if os.geteuid():
        return ktap.skip_all("needs root")
    try:
        Family().close()
    except NetlinkError:
        return ktap.skip_all("the ovpn module is not loaded")
    return ktap.run(tests, Lab)


if __name__ == "__main__":
    sys.exit(main())
