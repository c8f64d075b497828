# SPDX-License-Identifier: GPL-2.0
"""Running ovpnctl."""

import contextlib
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from . import procfs
from .lab import Lab
from .netns import Netns

OVPNCTL = os.environ.get("OVPNCTL", "ovpnctl")
HOLDER = "ovpnctl-hold"
MS_BIND = 0x1000


def scratch(lab: Lab) -> Path:
    return Path(lab.enter_context(tempfile.TemporaryDirectory()))


def path_of(ns: Netns) -> str:
    """What to give --netns for a namespace that has no name."""
    return f"/proc/{os.getpid()}/fd/{ns.fd}"


def spawn(lab: Lab, ns: Netns, line: str, **how: Any) -> "subprocess.Popen[str]":
    how = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | how
    with ns.entered():
        process = subprocess.Popen(
            [OVPNCTL, *shlex.split(line)], text=True, bufsize=1, **how
        )
    lab.enter_context(process)
    lab.callback(process.kill)
    return process


def run(lab: Lab, line: str, stdin: str = "", **how: Any) -> tuple[int, str, str]:
    """The status, output and error output of one ovpnctl on the host."""
    process = spawn(lab, lab.host, line, **how)
    out, err = process.communicate(stdin)
    return process.returncode, out, err


def holders(ns: Netns | int) -> list[int]:
    """The live holders of a namespace, or of the one with this inode number."""
    inode = ns if isinstance(ns, int) else os.fstat(ns.fd).st_ino
    found = []
    for process, name in procfs.read_each("comm"):
        with contextlib.suppress(*procfs.GONE):
            if name.strip() == HOLDER and (process / "ns/net").stat().st_ino == inode:
                found.append(int(process.name))
    return found


class Cli:
    """One long-lived ovpnctl, which answers each line in JSON."""

    def __init__(self, lab: Lab, ns: Netns, **how: Any) -> None:
        self.process = spawn(
            lab, ns, "--json --force --batch -", stderr=subprocess.DEVNULL, **how
        )

    def start(self, line: str) -> None:
        print(line, file=self.process.stdin)

    def _read(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())

    def answer(self) -> Any:
        answer = self._read()
        assert answer.get("ok", True), answer
        return answer

    def run(self, line: str) -> Any:
        self.start(line)
        return self.answer()

    def fails(self, line: str, errno: str | None, words: str = "") -> None:
        self.start(line)
        answer = self._read()
        assert answer.get("ok") is False and words in answer["error"], answer
        assert answer["errno"] == errno, answer

    def peers(self, device: str = "tun0") -> Any:
        return self.run(f"peer list {device}")["peers"]
