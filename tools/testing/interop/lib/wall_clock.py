# SPDX-License-Identifier: MIT
"""A wall clock that a test can step, through libfaketime."""

import os
from pathlib import Path

from ovpntest.netns import Lab

from lib.programs import OURS, Program, WithPrefix

DAY = 24 * 60 * 60


class WallClock:
    def __init__(self, lab: Lab):
        self._file = lab.folder / "wall-clock"
        self.set(0)

    def set(self, seconds_ahead: int) -> None:
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds_ahead:+d}\n")
        draft.replace(self._file)

    def prefix(self) -> list[str]:
        """A command prefix that makes the program read this clock."""
        libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        assert libraries, "libfaketime is not installed"
        asan = os.environ.get("ASAN_OPTIONS", "")
        return [
            "env",
            f"LD_PRELOAD={libraries[0]}",
            f"FAKETIME_TIMESTAMP_FILE={self._file}",
            "FAKETIME_NO_CACHE=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "NO_FAKE_STAT=1",
            f"ASAN_OPTIONS={asan}:verify_asan_link_order=0",
        ]

    def openvpnd(self) -> Program:
        return WithPrefix(OURS.name, OURS.locate, True, prefix=self.prefix())
