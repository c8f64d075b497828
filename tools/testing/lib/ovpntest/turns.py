# SPDX-License-Identifier: MIT
"""What a program does in the turns of its event loop, as turns.c records it."""

import mmap
import os
from pathlib import Path

from .env import BUILD

NAMES = ["cpu_ns", "busy_ns", "sends", "addresses", "forks", "crls", "chains"]


class Turns:
    def __init__(self, path: Path):
        self._path = path
        path.write_bytes(bytes(16 * len(NAMES)))
        with path.open("r+b") as file:
            self._figures = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def prefix(self) -> list[str]:
        """A command prefix that has the program watched."""
        asan = os.environ.get("ASAN_OPTIONS", "")
        return [
            "env",
            f"LD_PRELOAD={BUILD / 'ovpn-turns.so'}",
            f"OVPN_TURNS={self._path}",
            f"ASAN_OPTIONS={asan}:verify_asan_link_order=0",
        ]

    def reset(self) -> None:
        for i in range(len(self._figures)):
            self._figures[i] = 0

    def total(self, name: str) -> int:
        """On all threads."""
        return self._figures[2 * NAMES.index(name)]

    def most(self, name: str) -> int:
        """In one turn that has ended."""
        return self._figures[2 * NAMES.index(name) + 1]
