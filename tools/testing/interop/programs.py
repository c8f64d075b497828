# SPDX-License-Identifier: MIT
"""The OpenVPN implementations under test, and ovpnctl."""

import asyncio
import functools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import Host, Process, waiting_for

TOP = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("OVPN_BUILD", TOP / "build"))
PKI = Path(os.environ.get("OVPN_PKI", BUILD / "pki"))
SCRATCH = tempfile.TemporaryDirectory()

Json = dict[str, Any]


@dataclass
class Setup:
    """How this run starts openvpnd. Read it in tests, not while importing."""

    plane: str = "tun"
    asan: bool = False

    @property
    def dco(self) -> bool:
        return self.plane == "dco"

    def daemon(self) -> str:
        return str(BUILD / ("asan/openvpnd" if self.asan else "openvpnd"))


SETUP = Setup()


@dataclass(frozen=True)
class Program:
    name: str
    locate: Callable[[], str]
    ours: bool = False

    def __str__(self) -> str:
        return self.name

    def command(self, config: Path) -> list[str]:
        offload = "--dco" if self.ours and SETUP.dco else "--disable-dco"
        return [self.locate(), offload, "--config", str(config)]


def debian_openvpn() -> str:
    path = shutil.which("openvpn")
    assert path, "openvpn is not installed"
    return path


@functools.cache
def openvpn_2_7() -> str:
    return (
        os.environ.get("OPENVPN_2_7")
        or subprocess.check_output(TOP / "scripts/openvpn-2.7.sh", text=True).strip()
    )


@functools.cache
def reworded_openvpn(old: bytes, new: bytes) -> str:
    """A copy of Debian's program with one string changed.

    OpenVPN 2.6 still has the code for PRF keys, OCC exit and DATA_V1, but no
    option keeps it from negotiating their successors. IV_PROTO decides that.
    """
    original = Path(debian_openvpn()).read_bytes()
    assert old in original and len(old) == len(new)
    copy = Path(SCRATCH.name, f"openvpn-{new.hex()}")
    copy.write_bytes(original.replace(old, new))
    copy.chmod(0o700)
    return str(copy)


OURS = Program("openvpnd", SETUP.daemon, ours=True)
STOCK = Program("2.6", debian_openvpn)
STOCK_2_7 = Program("2.7", openvpn_2_7)
# A client that announces what 2.5 does: DATA_V2 and an early push.
LIKE_2_5 = Program("like2.5", lambda: reworded_openvpn(b"IV_PROTO=%d", b"IV_PROTO=6\n"))
# In either role, it neither announces nor sees any protocol feature.
LIKE_2_2 = Program("like2.2", lambda: reworded_openvpn(b"IV_PROTO=", b"NO_PROTO="))


class Ovpnctl:
    """One ovpnctl for the whole run, since starting a process is slow."""

    def __init__(self) -> None:
        command = [str(BUILD / "ovpnctl"), "--json", "--force", "--batch", "-"]
        self.process = Process("ovpnctl", command)
        self._turn = asyncio.Lock()

    async def _ask(self, line: str) -> Json:
        async with self._turn:
            self.process.lines.clear()
            self.process.write(line)
            return json.loads(self.process.lines[await self.process.expect("^{")])

    async def devices(self, host: Host) -> list[Json]:
        # A test that gives up must not leave its answer to the next one.
        reply = await asyncio.shield(self._ask(f"--netns {host.path} show\n"))
        assert "devices" in reply, reply
        return reply["devices"]


@functools.cache
def ovpnctl() -> Ovpnctl:
    return Ovpnctl()


async def tun_devices(host: Host, name: str) -> list[Json]:
    """What the openvpnd on `host` says of its tun device, in ovpnctl's shape."""
    loop = asyncio.get_running_loop()
    report = b""
    with host.socket(socket.AF_UNIX, socket.SOCK_STREAM) as reader:
        if reader.connect_ex(f"\0openvpnd/{name}"):
            return []
        async with waiting_for(f"the state of {name} on {host.name}"):
            while part := await loop.sock_recv(reader, 1 << 16):
                report += part
    return [json.loads(report)]
