# SPDX-License-Identifier: MIT
"""The OpenVPN implementations under test, and ovpnctl."""

import asyncio
import functools
import json
import os
import shutil
import socket
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ovpntest.command import output
from ovpntest.env import BUILD, PKI, TOP
from ovpntest.netns import Host
from ovpntest.process import Process
from ovpntest.wait import waiting_for

SCRATCH = tempfile.TemporaryDirectory()

READY = "Initialization Sequence Completed"
FILE_OPTIONS = ["ca", "cert", "key", "tls-auth", "tls-crypt", "tls-crypt-v2"]

Json = dict[str, Any]


@dataclass
class Setup:
    """How this run starts openvpnd. 'run' may set it after a module is imported."""

    plane: str = "tun"
    # "asan" or "tsan", which is also the folder of that build
    sanitizer: str = ""

    @property
    def dco(self) -> bool:
        return self.plane == "dco"

    @property
    def asan(self) -> bool:
        return self.sanitizer == "asan"

    def daemon(self) -> str:
        return str(BUILD / self.sanitizer / "openvpnd")


SETUP = Setup()


@dataclass(frozen=True)
class Program:
    name: str
    locate: Callable[[], str]
    ours: bool = False
    knows_dco: bool = True
    # The log line that says that the tunnel is up.
    ready: str = READY
    needs_default_route: bool = False

    def __str__(self) -> str:
        return self.name

    def command(self, config: Path) -> list[str]:
        offload = "--dco" if self.ours and SETUP.dco else "--disable-dco"
        return [self.locate(), *[offload] * self.knows_dco, "--config", str(config)]


class WithoutPlaneFlag(Program):
    """openvpnd with only its config to say which plane to use."""

    def command(self, config: Path) -> list[str]:
        return [self.locate(), "--config", str(config)]


@dataclass(frozen=True)
class WithPrefix(Program):
    """A program that another one, such as env, starts."""

    prefix: list[str] = field(default_factory=list)

    def command(self, config: Path) -> list[str]:
        return [*self.prefix, *super().command(config)]


class OpenVPN3(Program):
    """The command-line client of the OpenVPN 3 core."""

    def command(self, config: Path) -> list[str]:
        """It wants the login as arguments, and certificates and keys inline."""
        arguments, lines = [], []
        for line in config.read_text().splitlines():
            match line.split():
                case ["auth-user-pass", path]:
                    user, password = Path(path).read_text().splitlines()
                    arguments += ["--username", user, "--password", password]
                    lines.append("auth-user-pass")
                case ["setenv", "IV_SSO", methods]:
                    arguments += ["--sso-methods", methods]
                case [option, name, *rest] if option in FILE_OPTIONS:
                    lines += [f"<{option}>", (PKI / name).read_text(), f"</{option}>"]
                    lines += [f"key-direction {direction}" for direction in rest]
                case _:
                    lines.append(line)
        profile = config.with_suffix(".inline.ovpn")
        profile.write_text("\n".join(lines) + "\n")
        return [self.locate(), *arguments, str(profile)]


def debian_openvpn() -> str:
    path = shutil.which("openvpn")
    assert path, "openvpn is not installed"
    return path


@functools.cache
def cached_openvpn(version: str) -> str:
    """A VM cannot fill the cache, so it is told the path, as in OPENVPN_2_7."""
    variable = f"OPENVPN_{version.replace('.', '_')}"
    return os.environ.get(variable) or output(TOP / f"scripts/openvpn-{version}.sh")


@functools.cache
def patched_openvpn(old: bytes, new: bytes) -> str:
    """A copy of Debian's program with one string changed.

    IV_PROTO decides whether peers use DATA_V2, and no release that Debian still
    has offers an option to leave it out.
    """
    original = Path(debian_openvpn()).read_bytes()
    assert old in original and len(old) == len(new)
    copy = Path(SCRATCH.name, f"openvpn-{new.hex()}")
    copy.write_bytes(original.replace(old, new))
    copy.chmod(0o700)
    return str(copy)


OURS = Program("openvpnd", SETUP.daemon, ours=True)
OURS_ON_ANY_PLANE = WithoutPlaneFlag("openvpnd", SETUP.daemon, ours=True)
STOCK = Program("2.6", debian_openvpn)
STOCK_2_5 = Program("2.5", lambda: cached_openvpn("2.5"), knows_dco=False)
STOCK_2_7 = Program("2.7", lambda: cached_openvpn("2.7"))
OPENVPN_3 = OpenVPN3(
    "3", lambda: cached_openvpn("3"), ready="EVENT: CONNECTED", needs_default_route=True
)
# It neither sends nor reads IV_PROTO, so it negotiates no protocol feature.
LIKE_2_2 = Program("like2.2", lambda: patched_openvpn(b"IV_PROTO=", b"NO_PROTO="))


class Ovpnctl:
    """One ovpnctl for the whole run, since starting a process is slow."""

    def __init__(self) -> None:
        command = [str(BUILD / "ovpnctl"), "--json", "--force", "--batch", "-"]
        self.process = Process("ovpnctl", command)
        self._lock = asyncio.Lock()

    async def _ask(self, line: str) -> Json:
        async with self._lock:
            self.process.lines.clear()
            self.process.write(line)
            return json.loads(self.process.lines[await self.process.expect("^{")])

    async def devices(self, host: Host) -> list[Json]:
        # If the test is cancelled, the reply must still be read, or the next gets it.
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
