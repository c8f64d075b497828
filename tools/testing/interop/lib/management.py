# SPDX-License-Identifier: MIT
"""Clients of the management interface and of the metrics."""

import asyncio
import re
import socket
from pathlib import Path

from ovpntest.netns import Host, Lab
from ovpntest.wait import until, waiting_for

from lib.traffic import family_of
from lib.tunnel import Endpoint

BANNER = ">INFO:OpenVPN Management Interface Version 5 -- type 'help' for more info"
METRICS_PORT = 9176
METRICS = f"metrics 127.0.0.1 {METRICS_PORT}"


def socket_path(lab: Lab, host: str) -> Path:
    return lab.folder / f"{host}.sock"


def management_option(lab: Lab, host: str = "server") -> str:
    return f"management {socket_path(lab, host)} unix"


async def connect_socket(host: Host, address: Path | tuple[str, int]) -> socket.socket:
    """Waits for the daemon to listen."""
    family = socket.AF_UNIX if isinstance(address, Path) else family_of(address[0])

    async def connected() -> socket.socket | None:
        sock = host.socket(family, socket.SOCK_STREAM)
        try:
            target = str(address) if isinstance(address, Path) else address
            await asyncio.get_running_loop().sock_connect(sock, target)
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        return sock

    return await until(f"a listener at {address}", connected)


class Session:
    """A management client. It keeps real-time notifications apart from replies."""

    def __init__(self, sock: socket.socket):
        self.sock = sock
        self.notifications: list[str] = []
        self._unread = b""

    async def send(self, text: str) -> None:
        data = text.encode(errors="surrogateescape")
        await asyncio.get_running_loop().sock_sendall(self.sock, data)

    async def _receive(self, what: object) -> bytes:
        async with waiting_for(f"{what!r} from the management interface"):
            try:
                data = await asyncio.get_running_loop().sock_recv(self.sock, 1 << 16)
            except ConnectionResetError:
                return b""
        self._unread += data
        return data

    async def read_to(self, end: bytes) -> str:
        while end not in self._unread:
            assert await self._receive(end), f"it closed after {self._unread!r}"
        text, _, self._unread = self._unread.partition(end)
        return text.decode()

    async def rest(self) -> str:
        """What comes before the daemon hangs up."""
        while await self._receive("the end"):
            pass
        return self._unread.decode()

    async def answer(self) -> list[str]:
        lines: list[str] = []
        while not lines or not re.match("SUCCESS: |ERROR: |END$", lines[-1]):
            line = await self.read_to(b"\r\n")
            (self.notifications if line.startswith(">") else lines).append(line)
        return lines

    async def ask(self, command: str) -> list[str]:
        await self.send(command + "\n")
        return await self.answer()

    async def expect(self, command: str, answer: str) -> None:
        lines = await self.ask(command)
        assert lines == [answer], (command, lines)

    async def notification(self, pattern: str) -> re.Match[str]:
        """The next notification that matches as a whole; earlier ones are dropped."""
        async with waiting_for(f"the notification {pattern}"):
            while True:
                if not self.notifications:
                    self.notifications.append(await self.read_to(b"\r\n"))
                if match := re.fullmatch(pattern, self.notifications.pop(0)):
                    return match

    async def environment(self, kind: str = "CLIENT") -> dict[str, str]:
        variables: dict[str, str] = {}
        while (line := (await self.notification(".*"))[0]) != f">{kind}:ENV,END":
            assert line.startswith(f">{kind}:ENV,"), line
            name, _, value = line.partition(",")[2].partition("=")
            variables[name] = value
        return variables

    async def clients(self) -> list[dict[str, str]]:
        rows = [line.split("\t") for line in await self.ask("status 3")]
        [head] = [row[1:] for row in rows if row[:2] == ["HEADER", "CLIENT_LIST"]]
        listed = [row for row in rows if row[0] == "CLIENT_LIST"]
        return [dict(zip(head, row, strict=True)) for row in listed]


async def open_session(end: Endpoint) -> Session:
    session = Session(
        await connect_socket(end.host, socket_path(end.host.lab, end.host.name))
    )
    assert await session.read_to(b"\r\n") == BANNER
    return session


async def http(host: Host, request: str) -> tuple[list[str], str]:
    """Send a request to the metrics port. Returns the header lines and the body."""
    session = Session(await connect_socket(host, ("127.0.0.1", METRICS_PORT)))
    await session.send(f"{request}\r\nHost: localhost\r\n\r\n")
    head, _, body = (await session.rest()).partition("\r\n\r\n")
    return head.split("\r\n"), body


async def metrics(host: Host) -> dict[str, int]:
    """The samples, without their common prefix."""
    head, body = await http(host, "GET /metrics HTTP/1.1")
    assert head[0] == "HTTP/1.1 200 OK" and f"Content-Length: {len(body)}" in head
    typed = re.findall(r"^# TYPE (\w+) (?:counter|gauge)$", body, re.M)
    samples = {}
    for line in body.splitlines():
        if not line.startswith("#"):
            match = re.fullmatch(r'(\w+)(\{(?:\w+="[^"]+",?)+\})? (\d+)', line)
            assert match and typed.count(match[1]) == 1, line
            samples[line.split()[0].removeprefix("openvpnd_")] = int(match[3])
    return samples


class StockManagement:
    """Adds a management socket to a stock server's options, and sends commands."""

    def __init__(self, server: Endpoint):
        self._path = server.host.lab.folder / "management"
        server.options += f"; management {self._path} unix"

    async def command(self, line: str) -> None:
        reader, writer = await asyncio.open_unix_connection(self._path)
        writer.write(f"{line}\n".encode())
        while (reply := await reader.readline()).startswith(b">"):
            pass
        writer.close()
        assert reply.startswith(b"SUCCESS"), reply
