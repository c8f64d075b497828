# SPDX-License-Identifier: MIT
"""What surrounds a client: its uplink, resolver, terminal, scripts and /run.

The daemon runs in a mount namespace of its own, where all of these are mocks.
"""

import asyncio
import os
import re
import signal
import socket
from pathlib import Path

import traffic
from lab import Host, Lab, until
from programs import OURS, STOCK, STOCK_2_7, Program
from tunnel import READY, End, Pair, Tunnel, prepare

STOCK_SERVERS = [Pair(STOCK, OURS), Pair(STOCK_2_7, OURS)]
# Addresses of the server's host that only a default route leads to.
FAR_SERVER = {False: "203.0.113.1", True: "2001:db8:ff::1"}
FAR_SITE = {False: "192.0.2.9", True: "2001:db8:ee::9"}

LAUNCHER = """exec unshare --mount sh -ec '
mount --bind {root}/run /run
mount --bind {root}/resolv.conf /etc/resolv.conf
mount --bind {root}/nsswitch.conf /etc/nsswitch.conf
{setup}
PATH={root}/bin:$PATH exec setsid {terminal} "$@"' - {program} "$@"
"""
RESOLVCONF = """records=/run/resolvconf/interface; mkdir -p $records
case $1 in -a) cat > "$records/$2";; -d) rm "$records/$2";; esac
"""


def script(path: Path, body: str) -> Path:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def shared_file(lab: Lab, name: str) -> Path:
    """An empty file that a script may write to, whichever user it runs as."""
    lab.folder.chmod(0o755)
    path = lab.folder / name
    path.touch()
    path.chmod(0o666)
    return path


async def lines_of(path: Path, least: int) -> list[str]:
    async def enough() -> list[str]:
        lines = path.read_text().splitlines()
        return lines if len(lines) >= least else []

    return await until(f"{least} lines in {path.name}", enough)


async def routes(host: Host) -> list[str]:
    """Those of both families, less the ones that come with an address."""
    listed = await host.ip("route show table all")
    return sorted(line.strip() for line in listed if "proto kernel" not in line)


async def reconnected(end: End, times: int = 1) -> None:
    line = -1
    for _ in range(times + 1):
        line = await end.process.expect(READY, line + 1)


async def restart(end: End, how: signal.Signals = signal.SIGTERM) -> None:
    await end.process.stop(how)
    end.start()
    await end.process.expect(READY)


async def prepare_far(
    lab: Lab, pair: Pair, ipv6: bool = False, server: str = "", client: str = ""
) -> Tunnel:
    """A client that reaches its server, and all else, by its default routes."""
    tunnel = await prepare(
        lab,
        pair,
        server=f"multihome; server-ipv6 fd00:8::/64; {server}",
        client=client,
        proto="udp6" if ipv6 else "udp4",
        remote=FAR_SERVER[ipv6],
    )
    await tunnel.server.host.add_addresses(*FAR_SERVER.values(), *FAR_SITE.values())
    gateways = [tunnel.link.address(1, six) for six in (False, True)]
    await tunnel.client.host.ip(*(f"route add default via {ip}" for ip in gateways))
    return tunnel


async def assert_tunnelled(tunnel: Tunnel, ipv6: bool = False) -> None:
    client = tunnel.client
    own = client.address6 if ipv6 else client.address
    assert traffic.source_address(client.host, FAR_SITE[ipv6]) == own
    await traffic.reach(client.host, tunnel.server.host, FAR_SITE[ipv6])


class NameServer:
    """It gives every name the same IPv4 `addresses`."""

    def __init__(self, host: Host, *addresses: str, at: str = "127.0.0.1"):
        self.addresses = list(addresses)
        self.asked: list[str] = []
        self._socket = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((at, 53))
        loop = asyncio.get_running_loop()
        loop.add_reader(self._socket, self._answer)
        host.lab.resources.callback(loop.remove_reader, self._socket)

    def _answer(self) -> None:
        query, asker = self._socket.recvfrom(512)
        end = query.index(0, 12)
        self.asked.append(re.sub(rb"[\0-\x1f]", b".", query[13:end]).decode())
        addresses = self.addresses if query[end + 2] == 1 else []
        reply = query[:2] + bytes([0x81, 0x80, 0, 1, 0, len(addresses), 0, 0, 0, 0])
        reply += query[12 : end + 5]
        for address in addresses:
            reply += bytes.fromhex("c00c00010001000000000004")
            reply += socket.inet_aton(address)
        self._socket.sendto(reply, asker)


class Desktop:
    """Makes `end` start among mocks. systemd-resolved answers if `resolved`."""

    def __init__(
        self, end: End, resolved: bool = False, terminal: bool = False, setup: str = ""
    ):
        lab = end.host.lab
        self.root = root = lab.folder / f"{end.host.name}-desktop"
        for folder in ("run", "bin"):
            (root / folder).mkdir(parents=True)
        stub = "127.0.0.53" if resolved else "127.0.0.1"
        (root / "resolv.conf").write_text(f"nameserver {stub}\n")
        if resolved:
            path = root / "run/systemd/resolve/io.systemd.Resolve"
            path.parent.mkdir(parents=True)
            listener = end.host.socket(socket.AF_UNIX, socket.SOCK_STREAM)
            listener.bind(str(path))
            listener.listen()
        (root / "nsswitch.conf").write_text("hosts: dns\npasswd: files\ngroup: files\n")
        self.resolved_calls = root / "resolvectl.log"
        self.resolved_calls.touch()
        tell = f'echo "$*" >> {self.resolved_calls}' if resolved else "exit 1"
        script(root / "bin/resolvectl", tell)
        script(root / "bin/resolvconf", RESOLVCONF)

        self.screen = ""
        self._seen = 0
        tty = ""
        if terminal:
            self._master, slave = os.openpty()
            os.set_blocking(self._master, False)
            lab.resources.callback(os.close, self._master)
            lab.resources.callback(os.close, slave)
            tty = f"--ctty < {os.ttyname(slave)}"

        program = end.program
        text = LAUNCHER.format(
            root=root, setup=setup, terminal=tty, program=program.locate()
        )
        launcher = script(root / "launch", text)
        end.program = Program(program.name, lambda: str(launcher), program.ours)

    @property
    def resolvconf_records(self) -> dict[str, str]:
        records = self.root.glob("run/resolvconf/interface/*")
        return {record.name: record.read_text() for record in records}

    async def answer(self, prompt: str, line: str) -> None:
        async def shown() -> bool:
            try:
                self.screen += os.read(self._master, 4096).decode()
            except BlockingIOError:
                return prompt in self.screen[self._seen :]
            return await shown()

        await until(f"the prompt '{prompt}'", shown)
        self._seen = len(self.screen)
        os.write(self._master, f"{line}\n".encode())


class Management:
    """The management socket of a stock server."""

    def __init__(self, server: End):
        self._path = server.host.lab.folder / "management"
        server.options += f"; management {self._path} unix"

    async def command(self, line: str) -> None:
        reader, writer = await asyncio.open_unix_connection(self._path)
        writer.write(f"{line}\n".encode())
        while (reply := await reader.readline()).startswith(b">"):
            pass
        writer.close()
        assert reply.startswith(b"SUCCESS"), reply
