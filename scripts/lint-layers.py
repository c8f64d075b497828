#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Fail if a C file of user space includes a header that is not of a lower layer.

Documentation/architecture.rst says what each layer does.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]

# Lowest first. Folders of one layer, joined by "|", must not include each other.
LIBRARIES = "libovpn common"
DAEMON = """util proto config privsep plugin hooks transport dataplane
    dataplane/dco|dataplane/tun credentials netconf firewall connection
    runtime server|client manage main"""
OVPNCTL = "core daemon device|pki doctor ."
PROGRAMS = {"userspace/openvpnd": DAEMON, "tools/ovpnctl": OVPNCTL}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def ranks_of(root: str, layers: str, first: int) -> dict[Path, int]:
    return {
        TOP / root / folder: rank
        for rank, layer in enumerate(layers.split(), first)
        for folder in layer.split("|")
    }


def complaints(file: Path, roots: list[Path], ranks: dict[Path, int]) -> Iterator[str]:
    name = file.relative_to(TOP)
    if file.parent not in ranks:
        yield f"{name}: its folder is not a layer; add it to {Path(__file__).name}"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        candidates = (root / include[1] for root in (file.parent, *roots, TOP))
        header = next((path.resolve() for path in candidates if path.is_file()), None)
        if not header or header.is_relative_to(TOP / "include"):
            continue
        own, other = ranks[file.parent], ranks.get(header.parent, sys.maxsize)
        if header.parent != file.parent and other >= own:
            yield f"{name}:{number}: {include[1]} is not of a lower layer"


def main() -> int:
    libraries = ranks_of("userspace", LIBRARIES, 0)
    found: list[str] = []
    for folder in libraries:
        for file in sorted(folder.rglob("*.[ch]")):
            found += complaints(file, [TOP / "userspace"], libraries)
    for root, layers in PROGRAMS.items():
        ranks = libraries | ranks_of(root, layers, len(libraries))
        for file in sorted((TOP / root).rglob("*.[ch]")):
            found += complaints(file, [TOP / root, TOP / "userspace"], ranks)
    for complaint in found:
        print(complaint)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
